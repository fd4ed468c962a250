//! A stateful stand-in for the part of GitHub's REST API that the channels use.
//!
//! It keeps GitHub's limits, paging, ordering, ETags and errors, and takes its time from the
//! injected clock. Through [`GitHub`] a test plays the people on the website and sets faults.

mod comments;
mod gists;
mod issues;
mod limits;
mod people;
mod reply;
mod server;
mod shapes;
mod switches;
mod world;

use std::sync::{Arc, Mutex, MutexGuard};

use beacon_relay_channel::Clock;
use beacon_relay_testkit::Server;
pub use server::Exchange;
pub use switches::{On, Switch};
use tokio::sync::watch;
pub use world::{Grant, Kind, Post, Repository};

use crate::world::World;

/// Stops listening when dropped.
pub struct GitHub {
    /// The channels' `url`.
    pub url: String,
    shared: Arc<Shared>,
    _server: Server,
}

struct Shared {
    world: Mutex<World>,
    /// How many answers [`Switch::StoreThenHang`] is keeping back.
    hanging: watch::Sender<usize>,
}

impl Shared {
    fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }
}

impl GitHub {
    pub async fn start(clock: Arc<dyn Clock>) -> Self {
        Self::start_under("", clock).await
    }

    /// Serves the API under `/api/v3`, as GitHub Enterprise Server does.
    pub async fn start_enterprise(clock: Arc<dyn Clock>) -> Self {
        Self::start_under("/api/v3", clock).await
    }

    async fn start_under(prefix: &'static str, clock: Arc<dyn Clock>) -> Self {
        let world = Mutex::new(World::new(clock, prefix));
        let shared = Arc::new(Shared { world, hanging: watch::Sender::new(0) });
        let server = Server::start(server::router(shared.clone())).await;
        shared.world().website = server.url.clone();
        Self { url: format!("{}{prefix}", server.url), shared, _server: server }
    }

    /// A classic token of the account, with the scopes `repo` and `gist`.
    pub fn token(&self, login: &str) -> String {
        self.token_with(login, Grant::Classic(&["repo", "gist"]))
    }

    /// The account is created if it is new.
    pub fn token_with(&self, login: &str, grant: Grant) -> String {
        let mut world = self.shared.world();
        world.sign_up(login);
        let token = format!("standin-token-{}", world.next_id());
        world.tokens.insert(token.clone(), (login.into(), grant));
        token
    }

    /// Creates the repository `owner/name`, or changes its settings.
    pub fn repository(&self, name: &str, settings: Repository) {
        let mut world = self.shared.world();
        match world.repository_named(name) {
            Some(id) => world.repositories[id].settings = settings,
            None => world.repositories.push(world::Hosted { names: vec![name.into()], settings }),
        }
    }

    /// Every issue, gist and comment that stands, oldest first.
    pub fn posts(&self) -> Vec<Post> {
        self.shared.world().standing().cloned().collect()
    }

    /// The post that a locator names.
    pub fn post_at(&self, address: &str) -> Post {
        let post = self.posts().into_iter().find(|post| post.address == address);
        post.unwrap_or_else(|| panic!("there is no post at {address}"))
    }

    /// Every request so far with its answer, oldest first.
    pub fn exchanges(&self) -> Vec<Exchange> {
        self.shared.world().exchanges.clone()
    }

    pub fn request_count(&self) -> usize {
        self.shared.world().exchanges.len()
    }

    /// Applies the switch to the next `times` requests of that kind.
    pub fn fail(&self, on: On, times: usize, switch: Switch) {
        self.shared.world().switches.push(switches::Armed { on, times, switch });
    }

    /// Turns every switch off.
    pub fn recover(&self) {
        self.shared.world().switches.clear();
    }

    /// Returns once a post is stored and its answer is being kept back.
    pub async fn until_hanging(&self) {
        self.shared.hanging.subscribe().wait_for(|count| *count > 0).await.unwrap();
    }

    /// Lets the answers go that were kept back.
    pub fn release(&self) {
        self.shared.hanging.send_replace(0);
    }

    /// Leaves the account this many requests until its hour is over, as another program would.
    pub fn leave_quota(&self, login: &str, remaining: usize) {
        let mut world = self.shared.world();
        let now = world.now();
        world.usage_of(Some(login)).leave(remaining, now);
    }
}
