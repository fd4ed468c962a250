//! SIGKILL at any moment.

use std::collections::BTreeSet;

use beacon_relay::client::{Client, Error};
use beacon_relay_testkit::{Webhook, sample};
use jiff::Timestamp;
use serde_json::json;
use tokio::{net::TcpListener, sync::mpsc};

use super::*;
use crate::support::{channel, documents_in, listed};

const CLIENTS: usize = 16;

/// Hands in beacons until the relay is gone, and reports the id of each that was acknowledged.
async fn load(client: Client, acknowledged: mpsc::UnboundedSender<String>) {
    let author = sample::agent(1);
    loop {
        let beacon = sample::beacon(&author, &uuid::Uuid::new_v4().to_string(), Timestamp::now());
        match client.send_beacon(beacon.to_json()).await {
            Ok(receipt) => acknowledged.send(receipt.id.to_string()).unwrap(),
            Err(Error::Transport(_)) => return,
            Err(other) => panic!("{other}"),
        }
    }
}

fn beacon_ids(documents: &[Value]) -> Vec<String> {
    documents.iter().filter_map(|it| it.get("beacon")).map(|it| string(&it["id"])).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn kill_9_under_load_loses_no_acknowledged_beacon_and_deliveries_finish() {
    let kills: u32 = std::env::var("BEACON_RELAY_TEST_KILLS").map_or(3, |it| it.parse().unwrap());
    let webhook = Webhook::start().await;
    let config = [
        "[limits]\nper_agent_per_minute = 0\n".into(),
        listed(&sample::agent(1), true),
        channel("hook", "json", &[json!({"url": webhook.url, "publish": "auto"})]),
        channel("files", "directory", &[json!({"path": "files", "publish": "auto"})]),
    ];
    let home = Home::with_config(&config.concat());

    let mut acknowledged = BTreeSet::new();
    for remaining in (0..kills).rev() {
        // So that the last kill is sure to leave posts under way and a backlog.
        webhook.set_hanging(remaining == 0);
        let daemon = home.serve();
        let (sender, mut ids) = mpsc::unbounded_channel();
        let clients: Vec<_> = std::iter::repeat_n((daemon.client(Role::Agent), sender), CLIENTS)
            .map(|(client, sender)| tokio::spawn(load(client, sender)))
            .collect();
        for _ in 0..fastrand::u32(20..120) {
            acknowledged.insert(in_time(ids.recv()).await.expect("the relay died by itself"));
        }
        drop(daemon);
        futures_util::future::try_join_all(clients).await.unwrap();
        acknowledged.extend(std::iter::from_fn(|| ids.try_recv().ok()));
    }

    webhook.set_hanging(false);
    let before_restart = webhook.requests().len();
    let daemon = home.serve();
    until_delivered(&daemon).await;
    assert!(webhook.requests().len() > before_restart);

    let export = home.stdout(&["export"]);
    let export: Vec<Value> = export.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let stored = BTreeSet::from_iter(beacon_ids(&export));
    assert_eq!(acknowledged.difference(&stored).count(), 0, "acknowledged beacons were lost");
    // A directory can be asked, so it has each once. A webhook has each under one key.
    let files = beacon_ids(&documents_in(&home.path("files")));
    assert_eq!(files, Vec::from_iter(stored.clone()));
    assert_eq!(BTreeSet::from_iter(beacon_ids(&webhook.bodies())), stored);
    let keys = webhook.requests().into_iter().map(|it| it.headers["idempotency-key"].clone());
    assert_eq!(BTreeSet::from_iter(keys).len(), stored.len());
    let audit = home.json(&["audit", "--channels"]);
    assert_eq!((&audit["ok"], &audit["log_entries"]), (&json!(true), &json!(stored.len())));
}

#[tokio::test]
async fn the_address_that_a_killed_relay_leaves_is_sent_no_token() {
    let home = Home::new();
    drop(home.serve());
    assert!(home.path("address").exists());
    let next_owner = TcpListener::bind("127.0.0.1:0").await.unwrap();
    home.write("address", format!("http://{}\n", next_owner.local_addr().unwrap()));
    assert_says(&complaint(home.run(&["status"]), 1), &["no relay is running"]);
}
