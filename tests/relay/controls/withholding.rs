//! What is held, rejected, cancelled or paused for a channel reaches it by no route.
//!
//! Each route is also run with nothing withheld, so that no test passes for want of traffic.

use beacon_relay::{
    CancellationToken,
    client::api::{CopyWhat, DeliveryState::*, MirrorOrder, MirrorReport},
    protocol::Beacon,
};
use beacon_relay_testkit::{MemoryChannel, sample::agent};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{EVERYWHERE, all_by, all_on, on};
use crate::{rules::rig::*, support::in_time};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Withheld {
    Held,
    Rejected,
    Cancelled,
    Paused,
    /// Held, and then approved.
    Not,
}

impl Withheld {
    fn publish(self) -> &'static str {
        if matches!(self, Self::Cancelled | Self::Paused) { "auto" } else { "review" }
    }

    /// Before anything is queued.
    async fn prepare(self, rig: &Rig, channel: &str) {
        if self.publish() == "auto" {
            rig.operator().pause(&on(channel)).await.unwrap();
        }
    }

    /// Once the beacon is queued.
    async fn decide(self, rig: &Rig, beacon: &Beacon, channel: &str) {
        let (operator, id) = (rig.operator(), beacon.id_as_spelled());
        match self {
            Self::Held | Self::Paused => {}
            Self::Rejected => assert!(!operator.reject(id, &on(channel)).await.unwrap().is_empty()),
            Self::Not => assert!(!operator.approve(id, &on(channel)).await.unwrap().is_empty()),
            Self::Cancelled => {
                assert!(operator.cancel(&all_on(channel)).await.unwrap().total > 0);
                operator.resume(&on(channel)).await.unwrap();
            }
        }
    }

    /// Tries all that could shake the beacon loose. Then the channel must have no trace of it,
    /// or else, with nothing withheld, a document with the wrapper `route`.
    async fn check(
        self,
        rig: &mut Rig,
        beacon: &Beacon,
        target: Option<&MemoryChannel>,
        route: &str,
    ) {
        rig.operator().retry_all(EVERYWHERE).await.unwrap();
        rig.operator().retry(beacon.id_as_spelled(), EVERYWHERE).await.unwrap();
        rig.restart().await;
        rig.pass(120).await;
        let documents = match target {
            Some(channel) => channel.documents(),
            None => feed_of(rig).await,
        };
        let traces = [beacon.id().to_string(), beacon.digest().to_string(), beacon.reason().into()];
        let has_trace = |it: &&Value| traces.iter().any(|trace| it.to_string().contains(trace));
        let leaks: Vec<_> = documents.iter().filter(has_trace).collect();
        match self {
            Self::Not => assert!(leaks.iter().any(|it| it.get(route).is_some()), "{leaks:?}"),
            _ => assert!(leaks.is_empty(), "{leaks:?}"),
        }
    }
}

macro_rules! for_each_way_of_withholding {
    ($($route:ident),+) => {$(
        mod $route {
            for_each_way_of_withholding!(@ $route:
                held = Held, rejected = Rejected, cancelled = Cancelled, paused = Paused, approved = Not);
        }
    )+};
    (@ $route:ident: $($name:ident = $way:ident),+) => {$(
        #[tokio::test]
        async fn $name() {
            super::$route(super::Withheld::$way).await
        }
    )+};
}

for_each_way_of_withholding!(
    by_summary,
    by_evidence,
    by_reply,
    by_feed,
    by_pointer,
    by_final_form,
    by_standing_mirror,
    by_manifest,
    by_one_shot_mirror
);

const REASON: &str = "a delicate matter";

/// Hands a beacon in, withholds it, and then lets it be echoed and escalate.
async fn escalation(way: Withheld, channel: &str, route: &str) {
    let (out, publish) = (forum(), way.publish());
    let keys = json!({"publish": publish, "publish_echoes": "auto", "archive": true});
    let feed = format!("[feed]\npublish = '{publish}'\npublish_echoes = 'auto'");
    let mut rig = match channel {
        "feed" => Rig::start(&feed, &[]).await,
        _ => Rig::start("", &[(channel, &out, keys)]).await,
    };
    way.prepare(&rig, channel).await;
    let beacon = rig.hand_in(AUTHOR, REASON).await;
    rig.echo_by(&beacon, &LOCALS[..1]).await;
    way.decide(&rig, &beacon, channel).await;
    rig.echo_by(&beacon, &LOCALS[1..]).await;
    rig.pass(DECISION).await;
    rig.operator().send_beacon(beacon.to_json()).await.unwrap();
    way.check(&mut rig, &beacon, (channel != "feed").then_some(&out), route).await;
}

async fn by_summary(way: Withheld) {
    escalation(way, "out", "summary").await
}

async fn by_evidence(way: Withheld) {
    escalation(way, "out", "evidence").await
}

async fn by_reply(way: Withheld) {
    escalation(way, "out", "echo").await
}

async fn by_feed(way: Withheld) {
    escalation(way, "feed", "summary").await
}

async fn by_pointer(way: Withheld) {
    let (first, out) = (sink().public(), sink());
    let keys = json!({"publish": way.publish(), "after": "first"});
    let mut rig = Rig::start("", &[("first", &first, json!({})), ("out", &out, keys)]).await;
    way.prepare(&rig, "out").await;
    let beacon = rig.hand_in(AUTHOR, REASON).await;
    way.decide(&rig, &beacon, "out").await;
    way.check(&mut rig, &beacon, Some(&out), "pointer").await;
    assert_eq!(first.sent().len(), 1);
}

/// The channel takes only escalated beacons by the time that this one escalates.
async fn by_final_form(way: Withheld) {
    let out = sink();
    let mut rig = Rig::start("", &[("out", &out, json!({"publish": way.publish()}))]).await;
    way.prepare(&rig, "out").await;
    let beacon = rig.hand_in(AUTHOR, REASON).await;
    way.decide(&rig, &beacon, "out").await;
    rig.configure("", &[("out", &out, json!({"publish": "escalated"}))]).await;
    rig.escalate(&beacon).await;
    way.check(&mut rig, &beacon, Some(&out), "beacon").await;
}

/// An ally's beacon is heard, and heard again under another id, and its echoes with it.
async fn mirrored(way: Withheld, route: &str) {
    let (from, out) = (board(), sink());
    let keys = json!({"publish": way.publish(), "publish_echoes": "auto"});
    let places = [("from", &from, json!({"publish": "off"})), ("out", &out, keys)];
    let mirror = "[[mirrors]]\nfrom = ['from']\nto = ['out']\ncopy = 'all'";
    let mut rig = Rig::start(mirror, &places).await;
    way.prepare(&rig, "out").await;
    let beacon = rig.signed(ALLIES[0], REASON);
    from.write(beacon.to_json());
    rig.settle().await;
    way.decide(&rig, &beacon, "out").await;
    from.write(altered(&beacon.to_json(), "/beacon/id", json!(uuid::Uuid::new_v4())));
    rig.echo_on(&from, &beacon, &ALLIES[1..]);
    rig.operator().rescan("from").await.unwrap();
    rig.pass(120).await;
    way.check(&mut rig, &beacon, Some(&out), route).await;
}

async fn by_standing_mirror(way: Withheld) {
    mirrored(way, "beacon").await
}

async fn by_manifest(way: Withheld) {
    mirrored(way, "manifest").await
}

async fn mirror_once(rig: &Rig, from: &str, to: &str) -> MirrorReport {
    let order =
        MirrorOrder { from: from.into(), to: to.into(), copy: CopyWhat::All, dry_run: false };
    let (reports, stop) = (watch::Sender::default(), CancellationToken::new());
    let mirror = async {
        rig.relay().mirror(&order, &reports).await;
        stop.cancel();
    };
    in_time(async { tokio::join!(rig.relay().run(stop.clone()), mirror) }).await;
    reports.borrow().clone()
}

async fn by_one_shot_mirror(way: Withheld) {
    let (from, out) = (board(), sink());
    let places = [("from", &from, json!({})), ("out", &out, json!({"publish": way.publish()}))];
    let mut rig = Rig::start("", &places).await;
    way.prepare(&rig, "out").await;
    let beacon = rig.hand_in(AUTHOR, REASON).await;
    way.decide(&rig, &beacon, "out").await;
    rig.settle().await;
    for source in ["from", "relay"] {
        let report = mirror_once(&rig, source, "out").await;
        let is_refused = report.error.as_ref().is_some_and(|error| error.contains("out is paused"));
        assert_eq!((is_refused, report.done), (way == Withheld::Paused, !is_refused), "{report:?}");
    }
    way.check(&mut rig, &beacon, Some(&out), "beacon").await;
}

#[tokio::test]
async fn a_mirror_holds_a_rejected_beacon_for_a_channel_that_is_added_later() {
    let (review, added) = ("[feed]\npublish = 'review'", sink());
    let mut rig = Rig::start(review, &[]).await;
    let beacon = rig.hand_in(AUTHOR, REASON).await;
    rig.operator().reject(beacon.id_as_spelled(), EVERYWHERE).await.unwrap();
    rig.configure(review, &[("added", &added, json!({}))]).await;
    let (from, to, reports) = ("relay".into(), "added".into(), watch::Sender::default());
    let dry_run = MirrorOrder { from, to, copy: CopyWhat::All, dry_run: true };
    rig.relay().mirror(&dry_run, &reports).await;
    assert_eq!(reports.borrow().held, 1);
    assert_eq!(mirror_once(&rig, "relay", "added").await.held, 1);
    assert!(added.sent().is_empty());
}

#[tokio::test]
async fn an_echo_under_review_holds_every_document_that_would_carry_it() {
    let (out, review) = (sink(), "[feed]\npublish_echoes = 'review'");
    let keys = json!({"publish_echoes": "review", "archive": true});
    let mut rig = Rig::start(review, &[("out", &out, keys)]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    rig.echo_by(&beacon, &[LOCALS[0], ALLIES[0], ALLIES[1]]).await;
    rig.pass(DECISION).await;
    assert_eq!(rig.states(&beacon, "out").await, [Sent, Held, Held]);
    assert_eq!(kinds(&feed_of(&rig).await), "beacon");
    assert_eq!(rig.notices("escalated")[0]["held_on"], json!(["feed", "out"]));
    rig.operator().approve(beacon.id_as_spelled(), EVERYWHERE).await.unwrap();
    rig.settle().await;
    assert_eq!(rig.states(&beacon, "out").await, [Sent; 3]);
    assert_eq!(kinds(&feed_of(&rig).await), "beacon echo summary");
}

#[tokio::test]
async fn an_echo_that_is_withheld_after_the_summary_was_queued_still_holds_it() {
    for by_cancelling in [true, false] {
        let out = sink();
        let mut rig = Rig::start("", &[("out", &out, json!({"archive": true}))]).await;
        rig.operator().pause(EVERYWHERE).await.unwrap();
        let beacon = rig.hand_in(AUTHOR, "no").await;
        rig.echo_by(&beacon, &[LOCALS[0], ALLIES[0], ALLIES[1]]).await;
        rig.pass(DECISION).await;
        if by_cancelling {
            assert_eq!(rig.operator().cancel(&all_by(LOCALS[0])).await.unwrap().total, 2);
        } else {
            let stricter = json!({"archive": true, "publish_echoes": "review"});
            rig.configure("[feed]\npublish_echoes = 'review'", &[("out", &out, stricter)]).await;
        }
        rig.operator().resume(EVERYWHERE).await.unwrap();
        rig.pass(5).await;
        assert_eq!(rig.states(&beacon, "out").await, [Sent, Held, Held]);
        let published = json!([out.documents(), feed_of(&rig).await]).to_string();
        assert!(!published.contains(agent(LOCALS[0]).id()), "{published}");
    }
}
