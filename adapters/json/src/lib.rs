//! The `json` channel: POSTs documents to `url`, and reads a feed or a static file at `feed_url`.

mod reader;
mod webhook;

use std::sync::Arc;

use beacon_relay_channel::{
    Abilities, BroadcastChannel, ChannelError, Listen, Locator, Outgoing, Page, Prepared, Replies,
    Result, Setup, async_trait,
    options::{Endpoint, OptionError, Secret},
};
use serde::Deserialize;

use crate::{reader::Reader, webhook::Webhook};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    url: Option<Endpoint>,
    feed_url: Option<Endpoint>,
    token: Option<Secret>,
    secret: Option<Secret>,
    #[serde(default)]
    trust_times: bool,
}

struct JsonChannel {
    webhook: Option<Webhook>,
    reader: Option<Reader>,
}

pub fn json(setup: &Setup) -> Result<Arc<dyn BroadcastChannel>, OptionError> {
    let options: Options = setup.options()?;
    if options.url.is_none() && options.feed_url.is_none() {
        return Err(
            setup.error("url", "give `url` to publish to, `feed_url` to read from, or both")
        );
    }
    let webhook = options.url.clone().map(|url| Webhook::new(url, &options, setup)).transpose()?;
    let reader =
        options.feed_url.clone().map(|url| Reader::new(url, &options, setup)).transpose()?;
    Ok(Arc::new(JsonChannel { webhook, reader }))
}

#[async_trait]
impl BroadcastChannel for JsonChannel {
    fn describe(&self) -> Abilities {
        Abilities {
            publishes: self.webhook.is_some(),
            listens: self.reader.is_some(),
            replies: if self.reader.is_some() { Replies::OnOwnFeed } else { Replies::Standalone },
            concurrency: 32,
            ..Abilities::default()
        }
    }

    async fn check(&self) -> Result<Vec<String>> {
        let mut lines = vec![];
        if let Some(webhook) = &self.webhook {
            lines.push(webhook.check().await?);
        }
        if let Some(reader) = &self.reader {
            lines.push(reader.check().await?);
        }
        Ok(lines)
    }

    async fn send(&self, outgoing: &Outgoing, _prepared: &Prepared) -> Result<Locator> {
        let webhook =
            self.webhook.as_ref().ok_or_else(|| ChannelError::misconfigured("it has no `url`"))?;
        webhook.post(outgoing).await
    }

    async fn listen(&self, request: &Listen) -> Result<Page> {
        let reader = self
            .reader
            .as_ref()
            .ok_or_else(|| ChannelError::misconfigured("it has no `feed_url`"))?;
        reader.read(request).await
    }
}
