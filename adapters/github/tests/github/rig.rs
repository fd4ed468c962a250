//! A stand-in with two relays' accounts on it: `origin` publishes and `ally` listens.

use std::sync::Arc;

use beacon_relay_channel::{
    Attempt, BroadcastChannel, ChannelError, Clock, Factory, Finding, Item, Listen, Outgoing,
    async_trait, finder,
};
use beacon_relay_github::{github_gist, github_issue};
use beacon_relay_github_standin::{GitHub, Post, Repository};
use beacon_relay_protocol::Beacon;
use beacon_relay_testkit::{
    TestClock,
    conformance::{Place, catch_up, publish},
    sample,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

pub const REPO: &str = "origin/beacons";
pub const BOTH: [Forum; 2] = [Forum::Issues, Forum::Gists];

pub type Channel = Arc<dyn BroadcastChannel>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Forum {
    Issues,
    Gists,
}

impl Forum {
    pub fn factory(self) -> Factory {
        match self {
            Self::Issues => github_issue,
            Self::Gists => github_gist,
        }
    }

    pub fn options(self, url: &str, token: Option<&str>) -> Value {
        match self {
            Self::Issues => json!({ "url": url, "token": token, "repo": REPO }),
            Self::Gists => {
                json!({ "url": url, "token": token, "public": true, "follow": ["origin"] })
            }
        }
    }
}

pub struct Rig {
    pub forum: Forum,
    pub clock: Arc<TestClock>,
    pub github: GitHub,
}

impl Rig {
    pub async fn new(forum: Forum) -> Self {
        let clock = TestClock::skipping();
        Self::on(GitHub::start(clock.clone()).await, forum, clock)
    }

    pub fn on(github: GitHub, forum: Forum, clock: Arc<TestClock>) -> Self {
        github.repository(REPO, Repository::default());
        Self { forum, clock, github }
    }

    pub fn channel(&self, login: &str) -> Channel {
        self.channel_with(Some(&self.github.token(login)), json!({}))
    }

    pub fn channel_with(&self, token: Option<&str>, changes: Value) -> Channel {
        let mut options = self.forum.options(&self.github.url, token);
        options.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        self.forum.factory()(&sample::setup(0, options, self.clock.clone())).unwrap()
    }

    pub fn pass(&self, seconds: i64) {
        self.clock.advance(SignedDuration::from_secs(seconds));
    }

    pub fn beacon(&self, reason: &str) -> Beacon {
        sample::beacon(&sample::agent(1), reason, self.clock.now())
    }

    pub fn outgoing(&self, reason: &str) -> Outgoing {
        sample::outgoing_beacon(&self.beacon(reason))
    }

    pub fn echo(&self, beacon: &Beacon, agent: u8, parent: &Post) -> Outgoing {
        let echo = sample::echo(beacon, &sample::agent(agent), self.clock.now());
        sample::outgoing_echo(beacon, &echo, Some(&parent.address))
    }

    /// A beacon that `origin` has published.
    pub async fn published(&self) -> (Beacon, Post) {
        let beacon = self.beacon("It would mislead.");
        let sent = publish(&*self.channel("origin"), &sample::outgoing_beacon(&beacon)).await;
        (beacon, self.github.post_at(&sent.unwrap().address))
    }

    /// An issue or a public gist made on the website.
    pub fn thread(&self, author: &str, text: &str) -> Post {
        match self.forum {
            Forum::Issues => self.github.open_issue(REPO, author, text),
            Forum::Gists => self.github.create_gist(author, true, text),
        }
    }

    /// What a restarted `origin` finds.
    pub async fn find(&self, outgoing: &Outgoing, address: Option<&str>) -> Finding {
        let address = address.map(Into::into);
        let attempt = Attempt { first_tried_at: TestClock::START, bytes: None, address };
        self.channel("origin").find(outgoing, &attempt).await.unwrap()
    }

    /// What is new to a restarted `ally`.
    pub async fn news(&self, request: &mut Listen) -> Vec<Item> {
        catch_up(&*self.channel("ally"), request).await.unwrap()
    }

    /// A watch on the thread that has gone quiet.
    pub async fn watching(&self, thread: &Post) -> Listen {
        let mut request = Listen { owed: vec![thread.address.clone()], ..Listen::default() };
        for _ in 0..3 {
            self.pass(120);
            self.news(&mut request).await;
        }
        request
    }

    pub fn statuses_since(&self, request_count: usize) -> Vec<u16> {
        self.github.exchanges()[request_count..].iter().map(|it| it.status).collect()
    }
}

#[async_trait]
impl Place for Rig {
    async fn publisher(&self) -> Channel {
        self.channel("origin")
    }

    async fn listener(&self) -> Channel {
        self.channel("ally")
    }

    fn now(&self) -> Timestamp {
        self.clock.now()
    }
}

pub async fn failure(channel: &Channel, outgoing: &Outgoing) -> ChannelError {
    publish(&**channel, outgoing).await.unwrap_err()
}

pub fn holding<'a>(items: &'a [Item], outgoing: &Outgoing) -> Vec<&'a Item> {
    items.iter().filter(|item| outgoing.is_in(item.format, &item.bytes)).collect()
}

pub fn documents_in(items: &[Item]) -> usize {
    items.iter().map(|item| finder::documents(item.format, &item.bytes).count()).sum()
}
