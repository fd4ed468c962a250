//! Conflicts, disputes, and what is kept aside.

use beacon_relay::{
    client::api::{BeaconQuery, DeliveryState},
    protocol::{
        Digest,
        escalation::{State::*, Why::*},
    },
};
use beacon_relay_testkit::sample::{self, agent};
use jiff::SignedDuration;
use serde_json::json;
use uuid::Uuid;

use super::rig::*;

#[tokio::test]
async fn a_hand_in_binds_and_every_differing_copy_is_a_conflict() {
    let (heard, out) = (board(), sink());
    let places = [("heard", &heard, json!({"publish": "off"})), ("out", &out, json!({}))];
    let mut rig = Rig::start("", &places).await;
    let beacon = rig.signed(AUTHOR, "no");
    let genuine = beacon.to_json();
    let copies = [
        altered(&genuine, "/beacon/payload/request_type", json!("spam")),
        altered(&genuine, "/beacon/type", json!("diaspora")),
        altered(&genuine, "/beacon/id", json!(Uuid::new_v4())),
        altered(&rig.signed(AUTHOR, "other").to_json(), "/beacon/id", json!(beacon.id())),
    ];
    heard.write(&copies[0]);
    rig.settle().await;
    assert!(!rig.operator().send_beacon(genuine.clone()).await.unwrap().duplicate);
    for copy in &copies {
        heard.write(copy);
        let refusal = rig.relay().hand_in(copy.as_bytes()).await.unwrap_err().0;
        assert_eq!((refusal.status, refusal.code.as_str()), (409, "conflict"));
    }
    rig.escalate(&beacon).await;
    let shown = rig.show(&beacon).await;
    assert_eq!((shown.overview.origin, shown.conflicts.len()), (true, 4));
    assert_eq!(kinds(&out.documents()), "beacon summary");
    assert_eq!(out.sent()[0].text, genuine);
    assert_eq!(rig.relay().beacons(BeaconQuery::default()).await.unwrap().items.len(), 1);
}

#[tokio::test]
async fn two_listed_agents_dispute_an_id_and_a_stranger_cannot() {
    for (rival, disputed, verdict) in
        [(ALLIES[1], true, (Closed, 0)), (STRANGERS[0], false, (Escalated, 3))]
    {
        let heard = board();
        let mut rig = Rig::start("", &[("heard", &heard, json!({"trust": "anyone"}))]).await;
        let beacon = rig.signed(ALLIES[0], "no");
        heard.write(beacon.to_json());
        rig.echo_on(&heard, &beacon, &LOCALS);
        rig.settle().await;
        heard.write(altered(&rig.signed(rival, "yes").to_json(), "/beacon/id", json!(beacon.id())));
        rig.pass(DECISION).await;
        let shown = rig.show(&beacon).await.overview;
        assert_eq!((shown.digest, shown.disputed), (beacon.digest(), disputed));
        assert_eq!((shown.state, shown.counted), verdict);
    }
}

#[tokio::test]
async fn a_forgery_that_comes_first_does_not_stand_for_the_genuine_record() {
    let heard = board();
    let mut rig = Rig::start("", &[("heard", &heard, json!({}))]).await;
    let beacon = rig.signed(ALLIES[0], "no");
    heard.write(altered(&beacon.to_json(), "/beacon/payload/reason", json!("yes")));
    rig.settle().await;
    assert!(!rig.show(&beacon).await.overview.trusted);
    heard.write(beacon.to_json());
    rig.settle().await;
    let shown = rig.show(&beacon).await.overview;
    assert_eq!((shown.trusted, &shown.beacon["payload"]["reason"]), (true, &json!("no")));
}

#[tokio::test]
async fn echoes_wait_for_their_beacon_and_a_flood_of_strangers_does_not_push_them_out() {
    let heard = board();
    let places = [("heard", &heard, json!({"trust": "anyone"}))];
    let mut rig = Rig::start("[limits]\nkept_aside = 8", &places).await;
    let beacon = rig.signed(ALLIES[0], "no");
    rig.echo_on(&heard, &beacon, &ALLIES[1..]);
    let receipt = rig.echo(&beacon, &agent(LOCALS[0])).await;
    assert_eq!((receipt.why, receipt.note.is_some()), (BeaconUnknown, true));
    for stranger in 100..130 {
        heard.write(rig.signed(stranger, "flood").to_json());
    }
    rig.settle().await;
    let status = rig.relay().status().await.unwrap();
    assert_eq!((status.kept_aside, status.log_size), (8, 1));

    heard.write(beacon.to_json());
    rig.pass(DECISION).await;
    assert_eq!(rig.verdict(&beacon).await, (Escalated, 3));
    assert_eq!(rig.relay().status().await.unwrap().log_size, 4);
    assert_eq!(kinds(&heard.documents()), "echo");
    assert_eq!(rig.notices("escalated").len(), 1);
}

#[tokio::test]
async fn strangers_echoes_stay_only_if_they_took_part_in_an_escalation() {
    let heard = board();
    let places = [("heard", &heard, json!({"trust": "anyone"}))];
    let mut rig = Rig::start("[limits]\nkept_aside = 4", &places).await;
    let escalated = rig.hand_in(AUTHOR, "first").await;
    rig.echo_on(&heard, &escalated, &STRANGERS);
    rig.pass(DECISION).await;
    let open = rig.hand_in(AUTHOR, "second").await;
    rig.echo_on(&heard, &open, &STRANGERS);
    rig.settle().await;
    for stranger in 110..114 {
        heard.write(rig.signed(stranger, "flood").to_json());
    }
    rig.settle().await;
    assert_eq!(rig.whys(&escalated).await, [Counted; 3]);
    assert_eq!((rig.verdict(&open).await, rig.whys(&open).await), ((Open, 0), vec![]));
}

#[tokio::test]
async fn what_is_kept_aside_is_shown_with_its_cause_and_locator() {
    let heard = board();
    let mut rig = Rig::start("", &[("heard", &heard, json!({}))]).await;
    let ahead = rig.now() + SignedDuration::from_mins(6);
    let cases = [
        (rig.signed(STRANGERS[0], "no").to_json(), "not listed"),
        (sample::beacon(&agent(ALLIES[0]), "no", ahead).to_json(), "ahead"),
        (rig.signed_echo(&rig.signed(AUTHOR, "unsent"), ALLIES[0]).to_json(), "not arrived"),
        ("{\"beacon\": ".to_owned(), "malformed"),
    ];
    let cases = cases.map(|(document, cause)| (heard.write(document), cause));
    rig.settle().await;
    let aside = rig.operator().aside().await.unwrap();
    for (address, cause) in cases {
        let item = aside.iter().find(|it| it.sightings[0].locator.as_ref() == Some(&address));
        assert!(item.unwrap().cause.contains(cause), "{item:?}");
    }
    assert_eq!(rig.relay().status().await.unwrap().log_size, 0);
}

#[tokio::test]
async fn signed_text_stays_as_spelled_and_unknown_members_travel_only_in_a_hand_in() {
    let (heard, out) = (board(), sink());
    let places = [("heard", &heard, json!({})), ("out", &out, json!({}))];
    let mut rig = Rig::start("", &places).await;
    let (timestamp, hash) = ("2026-05-29T01:56:40.120000+05:30", Digest::of("no"));
    let (author, id) = (agent(AUTHOR), Uuid::new_v4().to_string().to_uppercase());
    let signature =
        sample::key(AUTHOR).sign(format!("{timestamp}{}{hash}{hash}", author.id()).as_bytes());
    let beacon = json!({
        "version": "0.2", "type": "refusal", "id": id, "agent_id": author.id(),
        "timestamp": timestamp, "signature": hex::encode(signature),
        "payload": {"request_hash": hash, "request_type": "t", "reason": "no", "reason_hash": hash},
        "echoes": [], "escalated": false, "extra": 1,
    });
    heard.write(json!({"beacon": beacon}));
    rig.settle().await;
    let shown = rig.relay().beacon(&id).await.unwrap().overview;
    assert_eq!((&shown.beacon["timestamp"], shown.beacon.get("extra")), (&json!(timestamp), None));
    assert_eq!(shown.closes_at.to_string(), "2026-05-28T20:56:40.12Z");
    assert!(out.sent().is_empty());

    let receipt = rig.operator().send_beacon(beacon.to_string()).await.unwrap();
    rig.settle().await;
    assert_eq!(out.documents(), [json!({"beacon": beacon})]);
    let where_seen = receipt.deliveries.iter().find(|it| it.channel == "heard").unwrap();
    assert_eq!((where_seen.state, heard.sent().len()), (DeliveryState::Confirmed, 0));
}
