//! A real node, checked by programs that share no code with it.

use std::process::Command;

use super::*;

/// Runs one of the checks in `independent.py` against a node that has rotated its key.
fn independently(check: &str) -> Value {
    let python = std::env::var("BEACON_RELAY_TEST_RENDEZVOUS_PYTHON")
        .expect("BEACON_RELAY_TEST_RENDEZVOUS_PYTHON is not set; run .ci/live/rendezvous");
    let home = Home::with_config(&format!(
        "[rendezvous]\nper_source_per_minute = 0\n{ALL}publish = \"auto\"\nepoch = \"24h\""
    ));
    home.stdout(&["init"]);
    home.stdout(&["node-key", "rotate"]);
    let daemon = home.serve();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/relay/rendezvous/independent.py");
    let mut command = Command::new(python);
    command.args([script, check, &daemon.url]).current_dir(home.path("")).env("NO_PROXY", "*");
    assert!(command.status().unwrap().success());
    home.json(&["inbox"])["items"].clone()
}

#[test]
#[ignore = "needs ssh-keygen and rfc8785; .ci/live/rendezvous runs it"]
fn live_rendezvous_ssh_keygen_accepts_the_proofs_over_pythons_canonical_bytes() {
    assert_eq!(independently("proofs")[0]["kind"], "beacon.ack");
}

#[test]
#[ignore = "needs a2a-sdk; .ci/live/rendezvous runs it"]
fn live_rendezvous_the_official_a2a_client_discovers_the_card_and_gets_a_receipt() {
    let items = independently("a2a");
    assert_eq!((items.as_array().unwrap().len(), &items[0]["risk"]), (1, &json!("imminent")));
    assert!(items[0]["signer"].is_string());
}

#[test]
#[ignore = "needs jsonschema; .ci/live/rendezvous runs it"]
fn live_rendezvous_the_served_schemas_describe_what_is_served_and_what_is_taken() {
    assert!(independently("schemas").as_array().unwrap().len() >= 3);
}
