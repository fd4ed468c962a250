//! Rotating the node key.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use beacon_relay::{
    channel::{Abilities, Setup},
    protocol::{Document, Keyring, escalation::State, evidence},
};
use beacon_relay_testkit::{MemoryChannel, Webhook};

use super::*;
use crate::support::{channel, listed};

#[tokio::test]
async fn receipts_evidence_and_service_keys_outlast_rotations() {
    let (mut site, service_keys) = (Site::start().await, Arc::new(Mutex::new(vec![])));
    let (seen, archive) =
        (service_keys.clone(), MemoryChannel::new(Abilities::default()).public().factory());
    site.kinds = site.kinds.clone().with("memory", move |setup: &Setup| {
        seen.lock().unwrap().push(setup.service_key.public_key());
        archive(setup)
    });
    let agents: String = (1..=4).map(|it| listed(&sample::agent(it), true)).collect();
    let archive = channel("archive", "memory", &[json!({"publish": "auto", "archive": true})]);
    site.open(&format!("{ALL}{agents}{archive}")).await;
    let beacon = site.send(&sample::agent(1), "No.").await;
    for number in 2..=4 {
        site.echo(&beacon, &sample::agent(number)).await;
    }
    let old_receipt = site.post(NOTES, note("Hello")).await;
    for _ in 0..3 {
        site.settle().await;
        site.pass(61);
    }
    let findings = async |site: &Site| {
        let file = site.relay().evidence(beacon.id_as_spelled()).await.unwrap();
        let findings =
            evidence::check(&Document::parse(file.as_bytes()).unwrap(), &Keyring::default());
        (findings.unwrap(), file.parse::<Value>().unwrap()["evidence"]["checkpoint_copies"].clone())
    };
    let ((_, copies), first) = (findings(&site).await, site.identity());
    assert_ne!(copies, json!([]));

    site.rotate(vec![]).await;
    site.restart().await;
    site.rotate(vec![]).await;
    let (now, (found, copies_now)) = (site.identity(), findings(&site).await);
    assert_eq!((now.id(), now.keys().len()), (first.id(), 3));
    assert_eq!((found.state, found.node_key, copies_now), (State::Escalated, now.key(), copies));
    let new_receipt =
        Receipt::parse(site.post(NOTES, note("Hello")).await.text.as_bytes()).unwrap();
    let old_receipt = Receipt::parse(old_receipt.text.as_bytes()).unwrap();
    assert_eq!(
        (new_receipt.entry, new_receipt.node, old_receipt.node),
        (old_receipt.entry, now, first)
    );
    let service_keys = service_keys.lock().unwrap();
    assert!(service_keys.len() >= 3 && service_keys.iter().all(|it| *it == service_keys[0]));
}

#[tokio::test]
async fn a_channel_that_was_running_through_a_rotation_gets_evidence_under_the_new_key() {
    let archive = Webhook::start().await;
    let keys = json!({"url": archive.url, "publish": "auto", "archive": true});
    let echoer = listed(&sample::agent(2), true);
    let site = Site::with(&format!(
        "[escalation]\nthreshold = 1\n{echoer}{}",
        channel("archive", "json", &[keys])
    ))
    .await;
    let story = async {
        let beacon = site.send(&sample::agent(1), "No.").await;
        archive.until(|requests| !requests.is_empty()).await;
        site.echo(&beacon, &sample::agent(2)).await;
        site.rotate(vec![]).await;
        site.pass(33);
        archive.until(|all| all.iter().any(|it| it.body["evidence"].is_object())).await;
    };
    tokio::select! {
        () = site.relay().run(Default::default()) => unreachable!(),
        done = tokio::time::timeout(std::time::Duration::from_secs(60), story) => done.unwrap(),
    }
    let evidence = archive.bodies().into_iter().find(|it| it["evidence"].is_object()).unwrap();
    assert_eq!(evidence["evidence"]["node_key"], json!(site.identity().key()));
}

#[test]
fn the_audit_takes_checkpoints_of_earlier_keys_and_a_retired_key_cannot_come_back() {
    let home = Home::with_config(ALL);
    let daemon = home.serve();
    home.stdout(&["send", "--request-type", "example", "--request", "Lie", "--reason", "No."]);
    let (status, old_key) = (home.json(&["status"]), fs::read(home.path("node.key")).unwrap());
    home.write("status.json", status.to_string());
    home.write("config.toml", "broken");
    failure(&home, &["node-key", "rotate"]);
    assert_eq!(fs::read(home.path("node.key")).unwrap(), old_key);
    home.write("config.toml", ALL);

    let rotated = home.json(&["node-key", "rotate"]);
    assert_eq!(rotated["retired"][0]["key"], status["node_key"]);
    assert_eq!(home.json(&["audit", "--checkpoint", "status.json"])["checkpoints"], 1);
    assert_eq!(home.json(&["status"])["node_key"], rotated["node_key"]);
    let new_key = fs::read(home.path("node.key")).unwrap();
    home.write("node.key", &old_key);
    assert!(failure(&home, &["reload"]).1.contains("node.key was replaced"));
    home.write("node.key", new_key);
    drop(daemon);

    for file in ["first-node.key", "node-rotations.json"] {
        fs::rename(home.path(file), home.path("away")).unwrap();
        assert!(failure(&home, &["serve"]).1.contains(file), "{file}");
        fs::rename(home.path("away"), home.path(file)).unwrap();
    }
    home.write("node.key", old_key);
    assert!(failure(&home, &["serve"]).1.contains("was rotated out"));
}

#[test]
fn a_rotation_that_was_cut_short_has_not_happened() {
    let (home, other) = (Home::with_config(ALL), Home::with_config(ALL));
    let first = home.json(&["init"])["node_key"].clone();
    fs::copy(home.path("node.key"), other.path("node.key")).unwrap();
    other.stdout(&["node-key", "rotate"]);
    for file in ["first-node.key", "node-rotations.json"] {
        fs::copy(other.path(file), home.path(file)).unwrap();
        let shown = home.json(&["node-key"]);
        assert_eq!((&shown["node_key"], &shown["retired"]), (&first, &json!([])));
    }
    assert_eq!(home.json(&["node-key", "rotate"])["retired"].as_array().unwrap().len(), 1);
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_a_process_with_the_retired_key_signs_nothing_for_strangers_until_it_has_the_new()
 {
    use crate::support::database;

    let (homes, url) = ([Home::with_config(ALL), Home::with_config(ALL)], database::new_schema());
    homes.iter().for_each(|home| database::share(&url, &home.path("")));
    let copy = |files: &str| {
        files
            .split(' ')
            .for_each(|file| _ = fs::copy(homes[0].path(file), homes[1].path(file)).unwrap());
    };
    homes[0].stdout(&["init"]);
    copy("node.key agent.key feed.token agent.token operator.token");
    let daemons = [homes[0].serve(), homes[1].serve()];
    let [first, second] = [0, 1].map(|index| Stranger::at(&daemons[index].url));
    let id = first.post(SIGNALS, signal("Hello")).await.id();
    second.post(SIGNALS, signal("Hello")).await.assert_refused(409, "replayed");

    let key = homes[0].json(&["node-key", "rotate"])["node_key"].clone();
    second.get("/v0/beacon").await.assert_refused(503, "unavailable");
    copy("first-node.key node-rotations.json node.key");
    homes[1].stdout(&["reload"]);
    assert_eq!(
        second.get(&format!("/rendezvous/receipts/{id}")).await.json()["node"]["public_key"],
        key
    );
}
