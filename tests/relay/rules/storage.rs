//! The store under many writes and readers.

use std::fs;

use beacon_relay::client::api::BeaconQuery;
use beacon_relay_testkit::{
    TestClock,
    sample::{self, agent},
};
use futures_util::{StreamExt, stream};

use crate::support::{Node, listed};

#[tokio::test(flavor = "multi_thread")]
async fn the_write_ahead_log_stays_bounded_under_overlapping_readers_and_then_shrinks() {
    const BOUND: u64 = 80 << 20;
    let author = agent(1);
    let config = format!("[limits]\nper_agent_per_minute = 0\n{}", listed(&author, true));
    let node = Node::start(&TestClock::manual(), &config).await;
    let wal_bytes = || fs::metadata(node.path("relay.db-wal")).unwrap().len();
    let readers = [(); 3].map(|()| {
        let relay = node.relay().clone();
        tokio::spawn(async move {
            loop {
                relay.beacons(BeaconQuery { limit: Some(5), ..Default::default() }).await.unwrap();
            }
        })
    });
    // Long reasons write several times the bound in few requests.
    let hand_in = |number| {
        let beacon = sample::beacon(&author, &format!("{number:16000}"), TestClock::START);
        let relay = node.relay();
        async move { relay.hand_in(beacon.to_json().as_bytes()).await.unwrap() }
    };
    let sizes = stream::iter(0..6000).map(hand_in).buffer_unordered(16).map(|_| wal_bytes());
    let largest = sizes.collect::<Vec<_>>().await.into_iter().max().unwrap();
    assert!(largest < BOUND, "{largest}");
    assert!(fs::metadata(node.path("relay.db")).unwrap().len() + wal_bytes() > BOUND);
    for reader in readers {
        assert!(!reader.is_finished(), "a reader failed");
        reader.abort();
    }

    // The writer trims the log on a thread of its own, which has no clock to move.
    let shrunk = async {
        while wal_bytes() > 0 {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(120), shrunk).await.unwrap();
}
