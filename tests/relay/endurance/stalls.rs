//! Peers and stores that stop for a while. The relay runs in this process, so time can be moved.

use beacon_relay::{CancellationToken, channel::Clock, protocol::escalation::State};
use beacon_relay_testkit::TestClock;
use futures_util::StreamExt;
use jiff::SignedDuration;
use serde_json::json;
use tokio::net::TcpListener;

use super::*;
use crate::support::{Node, channel, database};

#[tokio::test]
async fn a_subscriber_that_never_reads_is_cut_off_and_one_that_reads_is_not() {
    // On SQLite, because skipping time would also run out PostgreSQL's time limits.
    let mut node = Node::new(&TestClock::manual()).await;
    database::keep_on_sqlite(node.data_dir.path());
    node.open(&listing()).await;
    node.send(&author(), "No.").await;
    // Far more than the sockets' buffers hold, without the wait for as many beacons.
    let copies =
        "WITH RECURSIVE numbers (n) AS (SELECT 100 UNION ALL SELECT n + 1 FROM numbers LIMIT 5000)
        INSERT INTO events SELECT n, kind, happened_at, beacon_id, record, channel, document, state
        FROM numbers, events WHERE id = 1; UPDATE head SET last_event = 5099";
    rusqlite::Connection::open(node.path("relay.db")).unwrap().execute_batch(copies).unwrap();

    let (listener, stop) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), CancellationToken::new());
    let url = format!("http://{}", listener.local_addr().unwrap());
    let token = node.data_dir.token(Role::Agent).unwrap();
    let scene = async {
        let client = beacon_relay::client::Client::new(url.parse().unwrap(), &token).unwrap();
        let deaf =
            connection(&url, &request_head("GET /v1/events?after=0", Some(&token), "")).await;
        let mut reading = client.events(None).await.unwrap();
        until(async || {
            // A little at a time, with news in between, as the client has a time limit too.
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(10)).await;
            tokio::time::resume();
            node.clock.advance(SignedDuration::from_secs(15));
            deaf.take_error().unwrap().is_some()
        })
        .await;
        let beacon = sample::beacon(&author(), "Still no.", node.clock.now());
        node.relay().hand_in(beacon.to_json().as_bytes()).await.unwrap();
        assert_eq!(reading.next().await.unwrap().unwrap().beacon_id, beacon.id());
        stop.cancel();
    };
    tokio::join!(node.relay().serve(listener, stop.clone()), scene).0.unwrap();
}

#[tokio::test]
async fn echoes_that_were_heard_in_time_count_although_the_store_took_them_late() {
    let mut node = Node::new(&TestClock::manual()).await;
    database::keep_on_sqlite(node.data_dir.path());
    let inbox = channel("inbox", "directory", &[json!({"path": "inbox", "publish": "off"})]);
    node.open(&(listing() + &inbox)).await;
    let (beacon, mut workers) = (node.send(&author(), "No.").await, node.relay().stepper());
    workers.settle().await.unwrap();

    let store = rusqlite::Connection::open(node.path("relay.db")).unwrap();
    let fail = "CREATE TRIGGER fail BEFORE INSERT ON records BEGIN SELECT RAISE(FAIL, 'full'); END";
    store.execute_batch(fail).unwrap();
    let echoes = allies().map(|it| sample::echo(&beacon, &it, node.clock.now()).to_json());
    std::fs::write(node.path("inbox/echoes.jsonl"), echoes.join("\n")).unwrap();
    assert!(workers.settle().await.is_err());
    node.clock.advance(SignedDuration::from_hours(1));
    assert!(workers.settle().await.is_err());

    store.execute_batch("DROP TRIGGER fail").unwrap();
    workers.settle().await.unwrap();
    let shown = node.show(&beacon).await.overview;
    assert_eq!((shown.state, shown.counted), (State::Escalated, 3));
}
