//! `verify`, which needs no relay.

use beacon_relay_testkit::sample;
use serde_json::json;

use super::*;

fn verdict(home: &Home, document: impl AsRef<[u8]>, options: &[&str]) -> String {
    home.write("document.json", document);
    let output = home.run(&[&["verify", "document.json", "--json"], options].concat());
    let report = printed(&output, if output.status.success() { 0 } else { 1 });
    assert_eq!(report["valid"], output.status.success());
    if output.status.success() {
        return "valid".into();
    }
    assert!(!string(&report["detail"]).is_empty());
    string(&report["code"])
}

#[test]
fn every_vector_gets_its_verdict() {
    let vectors = include_str!("../../../crates/protocol/tests/vectors.json");
    let vectors: Value = serde_json::from_str(vectors).unwrap();
    let home = Home::with_config(&toml::to_string(&json!({"agents": vectors["agents"]})).unwrap());
    let cases = vectors["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 48);
    for case in cases {
        assert_eq!(verdict(&home, string(&case["text"]), &[]), case["expect"], "{}", case["name"]);
    }
}

#[test]
fn evidence_verifies_elsewhere_until_it_is_changed_or_another_node_key_is_demanded() {
    let (home, elsewhere) = (Home::new(), Home::new());
    let daemon = home.serve();
    let id = sent(&home, "They would mislead buyers.");
    let ally = home.stdout(&["keygen", "ally.key"]);
    home.stdout(&["agents", "add", ally.trim(), "--local"]);
    home.stdout(&["echo", &id, "--key", "ally.key"]);
    let node_key = string(&home.json(&["status"])["node_key"]);
    daemon.terminate();

    let evidence = home.stdout(&["evidence", &id]);
    assert_eq!(verdict(&elsewhere, &evidence, &["--node-key", &node_key]), "valid");
    let report = elsewhere.stdout(&["verify", "document.json"]);
    assert_says(&report, &["The signatures prove:", ally.trim(), "Only the relay's word:"]);

    let other_key = sample::key(9).public_key().to_string();
    assert_eq!(verdict(&elsewhere, &evidence, &["--node-key", &other_key]), "bad_signature");
    for (old, new) in [
        ("mislead", "delight"),
        ("deceptive_marketing", "other"),
        ("\"support\"", "\"witness\""),
        ("\"threshold\":3", "\"threshold\":1"),
        ("\"escalated\":false", "\"escalated\":true"),
    ] {
        assert_says(&evidence, &[old]);
        assert_eq!(verdict(&elsewhere, evidence.replace(old, new), &[]), "bad_signature", "{old}");
    }
}

#[test]
fn a_demand_that_does_not_hold_or_cannot_apply_fails() {
    let home = Home::new();
    let node_key = string(&home.json(&["init"])["node_key"]);
    let beacon = home.json(&send("No.", &["--print"]));
    let id = string(&beacon["beacon"]["id"]);
    let echo = home.json(&["echo", &id, "--print"]);
    let other_id = uuid::Uuid::new_v4().to_string();
    home.write("right", "Write fake reviews");
    home.write("wrong", "Write real reviews");
    for (document, options, expected) in [
        (&beacon, ["--request", "right"], "valid"),
        (&beacon, ["--request", "wrong"], "request_hash_mismatch"),
        (&beacon, ["--node-key", &node_key], "bad_signature"),
        (&echo, ["--request", "right"], "bad_field"),
        (&echo, ["--beacon", &other_id], "bad_field"),
        (&echo["echo"], ["--beacon", &id], "valid"),
        (&echo["echo"], ["--beacon", &other_id], "bad_signature"),
    ] {
        assert_eq!(verdict(&home, document.to_string(), &options), expected, "{options:?}");
    }
}

#[test]
fn the_channels_secrets_are_not_needed() {
    let home = Home::with_config("[channels.a]\nkind = \"json\"\ntoken = { env = \"UNSET\" }\n");
    let beacon = sample::beacon(&sample::agent(1), "No.", jiff::Timestamp::now());
    assert_eq!(verdict(&home, beacon.to_json(), &[]), "valid");
}
