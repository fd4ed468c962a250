//! Against two real Kubo nodes that are connected to each other.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{
    Router,
    http::{HeaderMap, Uri},
};
use beacon_relay_channel::{Attempt, Finding, Listen, Progress, http};
use beacon_relay_protocol::limits::DOCUMENT_BYTES;
use beacon_relay_testkit::{Server, TestClock, conformance};
use bytes::Bytes;
use jiff::SignedDuration;
use tokio::time::timeout;

use crate::relay::{Pair, Relay, document, document_of_size, documents};

fn nodes() -> [String; 2] {
    ["BEACON_RELAY_TEST_KUBO_A", "BEACON_RELAY_TEST_KUBO_B"].map(|it| std::env::var(it).expect(it))
}

async fn pair() -> Pair {
    let [a, b] = nodes();
    Pair::on(&a, &b).await
}

#[tokio::test]
#[ignore = "needs Kubo; .ci/live/ipfs runs it"]
async fn live_ipfs_the_conformance_suite_passes_across_two_nodes() {
    conformance::check(&pair().await).await;
}

#[tokio::test]
#[ignore = "needs Kubo; .ci/live/ipfs runs it"]
async fn live_ipfs_the_largest_document_crosses_and_is_found_only_where_pinned() {
    let Pair(relay, follower) = pair().await;
    let outgoing = document_of_size(fastrand::usize(..), DOCUMENT_BYTES);
    let sent = conformance::publish(&*relay.start(), &outgoing).await.unwrap();
    let (_, bytes) = follower.start().fetch(&sent.address).await.unwrap().unwrap();
    assert!(sent.public && bytes == outgoing.document);

    let attempt = Attempt { first_tried_at: TestClock::START, bytes: None, address: None };
    assert_eq!(follower.start().find(&outgoing, &attempt).await.unwrap(), Finding::Absent);
    assert_eq!(relay.start().find(&outgoing, &attempt).await.unwrap(), Finding::Present(sent));
}

#[tokio::test]
#[ignore = "needs Kubo; .ci/live/ipfs runs it"]
async fn live_ipfs_a_thousand_documents_flushed_twice_are_read_once_across_restarts() {
    let Pair(relay, follower) = pair().await;
    let started = Instant::now();
    let posted = relay.send(0..1000).await;
    for batch in posted.chunks(50) {
        relay.start().flush(batch).await.unwrap();
    }
    println!("published in {:.1?}", started.elapsed());
    relay.start().flush(&posted).await.unwrap();

    let started = Instant::now();
    let first = follower.start().listen(&Listen::default()).await.unwrap();
    assert_eq!((first.items.len(), first.progress), (128, Progress::More));
    let mut request = Listen { cursor: first.cursor, ..Listen::default() };
    assert_eq!(documents(&[first.items, follower.hear(&mut request).await].concat()), posted);
    println!("read on the other node in {:.1?}", started.elapsed());

    assert!(follower.hear(&mut request).await.is_empty());
    let later = relay.publish(1000..1030).await;
    assert_eq!(documents(&follower.hear(&mut request).await), later);
}

#[tokio::test]
#[ignore = "needs Kubo; .ci/live/ipfs runs it"]
async fn live_ipfs_an_update_costs_no_more_after_a_long_history() {
    let traffic = Arc::<Mutex<Vec<usize>>>::default();
    let (log, client) = (traffic.clone(), http::client_builder().build().unwrap());
    let forward = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
        let (url, sent) = (format!("{}{uri}", nodes()[0]), body.len());
        let answer = client.post(url).headers(headers).body(body).send().await.unwrap();
        let (status, bytes) = (answer.status(), answer.bytes().await.unwrap());
        log.lock().unwrap().push(sent + bytes.len());
        (status, bytes)
    };
    let meter = Server::start(Router::new().fallback(forward)).await;
    let relay = Relay::on(&meter.url);

    let mut costs = vec![];
    for batch in [0..138, 139..1034] {
        let listed = batch.end;
        relay.publish(batch).await;
        let posted = relay.send(listed..listed + 1).await;
        traffic.lock().unwrap().clear();
        relay.start().flush(&posted).await.unwrap();
        let calls = traffic.lock().unwrap();
        costs.push((calls.len(), calls.iter().sum::<usize>()));
    }
    println!("calls and bytes of an update after 138 and 1,034 documents: {costs:?}");
    assert_eq!(costs[0].0, costs[1].0);
    // The root, read once and written once, has gained seven links to chunks.
    assert!(costs[1].1 <= costs[0].1 + 2 * 7 * 72, "{costs:?}");
}

#[tokio::test]
#[ignore = "needs Kubo; .ci/live/ipfs runs it"]
async fn live_ipfs_a_relay_moved_to_another_node_continues_its_index() {
    let Pair(relay, follower) = pair().await;
    let mut posted = relay.publish(0..140).await;
    let pin_all = format!("{}/api/v0/pin/add?arg=/ipns/{}", nodes()[1], relay.name().await);
    let client = http::client_builder().build().unwrap();
    client.post(pin_all).send().await.unwrap().error_for_status().unwrap();

    let moved = relay.with("url", nodes()[1].as_str());
    posted.extend(moved.publish(100..141).await.pop());
    assert_eq!(follower.with("url", nodes()[0].as_str()).history().await, posted);
}

#[tokio::test]
#[ignore = "needs Kubo; .ci/live/ipfs runs it"]
async fn live_ipfs_pubsub_reaches_a_relay_that_follows_nobody() {
    let topic = format!("beacons/é {}", fastrand::u64(..));
    let [speaker, hearer] = nodes().map(|url| Relay::on(&url).with("topic", topic.as_str()));
    let (speaking, hearing) = (speaker.start(), hearer.start());
    let mut request = Listen::default();
    assert!(conformance::catch_up(&*hearing, &mut request).await.unwrap().is_empty());
    request.wait = true;

    let story = async {
        while !speaking.check().await.unwrap().contains(&"peers on the topic: 1".into()) {}
        for outgoing in [document(1), document_of_size(2, 1000 * 1024)] {
            let publishing = conformance::publish(&*speaking, &outgoing);
            let (page, sent) = tokio::join!(hearing.listen(&request), publishing);
            let page = page.unwrap();
            assert_eq!(
                (documents(&page.items), page.progress),
                (vec![sent.unwrap()], Progress::Live)
            );
            assert!(page.items[0].bytes == outgoing.document);
        }
        // A quiet topic does not keep the indexes from being read.
        let unannounced = hearer.clone().with("topic", ()).publish(3..4).await;
        hearer.clock.advance(SignedDuration::from_secs(30));
        let heard = conformance::catch_up(&*hearing, &mut request).await.unwrap();
        assert_eq!(documents(&heard), unannounced);
    };
    timeout(Duration::from_secs(120), story).await.expect("nothing came by pubsub");
}
