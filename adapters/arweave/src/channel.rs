//! The channel as the relay sees it.

use beacon_relay_channel::{
    Abilities, Attempt, BroadcastChannel, ChannelError, Finding, Format, Listen, Locator, Outgoing,
    Page, Prepared, Result, async_trait, http::excerpt,
};
use bytes::Bytes;
use jiff::SignedDuration;

use crate::{
    Id,
    gateway::Gateway,
    id::SCHEME,
    listen::Listener,
    publisher::{Payer, Publisher},
    winston::Winston,
};

pub struct Arweave {
    pub gateway: Gateway,
    pub listener: Listener,
    pub publisher: Option<Publisher>,
    pub confirm_every: SignedDuration,
}

impl Arweave {
    fn publisher(&self) -> Result<&Publisher> {
        self.publisher.as_ref().ok_or_else(|| {
            ChannelError::misconfigured("the channel only reads; set `wallet` or `bundler_url`")
        })
    }
}

#[async_trait]
impl BroadcastChannel for Arweave {
    fn describe(&self) -> Abilities {
        let daily_budget = match self.publisher.as_ref().map(|it| &it.payer) {
            Some(Payer::Wallet(wallet)) => Some(wallet.daily_budget),
            _ => None,
        };
        Abilities {
            publishes: self.publisher.is_some(),
            listens: true,
            can_find: true,
            // Short, since the same bytes sent twice are one post and one fee.
            settle: SignedDuration::from_secs(5),
            confirm_every: Some(self.confirm_every),
            concurrency: 8,
            daily_budget,
            show_cost: |cost| format!("{} AR", Winston(cost.into())),
            content_scheme: Some(SCHEME),
            ..Abilities::default()
        }
    }

    async fn check(&self) -> Result<Vec<String>> {
        let network = self.gateway.network().await?;
        let (endpoint, name) = (&self.gateway.0.endpoint, excerpt(&network.name));
        let mut lines = vec![format!("gateway: {endpoint}, {name} at height {}", network.height)];
        lines.push(self.listener.check().await?);
        match &self.publisher {
            Some(publisher) => lines.extend(publisher.check().await?),
            None => lines.push("read-only: set `wallet` or `bundler_url` to publish".into()),
        }
        Ok(lines)
    }

    async fn prepare(&self, outgoing: &Outgoing) -> Result<Prepared> {
        self.publisher()?.prepare(outgoing).await
    }

    async fn send(&self, _outgoing: &Outgoing, prepared: &Prepared) -> Result<Locator> {
        Ok(self.publisher()?.send(&prepared.bytes).await?.locator())
    }

    async fn find(&self, outgoing: &Outgoing, attempt: &Attempt) -> Result<Finding> {
        self.publisher()?.find(outgoing, attempt).await
    }

    async fn fetch(&self, locator: &str) -> Result<Option<(Format, Bytes)>> {
        let id = Id::from_locator(locator).ok_or_else(|| {
            ChannelError::refused("an Arweave locator is ar:// and an id of 43 characters")
        })?;
        Ok(self
            .gateway
            .data(id)
            .await
            .map_err(ChannelError::passing)?
            .map(|bytes| (Format::Json, bytes)))
    }

    async fn listen(&self, request: &Listen) -> Result<Page> {
        self.listener.listen(request).await
    }
}
