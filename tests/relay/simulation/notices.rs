//! The contact and the agents' `notify_url`s: real HTTP, with some answers lost.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::Path,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use beacon_relay_testkit::Server;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Notice {
    /// `None` for the contact.
    pub voice: Option<u8>,
    pub key: String,
    pub body: String,
}

pub struct Recipients {
    pub server: Server,
    /// With how often each came.
    received: Arc<Mutex<BTreeMap<Notice, usize>>>,
}

impl Recipients {
    pub async fn start() -> Self {
        let received = Arc::new(Mutex::new(BTreeMap::new()));
        let shared = received.clone();
        let receive = move |Path(recipient): Path<String>, headers: HeaderMap, body: String| {
            let key = headers["idempotency-key"].to_str().unwrap().to_owned();
            // Notices travel side by side, so their order must not decide which answer is lost.
            let is_unlucky = key.as_str() < "4";
            let mut received = shared.lock().unwrap();
            let times = received.entry(Notice { voice: recipient.parse().ok(), key, body });
            let is_first = *times.and_modify(|times| *times += 1).or_insert(1) == 1;
            let is_lost = is_unlucky && is_first;
            async move { if is_lost { StatusCode::GATEWAY_TIMEOUT } else { StatusCode::OK } }
        };
        let server = Server::start(Router::new().route("/{recipient}", post(receive))).await;
        Self { server, received }
    }

    pub fn received(&self) -> BTreeMap<Notice, usize> {
        self.received.lock().unwrap().clone()
    }
}
