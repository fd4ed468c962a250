//! Several processes of the real binary on one PostgreSQL.

mod connecting;
mod controls;
mod failures;
mod moving;
mod sharing;

use std::{path::PathBuf, time::Duration};

use beacon_relay::{
    Role,
    client::{
        Client,
        api::{ChannelStatus, FeedQuery},
    },
    protocol::Beacon,
};
use beacon_relay_testkit::{Webhook, sample};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Daemon, Home, channel, database, in_time, listed, until, whole_feed};

const SHARED_FILES: [&str; 5] =
    ["node.key", "agent.key", "feed.token", "agent.token", "operator.token"];

/// Data directories that hold copies of the same keys and tokens, and share a store.
fn homes<const N: usize>(config: &str) -> [Home; N] {
    let (url, homes) = (database::new_schema(), [(); N].map(|()| Home::with_config(config)));
    beacon_relay::DataDir::new(homes[0].path("")).create().unwrap();
    for home in &homes {
        database::share(&url, &home.path(""));
        for file in SHARED_FILES {
            home.write(file, std::fs::read(homes[0].path(file)).unwrap());
        }
    }
    homes
}

/// Agents 1 to 4 are listed, and beacons go to `hook`, which keeps every post that it is sent.
fn config(hook: &Webhook) -> String {
    let agents: String = (1..=4).map(|number| listed(&sample::agent(number), true)).collect();
    let hook = channel("hook", "json", &[json!({"url": hook.url, "publish": "auto"})]);
    format!("[limits]\nper_agent_per_minute = 0\n{agents}{hook}")
}

fn beacon(reason: &str) -> Beacon {
    sample::beacon(&sample::agent(1), reason, Timestamp::now())
}

async fn send(daemon: &Daemon, reason: &str) -> Beacon {
    let beacon = beacon(reason);
    daemon.client(Role::Agent).send_beacon(beacon.to_json()).await.unwrap();
    beacon
}

async fn hook_status(daemon: &Daemon) -> Option<ChannelStatus> {
    let status = daemon.client(Role::Operator).status().await.ok()?;
    status.channels.into_iter().find(|channel| channel.name == "hook")
}

async fn until_all_is_sent(daemon: &Daemon) {
    until(async || hook_status(daemon).await.is_some_and(|hook| hook.pending == 0)).await
}

/// The ids of the beacons among `documents`, in their order.
fn beacon_ids(documents: &[Value]) -> Vec<String> {
    let ids = documents.iter().filter_map(|document| document["beacon"]["id"].as_str());
    ids.map(str::to_owned).collect()
}

/// One of the files that `.ci/live/postgres` keeps beside its server.
fn server_file(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("BEACON_RELAY_TEST_POSTGRES_DIR").unwrap()).join(name)
}
