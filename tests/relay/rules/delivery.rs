//! One channel's outbox: its order, its retries and its spending.

use beacon_relay::{
    channel::{Abilities, Fault, Finding, Locator},
    client::api::{DeliveryState::*, Scope},
};
use beacon_relay_testkit::{Call, MemoryChannel, Webhook};
use jiff::SignedDuration;
use serde_json::json;
use tokio::net::TcpListener;

use super::rig::*;
use crate::support::{channel, in_time};

fn searchable() -> Abilities {
    Abilities { can_find: true, settle: SignedDuration::from_mins(5), ..Abilities::default() }
}

fn confirming() -> Abilities {
    Abilities { confirm_every: Some(SignedDuration::from_mins(1)), ..searchable() }
}

async fn rig_of(out: &MemoryChannel) -> Rig {
    Rig::start("", &[("out", out, json!({}))]).await
}

/// The bytes of each binding order that was posted.
fn orders(out: &MemoryChannel) -> Vec<String> {
    out.sent().into_iter().map(|it| String::from_utf8(it.sent.unwrap().1.bytes).unwrap()).collect()
}

#[tokio::test]
async fn after_an_unknown_outcome_the_relay_waits_and_looks_before_it_repeats() {
    for (finding, state, posts) in [
        (None, Confirmed, 1),
        (Some(Finding::Removed), Removed, 1),
        (Some(Finding::Absent), Sent, 2),
        (Some(Finding::CannotTell), Sent, 2),
    ] {
        let out = MemoryChannel::new(searchable());
        let mut rig = rig_of(&out).await;
        out.fail(Call::Send, Fault::Unknown, 1);
        out.fail(Call::Find, Fault::Retry, 1);
        finding.into_iter().for_each(|finding| out.find_next(finding));
        let beacon = rig.hand_in(AUTHOR, "no").await;
        rig.pass(4).await;
        assert_eq!(out.calls(Call::Find), 0);
        rig.pass(1).await;
        assert_eq!((out.calls(Call::Find), out.sent().len()), (1, 1));
        rig.pass(1).await;
        assert_eq!((rig.states(&beacon, "out").await, out.sent().len()), (vec![state], posts));
    }
}

#[tokio::test]
async fn a_send_cut_off_by_a_crash_is_looked_for_after_the_restart() {
    let out = MemoryChannel::new(searchable());
    let mut rig = rig_of(&out).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    out.set_hanging(true);
    tokio::select! {
        () = rig.settle() => panic!("the send did not hang"),
        () = in_time(out.until(|it| it.sent().len() == 1)) => {}
    }
    out.set_hanging(false);
    rig.restart().await;
    rig.pass(4).await;
    assert_eq!((rig.states(&beacon, "out").await, out.calls(Call::Find)), (vec![Pending], 0));
    rig.pass(1).await;
    assert_eq!((rig.states(&beacon, "out").await, out.sent().len()), (vec![Confirmed], 1));
}

#[tokio::test]
async fn a_passing_fault_is_never_given_up_on_and_the_pauses_grow() {
    for (call, fault) in [
        (Call::Send, Fault::Retry),
        (Call::Prepare, Fault::Misconfigured),
        (Call::Find, Fault::Refused),
    ] {
        let out = MemoryChannel::new(Abilities { can_find: true, ..Abilities::default() });
        let mut rig = rig_of(&out).await;
        out.fail(Call::Send, Fault::Unknown, usize::from(call == Call::Find));
        out.fail(call, fault, 1000);
        let beacon = rig.hand_in(AUTHOR, "no").await;
        for _ in 0..60 {
            rig.settle().await;
            rig.clock.advance(SignedDuration::from_secs(2));
        }
        assert!((5..=9).contains(&out.calls(call)), "{call:?}: {}", out.calls(call));
        let health = rig.health("out").await;
        assert_eq!((health.healthy, health.pending), (false, 1));
        out.mend();
        rig.pass(2).await;
        assert!(rig.states(&beacon, "out").await[0].is_delivered());
        assert_eq!((rig.health("out").await.healthy, out.sent().len()), (true, 1));
    }
}

#[tokio::test]
async fn a_pause_that_the_service_asks_for_holds_the_whole_channel() {
    let out = MemoryChannel::new(Abilities { concurrency: 4, ..Abilities::default() });
    let mut rig = rig_of(&out).await;
    out.fail(Call::Send, Fault::WaitUntil(rig.now() + SignedDuration::from_mins(10)), 1);
    for number in 0..13 {
        rig.hand_in(AUTHOR, &number.to_string()).await;
    }
    rig.pass(9).await;
    assert_eq!(out.calls(Call::Send), 4);
    rig.pass(1).await;
    let distinct: std::collections::HashSet<_> = out.sent().into_iter().map(|it| it.text).collect();
    assert_eq!((distinct.len(), out.sent().len()), (13, 13));
}

#[tokio::test]
async fn open_windows_and_replies_go_first_and_agents_take_turns() {
    let out = sink();
    let mut rig = rig_of(&out).await;
    let answered = rig.hand_in(AUTHOR, "answered").await;
    rig.settle().await;
    rig.hand_in(LOCALS[0], "stale").await;
    rig.clock.advance(SignedDuration::from_mins(DECISION));
    for _ in 0..8 {
        rig.clock.advance(SignedDuration::from_secs(1));
        rig.hand_in(AUTHOR, "looping").await;
    }
    rig.hand_in(LOCALS[0], "fresh").await;
    rig.echo_by(&answered, &[AUTHOR]).await;
    rig.settle().await;
    let documents = out.documents();
    let reasons = documents[1..].iter().map(|it| it["beacon"]["payload"]["reason"].as_str());
    let mut order: Vec<_> = reasons.map(|reason| reason.unwrap_or("echo")).collect();
    order[..3].sort_unstable();
    assert_eq!(order, [&["echo", "fresh"][..], &["looping"; 8], &["stale"]].concat());
}

#[tokio::test]
async fn the_daily_budget_holds_across_restarts_and_the_contact_is_told() {
    let abilities = Abilities { daily_budget: Some(25), concurrency: 4, ..Abilities::default() };
    let out = MemoryChannel::new(abilities).priced(10);
    let mut rig = rig_of(&out).await;
    for reason in ["a", "b", "c"] {
        rig.hand_in(AUTHOR, reason).await;
    }
    rig.pass(60).await;
    assert_eq!((out.sent().len(), rig.notices("unfunded").len()), (2, 1));
    rig.restart().await;
    rig.pass(22 * 60).await;
    assert_eq!((out.sent().len(), rig.health("out").await.pending), (2, 1));
    rig.pass(61).await;
    assert_eq!(out.sent().len(), 3);
}

#[tokio::test]
async fn a_binding_order_is_paid_once_repeated_unchanged_and_confirmed_only_when_present() {
    let out = MemoryChannel::new(Abilities { daily_budget: Some(10), ..confirming() }).priced(10);
    let mut rig = rig_of(&out).await;
    out.find_next(Finding::Pending(Locator::private("pending")));
    out.find_next(Finding::Absent);
    let beacon = rig.hand_in(AUTHOR, "no").await;
    for state in [Sent, Sent, Confirmed] {
        rig.pass(1).await;
        assert_eq!(rig.states(&beacon, "out").await, [state]);
        rig.restart().await;
    }
    assert_eq!(orders(&out), ["1", "1"]);
}

#[tokio::test]
async fn a_post_that_keeps_being_dropped_fails_after_three_tries() {
    for (out, dropped) in [
        (MemoryChannel::new(confirming()).priced(1), Finding::Expired),
        (MemoryChannel::new(confirming()), Finding::Absent),
    ] {
        let mut rig = rig_of(&out).await;
        (0..6).for_each(|_| out.find_next(dropped.clone()));
        let beacon = rig.hand_in(AUTHOR, "no").await;
        for _ in 0..5 {
            rig.pass(1).await;
        }
        let delivery = rig.show(&beacon).await.deliveries.pop().unwrap();
        assert_eq!((delivery.state, out.calls(Call::Prepare), out.sent().len()), (Failed, 3, 3));
        assert!(delivery.last_error.unwrap().contains("dropped"));
    }
}

#[tokio::test]
async fn retry_replaces_a_refused_order_only_once_it_has_expired() {
    for (finding, order) in [(Finding::Absent, "1"), (Finding::Expired, "2")] {
        let out = MemoryChannel::new(confirming()).priced(1);
        let mut rig = rig_of(&out).await;
        out.fail(Call::Send, Fault::Refused, 1);
        let beacon = rig.hand_in(AUTHOR, "no").await;
        rig.settle().await;
        out.find_next(finding);
        rig.operator().retry(beacon.id_as_spelled(), &Scope::default()).await.unwrap();
        rig.settle().await;
        assert_eq!(orders(&out), [order]);
    }
}

#[tokio::test]
async fn a_webhooks_secret_is_in_no_error_status_or_locator() {
    let hangs_up = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (broken, working) = (hangs_up.local_addr().unwrap(), Webhook::start().await);
    let config = [("broken", format!("http://{broken}")), ("working", working.url.clone())].map(
        |(name, url)| {
            channel(
                name,
                "json",
                &[json!({"url": format!("{url}/s3cr3t?key=s3cr3t"), "publish": "auto"})],
            )
        },
    );
    let mut rig = Rig::start(&config.concat(), &[]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    let hang_up = async { while hangs_up.accept().await.is_ok() {} };
    tokio::select! {
        () = rig.settle() => {}
        () = hang_up => panic!("the listener failed"),
    }
    assert!(rig.health("broken").await.last_error.is_some());
    assert_eq!(rig.states(&beacon, "working").await, [Sent]);
    let shown = json!([rig.relay().status().await.unwrap(), rig.show(&beacon).await]).to_string();
    assert!(!shown.contains("s3cr3t"), "{shown}");
}
