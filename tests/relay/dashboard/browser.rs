//! The dashboard in Chromium. `browser.mjs` is the operator, and asks for what the agents do.

use std::process::Stdio;

use beacon_relay::Role;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::Command,
};

use crate::{
    rendezvous::site::{ALL, NOTES, Stranger, note},
    rules::rig::{ALLIES, AUTHOR, DECISION, Rig, sink},
};

#[tokio::test]
#[ignore = "needs Chromium; .ci/live/browser runs it"]
async fn live_browser_signs_in_watches_a_beacon_escalate_and_approves_it() {
    let script = std::env::var("BEACON_RELAY_TEST_BROWSER").expect("BEACON_RELAY_TEST_BROWSER");
    let forum = sink();
    let mut rig = Rig::start(ALL, &[("forum", &forum, json!({"publish": "review"}))]).await;
    let mut browser = Command::new("node")
        .args([&script, &rig.url, &rig.data_dir.token(Role::Operator).unwrap()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut answers = browser.stdin.take().unwrap();
    let mut requests = BufReader::new(browser.stdout.take().unwrap()).lines();

    let mut beacons = vec![];
    while let Some(request) = requests.next_line().await.unwrap() {
        match request.split_once(' ').unwrap_or((&request, "")) {
            ("send", reason) => beacons.push(rig.hand_in(AUTHOR, reason).await),
            ("note", text) => _ = Stranger::at(&rig.url).post(NOTES, note(text)).await.id(),
            ("echo", _) => rig.echo_by(&beacons[0], &ALLIES).await,
            ("decide", _) => rig.pass(DECISION).await,
            ("deliver", _) => rig.settle().await,
            _ => panic!("the script asks for {request}"),
        }
        answers.write_all(format!("{}\n", forum.sent().len()).as_bytes()).await.unwrap();
    }
    assert!(browser.wait().await.unwrap().success());
    assert_eq!(forum.sent()[0].text, beacons[0].to_json());
}
