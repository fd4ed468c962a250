//! Retrying and cancelling many deliveries at once.

use std::time::Instant;

use beacon_relay::{
    CancellationToken, DataDir, Role,
    channel::Fault,
    client::api::{ActionQuery, CancelOrder, DeliveryState::*},
    protocol::Record,
};
use beacon_relay_testkit::{Call, sample};
use jiff::Timestamp;
use serde_json::json;

use super::{EVERYWHERE, all_by, all_on, on};
use crate::{
    rules::rig::*,
    support::{Home, in_time},
};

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
async fn a_backlog_of_several_batches_is_counted_and_then_cancelled_under_one_entry_even_for_a_removed_channel()
 {
    let out = sink();
    let mut rig = Rig::start(
        "[limits]\nper_agent_per_minute = 0",
        &[("out", &out, json!({"publish": "review"}))],
    )
    .await;
    let records: Vec<_> =
        (0..1101).map(|it| Record::Beacon(rig.signed(AUTHOR, &it.to_string()))).collect();
    rig.operator().send_all(&records).await.unwrap();
    let backlog = async |rig: &Rig| {
        let out = rig.health("out").await;
        [out.held, out.pending, out.failed]
    };
    let rejected = records[0].beacon_id().to_string();
    rig.operator().approve(&records[1].beacon_id().to_string(), EVERYWHERE).await.unwrap();
    rig.operator().reject(&rejected, EVERYWHERE).await.unwrap();
    assert_eq!(backlog(&rig).await, [1099, 1, 0]);
    out.fail(Call::Send, Fault::Refused, 1);
    rig.settle().await;
    assert_eq!(backlog(&rig).await, [1099, 0, 1]);

    rig.configure("", &[]).await;
    let cancelled = rig.operator().cancel(&all_on("out")).await.unwrap();
    assert_eq!((cancelled.total, cancelled.beacon_ids.len()), (1100, 100));
    let actions = rig.operator().actions(&ActionQuery::default()).await.unwrap().items;
    assert_eq!(actions.iter().map(|it| it.deliveries).collect::<Vec<_>>(), [1100, 1, 1]);
    rig.configure("", &[("out", &out, json!({}))]).await;
    rig.settle().await;
    assert_eq!((out.sent().len(), backlog(&rig).await), (0, [0; 3]));
}

#[tokio::test]
async fn a_send_in_flight_is_reported_and_ends_as_sent_without_its_summary() {
    let (out, vault) = (sink(), sink());
    let places = [("out", &out, json!({})), ("vault", &vault, json!({"publish": "escalated"}))];
    let mut rig = Rig::start("", &places).await;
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
    in_time(async { tokio::join!(rig.relay().run(stop.clone()), operate) }).await;
    rig.escalate(&beacon).await;
    assert_eq!(rig.states(&beacon, "out").await, [Sent, Held]);
    assert_eq!(rig.states(&beacon, "vault").await, [Held, Held]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes a minute; .ci/long.d/backlog runs it"]
async fn long_backlog_of_a_million_is_shown_and_cancelled_while_intake_goes_on() {
    const WAITING: u64 = 1_000_000;
    let home = Home::new().on_sqlite();
    let relay = home.serve();
    home.stdout(&["pause", "archive"]);
    home.stdout(&["send", "--reason", "no", "--request-type", "spam", "--request", "x"]);
    let agent = home.json(&["list"])["items"][0]["beacon"]["agent_id"].take();
    relay.terminate();
    // Copies of its one delivery, since signing a million beacons would be most of the test.
    home.change_store(&format!(
        "CREATE TEMP TABLE copies AS
         WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {WAITING})
         SELECT deliveries.* FROM numbers, deliveries WHERE channel = 'archive';
         UPDATE copies SET id = rowid + (SELECT last_delivery FROM head);
         INSERT INTO deliveries SELECT * FROM copies;
         UPDATE head SET last_delivery = (SELECT MAX(id) FROM deliveries);"
    ));
    let relay = home.serve();
    let operator = relay.client(Role::Operator);
    let pending = async || operator.status().await.unwrap().channels[1].pending;
    for _ in 0..3 {
        let began = Instant::now();
        assert_eq!(pending().await, WAITING);
        println!("status took {:?}", began.elapsed());
    }

    let order = CancelOrder { agent: agent.as_str().map(Into::into), ..CancelOrder::default() };
    let (began, author) = (Instant::now(), DataDir::new(home.path("")).agent_key().unwrap().into());
    let (cancelled, waits) = tokio::join!(operator.cancel(&order), async {
        while pending().await == WAITING {}
        let mut waits = vec![];
        for number in 0..20 {
            let beacon = sample::beacon(&author, &number.to_string(), Timestamp::now());
            let began = Instant::now();
            operator.send_beacon(beacon.to_json()).await.unwrap();
            waits.push(began.elapsed());
        }
        assert!(pending().await > 20, "the hand-ins waited for the whole cancel");
        waits
    });
    println!(
        "cancel took {:?}, and a hand-in meanwhile {:?} at most",
        began.elapsed(),
        waits.iter().max()
    );
    assert_eq!((cancelled.unwrap().total, pending().await), (WAITING, 20));
}
