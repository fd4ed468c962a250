//! `wait_for_beacons`

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{host::Host, *};

fn ids(arrivals: &Value) -> BTreeSet<String> {
    let beacons = arrivals["beacons"].as_array().unwrap();
    beacons.iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect()
}

fn ids_of(beacons: &[Beacon]) -> BTreeSet<String> {
    beacons.iter().map(|it| it.id().to_string()).collect()
}

async fn look(host: &mut Host, cursor: &Value) -> Value {
    host.call("wait_for_beacons", json!({"cursor": cursor, "seconds": 0})).await
}

#[tokio::test]
async fn a_wait_ends_with_another_agents_beacon_and_holds_up_no_other_call() {
    let home = home_with_peers("");
    let daemon = home.serve();
    let mut host = Host::of(&home).await;
    let quiet = host.call("wait_for_beacons", json!({"seconds": 1})).await;
    assert_eq!((ids(&quiet).len(), &quiet["more"]), (0, &json!(false)));

    let arguments = json!({"cursor": quiet["cursor"], "seconds": 100_000});
    let wait = json!({"name": "wait_for_beacons", "arguments": arguments});
    let cancelled = host.begin("tools/call", wait.clone()).await;
    let params = json!({"requestId": cancelled});
    host.write(json!({"method": "notifications/cancelled", "params": params})).await;
    let waiting = host.begin("tools/call", wait).await;
    host.call("send_beacon", json!({"reason": "Own.", "request_type": "t", "request": ""})).await;
    let theirs = peer_sends(&daemon, &["Theirs."]).await;
    assert_eq!(ids(&host.answer_to(waiting).await["structuredContent"]), ids_of(&theirs));
}

#[tokio::test]
async fn a_cursor_misses_nothing_across_pages_arrivals_and_restarts() {
    let home = home_with_peers("");
    let reasons = |from: usize| (from..from + 45).map(|it| it.to_string()).collect::<Vec<_>>();
    let mut daemon = home.serve();
    let mut sent = peer_sends(&daemon, &reasons(0)).await;
    let (mut heard, mut cursor) = (vec![], Value::Null);
    for call in 1..=12 {
        let arrivals = look(&mut Host::of(&home).await, &cursor).await;
        assert!(call > 1 || arrivals["more"] == true);
        heard.extend(ids(&arrivals));
        cursor = arrivals["cursor"].clone();
        if matches!(call, 1 | 4) {
            daemon.terminate();
            daemon = home.serve();
            sent.extend(peer_sends(&daemon, &reasons(100 * call)).await);
        }
    }
    heard.sort();
    assert_eq!(heard, Vec::from_iter(ids_of(&sent)));
}

#[tokio::test]
async fn a_cursor_that_the_relays_events_no_longer_reach_starts_over() {
    let home = home_with_peers("");
    let daemon = home.serve();
    let mut host = Host::of(&home).await;
    let early = look(&mut host, &Value::Null).await["cursor"].take();
    let sent = peer_sends(&daemon, &["No."]).await;
    let from_the_future = json!({"cursor": "c99", "seconds": 50});
    assert_eq!(ids(&host.call("wait_for_beacons", from_the_future).await), ids_of(&sent));

    daemon.terminate();
    home.change_store("DELETE FROM events; UPDATE head SET last_event = 200000");
    let _daemon = home.serve();
    let from_long_ago = json!({"cursor": early, "seconds": 50});
    assert_eq!(ids(&host.call("wait_for_beacons", from_long_ago).await), ids_of(&sent));
}
