//! Pubsub. A message is a whole document, so hearing one fetches nothing.

use std::time::Duration;

use beacon_relay_channel::{ChannelError, Format, Item, Page, Result};
use beacon_relay_protocol::limits::DOCUMENT_BYTES;
use cid::multibase::{self, Base};
use futures_util::{StreamExt, TryStreamExt};
use serde::{Deserialize, Deserializer, de, de::IgnoredAny};
use tokio::{sync::mpsc, task::JoinSet};
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use crate::{
    block::BlockId,
    kubo::{self, Kubo},
};

/// Peers drop a message over 1 MiB, envelope included.
const MESSAGE_BYTES: usize = 1000 * 1024;
/// The largest message, in base64.
const LINE_BYTES: usize = 3 * DOCUMENT_BYTES / 2;
const QUEUED_MESSAGES: usize = 64;
const ANSWER_TIME: Duration = Duration::from_secs(30);
/// A subscription is renewed this often, in case its connection died in silence.
const SUBSCRIPTION_TIME: Duration = Duration::from_secs(3600);
const PUBSUB_IS_OFF: &[&str] = &["not enabled", kubo::OFFLINE];

/// A topic's name in multibase, as the RPC takes it.
#[derive(Clone)]
pub struct Topic(String);

impl<'de> Deserialize<'de> for Topic {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)? {
            name if (1..=256).contains(&name.len()) => {
                Ok(Self(multibase::encode(Base::Base64Url, name)))
            }
            _ => Err(de::Error::custom("must be 1 to 256 bytes of text")),
        }
    }
}

impl Topic {
    pub async fn peers(&self, kubo: &Kubo) -> Result<usize> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Peers {
            strings: Option<Vec<IgnoredAny>>,
        }
        let call = kubo.call("pubsub/peers").arg(&self.0).at_most(kubo::PEER_LIST_BYTES);
        let answer = call.unless(PUBSUB_IS_OFF).await?.ok_or_else(pubsub_is_off)?;
        Ok(kubo::parse::<Peers>(&answer)?.strings.map_or(0, |peers| peers.len()))
    }

    /// One at a time: peers drop a message that a later one from the same node has overtaken.
    pub async fn announce(&self, kubo: &Kubo, documents: &[BlockId]) -> Result<()> {
        for id in documents {
            let document = kubo.required_block(*id, DOCUMENT_BYTES).await?;
            if document.len() <= MESSAGE_BYTES {
                let call = kubo.call("pubsub/pub").arg(&self.0).file(&document);
                call.unless(PUBSUB_IS_OFF).await?.ok_or_else(pubsub_is_off)?;
            }
        }
        Ok(())
    }

    pub async fn subscribe(&self, kubo: &Kubo) -> Result<Subscription> {
        let call = kubo.call("pubsub/sub").arg(&self.0).within(SUBSCRIPTION_TIME);
        let opened = tokio::time::timeout(ANSWER_TIME, call.open(PUBSUB_IS_OFF)).await;
        let opened = opened.map_err(|_| ChannelError::retry("Kubo did not open the topic"))?;
        let body = opened?.ok_or_else(pubsub_is_off)?.bytes_stream().map_err(std::io::Error::other);
        let mut lines =
            FramedRead::new(StreamReader::new(body), LinesCodec::new_with_max_length(LINE_BYTES));
        let (sender, messages) = mpsc::channel(QUEUED_MESSAGES);
        let mut reader = JoinSet::new();
        reader.spawn(async move {
            while let Some(Ok(line)) = lines.next().await {
                if let Some(item) = item(&line) {
                    _ = sender.send(item).await;
                }
            }
        });
        Ok(Subscription { messages, _reader: reader })
    }
}

fn pubsub_is_off() -> ChannelError {
    ChannelError::misconfigured(
        "`topic` is set, but pubsub is off: run `ipfs config --json Pubsub.Enabled true` and \
         restart Kubo without `--offline`, or remove `topic`",
    )
}

/// Anyone can write to a topic, so what is not a document is chatter, as in prose.
fn item(line: &str) -> Option<Item> {
    #[derive(Deserialize)]
    struct Message {
        data: String,
    }
    let data = serde_json::from_str::<Message>(line).ok()?.data;
    let bytes = Base::Base64Url.decode(data.strip_prefix('u')?).ok()?;
    let is_document = bytes.len() <= DOCUMENT_BYTES && bytes.trim_ascii_start().starts_with(b"{");
    let locator = BlockId::raw(&bytes).locator();
    is_document.then(|| Item::new(Format::Json, bytes, locator))
}

/// Ends when dropped.
pub struct Subscription {
    messages: mpsc::Receiver<Item>,
    _reader: JoinSet<()>,
}

impl Subscription {
    /// Waits for a message, or for the subscription to end.
    pub async fn next(&mut self) -> Option<Item> {
        self.messages.recv().await
    }

    /// Adds the waiting messages that fit a page, and says whether that was all of them.
    pub fn drain_into(&mut self, page: &mut Vec<Item>) -> bool {
        let mut bytes: usize = page.iter().map(|item| item.bytes.len()).sum();
        for _ in 0..QUEUED_MESSAGES {
            if bytes >= Page::FULL_BYTES {
                break;
            }
            let Ok(item) = self.messages.try_recv() else { break };
            bytes += item.bytes.len();
            page.push(item);
        }
        self.messages.is_empty()
    }

    pub fn is_open(&self) -> bool {
        !self.messages.is_closed()
    }

    pub fn is_spent(&self) -> bool {
        !self.is_open() && self.messages.is_empty()
    }
}
