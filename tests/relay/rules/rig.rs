//! A relay with channels in memory, a contact and a fixed cast of agents.

use std::ops::{Deref, DerefMut};

use beacon_relay::{
    Role,
    channel::{Abilities, Clock, Replies, http},
    client::{
        Client,
        api::{ChannelStatus, DeliveryState, FeedQuery},
    },
    protocol::{
        Beacon, Echo,
        escalation::{State, Why},
    },
};
use beacon_relay_testkit::{
    MemoryChannel, TestClock, Webhook,
    sample::{self, agent},
};
use jiff::{SignedDuration, Timestamp};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::support::{Node, channel, listed};

pub const AUTHOR: u8 = 1;
pub const LOCALS: [u8; 3] = [2, 3, 4];
/// Listed, and not local.
pub const ALLIES: [u8; 3] = [5, 6, 7];
pub const STRANGERS: [u8; 3] = [101, 102, 103];
/// The window and its grace, in minutes.
pub const DECISION: i64 = 32;

/// A channel's name, the channel, and its keys. `publish` is `auto` unless they say otherwise.
pub type Place<'a> = (&'a str, &'a MemoryChannel, Value);

/// Can only be posted to.
pub fn sink() -> MemoryChannel {
    MemoryChannel::new(Abilities::default())
}

/// Can be posted to and read.
pub fn board() -> MemoryChannel {
    MemoryChannel::new(Abilities { listens: true, can_find: true, ..Abilities::default() })
}

/// A board where replies go under the beacon's post.
pub fn forum() -> MemoryChannel {
    MemoryChannel::new(Abilities {
        listens: true,
        can_find: true,
        replies: Replies::Threaded,
        polls_posts: true,
        ..Abilities::default()
    })
}

pub struct Rig {
    node: Node,
    pub contact: Webhook,
    http: reqwest::Client,
}

impl Deref for Rig {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl DerefMut for Rig {
    fn deref_mut(&mut self) -> &mut Node {
        &mut self.node
    }
}

impl Rig {
    pub async fn start(config: &str, places: &[Place<'_>]) -> Self {
        let (node, contact) = (Node::new(&TestClock::manual()).await, Webhook::start().await);
        let http = http::client_builder().tls_certs_only([]).no_proxy().build().unwrap();
        let mut rig = Self { node, contact, http };
        rig.configure(config, places).await;
        rig
    }

    /// Restarts with another configuration.
    pub async fn configure(&mut self, config: &str, places: &[Place<'_>]) {
        let mut config = format!("{config}\n[contact]\nurl = \"{}\"\n", self.contact.url);
        config.extend((AUTHOR..=7).map(|it| listed(&agent(it), !ALLIES.contains(&it))));
        for (name, memory, keys) in places {
            self.node.kinds = self.kinds.clone().with(name, memory.factory());
            let mut keys = keys.clone();
            keys.as_object_mut().unwrap().entry("publish").or_insert(json!("auto"));
            config += &channel(name, name, &[keys]);
        }
        self.open(&config).await;
    }

    /// Changes the listing in the file, and has the running relay read it.
    pub async fn relist(&self, edit: impl FnOnce(String) -> String) {
        let file = self.data_dir.config_file();
        std::fs::write(&file, edit(std::fs::read_to_string(&file).unwrap())).unwrap();
        self.operator().reload().await.unwrap();
    }

    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Settles, lets the minutes pass, and settles again.
    pub async fn pass(&mut self, minutes: i64) {
        self.settle().await;
        self.clock.advance(SignedDuration::from_mins(minutes));
        self.settle().await;
    }

    pub fn operator(&self) -> Client {
        self.client(Role::Operator)
    }

    pub fn request(&self, role: Option<Role>, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.url));
        role.iter().fold(request, |it, role| it.bearer_auth(self.data_dir.token(*role).unwrap()))
    }

    pub fn signed(&self, number: u8, reason: &str) -> Beacon {
        sample::beacon(&agent(number), reason, self.now())
    }

    pub fn signed_echo(&self, beacon: &Beacon, number: u8) -> Echo {
        sample::echo(beacon, &agent(number), self.now())
    }

    pub async fn hand_in(&self, number: u8, reason: &str) -> Beacon {
        let beacon = self.signed(number, reason);
        self.relay().hand_in(beacon.to_json().as_bytes()).await.unwrap();
        beacon
    }

    /// Over HTTP, so the local agents' are hand-ins and the others' are sightings.
    pub async fn echo_by(&self, beacon: &Beacon, numbers: &[u8]) {
        for number in numbers {
            self.echo(beacon, &agent(*number)).await;
        }
    }

    /// Writes echoes to a channel, signed and stamped now.
    pub fn echo_on(&self, channel: &MemoryChannel, beacon: &Beacon, numbers: &[u8]) {
        for number in numbers {
            channel.write_stamped(self.signed_echo(beacon, *number).to_json(), self.now());
        }
    }

    pub async fn escalate(&mut self, beacon: &Beacon) {
        self.echo_by(beacon, &ALLIES).await;
        self.pass(DECISION).await;
        assert_eq!(self.verdict(beacon).await, (State::Escalated, 3));
    }

    /// The state, and how many echoes count.
    pub async fn verdict(&self, beacon: &Beacon) -> (State, usize) {
        let shown = self.show(beacon).await.overview;
        (shown.state, shown.counted)
    }

    pub async fn whys(&self, beacon: &Beacon) -> Vec<Why> {
        self.show(beacon).await.echoes.iter().map(|echo| echo.why).collect()
    }

    /// Of the beacon, its summary and its evidence on one channel.
    pub async fn states(&self, beacon: &Beacon, channel: &str) -> Vec<DeliveryState> {
        let deliveries = self.show(beacon).await.deliveries;
        deliveries.iter().filter(|it| it.channel == channel).map(|it| it.state).collect()
    }

    pub async fn health(&self, channel: &str) -> ChannelStatus {
        let channels = self.relay().status().await.unwrap().channels;
        channels.into_iter().find(|it| it.name == channel).unwrap()
    }

    pub fn notices(&self, event: &str) -> Vec<Value> {
        let unpacked = |body: Value| body["notices"].as_array().cloned().unwrap_or(vec![body]);
        let all = self.contact.bodies().into_iter().flat_map(unpacked);
        all.filter(|notice| notice["event"] == event).collect()
    }
}

pub async fn feed_of(node: &Node) -> Vec<Value> {
    let page = node.client(Role::Feed).feed(&FeedQuery::default()).await.unwrap();
    page.items.iter().map(|item| serde_json::from_str(item.get()).unwrap()).collect()
}

/// The wrappers of `documents` in order, with spaces between, and without the checkpoints.
pub fn kinds(documents: &[Value]) -> String {
    let kind = |document: &Value| {
        ["beacon", "echo", "summary", "evidence"].into_iter().find(|it| document.get(it).is_some())
    };
    documents.iter().filter_map(kind).collect::<Vec<_>>().join(" ")
}

/// A copy of `document` with one value replaced.
pub fn altered(document: &str, pointer: &str, value: Value) -> String {
    let mut document: Value = serde_json::from_str(document).unwrap();
    *document.pointer_mut(pointer).unwrap() = value;
    document.to_string()
}
