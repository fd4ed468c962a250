//! The feed's pages, long polls and events.

use std::pin::pin;

use beacon_relay::{
    Role,
    client::api::{BeaconQuery, EventKind::*, FeedQuery},
};
use beacon_relay_testkit::TestClock;
use futures_util::{StreamExt, TryStreamExt};
use jiff::SignedDuration;
use reqwest::{Method, Response};
use serde_json::{Value, json};

use super::rig::*;
use crate::support::in_time;

/// Lets time pass, a second at a time, until `future` is done. Returns the seconds too.
async fn with_time_passing<T>(rig: &Rig, future: impl Future<Output = T>) -> (T, i64) {
    let (mut future, start) = (pin!(in_time(future)), rig.now());
    loop {
        tokio::select! {
            biased;
            done = &mut future => return (done, rig.now().duration_since(start).as_secs()),
            _ = rig.health("feed") => rig.clock.advance(SignedDuration::from_secs(1)),
        }
    }
}

async fn next_message(stream: &mut Response, buffer: &mut String) -> String {
    while !buffer.contains("\n\n") {
        *buffer += str::from_utf8(&in_time(stream.chunk()).await.unwrap().unwrap()).unwrap();
    }
    buffer.drain(..buffer.find("\n\n").unwrap() + 2).collect()
}

#[tokio::test]
async fn the_feed_pages_in_order_of_publication_across_a_restart() {
    let mut rig = Rig::start("[feed]\npublish = 'review'", &[]).await;
    let mut ids = vec![];
    for number in 0..40 {
        ids.insert(0, rig.hand_in(AUTHOR, &number.to_string()).await.id().to_string());
    }
    rig.pass(1).await;
    for id in &ids {
        rig.relay()
            .decide(id, beacon_relay::Decision::Approve, None, &crate::controls::LIBRARY)
            .await
            .unwrap();
    }
    let (mut read, mut after) = (vec![], None);
    for size in [35, 5, 0] {
        let query = FeedQuery { after, limit: Some(35), wait: None };
        let page = rig.client(Role::Feed).feed(&query).await.unwrap();
        assert_eq!(page.items.len(), size);
        for item in page.items.iter().map(|it| serde_json::from_str::<Value>(it.get()).unwrap()) {
            assert_eq!(item["published_at"], json!(rig.now()));
            read.push(item["beacon"]["id"].clone());
        }
        after = Some(page.next);
        rig.restart().await;
    }
    assert_eq!(read, ids);

    let other = Rig::start("", &[]).await;
    other.hand_in(AUTHOR, "in another store").await;
    let page = other.operator().feed(&FeedQuery { after, ..FeedQuery::default() }).await.unwrap();
    assert_eq!(page.items.len(), 1);
}

#[tokio::test]
async fn a_long_poll_ends_empty_after_its_wait_or_at_once_with_news() {
    let rig = Rig::start("", &[]).await;
    let (client, wait) = (rig.client(Role::Agent), Some(20.0));
    let feed = FeedQuery { wait, ..FeedQuery::default() };
    let list = BeaconQuery { wait, ..BeaconQuery::default() };
    let poll = async || {
        let (feed, list) = tokio::join!(client.feed(&feed), client.beacons(&list));
        (feed.unwrap().items.len(), list.unwrap().items.len())
    };
    let (found, waited) = with_time_passing(&rig, poll()).await;
    assert!(found == (0, 0) && waited >= 20, "{found:?} after {waited}");
    let publish = async {
        client.status().await.unwrap();
        client.send_beacon(rig.signed(AUTHOR, "news").to_json()).await.unwrap();
    };
    assert_eq!(in_time(async { tokio::join!(poll(), publish).0 }).await, (1, 1));
}

#[tokio::test]
async fn events_tell_the_story_in_order_and_the_threshold_at_once() {
    let out = sink();
    let mut rig = Rig::start("", &[("out", &out, json!({}))]).await;
    rig.hand_in(AUTHOR, "before anyone listened").await;
    rig.settle().await;
    let events = rig.client(Role::Agent).events(None).await.unwrap();
    let beacon = rig.hand_in(AUTHOR, "no").await;
    rig.settle().await;
    rig.escalate(&beacon).await;
    let events: Vec<_> = in_time(events.take(8).try_collect()).await.unwrap();
    assert_eq!(
        events.iter().map(|it| it.event).collect::<Vec<_>>(),
        [Beacon, Delivery, Echo, Echo, Echo, ThresholdMet, Escalated, Delivery]
    );
    assert!(events.iter().all(|it| it.beacon_id == beacon.id()));
    assert_eq!((events[5].at, events[6].at), (TestClock::START, rig.now()));
}

#[tokio::test]
async fn events_resume_after_a_restart_and_an_idle_stream_has_heartbeats() {
    let mut rig = Rig::start("", &[]).await;
    rig.hand_in(AUTHOR, "seen").await;
    let missed = rig.hand_in(AUTHOR, "missed").await;
    rig.restart().await;
    let request = rig.request(Some(Role::Agent), Method::GET, "/v1/events");
    let mut stream = request.header("last-event-id", "1").send().await.unwrap();
    assert_eq!(stream.headers()["content-type"], "text/event-stream");
    assert_eq!(stream.headers()["x-accel-buffering"], "no");
    let buffer = &mut String::new();
    assert!(next_message(&mut stream, buffer).await.contains("id: 1\n"));
    let message = next_message(&mut stream, buffer).await;
    assert!(message.starts_with("id: 2\nevent: beacon\n"), "{message}");
    assert!(message.contains(missed.id_as_spelled()));
    let (heartbeat, _) = with_time_passing(&rig, next_message(&mut stream, buffer)).await;
    assert_eq!(heartbeat.trim(), ":");
    rig.echo_by(&missed, &ALLIES[..1]).await;
    while !next_message(&mut stream, buffer).await.contains("event: echo") {}
}
