//! Kills, full disks, floods and the soak. The tests named `long_` are the full forms, which the
//! scripts in `.ci/long.d` run.

mod kills;
mod limits;
mod silence;
mod stalls;
// These read `/proc`, or set the limits of another process.
#[cfg(target_os = "linux")]
mod floods;
#[cfg(target_os = "linux")]
mod soak;
#[cfg(target_os = "linux")]
mod storage;
#[cfg(target_os = "linux")]
mod usage;

use std::time::Duration;

use beacon_relay::{
    Role,
    protocol::{Author, Beacon},
};
use beacon_relay_testkit::sample::{self, agent};
use jiff::Timestamp;
use serde_json::Value;
use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::support::{Daemon, Home, in_time, listed, until};

fn author() -> Author {
    agent(1)
}

fn allies() -> [Author; 3] {
    [agent(2), agent(3), agent(4)]
}

/// Lets the author and the allies publish, at any rate. More keys of `[limits]` may follow it.
fn listing() -> String {
    let agents: String = allies().iter().chain([&author()]).map(|it| listed(it, true)).collect();
    agents + "[limits]\nper_agent_per_minute = 0\n"
}

/// A new one, signed now.
fn beacon_by(author: &Author) -> Beacon {
    sample::beacon(author, &uuid::Uuid::new_v4().to_string(), Timestamp::now())
}

/// What tells a beacon or an echo from all others, wherever it is found.
fn signature(document: &Value) -> Option<String> {
    let record = document.get("beacon").or(document.get("echo"))?;
    Some(record["signature"].as_str().unwrap().to_owned())
}

fn signature_in(text: &str) -> String {
    signature(&serde_json::from_str(text).unwrap()).unwrap()
}

/// Of all beacons and echoes among `documents`, with any repeats.
fn signatures<'a>(documents: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let mut all: Vec<_> = documents.into_iter().filter_map(signature).collect();
    all.sort();
    all
}

fn exported(home: &Home) -> Vec<String> {
    let mut all: Vec<_> = home.stdout(&["export"]).lines().map(signature_in).collect();
    all.sort();
    all
}

#[track_caller]
fn assert_audit_is_clean(home: &Home, records: usize) {
    let audit = home.json(&["audit", "--channels"]);
    assert!(audit["ok"] == true && audit["log_entries"] == records, "{records}: {audit}");
}

/// A long backlog may take any time, so long as it keeps halving.
async fn until_delivered(daemon: &Daemon) {
    let client = daemon.client(Role::Agent);
    let pending = async || -> u64 {
        client.status().await.unwrap().channels.iter().map(|it| it.pending).sum()
    };
    while let before @ 1.. = pending().await {
        until(async || pending().await <= before / 2).await;
    }
}

/// A request up to its body. `headers` each end with a line break.
fn request_head(route: &str, token: Option<&str>, headers: &str) -> String {
    let token = token.map(|it| format!("Authorization: Bearer {it}\r\n")).unwrap_or_default();
    format!("{route} HTTP/1.1\r\nHost: 127.0.0.1\r\n{token}{headers}\r\n")
}

/// A connection that has sent `text`, and that does nothing more by itself.
async fn connection(url: &str, text: &str) -> TcpStream {
    let mut socket = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
    // The relay may have closed it already.
    _ = socket.write_all(text.as_bytes()).await;
    socket
}
