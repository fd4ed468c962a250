//! Writing the index.

use beacon_relay_channel::Listen;
use serde_json::json;

use crate::{
    mock::{DAG_JSON, Mock, failure},
    relay::{Pair, Relay, documents},
};

#[tokio::test]
async fn a_kill_at_any_call_of_a_flush_loses_and_repeats_nothing() {
    // The very first flush, and one that fills a chunk and goes on.
    for listed in [0, 127] {
        for calls in 0.. {
            let mock = Mock::start().await;
            let Pair(relay, follower) = Pair::on(mock.url(), mock.url()).await;
            let mut expected = relay.publish(0..listed).await;
            let batch = relay.send(listed..listed + 3).await;

            mock.node().calls_before_kill = Some(calls);
            let survived = relay.start().flush(&batch).await.is_ok();
            mock.node().calls_before_kill = None;
            mock.node().collect_garbage();
            relay.start().flush(&batch).await.unwrap();

            expected.extend(batch);
            assert_eq!(follower.history().await, expected, "killed after {calls} calls");
            if survived {
                assert!(calls > 5, "the kill switch did nothing");
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_document_is_listed_once_however_late_it_is_flushed_again() {
    let mock = Mock::start().await;
    let relay = Relay::on(mock.url());
    let mut posted = relay.publish(0..300).await;
    posted.extend(relay.send(300..301).await);
    relay.start().flush(&[&posted[..], &posted].concat()).await.unwrap();
    assert_eq!(relay.history().await, posted);
}

#[tokio::test]
async fn two_relays_on_one_node_each_list_the_same_documents() {
    let mock = Mock::start().await;
    let (one, other) = (Relay::on(mock.url()), Relay::on(mock.url()));
    let posted = one.publish(0..130).await;
    other.publish(0..130).await;
    one.publish(130..131).await;
    mock.node().collect_garbage();
    assert_eq!(other.history().await, posted);
}

#[tokio::test]
async fn a_lookup_that_fails_never_starts_the_index_again() {
    let mock = Mock::start().await;
    let Pair(relay, follower) = Pair::on(mock.url(), mock.url()).await;
    let mut posted = relay.publish(0..130).await;
    posted.extend(relay.send(130..131).await);
    // As on a new node, which can get blocks from its peers.
    mock.node().folders.clear();
    mock.node().pins.clear();
    let published = mock.node().names.clone();

    for (command, message) in [
        ("routing/get", "context deadline exceeded"),
        ("name/resolve", "could not resolve name"),
        ("block/get", "context deadline exceeded"),
    ] {
        mock.node().broken = [(command, failure(message))].into();
        relay.start().flush(&posted).await.unwrap_err();
    }
    mock.node().broken = [("routing/get", failure("routing: not found"))].into();
    mock.node().has_no_peers = true;
    assert!(relay.start().flush(&posted).await.unwrap_err().message.contains("no peers"));
    assert_eq!(mock.node().names, published);

    mock.node().broken.clear();
    mock.node().has_no_peers = false;
    relay.start().flush(&[posted[0].clone(), posted[130].clone()]).await.unwrap();
    assert_eq!(follower.history().await, posted);
}

#[tokio::test]
async fn a_node_that_holds_the_index_needs_no_lookup() {
    let mock = Mock::start().await;
    let relay = Relay::on(mock.url());
    relay.publish(0..1).await;
    let timeout = || failure("context deadline exceeded");
    mock.node().broken = [("routing/get", timeout()), ("name/resolve", timeout())].into();
    relay.publish(1..2).await;
    assert_eq!(relay.history().await.len(), 2);
}

#[tokio::test]
async fn the_index_grows_a_third_level_under_a_reader() {
    let mock = Mock::start().await;
    let Pair(relay, follower) = Pair::on(mock.url(), mock.url()).await;
    let (name, filler) = (relay.name().await, relay.publish(0..1).await);
    // One entry short of 128 chunks, built from one chunk to keep the test quick.
    {
        let mut node = mock.node();
        let mut root = node.root_of(&name);
        let link = root["levels"][0][0].clone();
        let chunk = json!({ "/": node.put(DAG_JSON, json!(vec![&link; 128]).to_string()) });
        root["levels"] = json!([vec![link; 127], vec![chunk; 127]]);
        let root = node.put(DAG_JSON, root.to_string());
        node.folders = [format!("/beacon-relay/{name}/{root}")].into();
    }
    relay.start().flush(&filler).await.unwrap();
    let mut request = Listen::default();
    assert_eq!(follower.hear(&mut request).await.len(), 128 * 128 - 1);

    let posted = relay.publish(1..140).await;
    let levels = mock.node().root_of(&name)["levels"].clone();
    assert_eq!([0, 1, 2].map(|level| levels[level].as_array().unwrap().len()), [10, 1, 1]);
    assert_eq!(documents(&follower.hear(&mut request).await), posted);
}
