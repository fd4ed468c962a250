//! What the simulation and the fuzzers found, each as a short story that does not depend on a seed.

use beacon_relay::{
    channel::Clock,
    protocol::{
        Document, Keyring,
        evidence::{self, Evidence},
    },
};
use beacon_relay_testkit::{TestClock, sample};
use jiff::SignedDuration;

use super::format1::EXPORT;
use crate::support::{Node, listed};

#[tokio::test]
async fn a_clock_that_steps_back_neither_uses_up_nor_renews_an_agents_rate() {
    let (clock, agent) = (TestClock::manual(), sample::agent(1));
    let config = listed(&agent, true) + "[limits]\nper_agent_per_minute = 2\n";
    let node = Node::start(&clock, &config).await;
    let status_of = async |reason: &str| {
        let beacon = sample::beacon(&agent, reason, clock.now()).to_json();
        node.relay().hand_in(beacon.as_bytes()).await.map_or_else(|it| it.0.status, |_| 201)
    };
    assert_eq!(status_of("first").await, 201);
    clock.advance(SignedDuration::from_hours(-1));
    assert_eq!([status_of("second").await, status_of("third").await], [201, 429]);
    clock.advance(SignedDuration::from_secs(30));
    assert_eq!(status_of("third").await, 201);
}

#[test]
fn evidence_under_rules_that_no_relay_can_have_is_refused() {
    let mut file: serde_json::Value =
        serde_json::from_str(include_str!("format1/evidence.json")).unwrap();
    let mut evidence: Evidence = serde_json::from_value(file["evidence"].take()).unwrap();
    evidence.rules.pattern_window = SignedDuration::MIN;
    let document = Document::parse(evidence.seal(&sample::key(200)).as_bytes()).unwrap();
    let refusal = evidence::check(&document, &Keyring::default()).unwrap_err();
    assert!(refusal.detail.contains("rules.pattern_window must be"), "{refusal}");
}

#[tokio::test]
async fn an_export_line_under_such_rules_is_named_and_left_out() {
    let node = Node::start(&TestClock::manual(), "").await;
    let line = EXPORT.lines().next().unwrap().replace("PT168H", "-PT2562047788015215H30M8S");
    let report = node.relay().import(line.into()).await.unwrap();
    assert!(report.bad_lines[0].detail.contains("rules.pattern_window must be"), "{report:?}");
}
