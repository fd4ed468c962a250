//! Deliveries whose beacon, agent or channel changes while they wait.

use beacon_relay::client::api::DeliveryState::*;
use beacon_relay_testkit::{MemoryChannel, sample::agent};
use serde_json::json;

use super::{EVERYWHERE, on};
use crate::{rules::rig::*, support::listed};

async fn mirroring(copy: &str, publish: &str) -> (Rig, MemoryChannel, MemoryChannel) {
    let (from, out) = (board(), sink());
    let config = format!("[[mirrors]]\nfrom = ['from']\nto = ['out']\ncopy = '{copy}'");
    let places =
        [("from", &from, json!({"publish": "off"})), ("out", &out, json!({"publish": publish}))];
    (Rig::start(&config, &places).await, from, out)
}

#[tokio::test]
async fn approving_an_id_releases_only_the_beacon_that_is_shown() {
    for (first, second) in [(STRANGERS[0], ALLIES[0]), (ALLIES[0], ALLIES[1])] {
        let (mut rig, from, out) = mirroring("verified", "review").await;
        let beacon = rig.signed(first, "first");
        from.write_stamped(beacon.to_json(), rig.now());
        rig.pass(1).await;
        let rival = rig.signed(second, "second").to_json();
        from.write_stamped(altered(&rival, "/beacon/id", json!(beacon.id())), rig.now());
        rig.pass(1).await;
        let shown = json!(rig.show(&beacon).await)["beacon"]["reason"].take();
        rig.operator().approve(beacon.id_as_spelled(), EVERYWHERE).await.unwrap();
        rig.settle().await;
        let sent: Vec<_> =
            out.documents().iter().map(|it| it["beacon"]["reason"].clone()).collect();
        assert_eq!(sent, [shown]);
    }
}

#[tokio::test]
async fn a_rejected_beacon_that_is_then_handed_in_is_held() {
    let (mut rig, from, _out) = mirroring("trusted", "review").await;
    let beacon = rig.signed(AUTHOR, "no");
    from.write_stamped(beacon.to_json(), rig.now());
    rig.pass(1).await;
    rig.operator().reject(beacon.id_as_spelled(), EVERYWHERE).await.unwrap();
    rig.relay().hand_in(beacon.to_json().as_bytes()).await.unwrap();
    assert_eq!(rig.states(&beacon, "feed").await, [Held]);
}

#[tokio::test]
async fn a_mirror_copies_what_an_agent_signed_before_it_was_listed() {
    let (mut rig, from, out) = mirroring("trusted", "auto").await;
    from.write_stamped(rig.signed(STRANGERS[0], "no").to_json(), rig.now());
    rig.pass(1).await;
    assert!(out.sent().is_empty());
    rig.relist(|config| config + &listed(&agent(STRANGERS[0]), false)).await;
    rig.settle().await;
    assert_eq!(kinds(&out.documents()), "beacon");
}

#[tokio::test]
async fn the_echo_of_a_withdrawn_beacon_does_not_go_alone() {
    let out = sink();
    let keys = json!({"publish": "review", "publish_echoes": "auto"});
    let mut rig = Rig::start("", &[("out", &out, keys)]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    rig.echo_by(&beacon, &LOCALS[..1]).await;
    let entry = listed(&agent(AUTHOR), true);
    rig.relist(|config| config.replace(&entry, &format!("{entry}revoked_at = 2020-01-01\n"))).await;
    rig.pass(1).await;
    assert_eq!((out.sent().len(), rig.health("out").await.held), (0, 1));
}

#[tokio::test]
async fn a_checkpoint_that_was_held_while_its_channel_was_off_goes_once_it_is_on() {
    let (out, day) = (sink(), 24 * 60);
    let place = |publish| [("out", &out, json!({"publish": publish, "archive": true}))];
    let mut rig = Rig::start("", &place("auto")).await;
    rig.hand_in(AUTHOR, "no").await;
    rig.settle().await;
    rig.operator().pause(&on("out")).await.unwrap();
    rig.pass(day).await;
    rig.configure("", &place("off")).await;
    rig.operator().resume(EVERYWHERE).await.unwrap();
    rig.settle().await;
    assert_eq!(rig.health("out").await.held, 1);
    rig.configure("", &place("auto")).await;
    rig.pass(day).await;
    assert_eq!(crate::support::count(&out.documents(), "checkpoint"), 1);
}

#[tokio::test]
async fn a_beacon_that_is_handed_in_after_it_escalated_lets_out_no_echo_under_review() {
    let from = board();
    let places = [("from", &from, json!({"publish": "off"}))];
    let mut rig = Rig::start("[feed]\npublish_echoes = 'review'", &places).await;
    let beacon = rig.signed(AUTHOR, "no");
    from.write_stamped(beacon.to_json(), rig.now());
    rig.settle().await;
    rig.echo_by(&beacon, &[LOCALS[0], ALLIES[0], ALLIES[1]]).await;
    rig.pass(DECISION).await;
    rig.relay().hand_in(beacon.to_json().as_bytes()).await.unwrap();
    assert_eq!(rig.states(&beacon, "feed").await, [Sent, Held]);
}
