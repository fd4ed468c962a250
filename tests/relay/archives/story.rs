//! Two relays that share nothing but one permanent service, from a beacon to its evidence.

use std::sync::Arc;

use beacon_relay::{
    Role,
    client::api::DeliveryState,
    protocol::{Document, DocumentKind, Keyring, escalation::State, evidence},
};
use beacon_relay_testkit::{TestClock, Webhook, sample::agent};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::fixtures::{Service, identity, in_data_dir};
use crate::support::{Node, channel, listed, until};

async fn play(clock: Arc<TestClock>, service: Service) {
    let contact = Webhook::start().await;
    let (author, allies) = (agent(1), [agent(2), agent(3), agent(4)]);
    let config = |relay: usize, follow: Option<&str>| {
        let mut keys = service.writer(relay);
        (keys["publish"], keys["archive"]) = (json!("auto"), json!(true));
        if let Some(other) = follow {
            keys["follow"] = json!([other]);
        }
        let allies: String = allies.iter().map(|ally| listed(ally, relay == 1)).collect();
        let contact = format!("[contact]\nurl = \"{}/{relay}\"\n", contact.url);
        let permanent = channel("permanent", service.kind(), &[keys]);
        [contact, listed(&author, relay == 0), allies, permanent].concat()
    };
    let mut a = Node::start(&clock, &config(0, None)).await;
    let mut b = Node::start(&clock, &config(1, None)).await;
    let (of_a, of_b) = (identity(a.data_dir.path()), identity(b.data_dir.path()));
    a.open(&config(0, Some(&of_b))).await;
    b.open(&config(1, Some(&of_a))).await;

    let beacon = a.send(&author, "They would mislead buyers.").await;
    a.settle().await;
    until(async || {
        b.settle().await;
        b.client(Role::Agent).beacon(beacon.id_as_spelled()).await.is_ok()
    })
    .await;
    for ally in &allies {
        assert!(b.echo(&beacon, ally).await.counts);
    }
    b.settle().await;
    service.mine().await;
    until(async || {
        a.settle().await;
        a.show(&beacon).await.overview.counted == 3
    })
    .await;

    clock.advance(SignedDuration::from_mins(32));
    for _ in 0..2 {
        a.settle().await;
        b.settle().await;
        service.mine().await;
        clock.advance(SignedDuration::from_mins(2));
        a.restart().await;
    }
    for node in [&a, &b] {
        assert_eq!(node.show(&beacon).await.overview.state, State::Escalated);
    }
    let events: Vec<_> = contact.bodies().iter().map(|it| it["event"].clone()).collect();
    assert_eq!(events, ["escalated"; 2], "each relay tells its contact once");
    let mut sent = a.show(&beacon).await.deliveries;
    sent.retain(|it| it.channel == "permanent");
    let kinds: Vec<_> = sent.iter().map(|it| (it.document, it.attempts)).collect();
    let expected = [DocumentKind::Beacon, DocumentKind::Summary, DocumentKind::Evidence];
    assert_eq!(kinds, expected.map(|kind| (kind, 1)));
    assert_eq!(sent[0].state, DeliveryState::Confirmed);

    // A stranger needs only the service to get the evidence and the checkpoint that it names.
    let stranger = service.connect(&of_a);
    let fetch = async |locator: &str| stranger.fetch(locator).await.unwrap().unwrap().1;
    let file = fetch(sent[2].locator.as_ref().unwrap()).await;
    let findings = evidence::check(&Document::parse(&file).unwrap(), &Keyring::default()).unwrap();
    assert_eq!(findings.counted, 3);
    let file: Value = serde_json::from_slice(&file).unwrap();
    let copy = fetch(file["evidence"]["checkpoint_copies"][0].as_str().unwrap()).await;
    let copy: Value = serde_json::from_slice(&copy).unwrap();
    assert_eq!(copy["checkpoint"]["note"], file["evidence"]["checkpoint"]);

    let audit = in_data_dir(a.data_dir.path(), &["audit", "--channels"]);
    assert_eq!((&audit["ok"], &audit["copies_read"]), (&json!(true), &json!(4)));
}

#[tokio::test(flavor = "multi_thread")]
async fn two_relays_that_share_only_a_bundler_complete_the_story() {
    let clock = TestClock::manual();
    play(clock.clone(), Service::stand_in(&clock).await).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs arlocal; .ci/live/arweave runs it"]
async fn live_arweave_two_relays_complete_the_story() {
    play(TestClock::manual(), Service::arlocal().await).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kubo; .ci/live/ipfs runs it"]
async fn live_ipfs_two_relays_complete_the_story() {
    play(TestClock::manual(), Service::kubo()).await;
}
