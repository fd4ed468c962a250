//! The `ipfs` channel: documents are blocks on a Kubo node, listed in an index under an IPNS name.

mod block;
mod index;
mod kubo;
mod listener;
mod name;
mod position;
mod publisher;
mod reading;
mod topic;

use std::sync::Arc;

use beacon_relay_channel::{
    Abilities, Attempt, BroadcastChannel, ChannelError, Finding, Format, Listen, Locator, Outgoing,
    Page, Prepared, Result, Setup, async_trait,
    options::{Endpoint, OptionError, Secret},
};
use beacon_relay_protocol::limits::DOCUMENT_BYTES;
use bytes::Bytes;
use serde::Deserialize;

use crate::{
    block::BlockId,
    kubo::Kubo,
    listener::Listener,
    name::{Name, NameKey},
    publisher::Publisher,
    topic::Topic,
};

const DEFAULT_URL: &str = "http://127.0.0.1:5001";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    url: Option<Endpoint>,
    token: Option<Secret>,
    #[serde(default)]
    follow: Vec<Name>,
    topic: Option<Topic>,
}

/// The [`Factory`](beacon_relay_channel::Factory) of the kind `ipfs`.
pub fn ipfs(setup: &Setup) -> Result<Arc<dyn BroadcastChannel>, OptionError> {
    let Options { url, token, follow, topic } = setup.options()?;
    let url = url.unwrap_or_else(|| DEFAULT_URL.parse().expect("the default is a URL"));
    let kubo = Kubo::new(url, token).map_err(|error| setup.error("url", error.message))?;
    let key = NameKey::derive(&setup.service_key, &setup.name);
    let publisher = Arc::new(Publisher::new(kubo.clone(), key));
    let listener =
        Listener::new(kubo.clone(), publisher.clone(), &follow, topic.clone(), setup.clock.clone());
    Ok(Arc::new(Ipfs { kubo, publisher, listener, follow, topic }))
}

struct Ipfs {
    kubo: Kubo,
    publisher: Arc<Publisher>,
    listener: Listener,
    follow: Vec<Name>,
    topic: Option<Topic>,
}

#[async_trait]
impl BroadcastChannel for Ipfs {
    fn describe(&self) -> Abilities {
        Abilities {
            listens: true,
            can_find: true,
            concurrency: kubo::CONCURRENCY,
            poll: listener::POLL,
            content_scheme: Some(block::SCHEME),
            ..Abilities::default()
        }
    }

    async fn check(&self) -> Result<Vec<String>> {
        let mut lines = vec![
            format!("node: Kubo {}, {}", self.kubo.version().await?, self.kubo.reach().await?),
            format!("name: {}", self.publisher.name()),
        ];
        let listed = self.publisher.head().await?.map_or(0, |(_, root)| root.count());
        lines.push(format!("documents in the index: {listed}"));
        if let Some(topic) = &self.topic {
            lines.push(format!("peers on the topic: {}", topic.peers(&self.kubo).await?));
        }
        let followed = self.follow.iter().map(|name| async move {
            match name.look_up(&self.kubo).await {
                Ok(Some(root)) => format!("follows {name}: at {root}"),
                Ok(None) => format!("follows {name}: not published yet, or its node is away"),
                Err(error) => format!("follows {name}: {error}"),
            }
        });
        lines.extend(futures_util::future::join_all(followed).await);
        Ok(lines)
    }

    async fn send(&self, outgoing: &Outgoing, _: &Prepared) -> Result<Locator> {
        if outgoing.document.len() > DOCUMENT_BYTES {
            return Err(ChannelError::refused("the document is larger than the limit of 1 MiB"));
        }
        Ok(self.kubo.add(outgoing.document.as_bytes()).await?.locator())
    }

    /// A block that the node merely fetched can be collected, so only a pinned one counts.
    async fn find(&self, outgoing: &Outgoing, _: &Attempt) -> Result<Finding> {
        let id = BlockId::raw(outgoing.document.as_bytes());
        let pinned = self.kubo.is_pinned(id).await?;
        Ok(if pinned { Finding::Present(id.locator()) } else { Finding::Absent })
    }

    async fn flush(&self, posted: &[Locator]) -> Result<()> {
        let ids = posted.iter().map(|locator| BlockId::from_address(&locator.address));
        let ids = ids.collect::<Result<Vec<_>>>()?;
        self.publisher.list(&ids).await?;
        match &self.topic {
            Some(topic) => topic.announce(&self.kubo, &ids).await,
            None => Ok(()),
        }
    }

    async fn fetch(&self, locator: &str) -> Result<Option<(Format, Bytes)>> {
        let block = self.kubo.block(BlockId::from_address(locator)?, DOCUMENT_BYTES).await?;
        Ok(block.map(|bytes| (Format::Json, bytes)))
    }

    async fn listen(&self, request: &Listen) -> Result<Page> {
        self.listener.listen(request).await
    }

    async fn stop_listening(&self) {
        self.listener.stop().await
    }
}
