//! A stand-in Arweave gateway and bundler, for what arlocal cannot show, and helpers for arlocal.
//!
//! The stand-in checks signatures, anchors, fees and balances. It mines only when told to, and
//! stamps blocks by the clock it is given.

mod arlocal;
mod bundler;
mod faults;
mod gateway;
mod graphql;
mod wallet;
mod weave;

use std::sync::{Arc, Mutex, MutexGuard};

pub use arlocal::Arlocal;
use axum::{Router, middleware};
use beacon_relay_arweave::{Id, ans104::Tag};
use beacon_relay_channel::Clock;
use beacon_relay_testkit::Server;
pub use faults::{Failure, Route};
use serde_json::{Value, json};
pub use wallet::Wallet;
use weave::Weave;
pub use weave::{State, Upload};

pub const ONE_AR: u64 = 1_000_000_000_000;

#[derive(Clone)]
struct Shared(Arc<Mutex<Weave>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Weave> {
        self.0.lock().unwrap()
    }
}

/// Stops when dropped.
pub struct StandIn {
    weave: Shared,
    gateway: Server,
    bundler: Server,
}

impl StandIn {
    pub async fn start(clock: Arc<dyn Clock>) -> Self {
        let weave = Shared(Arc::new(Mutex::new(Weave::new(clock))));
        let serve = |routes: Router<Shared>| {
            let faults = middleware::from_fn_with_state(weave.clone(), faults::inject);
            Server::start(routes.layer(faults).with_state(weave.clone()))
        };
        let (gateway, bundler) = (serve(gateway::routes()).await, serve(bundler::routes()).await);
        Self { weave, gateway, bundler }
    }

    pub fn url(&self) -> &str {
        &self.gateway.url
    }

    /// Serves the payment service's balance route too.
    pub fn bundler_url(&self) -> &str {
        &self.bundler.url
    }

    /// The options of a channel that publishes through the bundler.
    pub fn bundler_options(&self) -> Value {
        json!({ "url": self.url(), "bundler_url": self.bundler_url() })
    }

    /// A wallet that holds 1 AR.
    pub fn funded_wallet(&self) -> Wallet {
        let wallet = Wallet::generate();
        self.set_balance(wallet.address, ONE_AR);
        wallet
    }

    pub fn set_balance(&self, address: Id, winston: u64) {
        self.weave.lock().balances.insert(address, winston);
    }

    pub fn balance(&self, address: Id) -> u64 {
        self.weave.lock().balance(address)
    }

    pub fn set_price_per_byte(&self, winston: u64) {
        self.weave.lock().price_per_byte = winston;
    }

    /// The bytes that the bundler will still take for nothing. Past them it answers 402.
    pub fn set_free_allowance(&self, bytes: usize) {
        self.weave.lock().free_allowance = bytes;
    }

    /// The credits that the payment service reports for an account. They buy nothing here.
    pub fn set_credits(&self, account: &str, winc: u64) {
        self.weave.lock().credits.insert(account.into(), winc);
    }

    /// A stranger's pending post with the channel's tag, holding anything at all.
    pub fn plant(&self, data: Vec<u8>) -> Id {
        let mut weave = self.weave.lock();
        let id = Id::of(&weave.uploads.len().to_be_bytes());
        let tags = vec![Tag::new("App-Name", "Refusal-Beacon")];
        weave.accept(id, Id::of(b"a stranger"), tags, data, Some(0));
        id
    }

    /// The first of the blocks takes everything that is pending.
    pub fn mine(&self, blocks: u64) {
        (0..blocks).for_each(|_| self.weave.lock().mine());
    }

    /// A dropped transaction's status is 410 once and then 404; an item's is `FAILED`. The index
    /// goes on listing either as pending for an hour.
    pub fn drop_pending(&self) {
        let mut weave = self.weave.lock();
        for upload in weave.uploads.iter_mut().filter(|it| it.state == State::Pending) {
            (upload.state, upload.owes_a_410) = (State::Dropped, true);
        }
    }

    /// Mines until no transaction signed so far can be, with room to spare. Those that are
    /// pending are left out, and their status stays `Pending`.
    pub fn expire_anchors(&self) {
        for upload in &mut self.weave.lock().uploads {
            upload.is_stranded = upload.fee.is_some();
        }
        self.mine(weave::ANCHOR_LIFE_BLOCKS + 20);
    }

    /// Whether the index lists an upload. One that comes late keeps its block's height.
    pub fn set_indexed(&self, id: Id, is_indexed: bool) {
        self.weave.lock().upload(id).expect("it was uploaded").is_indexed = is_indexed;
    }

    /// The status that every request for an upload's data gets, or `None` to serve it.
    pub fn withhold(&self, id: Id, status: Option<u16>) {
        self.weave.lock().upload(id).expect("it was uploaded").withheld_with = status;
    }

    /// Spoils one request. Failures for one route are used in the order given.
    pub fn fail_next(&self, route: Route, failure: Failure) {
        self.weave.lock().failures.push((route, failure));
    }

    /// Every id that was ever accepted, once, in order of first arrival.
    pub fn uploads(&self) -> Vec<Upload> {
        self.weave.lock().uploads.clone()
    }

    pub fn requests(&self, route: Route) -> usize {
        self.weave.lock().requests.iter().filter(|it| **it == route).count()
    }
}
