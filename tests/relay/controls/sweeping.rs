//! Retrying and cancelling many deliveries at once.

use beacon_relay::{
    CancellationToken,
    channel::Fault,
    client::api::{ActionQuery, CancelOrder, DeliveryState::*},
    protocol::Record,
};
use beacon_relay_testkit::Call;
use serde_json::json;

use super::{EVERYWHERE, all_by, all_on, on};
use crate::rules::rig::*;

fn everything() -> CancelOrder {
    CancelOrder { all: true, ..CancelOrder::default() }
}

#[tokio::test]
async fn retry_requeues_one_channel_or_all_and_approves_nothing() {
    let (one, two) = (sink(), sink());
    let mut rig = Rig::start("", &[("one", &one, json!({})), ("two", &two, json!({}))]).await;
    for channel in [&one, &two] {
        channel.fail(Call::Send, Fault::Refused, 2);
    }
    let beacons = [rig.hand_in(AUTHOR, "a").await, rig.hand_in(AUTHOR, "b").await];
    rig.settle().await;
    assert_eq!(rig.operator().retry_all(&on("one")).await.unwrap().total, 2);
    rig.settle().await;
    assert_eq!((one.sent().len(), rig.health("two").await.failed), (2, 2));

    rig.configure("", &[("two", &two, json!({"publish": "review"}))]).await;
    let retried = rig.operator().retry_all(EVERYWHERE).await.unwrap();
    assert_eq!(retried.beacon_ids, beacons.map(|it| it.id()));
    rig.settle().await;
    assert_eq!((two.sent().len(), rig.health("two").await.held), (0, 2));
}

#[tokio::test]
async fn cancel_takes_only_what_all_of_its_filters_match() {
    let (one, two) = (sink(), sink());
    let mut rig = Rig::start("", &[("one", &one, json!({})), ("two", &two, json!({}))]).await;
    rig.operator().pause(EVERYWHERE).await.unwrap();
    let (old, others) = (rig.hand_in(AUTHOR, "old").await, rig.hand_in(LOCALS[0], "other").await);
    rig.pass(60).await;
    let new = rig.hand_in(AUTHOR, "new").await;
    let order = CancelOrder {
        older_than: Some("1h".into()),
        channel: Some("one".into()),
        ..all_by(AUTHOR)
    };
    let tried =
        rig.operator().cancel(&CancelOrder { dry_run: true, ..order.clone() }).await.unwrap();
    assert_eq!(rig.states(&old, "one").await, [Pending]);
    let done = rig.operator().cancel(&order).await.unwrap();
    assert_eq!(json!(tried), json!(done));
    assert_eq!(
        json!(done),
        json!({
            "total": 1,
            "counts": [{"channel": "one", "document": "beacon", "count": 1}],
            "beacon_ids": [old.id()],
            "maybe_posted": 0,
        })
    );
    rig.operator().resume(EVERYWHERE).await.unwrap();
    rig.settle().await;
    assert_eq!(rig.states(&old, "one").await, [Declined]);
    for (beacon, channel) in [(&old, "two"), (&others, "one"), (&new, "one")] {
        assert_eq!(rig.states(beacon, channel).await, [Sent]);
    }
}

#[tokio::test]
async fn cancel_needs_a_filter_that_it_understands_or_else_all() {
    let rig = Rig::start("[feed]\npublish = 'review'", &[]).await;
    rig.hand_in(AUTHOR, "no").await;
    let aged = |age: &str| CancelOrder { older_than: Some(age.into()), ..CancelOrder::default() };
    for (order, cause) in [
        (CancelOrder::default(), "give agent, channel or older_than"),
        (CancelOrder { all: true, ..all_on("feed") }, "no other filter"),
        (aged("10"), "with its unit"),
        (all_on("fed"), "did you mean `feed`"),
    ] {
        let refusal = rig.operator().cancel(&order).await.unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(rig.operator().cancel(&aged("7000000d")).await.unwrap().total, 0);
    assert_eq!(rig.operator().cancel(&everything()).await.unwrap().total, 1);
    assert_eq!(rig.health("contact").await.pending, 1, "notices stay unless they are named");
    assert_eq!(rig.operator().cancel(&all_on("contact")).await.unwrap().total, 1);
}

#[tokio::test]
async fn a_backlog_of_several_batches_is_cancelled_under_one_entry_even_for_a_removed_channel() {
    let out = sink();
    let mut rig =
        Rig::start("[limits]\nper_agent_per_minute = 0", &[("out", &out, json!({}))]).await;
    let records: Vec<_> =
        (0..1100).map(|it| Record::Beacon(rig.signed(AUTHOR, &it.to_string()))).collect();
    rig.operator().send_all(&records).await.unwrap();
    rig.configure("", &[]).await;
    let cancelled = rig.operator().cancel(&all_on("out")).await.unwrap();
    assert_eq!((cancelled.total, cancelled.beacon_ids.len()), (1100, 100));
    let actions = rig.operator().actions(&ActionQuery::default()).await.unwrap().items;
    assert_eq!(actions.iter().map(|it| it.deliveries).collect::<Vec<_>>(), [1100]);
    rig.configure("", &[("out", &out, json!({}))]).await;
    rig.settle().await;
    assert!(out.sent().is_empty());
}

#[tokio::test]
async fn a_send_in_flight_is_reported_and_ends_as_sent_without_its_summary() {
    let out = sink();
    let mut rig = Rig::start("", &[("out", &out, json!({}))]).await;
    out.set_hanging(true);
    let (beacon, stop) = (rig.hand_in(AUTHOR, "no").await, CancellationToken::new());
    let operate = async {
        out.until(|out| out.sent().len() == 1).await;
        let cancelled = rig.operator().cancel(&everything()).await.unwrap();
        assert_eq!((cancelled.total, cancelled.maybe_posted), (1, 1));
        let shown = rig.show(&beacon).await.deliveries.pop().unwrap();
        assert!(shown.last_error.unwrap().contains("may have been posted"));
        out.set_hanging(false);
        while rig.states(&beacon, "out").await != [Sent] {}
        stop.cancel();
    };
    eventually(async { tokio::join!(rig.relay().run(stop.clone()), operate) }).await;
    rig.escalate(&beacon).await;
    assert_eq!(rig.states(&beacon, "out").await, [Sent, Held]);
}
