//! A stand-in, its clock, and channels to it.

use std::sync::Arc;

use beacon_relay_channel::{
    Attempt, BroadcastChannel, Clock, Item, Listen, Outgoing, Page, Progress, Result, Setup,
};
use beacon_relay_discord::discord;
use beacon_relay_discord_standin::{Discord, Post};
use beacon_relay_testkit::{TestClock, conformance::publish, sample};
use jiff::SignedDuration;
use serde_json::Value;

pub type Channel = Arc<dyn BroadcastChannel>;

pub struct Lab {
    pub clock: Arc<TestClock>,
    pub discord: Discord,
}

impl Lab {
    pub async fn new() -> Self {
        Self::on(TestClock::skipping()).await
    }

    pub async fn on(clock: Arc<TestClock>) -> Self {
        Self { discord: Discord::start(clock.clone()).await, clock }
    }

    pub fn setup(&self, options: Value) -> Setup {
        sample::setup(1, options, self.clock.clone())
    }

    pub fn channel(&self, options: Value) -> Channel {
        discord(&self.setup(options)).unwrap()
    }

    pub fn bot(&self, name: &str) -> Channel {
        self.channel(self.discord.bot_options(name))
    }

    pub fn polling_bot(&self, name: &str) -> Channel {
        let mut options = self.discord.bot_options(name);
        options["gateway"] = false.into();
        self.channel(options)
    }

    pub fn webhook(&self) -> Channel {
        self.channel(self.discord.webhook_options())
    }

    pub fn pass(&self, seconds: i64) {
        self.clock.advance(SignedDuration::from_secs(seconds));
    }

    pub fn beacon(&self, reason: &str) -> Outgoing {
        sample::outgoing_beacon(&sample::beacon(&sample::agent(1), reason, self.clock.now()))
    }

    pub fn echo(&self, agent: u8, parent: &Post) -> Outgoing {
        let beacon = sample::beacon(&sample::agent(1), "echoed", self.clock.now());
        let echo = sample::echo(&beacon, &sample::agent(agent), self.clock.now());
        sample::outgoing_echo(&beacon, &echo, Some(&parent.address()))
    }

    pub async fn post(&self, channel: &Channel, outgoing: &Outgoing) -> Post {
        let sent = publish(&**channel, outgoing).await.unwrap();
        self.discord.posts().into_iter().find(|post| post.address() == sent.address).unwrap()
    }

    pub fn attempt(&self) -> Attempt {
        Attempt { first_tried_at: self.clock.now(), bytes: None, address: None }
    }

    pub fn answers(&self, status: u16) -> usize {
        self.discord.traffic().iter().filter(|exchange| exchange.status == status).count()
    }
}

/// One poll: all its pages as one. The cursor is left in `request`.
pub async fn poll(channel: &Channel, request: &mut Listen) -> Result<Page> {
    let mut all = Page { progress: Progress::More, ..Page::default() };
    while all.progress == Progress::More {
        let page = channel.listen(request).await?;
        request.cursor = page.cursor.or(request.cursor.take());
        all.items.extend(page.items);
        all.removed.extend(page.removed);
        all.progress = page.progress;
    }
    Ok(all)
}

pub fn text(item: &Item) -> &str {
    std::str::from_utf8(&item.bytes).unwrap().trim()
}

pub fn texts(page: &Page) -> Vec<&str> {
    page.items.iter().map(text).collect()
}
