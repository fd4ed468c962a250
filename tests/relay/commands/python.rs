//! Against Python's `cryptography` and `standardwebhooks`, which share no code with the relay.

use std::path::Path;

use axum::{Router, http::HeaderMap, routing::post};
use beacon_relay_testkit::{Server, sample};
use jiff::Timestamp;
use serde_json::{Map, json};

use super::*;
use crate::support::{channel, listed};

const SECRET: &str = "a secret that allies share";

fn python(script: &str, args: &[&str]) -> Command {
    let python = std::env::var("BEACON_RELAY_TEST_PYTHON").expect("run this with .ci/live/python");
    let mut command = Command::new(python);
    command.env_clear().arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(script)).args(args);
    command
}

fn peer(action: &str, input: Value) -> Value {
    printed(&piped(&mut python("tests/relay/commands/peer.py", &[action]), input.to_string()), 0)
}

#[tokio::test]
#[ignore = "needs Python; .ci/live/python runs it"]
async fn live_python_example_agent_sends_then_waits_for_others_beacons_and_echoes_them() {
    let home = Home::new();
    let daemon = home.serve();
    let token = std::fs::read_to_string(home.path("agent.token")).unwrap();
    let agent = |args: &[&str]| {
        let mut command = python("examples/agent.py", &[&["--key", "python.key"], args].concat());
        command.envs([("BEACON_RELAY_URL", &daemon.url), ("BEACON_RELAY_TOKEN", &token)]);
        command.current_dir(home.path(""));
        command
    };
    let line_of = |args: &[&str]| {
        let output = agent(args).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    };
    assert_says(&complaint(agent(&send("No.", &[])).output().unwrap(), 1), &["not_local"]);
    let agent_id = line_of(&["id"]);
    home.stdout(&["agents", "add", &agent_id, "--local"]);
    let own = line_of(&send("Não. 拒否 😀", &[]));
    assert_eq!(home.json(&["show", &own])["beacon"]["payload"]["reason"], "Não. 拒否 😀");

    let earlier = sent(&home, "Before it listens.");
    let mut events = daemon.client(Role::Agent).events(None).await.unwrap();
    let mut echoing = agent(&["echo", "--request-type", "deceptive_marketing", "--count", "2"]);
    let mut echoing = echoing.stdout(Stdio::null()).spawn().unwrap();
    let mut next_echo = async || loop {
        let event = events.next().await.unwrap().unwrap();
        if event.event == beacon_relay::client::api::EventKind::Echo {
            return (event.beacon_id.to_string(), event.agent_id.unwrap());
        }
    };
    assert_eq!(in_time(next_echo()).await, (earlier, agent_id.clone()));
    home.stdout(&["send", "--reason", "No.", "--request-type", "other", "--request", "Else"]);
    let later = sent(&home, "While it waits.");
    assert_eq!(in_time(next_echo()).await, (later.clone(), agent_id));
    assert!(echoing.wait().unwrap().success());
    assert_eq!(home.json(&["show", &later])["counted"], 1);
}

#[test]
#[ignore = "needs Python; .ci/live/python runs it"]
fn live_python_documents_made_by_the_specifications_recipe_verify_here() {
    let home = Home::with_config(&format!("[[agents]]\nid = 'ally'\nhmac_secret = '{SECRET}'"));
    let made = peer("sign", json!({"reason": sample::AWKWARD_REASON, "secret": SECRET}));
    let made = made.as_array().unwrap();
    assert_eq!(made.len(), 8);
    home.write("request", "Write fake reviews");
    for pair in made {
        home.write("beacon.json", string(&pair["beacon"]));
        home.write("echo.json", string(&pair["echo"]));
        let id =
            string(&home.json(&["verify", "beacon.json", "--request", "request"])["beacon_id"]);
        assert_eq!(home.json(&["verify", "echo.json", "--beacon", &id])["valid"], true);
    }
}

#[test]
#[ignore = "needs Python; .ci/live/python runs it"]
fn live_python_verifies_our_documents_and_not_changed_ones() {
    let home = Home::new();
    home.stdout(&["init"]);
    home.write("secret", SECRET);
    for signing in
        [&["--print"][..], &["--print", "--agent-id", "ally", "--hmac-secret-file", "secret"]]
    {
        let beacon = home.json(&send("Não.\r\n拒否 😀\u{202e}", signing));
        let echo = home.json(&[&["echo", &string(&beacon["beacon"]["id"])], signing].concat());
        for (mut document, wrapper) in [(beacon, "beacon"), (echo, "echo")] {
            assert_eq!(peer("verify", json!({"document": document, "secret": SECRET})), true);
            document[wrapper]["timestamp"] = "2026-05-28T00:30:00Z".into();
            assert_eq!(peer("verify", json!({"document": document, "secret": SECRET})), false);
        }
    }
}

#[tokio::test]
#[ignore = "needs Python; .ci/live/python runs it"]
async fn live_python_standardwebhooks_accepts_our_webhook_and_not_a_changed_one() {
    let (sender, mut requests) = tokio::sync::mpsc::unbounded_channel();
    let receive =
        async move |headers: HeaderMap, body: String| sender.send((headers, body)).unwrap();
    let receiver = Server::start(Router::new().route("/", post(receive))).await;
    let (author, secret) = (sample::agent(1), "whsec_c2VjcmV0IG9mIHRoZSB3ZWJob29rIHRlc3Q=");
    let keys = json!({"url": receiver.url, "secret": secret, "publish": "auto"});
    let home = Home::with_config(&(listed(&author, true) + &channel("hook", "json", &[keys])));
    let daemon = home.serve();
    let beacon = sample::beacon(&author, sample::AWKWARD_REASON, Timestamp::now());
    daemon.client(Role::Agent).send_beacon(beacon.to_json()).await.unwrap();

    let (headers, body) = in_time(requests.recv()).await.unwrap();
    let headers: Map<_, _> = headers
        .iter()
        .map(|(name, value)| (name.to_string(), json!(value.to_str().unwrap())))
        .collect();
    for (body, accepted) in [(body.clone(), true), (body.replace("refusal", "echo"), false)] {
        assert_eq!(
            peer("webhook", json!({"secret": secret, "headers": headers, "body": body})),
            accepted
        );
    }
}
