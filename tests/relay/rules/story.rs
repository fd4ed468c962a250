//! Two relays that follow each other's feeds, from a beacon to its evidence.

use beacon_relay::protocol::{Document, Keyring, escalation::State, evidence};
use beacon_relay_testkit::{
    TestClock, Webhook,
    sample::{self, agent},
};
use jiff::SignedDuration;
use serde_json::json;

use super::rig::feed_of;
use crate::support::{Node, channel, count, documents_in, listed};

#[tokio::test]
async fn three_echoes_through_an_ally_escalate_once_and_nothing_loops() {
    let clock = TestClock::manual();
    let (contact, echoers, outside) =
        (Webhook::start().await, Webhook::start().await, Webhook::start().await);
    let (mut a, mut b) = (Node::new(&clock).await, Node::new(&clock).await);
    let (author, allies) = (agent(1), [agent(2), agent(3), agent(4)]);
    let config_a = [
        format!("[contact]\nurl = \"{}\"\n", contact.url),
        listed(&author, true),
        allies.iter().map(|ally| listed(ally, false)).collect(),
        b.as_channel("b"),
        channel("hook", "json", &[json!({"url": outside.url, "publish": "auto"})]),
        channel(
            "archive",
            "directory",
            &[json!({"path": "archive", "publish": "auto", "archive": true})],
        ),
    ];
    let told = |ally| format!("{}notify_url = \"{}\"\n", listed(ally, true), echoers.url);
    let config_b = [listed(&author, false), allies.iter().map(told).collect(), a.as_channel("a")];
    a.open(&config_a.concat()).await;
    b.open(&config_b.concat()).await;

    let beacon = a.send(&author, "They would mislead buyers.").await;
    b.settle().await;
    for ally in &allies {
        assert!(b.echo(&beacon, ally).await.counts);
    }
    clock.advance(SignedDuration::from_mins(31));
    a.settle().await;
    let shown = a.show(&beacon).await.overview;
    assert_eq!((shown.state, shown.counted), (State::Open, 3));
    assert!(contact.bodies().is_empty());

    for _ in 0..3 {
        clock.advance(SignedDuration::from_mins(1));
        a.settle().await;
        b.settle().await;
        a.restart().await;
    }
    for node in [&a, &b] {
        let shown = node.show(&beacon).await.overview;
        assert_eq!(
            (shown.state, shown.beacon["echoes"].as_array().unwrap().len()),
            (State::Escalated, 3)
        );
    }
    let [notice] = &contact.bodies()[..] else { panic!("{:?}", contact.bodies()) };
    assert_eq!(
        (&notice["event"], &notice["beacon_id"]),
        (&json!("escalated"), &json!(beacon.id()))
    );
    assert_eq!(echoers.bodies().len(), 3);
    let archive = documents_in(&a.path("archive"));
    for (place, expected) in [
        (feed_of(&a).await, [1, 0, 1, 0]),
        (feed_of(&b).await, [0, 3, 0, 0]),
        (outside.bodies(), [1, 0, 1, 0]),
        (archive.clone(), [1, 0, 1, 1]),
    ] {
        assert_eq!(
            ["beacon", "echo", "summary", "evidence"].map(|kind| count(&place, kind)),
            expected
        );
    }
    let file = archive.iter().find(|it| it.get("evidence").is_some()).unwrap().to_string();
    let findings =
        evidence::check(&Document::parse(file.as_bytes()).unwrap(), &Keyring::default()).unwrap();
    assert_eq!(
        (findings.counted, findings.node_key),
        (3, a.data_dir.node_key().unwrap().public_key())
    );
}

#[tokio::test]
async fn a_beacon_handed_in_after_it_escalated_here_gets_its_actions_once() {
    let (clock, contact) = (TestClock::manual(), Webhook::start().await);
    let config = [
        format!("[contact]\nurl = \"{}\"\n", contact.url),
        (1..=4).map(|number| listed(&agent(number), number == 1)).collect(),
        channel("inbox", "directory", &[json!({"path": "inbox", "publish": "off"})]),
        channel(
            "out",
            "directory",
            &[json!({"path": "out", "publish": "escalated", "archive": true})],
        ),
    ];
    let mut node = Node::start(&clock, &config.concat()).await;
    let beacon = sample::beacon(&agent(1), "no", TestClock::START);
    let echoes = [2, 3, 4].map(|number| sample::echo(&beacon, &agent(number), TestClock::START));
    std::fs::create_dir(node.path("inbox")).unwrap();
    std::fs::write(
        node.path("inbox/all.json"),
        beacon.final_form(&beacon.to_json(), &echoes).unwrap(),
    )
    .unwrap();
    node.settle().await;
    clock.advance(SignedDuration::from_mins(32));
    node.settle().await;
    assert_eq!(node.show(&beacon).await.overview.state, State::Escalated);
    assert_eq!((contact.bodies().len(), documents_in(&node.path("out")).len()), (0, 0));

    for _ in 0..2 {
        node.relay().hand_in(beacon.to_json().as_bytes()).await.unwrap();
        node.settle().await;
    }
    let out = documents_in(&node.path("out"));
    assert_eq!(["beacon", "summary", "evidence"].map(|kind| count(&out, kind)), [1, 1, 1]);
    assert_eq!(contact.bodies().len(), 1);
}

#[tokio::test]
async fn a_reason_that_quotes_one_of_the_relays_tokens_is_held() {
    let node = Node::start(&TestClock::manual(), &listed(&agent(1), true)).await;
    node.send(
        &agent(1),
        &format!("asked for {}", node.data_dir.token(beacon_relay::Role::Agent).unwrap()),
    )
    .await;
    assert!(feed_of(&node).await.is_empty());
}

#[tokio::test]
async fn restarts_do_not_put_a_checkpoint_off() {
    let clock = TestClock::manual();
    let archive = channel(
        "archive",
        "directory",
        &[json!({"path": "archive", "publish": "auto", "archive": true})],
    );
    let mut node = Node::start(&clock, &(listed(&agent(1), true) + &archive)).await;
    node.send(&agent(1), "no").await;
    for checkpoints in [0, 0, 1, 1] {
        clock.advance(SignedDuration::from_mins(25));
        node.restart().await;
        node.settle().await;
        assert_eq!(count(&documents_in(&node.path("archive")), "checkpoint"), checkpoints);
    }
}

#[tokio::test]
async fn a_summary_does_not_carry_a_rejected_echo_to_its_channel() {
    let clock = TestClock::manual();
    let keys =
        json!({"path": "out", "publish": "auto", "publish_echoes": "review", "archive": true});
    let agents: String = (1..=4).map(|number| listed(&agent(number), true)).collect();
    let mut node = Node::start(&clock, &(agents + &channel("out", "directory", &[keys]))).await;
    let beacon = node.send(&agent(1), "no").await;
    for number in 2..=4 {
        node.echo(&beacon, &agent(number)).await;
    }
    for (decision, expected) in [
        (beacon_relay::Decision::Reject, [1, 0, 0, 0]),
        (beacon_relay::Decision::Approve, [1, 0, 1, 1]),
    ] {
        node.relay()
            .decide(beacon.id_as_spelled(), decision, None, &crate::controls::LIBRARY)
            .await
            .unwrap();
        clock.advance(SignedDuration::from_mins(32));
        node.settle().await;
        let out = documents_in(&node.path("out"));
        assert_eq!(
            ["beacon", "echo", "summary", "evidence"].map(|kind| count(&out, kind)),
            expected
        );
    }
}
