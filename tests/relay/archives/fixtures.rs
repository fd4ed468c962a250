//! What these tests share.

use std::{path::Path, sync::Arc};

use beacon_relay::{
    channel::{BroadcastChannel, SystemClock},
    protocol::{Beacon, Echo},
};
use beacon_relay_arweave_standin::{Arlocal, StandIn, Wallet};
use beacon_relay_testkit::{TestClock, sample};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Home, channel};

/// A permanent service that two relays share.
pub enum Service {
    StandIn(StandIn),
    Arlocal(Arlocal, [Wallet; 2]),
    Kubo([String; 2]),
}

impl Service {
    pub async fn stand_in(clock: &Arc<TestClock>) -> Self {
        Self::StandIn(StandIn::start(clock.clone()).await)
    }

    pub async fn arlocal() -> Self {
        let arlocal = Arlocal::from_env();
        let wallets = [arlocal.funded_wallet().await, arlocal.funded_wallet().await];
        Self::Arlocal(arlocal, wallets)
    }

    pub fn kubo() -> Self {
        let names = ["BEACON_RELAY_TEST_KUBO_A", "BEACON_RELAY_TEST_KUBO_B"];
        Self::Kubo(names.map(|name| std::env::var(name).expect(".ci/live/ipfs sets it")))
    }

    pub fn kind(&self) -> &'static str {
        if matches!(self, Self::Kubo(_)) { "ipfs" } else { "arweave" }
    }

    /// The keys with which relay 0 or 1 publishes.
    pub fn writer(&self, relay: usize) -> Value {
        match self {
            Self::StandIn(weave) => weave.bundler_options(),
            Self::Arlocal(arlocal, wallets) => {
                let mut options = wallets[relay].options(&arlocal.url);
                // Other tests use the same chain.
                options["follow"] = json!(wallets.each_ref().map(|it| it.address));
                // arlocal is slow to answer a thousand looks, and hearing a post confirms it too.
                options["confirm_every"] = "1h".into();
                options
            }
            Self::Kubo(urls) => json!({"url": urls[relay]}),
        }
    }

    /// The keys of a stranger who knows only relay 0's address or name.
    pub fn reader(&self, identity: &str) -> Value {
        let url = match self {
            Self::StandIn(weave) => weave.url(),
            Self::Arlocal(arlocal, _) => &arlocal.url,
            Self::Kubo(urls) => &urls[1],
        };
        json!({"url": url, "follow": [identity]})
    }

    /// The adapter alone, to see what the service holds without asking a relay.
    pub fn connect(&self, identity: &str) -> Arc<dyn BroadcastChannel> {
        let setup = sample::setup(200, self.reader(identity), Arc::new(SystemClock));
        match self {
            Self::Kubo(_) => beacon_relay_ipfs::ipfs(&setup).unwrap(),
            _ => beacon_relay_arweave::arweave(&setup).unwrap(),
        }
    }

    pub async fn mine(&self) {
        match self {
            Self::StandIn(weave) => weave.mine(1),
            Self::Arlocal(arlocal, _) => arlocal.mine().await,
            Self::Kubo(_) => {}
        }
    }
}

/// The Arweave address or IPNS name that `check` prints for the channel `permanent`.
pub fn identity(data_dir: &Path) -> String {
    let report = in_data_dir(data_dir, &["check", "permanent"]);
    let details = report["channels"][0]["details"].as_array().unwrap().iter();
    let mut lines = details.map(|line| line.as_str().unwrap());
    let found = lines.find_map(|it| it.strip_prefix("address: ").or(it.strip_prefix("name: ")));
    found.unwrap().to_owned()
}

/// Runs the binary on another relay's data directory.
pub fn in_data_dir(data_dir: &Path, args: &[&str]) -> Value {
    Home::new().json(&[args, &["--data-dir", data_dir.to_str().unwrap()]].concat())
}

/// A file of `config/`, with keys replaced, added or, where null, removed by table.
pub fn example(name: &str, changes: &[(&str, Value)]) -> String {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("config").join(name);
    let mut config: Value = toml::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    for (pointer, keys) in changes {
        let table = config.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
        table.extend(keys.as_object().unwrap().clone());
        table.retain(|_, value| !value.is_null());
    }
    toml::to_string(&config).unwrap()
}

pub fn folder(name: &str, path: impl AsRef<Path>, publish: &str) -> String {
    channel(name, "directory", &[json!({"path": path.as_ref(), "publish": publish})])
}

/// Puts each document in a file of its own.
pub fn fill(folder: &Path, documents: impl IntoIterator<Item = String>) {
    std::fs::create_dir_all(folder).unwrap();
    let first = std::fs::read_dir(folder).unwrap().count();
    for (number, document) in (first..).zip(documents) {
        std::fs::write(folder.join(format!("{number:06}.json")), document).unwrap();
    }
}

/// Beacons of agent 1, whose windows closed long ago.
pub fn old_beacons(count: usize) -> Vec<Beacon> {
    let author = sample::agent(1);
    (0..count).map(|it| sample::beacon(&author, &format!("No. {it}"), TestClock::START)).collect()
}

/// Of agents 2, 3 and 4.
pub fn three_echoes(beacon: &Beacon, time: Timestamp) -> [Echo; 3] {
    [2, 3, 4].map(|number| sample::echo(beacon, &sample::agent(number), time))
}

pub fn mirror_args<'a>(from: &'a str, to: &'a str) -> Vec<&'a str> {
    vec!["mirror", "--from", from, "--to", to, "--copy", "verified"]
}
