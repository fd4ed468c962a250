//! The `json` channel's reader and its cursors, against a loopback server that answers the input.

use std::sync::{Arc, LazyLock, Mutex};

use axum::Router;
use beacon_relay_channel::{BroadcastChannel, Listen, Page, Progress, finder};
use beacon_relay_testkit::{Server, TestClock, sample};
use serde_json::json;
use tokio::runtime::{Builder, Runtime};

use crate::samples::{self, NOW};

static ANSWER: Mutex<Vec<u8>> = Mutex::new(vec![]);

static FOLLOWER: LazyLock<(Runtime, Arc<dyn BroadcastChannel>, Server)> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let answer = async || ANSWER.lock().unwrap().clone();
    let server = runtime.block_on(Server::start(Router::new().fallback(answer)));
    let options = json!({"feed_url": server.url, "trust_times": true});
    let channel = beacon_relay_json::json(&sample::setup(0, options, TestClock::manual()));
    (runtime, channel.unwrap(), server)
});

pub fn seeds() -> Vec<Vec<u8>> {
    let documents = &samples::documents()[..2];
    let mut item = samples::value(&documents[1]);
    item["published_at"] = json!(NOW);
    samples::bytes([
        json!({"items": [item], "next": "7-1"}).to_string(),
        json!({"items": [], "next": 7}).to_string(),
        json!({"file": {"etag": "\"1\"", "modified": null, "content": "0".repeat(64)}}).to_string(),
        json!({"feed": {"after": "7-1"}}).to_string(),
        documents.join("\n"),
    ])
}

pub fn check(input: &[u8]) {
    input.clone_into(&mut ANSWER.lock().unwrap());
    // The input also serves as a stored cursor.
    let cursor = str::from_utf8(input).ok().map(str::to_owned);
    let Some(first) = read(cursor) else { return };
    for item in &first.items {
        let (whole, part) = (input, &item.bytes[..]);
        assert!(part.is_empty() || whole.windows(part.len()).any(|it| it == part));
        finder::documents(item.format, &item.bytes).for_each(drop);
    }
    // A server that keeps giving one answer must not keep the watcher busy, whatever it says.
    let Some(second) = read(first.cursor) else { return };
    assert_ne!(second.progress, Progress::More);
}

fn read(cursor: Option<String>) -> Option<Page> {
    let (runtime, channel, _) = &*FOLLOWER;
    runtime.block_on(channel.listen(&Listen { cursor, ..Listen::default() })).ok()
}
