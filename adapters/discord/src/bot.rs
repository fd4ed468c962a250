//! A bot: it posts, replies, finds its own posts and listens.

use std::sync::Arc;

use beacon_relay_channel::{
    Abilities, Attempt, BroadcastChannel, Finding, Format, Listen, Locator, Outgoing, Page, Part,
    Prepared, Replies, Result, Setup, async_trait, options::OptionError,
};
use bytes::Bytes;
use jiff::SignedDuration;
use tokio::sync::Mutex;

use crate::{
    address::Address, api::Api, attachment, check, compose::Composed, listener::Listener,
    options::BotOptions, posting, sweep,
};

pub struct Bot {
    api: Arc<Api>,
    /// Absent with `gateway = false`.
    listener: Option<Mutex<Listener>>,
    /// Whether the operator lets anything be posted here.
    publishes: bool,
}

impl Bot {
    pub fn new(setup: &Setup, options: BotOptions) -> Result<Self, OptionError> {
        let gateway = options.gateway;
        let api = Arc::new(Api::new(setup, options)?);
        let listener = gateway.then(|| Mutex::new(Listener::new(api.clone())));
        Ok(Self { api, listener, publishes: setup.publishes })
    }
}

#[async_trait]
impl BroadcastChannel for Bot {
    fn describe(&self) -> Abilities {
        Abilities {
            listens: true,
            replies: Replies::Threaded,
            // REST shows an edit or a deletion only to one who reads that stretch again.
            polls_posts: true,
            can_find: true,
            // Short, because the nonce catches a post that is stored later than this.
            settle: SignedDuration::from_secs(5),
            ..Abilities::default()
        }
    }

    async fn check(&self) -> Result<Vec<String>> {
        let mut lines = check::access(&self.api, self.publishes).await?;
        if self.listener.is_some() {
            lines.push(check::gateway(&self.api).await);
        }
        Ok(lines)
    }

    fn preview(&self, outgoing: &Outgoing) -> Result<Vec<Part>> {
        Composed::new(outgoing, self.api.rest.clock.now()).map(Composed::parts)
    }

    async fn send(&self, outgoing: &Outgoing, _: &Prepared) -> Result<Locator> {
        posting::send(&self.api, outgoing).await
    }

    async fn find(&self, outgoing: &Outgoing, attempt: &Attempt) -> Result<Finding> {
        posting::find(&self.api, outgoing, attempt).await
    }

    async fn fetch(&self, locator: &str) -> Result<Option<(Format, Bytes)>> {
        let Some(message) = self.api.message(Address::parse(locator)?).await? else {
            return Ok(None);
        };
        Ok(Some((Format::Prose, attachment::whole_text(&self.api, &message).await?)))
    }

    async fn listen(&self, request: &Listen) -> Result<Page> {
        match &self.listener {
            Some(listener) => listener.lock().await.listen(request).await,
            None => sweep::advance(&self.api, request).await,
        }
    }

    async fn stop_listening(&self) {
        if let Some(listener) = &self.listener {
            *listener.lock().await = Listener::new(self.api.clone());
        }
    }
}
