//! A relay's side of the channel, for tests against the mock and against real nodes alike.

use std::{ops::Range, sync::Arc};

use beacon_relay_channel::{
    BroadcastChannel, Clock, Format, Item, Listen, Locator, Outgoing, Prepared, Setup, async_trait,
};
use beacon_relay_protocol::{Digest, DocumentKind};
use beacon_relay_testkit::{TestClock, conformance, sample};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};

pub type Channel = Arc<dyn BroadcastChannel>;

#[derive(Clone)]
pub struct Relay {
    number: u8,
    channel_name: String,
    options: Value,
    pub clock: Arc<TestClock>,
}

impl Relay {
    /// Its IPNS name is new, even on a node that other tests use.
    pub fn on(url: &str) -> Self {
        let channel_name = format!("test-{}", fastrand::u64(..));
        Self { number: 1, channel_name, options: json!({ "url": url }), clock: TestClock::manual() }
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.options[key] = value.into();
        self
    }

    pub fn with_another_key(&self) -> Self {
        Self { number: self.number + 1, ..self.clone() }
    }

    pub async fn following(self, others: &[&Relay]) -> Self {
        let names: Vec<_> = stream::iter(others).then(|it| it.name()).collect().await;
        self.with("follow", names)
    }

    pub fn setup(&self) -> Setup {
        let setup = sample::setup(self.number, self.options.clone(), self.clock.clone());
        Setup { name: self.channel_name.clone(), ..setup }
    }

    /// A new instance, as after a restart.
    pub fn start(&self) -> Channel {
        beacon_relay_ipfs::ipfs(&self.setup()).unwrap()
    }

    pub async fn name(&self) -> String {
        let lines = self.start().check().await.unwrap();
        lines.iter().find_map(|line| line.strip_prefix("name: ")).unwrap().into()
    }

    pub async fn send(&self, numbers: Range<usize>) -> Vec<Locator> {
        let channel = &self.start();
        let sends = stream::iter(numbers).map(|number| async move {
            channel.send(&document(number), &Prepared::default()).await.unwrap()
        });
        sends.buffered(channel.describe().concurrency).collect().await
    }

    pub async fn publish(&self, numbers: Range<usize>) -> Vec<Locator> {
        let posted = self.send(numbers).await;
        self.start().flush(&posted).await.unwrap();
        posted
    }

    pub async fn hear(&self, request: &mut Listen) -> Vec<Item> {
        conformance::catch_up(&*self.start(), request).await.unwrap()
    }

    pub async fn history(&self) -> Vec<Locator> {
        documents(&self.hear(&mut Listen::default()).await)
    }
}

pub fn document(number: usize) -> Outgoing {
    outgoing(json!({ "number": number }).to_string())
}

pub fn document_of_size(number: usize, bytes: usize) -> Outgoing {
    let text = document(number).document;
    outgoing(" ".repeat(bytes - text.len()) + &text)
}

fn outgoing(document: String) -> Outgoing {
    let (kind, key) = (DocumentKind::Checkpoint, Digest::of(&document));
    Outgoing { kind, key, beacon_id: None, document, closes_at: None, parent: None }
}

/// Where the readable items lie, in the order heard.
pub fn documents(items: &[Item]) -> Vec<Locator> {
    assert!(items.iter().all(|item| item.stamped_at.is_none()), "IPFS vouches for no time");
    let readable = items.iter().filter(|item| item.format == Format::Json);
    readable.map(|item| item.locator.clone()).collect()
}

/// A publisher, and a relay that follows it.
pub struct Pair(pub Relay, pub Relay);

impl Pair {
    pub async fn on(publisher_url: &str, follower_url: &str) -> Self {
        let publisher = Relay::on(publisher_url);
        let follower = Relay::on(follower_url).following(&[&publisher]).await;
        Self(publisher, follower)
    }
}

#[async_trait]
impl conformance::Place for Pair {
    async fn publisher(&self) -> Channel {
        self.0.start()
    }

    async fn listener(&self) -> Channel {
        self.1.start()
    }

    fn now(&self) -> Timestamp {
        self.0.clock.now()
    }
}
