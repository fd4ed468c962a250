//! A stand-in for Discord: one server with two text channels, its REST API and its gateway.
//!
//! It keeps state, runs on the clock that it is given, and has Discord's limits, paging, ordering
//! and errors as documented. Tests act in it as people and moderators, and switch on faults.

mod faults;
mod gateway;
mod limits;
mod people;
mod posting;
mod rest;
mod serve;
mod shapes;
mod traffic;
mod world;

use std::sync::{Arc, Mutex, MutexGuard};

use beacon_relay_channel::Clock;
use beacon_relay_testkit::Server;
pub use faults::{GatewayFault, PostFault};
pub use gateway::GatewayCounts;
use serde_json::{Value, json};
use tokio::sync::watch;
pub use traffic::{Exchange, violations};
use world::World;
pub use world::{Attachment, Bot, Post, permission};

pub const GUILD: u64 = 1_100_000_000_000_000_000;
/// The channel that the ready-made options name.
pub const CHANNEL: u64 = GUILD + 1;
pub const OTHER_CHANNEL: u64 = GUILD + 2;
/// The author of what tests post as a person.
pub const PERSON: u64 = GUILD + 3;
/// It posts to [`CHANNEL`], and is the author of its posts.
pub const WEBHOOK: u64 = GUILD + 4;
pub const WEBHOOK_TOKEN: &str = "webhook-secret-of-the-stand-in";

/// Stops listening when dropped.
pub struct Discord {
    /// Such as `http://127.0.0.1:40123`.
    pub url: String,
    shared: Arc<Shared>,
    _server: Server,
}

struct Shared {
    world: Mutex<World>,
    /// Ticks whenever the world may have changed.
    changes: watch::Sender<()>,
}

impl Shared {
    fn look(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    fn change<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        let result = change(&mut self.look());
        self.changes.send_replace(());
        result
    }

    async fn until(&self, holds: impl Fn() -> bool) {
        let mut changes = self.changes.subscribe();
        while !holds() {
            changes.changed().await.unwrap();
        }
    }
}

impl Discord {
    pub async fn start(clock: Arc<dyn Clock>) -> Self {
        let world = Mutex::new(World::new(clock));
        let shared = Arc::new(Shared { world, changes: watch::Sender::new(()) });
        let server = Server::start(serve::router(shared.clone())).await;
        shared.change(|world| world.url.clone_from(&server.url));
        Self { url: server.url.clone(), shared, _server: server }
    }

    /// The bot of that name. At first mention it joins the server, with all that a relay needs.
    pub fn bot(&self, name: &str) -> Bot {
        self.shared.change(|world| world.bot_named(name).clone())
    }

    /// Takes permissions or the intent from a bot, or gives them back.
    pub fn change_bot(&self, name: &str, change: impl FnOnce(&mut Bot)) {
        self.shared.change(|world| change(world.bot_named(name)));
    }

    /// A channel's own keys, for that bot in [`CHANNEL`].
    pub fn bot_options(&self, name: &str) -> Value {
        json!({ "token": self.bot(name).token, "channel_id": CHANNEL.to_string(), "url": self.url })
    }

    pub fn webhook_options(&self) -> Value {
        json!({ "webhook_url": format!("{}/api/webhooks/{WEBHOOK}/{WEBHOOK_TOKEN}", self.url) })
    }

    /// The messages that exist, in all channels and threads, oldest first.
    pub fn posts(&self) -> Vec<Post> {
        self.shared.look().posts.values().cloned().collect()
    }

    /// Every request to the REST API so far, with its answer. Downloads are not among them.
    pub fn traffic(&self) -> Vec<Exchange> {
        self.shared.look().traffic.clone()
    }

    pub fn requests(&self) -> usize {
        self.shared.look().traffic.len()
    }

    pub fn downloads(&self) -> usize {
        self.shared.look().downloads
    }

    pub fn gateway(&self) -> GatewayCounts {
        self.shared.look().gateway.counts()
    }

    /// Returns once `holds` does, such as `|it| it.gateway().connected == 2`.
    pub async fn until(&self, holds: impl Fn(&Self) -> bool) {
        self.shared.until(|| holds(self)).await;
    }
}
