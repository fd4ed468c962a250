//! What the tests share: a stand-in, its clock, and channels to it.

use std::sync::{Arc, LazyLock};

use beacon_relay_arweave::{Id, arweave};
use beacon_relay_arweave_standin::{ONE_AR, StandIn, Wallet};
use beacon_relay_channel::{
    Attempt, BroadcastChannel, Clock, Finding, Locator, Outgoing, Prepared, Result,
};
use beacon_relay_testkit::{TestClock, sample};
use jiff::Timestamp;
use serde_json::{Value, json};

pub type Channel = Arc<dyn BroadcastChannel>;

/// Keys are slow to make, so the stand-ins share one. It is held as text, which leaves no file.
pub static WALLET: LazyLock<(Id, String)> = LazyLock::new(|| {
    let wallet = Wallet::generate();
    (wallet.address, std::fs::read_to_string(wallet.path()).unwrap())
});

pub struct World {
    pub clock: Arc<TestClock>,
    pub weave: StandIn,
}

impl World {
    pub async fn new() -> Self {
        let clock = TestClock::skipping();
        Self { weave: StandIn::start(clock.clone()).await, clock }
    }

    pub fn channel(&self, relay: u8, options: Value) -> Channel {
        arweave(&sample::setup(relay, options, self.clock.clone())).unwrap()
    }

    pub fn wallet_options(&self) -> Value {
        self.weave.set_balance(WALLET.0, ONE_AR);
        json!({ "url": self.weave.url(), "wallet": WALLET.1, "max_ar_per_day": 1 })
    }

    pub fn with_wallet(&self) -> Channel {
        self.channel(1, self.wallet_options())
    }

    pub fn with_bundler(&self) -> Channel {
        self.channel(1, self.weave.bundler_options())
    }

    pub fn reader(&self) -> Channel {
        self.channel(2, json!({ "url": self.weave.url() }))
    }
}

pub fn beacon(reason: &str) -> Outgoing {
    sample::outgoing_beacon(&sample::beacon(&sample::agent(1), reason, TestClock::START))
}

/// A document of exactly `bytes`, which is a beacon followed by spaces.
pub fn padded(reason: &str, bytes: usize) -> Outgoing {
    let mut outgoing = beacon(reason);
    outgoing.document += &" ".repeat(bytes - outgoing.document.len());
    outgoing
}

pub fn id(locator: &Locator) -> Id {
    Id::from_locator(&locator.address).unwrap()
}

/// One document with its stored bytes, as the relay's outbox holds it.
#[derive(Clone)]
pub struct Delivery {
    pub channel: Channel,
    pub outgoing: Outgoing,
    pub prepared: Prepared,
    pub address: Option<String>,
    first_tried_at: Timestamp,
}

impl Delivery {
    pub async fn prepare(channel: Channel, outgoing: Outgoing, clock: &dyn Clock) -> Self {
        let prepared = channel.prepare(&outgoing).await.unwrap();
        assert!(prepared.binding);
        Self { channel, outgoing, prepared, address: None, first_tried_at: clock.now() }
    }

    pub fn through(self, channel: Channel) -> Self {
        Self { channel, ..self }
    }

    pub async fn send(&mut self) -> Result<Locator> {
        let sent = self.channel.send(&self.outgoing, &self.prepared).await?;
        self.address = Some(sent.address.clone());
        Ok(sent)
    }

    pub fn attempt(&self) -> Attempt {
        let bytes = Some(self.prepared.bytes.clone());
        Attempt { first_tried_at: self.first_tried_at, bytes, address: self.address.clone() }
    }

    pub async fn find(&self) -> Finding {
        self.channel.find(&self.outgoing, &self.attempt()).await.unwrap()
    }
}
