//! A pause stops sending and nothing else.

use beacon_relay::{
    CancellationToken, Role,
    client::api::{DeliveryState::*, FeedQuery},
    protocol::Record,
};
use beacon_relay_testkit::Call;
use serde_json::json;

use super::{EVERYWHERE, on};
use crate::{
    rules::rig::*,
    support::{Home, in_time},
};

#[tokio::test]
async fn a_paused_channel_keeps_its_backlog_across_a_restart_while_the_others_go_on() {
    let (stopped, other) = (sink(), sink());
    let places = [("stopped", &stopped, json!({})), ("other", &other, json!({}))];
    let mut rig = Rig::start("", &places).await;
    assert_eq!(rig.operator().pause(&on("stopped")).await.unwrap().channels, ["stopped"]);
    let (first_at, first) = (rig.now(), rig.hand_in(AUTHOR, "first").await);
    rig.pass(5).await;
    rig.restart().await;
    rig.hand_in(AUTHOR, "second").await;
    rig.pass(5).await;
    assert_eq!((stopped.sent().len(), other.sent().len(), feed_of(&rig).await.len()), (0, 2, 2));
    let (waiting, free) = (rig.health("stopped").await, rig.health("other").await);
    assert_eq!(
        (waiting.paused, waiting.pending, waiting.oldest_pending_at),
        (true, 2, Some(first_at))
    );
    assert_eq!((free.paused, free.oldest_pending_at), (false, None));

    assert!(rig.operator().resume(&on("stopped")).await.unwrap().channels.is_empty());
    rig.settle().await;
    assert_eq!((stopped.sent().len(), rig.states(&first, "stopped").await), (2, vec![Sent]));
}

#[tokio::test]
async fn pausing_all_covers_the_feed_and_a_later_channel_but_not_the_contact() {
    let (old, new) = (sink(), sink());
    let places = [("old", &old, json!({})), ("new", &new, json!({}))];
    let mut rig = Rig::start("", &places[..1]).await;
    rig.operator().pause(EVERYWHERE).await.unwrap();
    rig.configure("", &places).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    rig.escalate(&beacon).await;
    assert_eq!((old.sent().len(), new.sent().len(), feed_of(&rig).await.len()), (0, 0, 0));
    assert_eq!(rig.notices("escalated").len(), 1);
    assert!(rig.operator().status().await.unwrap().all_paused);

    let still = rig.operator().resume(&on("new")).await.unwrap();
    assert_eq!((still.all, still.channels), (true, vec!["feed".to_owned(), "old".to_owned()]));
    rig.settle().await;
    assert_eq!((old.sent().len(), kinds(&new.documents())), (0, "beacon summary".into()));
    assert!(rig.operator().pause(EVERYWHERE).await.unwrap().channels.contains(&"new".into()));
    rig.operator().resume(EVERYWHERE).await.unwrap();
    rig.settle().await;
    assert_eq!(kinds(&old.documents()), "beacon summary");
    assert_eq!(kinds(&feed_of(&rig).await), "beacon summary");
}

#[tokio::test]
async fn a_resumed_feed_publishes_its_backlog_in_order_even_after_a_restart() {
    let mut rig = Rig::start("", &[]).await;
    rig.operator().pause(&on("feed")).await.unwrap();
    let beacons: Vec<_> = (0..300).map(|it| rig.signed(AUTHOR, &it.to_string())).collect();
    let records: Vec<_> = beacons.iter().cloned().map(Record::Beacon).collect();
    rig.operator().send_all(&records).await.unwrap();
    rig.operator().resume(&on("feed")).await.unwrap();
    rig.restart().await;
    rig.settle().await;
    let published: Vec<_> =
        feed_of(&rig).await.iter().map(|it| it["beacon"]["id"].clone()).collect();
    assert_eq!(published, beacons.iter().map(|it| json!(it.id())).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_send_under_way_ends_and_no_other_begins_until_resume_wakes_the_workers() {
    let out = sink();
    let rig = Rig::start("", &[("out", &out, json!({}))]).await;
    out.set_hanging(true);
    rig.hand_in(AUTHOR, "under way").await;
    let stop = CancellationToken::new();
    let operate = async {
        out.until(|out| out.sent().len() == 1).await;
        rig.operator().pause(EVERYWHERE).await.unwrap();
        rig.hand_in(AUTHOR, "behind it").await;
        out.set_hanging(false);
        while rig.health("out").await.pending > 1 {}
        assert_eq!(out.calls(Call::Send), 1);
        let after = Some(rig.operator().feed(&FeedQuery::default()).await.unwrap().next);
        rig.operator().resume(EVERYWHERE).await.unwrap();
        out.until(|out| out.sent().len() == 2).await;
        let rest = FeedQuery { after, limit: None, wait: Some(60.0) };
        assert_eq!(rig.operator().feed(&rest).await.unwrap().items.len(), 1);
        stop.cancel();
    };
    in_time(async { tokio::join!(rig.relay().run(stop.clone()), operate) }).await;
}

#[tokio::test]
async fn a_misspelt_channel_pauses_nothing_and_a_removed_one_can_be_resumed() {
    let out = sink();
    let mut rig = Rig::start("", &[("allies", &out, json!({}))]).await;
    for name in ["alies", "", "*"] {
        let refusal = rig.operator().pause(&on(name)).await.unwrap_err().to_string();
        assert!(refusal.starts_with("not_found") && refusal.contains("allies"), "{refusal}");
    }
    assert_eq!(rig.operator().pause(&on("allies")).await.unwrap().channels, ["allies"]);
    rig.configure("", &[]).await;
    assert!(rig.operator().resume(&on("allies")).await.unwrap().channels.is_empty());
}

#[tokio::test]
async fn the_commands_pause_a_stopped_relay_and_resume_a_running_one() {
    let home = Home::new();
    assert!(String::from_utf8_lossy(&home.run(&["pause"]).stderr).contains("there is no store"));
    home.serve().terminate();
    assert!(home.stdout(&["pause", "--by", "Zoë"]).starts_with("Paused: archive, feed, any"));
    let relay = home.serve();
    home.stdout(&["send", "--reason", "no", "--request-type", "spam", "--request", "x"]);
    let status = home.stdout(&["status"]);
    assert_eq!(status.lines().filter(|line| line.ends_with("  paused")).count(), 2, "{status}");
    assert_eq!(home.run(&["cancel"]).status.code(), Some(2));
    assert!(home.stdout(&["cancel", "--channel", "archive"]).starts_with("Cancelled: 1 delivery"));
    assert_eq!(home.stdout(&["retry"]), "Queued again: 0 deliveries\n");
    let resumed = home.command(&["resume"]).env("USER", "night-shift").output().unwrap();
    assert_eq!(resumed.stdout, b"Nothing is paused.\n");
    let first = FeedQuery { wait: Some(60.0), ..FeedQuery::default() };
    assert_eq!(relay.client(Role::Feed).feed(&first).await.unwrap().items.len(), 1);

    let actions = home.json(&["actions"])["items"].take();
    assert_eq!(actions[0]["actor"], json!({"via": "command", "name": "night-shift"}));
    assert!(actions[1]["actor"]["name"].as_str().unwrap().starts_with("uid "));
    assert_eq!(actions[2]["actor"], json!({"via": "command", "name": "Zoë"}));
}
