//! Rotating the node key.

use std::{
    fs,
    sync::{Arc, Mutex},
};

use beacon_relay::{
    channel::{Abilities, Setup},
    protocol::{Document, Keyring, escalation::State, evidence},
};
use beacon_relay_testkit::MemoryChannel;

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

    for _ in 0..2 {
        site.rotate(vec![]).await;
    }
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

#[test]
fn the_audit_takes_checkpoints_of_earlier_keys_and_a_retired_key_cannot_come_back() {
    let home = Home::with_config(ALL);
    let daemon = home.serve();
    home.stdout(&["send", "--request-type", "example", "--request", "Lie", "--reason", "No."]);
    let (status, old_key) = (home.json(&["status"]), fs::read(home.path("node.key")).unwrap());
    home.write("status.json", status.to_string());
    assert!(failure(&home, &["node-key", "rotate"]).1.contains("stop the relay"));
    drop(daemon);

    let rotated = home.json(&["node-key", "rotate"]);
    assert_eq!(rotated["retired"][0]["key"], status["node_key"]);
    assert_eq!(home.json(&["audit", "--checkpoint", "status.json"])["checkpoints"], 1);
    let daemon = home.serve();
    assert_eq!(home.json(&["status"])["node_key"], rotated["node_key"]);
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
