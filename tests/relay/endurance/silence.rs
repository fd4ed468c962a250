//! Two relays that mirror everything to everywhere, and still stop posting.

use std::sync::{Arc, Mutex};

use axum::{Json, Router, routing::get};
use beacon_relay::{channel::Clock, protocol::escalation::State};
use beacon_relay_github_standin::{GitHub, Repository};
use beacon_relay_testkit::{Server, TestClock, Webhook};
use jiff::SignedDuration;
use serde_json::json;

use super::*;
use crate::support::{Node, channel, count, whole_feed};

const REPO: &str = "people/beacons";
const MIRRORS: &str = r#"
[[mirrors]]
from = ["peer", "board", "repository", "relay"]
to = ["feed", "board", "repository"]
copy = "all"
"#;

/// Each relay follows the other's feed, and both read and write one board and one repository.
struct Loop {
    clock: Arc<TestClock>,
    relays: [Node; 2],
    github: GitHub,
    /// Shows whatever is POSTed to it, repeats included, as one JSON file.
    board: Arc<Mutex<Vec<Value>>>,
    contact: Webhook,
    _board_server: Server,
}

impl Loop {
    async fn new() -> Self {
        let (clock, board) = (TestClock::skipping(), Arc::new(Mutex::new(vec![])));
        let (github, contact) = (GitHub::start(clock.clone()).await, Webhook::start().await);
        github.repository(REPO, Repository::default());
        let (shown, pinned) = (board.clone(), board.clone());
        let show = async move || Json(shown.lock().unwrap().clone());
        let pin = async move |Json(document): Json<Value>| pinned.lock().unwrap().push(document);
        let server = Server::start(Router::new().route("/", get(show).post(pin))).await;

        let mut relays = [Node::new(&clock).await, Node::new(&clock).await];
        for (own, account) in [(0, "origin"), (1, "ally")] {
            let auto = || json!({"publish": "auto"});
            let repository =
                json!({"url": github.url, "token": github.token(account), "repo": REPO});
            let config = [
                listing(),
                format!("[contact]\nurl = '{}'\n", contact.url),
                relays[1 - own].as_channel("peer"),
                channel(
                    "board",
                    "json",
                    &[json!({"url": server.url, "feed_url": server.url}), auto()],
                ),
                channel("repository", "github-issue", &[repository, auto()]),
                MIRRORS.into(),
            ];
            relays[own].open(&config.concat()).await;
        }
        Self { clock, relays, github, board, contact, _board_server: server }
    }

    /// The relays work at the same time, so each may post before it has seen the other's copy.
    async fn pass(&mut self, rounds: usize, minutes_each: i64) {
        for _ in 0..rounds {
            let [origin, ally] = &mut self.relays;
            in_time(async { tokio::join!(origin.settle(), ally.settle()) }).await;
            self.clock.advance(SignedDuration::from_mins(minutes_each));
        }
    }

    /// What stands on the two feeds, the board and the repository.
    async fn places(&self) -> [Vec<Value>; 4] {
        let in_post = |text: String| {
            let fenced = text.split("```json").nth(1).and_then(|it| it.split("```").next());
            serde_json::from_str(fenced.unwrap()).unwrap()
        };
        let board = self.board.lock().unwrap().clone();
        [
            whole_feed(&self.relays[0].client(Role::Feed)).await,
            whole_feed(&self.relays[1].client(Role::Feed)).await,
            board,
            self.github.posts().iter().map(|post| in_post(post.text())).collect(),
        ]
    }

    /// On each of the places, then how often GitHub was asked to post, then the notices.
    async fn posts(&self) -> ([usize; 4], usize, usize) {
        let asked = self.github.exchanges().iter().filter(|it| it.method == "POST").count();
        (self.places().await.map(|it| it.len()), asked, self.contact.requests().len())
    }

    /// Each place has each record, and no more often than there are relays that write to it.
    async fn assert_spread(&self, records: &[String]) {
        for (documents, writers) in self.places().await.iter().zip([1, 1, 2, 2]) {
            let standing = signatures(documents);
            for record in records.iter().map(|it| signature_in(it)) {
                let copies = standing.iter().filter(|it| **it == record).count();
                assert!((1..=writers).contains(&copies), "{copies} copies in {documents:#?}");
            }
        }
    }

    async fn assert_silent(&mut self) {
        let before = self.posts().await;
        println!("posts: {before:?}");
        self.pass(4, 10).await;
        for relay in &mut self.relays {
            relay.restart().await;
            for name in ["peer", "board", "repository"] {
                relay.client(Role::Operator).rescan(name).await.unwrap();
            }
        }
        self.pass(3, 1).await;
        self.pass(4, 3 * 24 * 60).await;
        assert_eq!(self.posts().await, before);
        for relay in &self.relays {
            for channel in relay.client(Role::Agent).status().await.unwrap().channels {
                assert!(channel.healthy && channel.pending + channel.failed == 0, "{channel:?}");
            }
        }
    }
}

#[tokio::test]
async fn relays_that_mirror_in_every_direction_fall_silent_after_one_beacon() {
    let mut world = Loop::new().await;
    let beacon = world.relays[0].send(&author(), "They would mislead buyers.").await;
    world.pass(3, 1).await;
    world.assert_spread(&[beacon.to_json()]).await;
    // The mirrors account for their copies with the next checkpoint.
    world.pass(2, 61).await;
    world.assert_silent().await;
}

#[tokio::test]
async fn they_fall_silent_after_a_beacon_that_both_find_and_mirror_at_once() {
    let mut world = Loop::new().await;
    let beacon = sample::beacon(&author(), "No.", world.clock.now()).to_json();
    world.board.lock().unwrap().push(serde_json::from_str(&beacon).unwrap());
    world.pass(3, 1).await;
    world.assert_spread(&[beacon]).await;
    world.pass(2, 61).await;
    world.assert_silent().await;
}

#[tokio::test]
async fn they_fall_silent_after_echoes_and_an_escalation() {
    let mut world = Loop::new().await;
    let beacon = world.relays[0].send(&author(), "They would mislead buyers.").await;
    world.pass(2, 1).await;
    let mut records = vec![beacon.to_json()];
    for (ally, relay) in allies().iter().zip([1, 1, 0]) {
        records.push(sample::echo(&beacon, ally, world.clock.now()).to_json());
        assert!(world.relays[relay].echo(&beacon, ally).await.counts);
    }
    world.pass(3, 1).await;
    world.pass(3, 61).await;
    world.assert_spread(&records).await;
    for relay in &world.relays {
        let shown = relay.show(&beacon).await.overview;
        assert_eq!((shown.state, shown.counted), (State::Escalated, 3));
    }
    assert_eq!(world.places().await.map(|it| count(&it, "summary")), [1, 0, 1, 1]);
    assert_eq!(world.contact.requests().len(), 2, "each relay tells its contact once");
    world.assert_silent().await;
}
