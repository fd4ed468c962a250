//! A relay in this process. Nothing happens until the test calls [`Node::settle`].

use std::{
    path::PathBuf,
    sync::{Arc, RwLock},
};

use axum::{Router, extract::Request, http::StatusCode, response::IntoResponse};
use beacon_relay::{
    CancellationToken, DataDir, Kinds, Relay, Role, Stepper,
    channel::Clock,
    client::{
        Client,
        api::{BeaconDetail, EchoReceipt},
    },
    protocol::{Author, Beacon},
};
use beacon_relay_testkit::{Server, TestClock, sample};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use tempfile::TempDir;

use super::database;

pub struct Node {
    pub clock: Arc<TestClock>,
    pub kinds: Kinds,
    pub data_dir: DataDir,
    /// The address stays the same across restarts.
    pub url: String,
    open: Option<(Relay, Stepper)>,
    api: Arc<RwLock<Option<Router>>>,
    _server: Server,
    _directory: TempDir,
}

impl Node {
    /// Has its keys, tokens and address, so that another relay's configuration can name it.
    pub async fn new(clock: &Arc<TestClock>) -> Self {
        let directory = TempDir::new().unwrap();
        let data_dir = DataDir::new(directory.path());
        data_dir.create().unwrap();
        database::assign(data_dir.path());
        let api: Arc<RwLock<Option<Router>>> = Arc::default();
        let current = api.clone();
        let forward = move |request: Request| {
            let router = current.read().unwrap().clone();
            async move {
                let Some(router) = router else { return StatusCode::BAD_GATEWAY.into_response() };
                TowerToHyperService::new(router).call(request).await.unwrap()
            }
        };
        let server = Server::start(Router::new().fallback(forward)).await;
        let (clock, kinds, url) = (clock.clone(), Kinds::built_in(), server.url.clone());
        Self {
            clock,
            kinds,
            data_dir,
            url,
            open: None,
            api,
            _server: server,
            _directory: directory,
        }
    }

    pub async fn start(clock: &Arc<TestClock>, config: &str) -> Self {
        let mut node = Self::new(clock).await;
        node.open(config).await;
        node
    }

    /// Starts, or restarts, with this configuration.
    pub async fn open(&mut self, config: &str) {
        self.stop();
        std::fs::write(self.data_dir.config_file(), config).unwrap();
        let file = database::config_file(&self.data_dir);
        let relay =
            Relay::open_with_clock(self.data_dir.clone(), file, &self.kinds, self.clock.clone());
        let relay = relay.await.unwrap();
        *self.api.write().unwrap() = Some(relay.router(CancellationToken::new()).unwrap());
        self.open = Some((relay.clone(), relay.stepper()));
    }

    pub async fn restart(&mut self) {
        self.open(&std::fs::read_to_string(self.data_dir.config_file()).unwrap()).await;
    }

    pub fn stop(&mut self) {
        *self.api.write().unwrap() = None;
        self.open = None;
    }

    /// Hears all that there is to hear, and sends all that is due.
    pub async fn settle(&mut self) {
        self.open.as_mut().expect("the relay is open").1.settle().await.unwrap();
    }

    pub fn relay(&self) -> &Relay {
        &self.open.as_ref().expect("the relay is open").0
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.data_dir.path().join(name)
    }

    pub fn client(&self, role: Role) -> Client {
        Client::new(self.url.parse().unwrap(), self.data_dir.token(role).unwrap()).unwrap()
    }

    /// The channel by which another relay follows this one's feed.
    pub fn as_channel(&self, name: &str) -> String {
        let (feed_url, token) =
            (format!("{}/v1/feed", self.url), self.data_dir.token(Role::Feed).unwrap());
        super::channel(
            name,
            "json",
            &[serde_json::json!({"feed_url": feed_url, "token": token, "publish": "off"})],
        )
    }

    pub async fn send(&self, author: &Author, reason: &str) -> Beacon {
        let beacon = sample::beacon(author, reason, self.clock.now());
        self.client(Role::Agent).send_beacon(beacon.to_json()).await.unwrap();
        beacon
    }

    pub async fn echo(&self, beacon: &Beacon, author: &Author) -> EchoReceipt {
        let echo = sample::echo(beacon, author, self.clock.now());
        self.client(Role::Agent).send_echo(beacon.id(), echo.to_json()).await.unwrap()
    }

    pub async fn show(&self, beacon: &Beacon) -> BeaconDetail {
        self.client(Role::Agent).beacon(beacon.id_as_spelled()).await.unwrap()
    }
}
