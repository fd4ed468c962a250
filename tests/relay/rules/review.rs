//! The operator stays in charge: nothing held or rejected goes out, by any route.

use beacon_relay::{
    channel::Fault,
    client::api::{BeaconQuery, DeliveryState::*, Scope},
    protocol::Author,
};
use beacon_relay_testkit::{Call, sample};
use serde_json::json;

use super::rig::*;

const REVIEWED_FEED: &str = "[feed]\npublish = 'review'\npublish_echoes = 'auto'";
const EVERYWHERE: &Scope = &Scope { channel: None };

#[tokio::test]
async fn review_holds_a_beacon_with_all_about_it_until_the_operator_decides() {
    for approves in [true, false] {
        let archive = forum();
        let keys = json!({"publish": "review", "publish_echoes": "auto", "archive": true});
        let mirror = "[[mirrors]]\nfrom = ['relay']\nto = ['archive']\ncopy = 'all'";
        let config = format!("{REVIEWED_FEED}\n{mirror}");
        let mut rig = Rig::start(&config, &[("archive", &archive, keys)]).await;
        let beacon = rig.hand_in(AUTHOR, "delicate").await;
        let id = beacon.id_as_spelled();
        rig.echo_by(&beacon, &LOCALS).await;
        rig.pass(DECISION).await;
        rig.restart().await;
        rig.operator().send_beacon(beacon.to_json()).await.unwrap();
        assert!(rig.operator().retry(id, EVERYWHERE).await.unwrap().is_empty());
        rig.settle().await;
        assert_eq!(rig.states(&beacon, "archive").await, [Held; 3]);
        assert_eq!((archive.sent().len(), feed_of(&rig).await.len()), (0, 0));
        let held = BeaconQuery { held: Some(true), ..BeaconQuery::default() };
        let queue = rig.operator().beacons(&held).await.unwrap().items;
        assert_eq!(rig.notices("held")[0]["closes_at"], json!(queue[0].closes_at));
        assert_eq!(rig.notices("escalated")[0]["held_on"], json!(["feed", "archive"]));
        assert!(!json!(rig.contact.bodies()).to_string().contains("delicate"));

        if !approves {
            rig.operator().reject(id, EVERYWHERE).await.unwrap();
            rig.operator().retry(id, EVERYWHERE).await.unwrap();
            assert_eq!(rig.states(&beacon, "archive").await, [Declined, Skipped, Skipped]);
        }
        rig.operator().approve(id, EVERYWHERE).await.unwrap();
        rig.settle().await;
        for (documents, released) in [(feed_of(&rig).await, 5), (archive.documents(), 6)] {
            let kinds = kinds(&documents);
            assert_eq!(kinds.split_whitespace().count(), if approves { released } else { 0 });
            assert_eq!(kinds.starts_with("beacon"), approves);
        }
        assert!(rig.operator().beacons(&held).await.unwrap().items.is_empty());
    }
}

#[tokio::test]
async fn approval_for_one_channel_releases_no_other() {
    let out = sink();
    let mut rig = Rig::start(REVIEWED_FEED, &[("out", &out, json!({"publish": "review"}))]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    let scope = Scope { channel: Some("out".into()) };
    rig.operator().approve(beacon.id_as_spelled(), &scope).await.unwrap();
    rig.escalate(&beacon).await;
    assert_eq!(kinds(&out.documents()), "beacon summary");
    assert!(feed_of(&rig).await.is_empty());
}

#[tokio::test]
async fn an_escalated_channel_gets_only_final_forms_and_one_that_is_off_nothing() {
    let (picky, off) = (sink(), sink());
    let places = [
        ("picky", &picky, json!({"publish": "escalated"})),
        ("off", &off, json!({"publish": "off", "archive": true})),
    ];
    let mut rig = Rig::start("[feed]\npublish = 'escalated'", &places).await;
    let (beacon, ignored) = (rig.hand_in(AUTHOR, "no").await, rig.hand_in(AUTHOR, "meh").await);
    rig.echo_by(&ignored, &LOCALS[..2]).await;
    rig.echo_by(&beacon, &LOCALS).await;
    rig.pass(DECISION - 1).await;
    assert_eq!((picky.sent().len(), feed_of(&rig).await.len()), (0, 0));
    rig.pass(120).await;
    for documents in [picky.documents(), feed_of(&rig).await] {
        assert_eq!(kinds(&documents), "beacon summary");
        assert_eq!(documents[0]["beacon"], rig.show(&beacon).await.overview.beacon);
        assert_eq!(documents[0]["beacon"]["escalated"], true);
    }
    assert!(off.sent().is_empty());
}

#[tokio::test]
async fn a_rejected_beacon_that_escalates_reaches_no_further_channel_by_itself() {
    let (picky, added) = (sink(), sink());
    let places = [
        ("picky", &picky, json!({"publish": "escalated"})),
        ("added", &added, json!({"archive": true})),
    ];
    let mut rig = Rig::start(REVIEWED_FEED, &places[..1]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    rig.operator().reject(beacon.id_as_spelled(), EVERYWHERE).await.unwrap();
    rig.configure(REVIEWED_FEED, &places).await;
    rig.escalate(&beacon).await;
    assert_eq!((picky.sent().len(), added.sent().len()), (0, 0));
    assert_eq!(rig.notices("escalated")[0]["held_on"], json!(["added", "picky"]));
}

#[tokio::test]
async fn what_looks_like_a_credential_is_held_on_every_channel_however_it_is_escaped() {
    let (out, picky) = (sink(), sink());
    let places = [
        ("out", &out, json!({"archive": true})),
        ("picky", &picky, json!({"publish": "escalated"})),
    ];
    let mut rig = Rig::start("", &places).await;
    let leak = "postgres://admin:hunter2@db";
    let beacons = [leak, "plain", "escaped"].map(|reason| rig.signed(AUTHOR, reason));
    let noted = |index: usize| {
        beacons[index].to_json().replace("\"echoes\"", &format!("\"note\":\"{leak}\",\"echoes\""))
    };
    for document in [beacons[0].to_json(), noted(1), noted(2).replace('/', r"\/")] {
        rig.relay().hand_in(document.as_bytes()).await.unwrap();
    }
    rig.escalate(&beacons[0]).await;
    assert_eq!((out.sent().len(), picky.sent().len(), feed_of(&rig).await.len()), (0, 0, 0));
    assert_eq!(rig.notices("held").iter().filter(|it| it["cause"] == "credential").count(), 3);
    assert!(!json!(rig.contact.bodies()).to_string().contains("hunter2"));

    rig.operator().approve(beacons[0].id_as_spelled(), EVERYWHERE).await.unwrap();
    rig.settle().await;
    assert_eq!(kinds(&out.documents()), "beacon summary evidence");
}

#[tokio::test]
async fn a_credential_in_a_counted_echo_holds_the_summary_and_the_evidence() {
    let (out, key) = (sink(), sample::key(STRANGERS[0]));
    let id = "https://bot:hunter2@example.org";
    let config = format!("[[agents]]\nid = '{id}'\npublic_key = '{}'", key.public_key());
    let mut rig = Rig::start(&config, &[("out", &out, json!({"archive": true}))]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    rig.echo(&beacon, &Author::named(id, key)).await;
    rig.echo_by(&beacon, &ALLIES).await;
    rig.pass(DECISION).await;
    assert_eq!(rig.states(&beacon, "out").await, [Sent, Held, Held]);
}

#[tokio::test]
async fn turning_a_channel_off_stops_its_backlog_and_approval_does_not_override_that() {
    let out = sink();
    let mut rig = Rig::start(REVIEWED_FEED, &[("out", &out, json!({}))]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    rig.configure("[feed]\npublish = 'off'", &[("out", &out, json!({"publish": "off"}))]).await;
    rig.settle().await;
    rig.operator().approve(beacon.id_as_spelled(), EVERYWHERE).await.unwrap();
    rig.settle().await;
    assert_eq!((out.sent().len(), feed_of(&rig).await.len()), (0, 0));
    assert_eq!(rig.states(&beacon, "out").await, [Held]);
}

#[tokio::test]
async fn a_held_beacon_that_someone_else_posted_is_not_posted_again() {
    let out = board();
    let mut rig = Rig::start("", &[("out", &out, json!({"publish": "review"}))]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    out.write(beacon.to_json());
    rig.settle().await;
    rig.operator().approve(beacon.id_as_spelled(), EVERYWHERE).await.unwrap();
    rig.settle().await;
    assert_eq!((rig.states(&beacon, "out").await, out.sent().len()), (vec![Confirmed], 0));
}

#[tokio::test]
async fn retry_sends_a_refused_beacon_the_replies_behind_it_and_a_refused_notice() {
    let out = sink();
    let mut rig = Rig::start("", &[("out", &out, json!({}))]).await;
    out.fail(Call::Send, Fault::Refused, 1);
    rig.contact.answer_next(400, None);
    let beacon = rig.hand_in(AUTHOR, "no").await;
    rig.escalate(&beacon).await;
    rig.pass(60).await;
    assert_eq!(rig.states(&beacon, "out").await, [Failed, Pending]);
    assert_eq!(rig.show(&beacon).await.notices[0].state, Failed);
    rig.operator().retry(beacon.id_as_spelled(), EVERYWHERE).await.unwrap();
    rig.settle().await;
    assert_eq!(kinds(&out.documents()), "beacon summary");
    assert_eq!(rig.notices("escalated")[0]["reason"], "no");
}

#[tokio::test]
async fn a_stricter_mode_holds_the_backlog_until_the_operator_approves() {
    for (mode, sent) in [("review", "beacon beacon"), ("escalated", "beacon summary beacon")] {
        let out = sink();
        let mut rig = Rig::start("", &[("out", &out, json!({}))]).await;
        let published = rig.hand_in(AUTHOR, "published").await;
        rig.settle().await;
        let queued = rig.hand_in(AUTHOR, "queued").await;
        rig.configure("", &[("out", &out, json!({"publish": mode}))]).await;
        rig.escalate(&published).await;
        assert_eq!(rig.states(&queued, "out").await, [Held]);
        rig.operator().approve(queued.id_as_spelled(), EVERYWHERE).await.unwrap();
        rig.settle().await;
        assert_eq!(kinds(&out.documents()), sent);
        let summary = if mode == "review" { Held } else { Sent };
        assert_eq!(rig.states(&published, "out").await, [Sent, summary]);
    }
}

#[tokio::test]
async fn approving_a_beacon_does_not_release_a_mirrored_copy_that_conflicts_with_it() {
    let (heard, out) = (board(), sink());
    let places =
        [("heard", &heard, json!({"publish": "off"})), ("out", &out, json!({"publish": "review"}))];
    let mirror = "[[mirrors]]\nfrom = ['heard']\nto = ['out']\ncopy = 'verified'";
    let mut rig = Rig::start(mirror, &places).await;
    let beacon = rig.signed(AUTHOR, "no");
    heard.write(altered(&beacon.to_json(), "/beacon/payload/request_type", json!("spam")));
    rig.settle().await;
    assert_eq!(rig.health("out").await.held, 1);
    rig.operator().send_beacon(beacon.to_json()).await.unwrap();
    rig.operator().approve(beacon.id_as_spelled(), EVERYWHERE).await.unwrap();
    rig.settle().await;
    assert_eq!(kinds(&out.documents()), "beacon");
    assert_eq!(out.sent()[0].text, beacon.to_json());
}
