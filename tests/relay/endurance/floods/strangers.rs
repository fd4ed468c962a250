//! Valid records by the million, from keys that nobody listed.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use axum::{Router, extract::Query, routing::get};
use beacon_relay::protocol::{Digest, SecretKey};
use beacon_relay_testkit::Server;
use serde_json::json;
use tokio::sync::watch;

use super::*;
use crate::support::{channel, database};

/// Ten records to a key. Half are beacons, and half echo `target`, where they compete with the
/// listed agents' echoes.
fn strangers_records(first: usize, count: usize, target: &Beacon) -> Vec<String> {
    let of_one_key = |number: usize| {
        let stranger: Author = SecretKey::from_seed(&Digest::of(number.to_string()).0).into();
        (0..10).map(move |index| {
            let now = Timestamp::now() + jiff::SignedDuration::from_millis(index);
            match index % 2 {
                0 => sample::beacon(&stranger, "No.", now).to_json(),
                _ => sample::echo(target, &stranger, now).to_json(),
            }
        })
    };
    (first..first + count).step_by(10).flat_map(of_one_key).collect()
}

/// A listed agent's beacon is in the first page, and an ally's echo of it in each of three others.
async fn flood(pages: usize, page_size: usize, kept_aside: u64) {
    let target = beacon_by(&author());
    let echoes = allies().map(|it| sample::echo(&target, &it, Timestamp::now()).to_json());
    let listed = HashMap::<_, _>::from_iter(
        [1, pages / 2, pages - 1].into_iter().zip(echoes).chain([(0, target.to_json())]),
    );
    // Signed one page ahead, since all of them would not fit in memory.
    let (sender, signed) = std::sync::mpsc::sync_channel(1);
    let beacon = target.clone();
    std::thread::spawn(move || {
        (0..pages).try_for_each(|page| {
            let mut records = strangers_records(page * page_size, page_size, &beacon);
            records.extend(listed.get(&page).cloned());
            sender.send(records.join(",")).map_err(drop)
        })
    });
    let (signed, (progress, mut saved)) = (Arc::new(Mutex::new(signed)), watch::channel(0));
    let page = async move |Query(query): Query<HashMap<String, String>>| {
        let after: usize = query.get("after").map_or(0, |it| it.parse().unwrap());
        progress.send_replace(after);
        let items = tokio::task::spawn_blocking(move || signed.lock().unwrap().recv());
        let items = items.await.unwrap().unwrap_or_default();
        format!(r#"{{"items":[{items}],"next":{}}}"#, pages.min(after + 1))
    };
    let feed = Server::start(Router::new().route("/", get(page))).await;
    let commons = channel("commons", "json", &[json!({"feed_url": feed.url, "publish": "off"})]);
    let relay = Capped::start(&format!("kept_aside = {kept_aside}\n{commons}"), "");

    for page in 1..=pages {
        in_time(saved.wait_for(|saved| *saved >= page)).await.unwrap();
        relay.assert_agents_get_through().await;
    }
    let client = relay.daemon.client(Role::Agent);
    assert_eq!(client.beacon(target.id_as_spelled()).await.unwrap().overview.counted, 3);
    let (status, records) = (client.status().await.unwrap(), pages * page_size);
    let of_listed_agents = 4 * (pages + 1);
    assert_eq!((status.kept_aside, status.log_size), (kept_aside, of_listed_agents as u64));
    assert_eq!(
        relay.home.count_in_store("SELECT last_record FROM head"),
        records + of_listed_agents
    );
    if database::url_of(&relay.home.path("")).is_none() {
        let mebibytes = relay.home.path("relay.db").metadata().unwrap().len() >> 20;
        assert!(mebibytes < 64, "the store has {mebibytes} MiB");
    }
    relay.assert_unharmed(&format!("{records} strangers' records")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn strangers_on_a_channel_are_kept_to_a_quota_and_listed_agents_are_heard() {
    flood(4, 300, 100).await
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes; .ci/long.d/floods runs it"]
async fn long_flood_of_a_million_records_from_strangers() {
    flood(100, 10_000, 10_000).await
}
