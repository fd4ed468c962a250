//! Pausing and retrying, and the record of who did what.

use beacon_relay::{
    channel::Fault,
    client::api::DeliveryState::{Failed, Pending, Sent},
};
use beacon_relay_testkit::Call;
use serde_json::json;

use super::visitor::Visitor;
use crate::rules::rig::{AUTHOR, Rig, sink};

#[tokio::test]
async fn a_channel_is_paused_and_resumed_and_the_record_says_by_whom() {
    let mut rig = Rig::start("", &[("board", &sink(), json!({"publish": "review"}))]).await;
    let (visitor, beacon) = (Visitor::signed_in(&rig).await, rig.hand_in(AUTHOR, "no").await);
    let page = visitor.press(&visitor.open("channels").await, "Pause board").await;
    page.says(&["Channels 1 paused", "Paused.", "board", "paused 1 0 0"]);
    let review = visitor.open("review").await;
    review.says(&["The channel is paused"]);
    visitor.press(&review, "Approve for board").await;
    rig.pass(1).await;
    assert_eq!(rig.states(&beacon, "board").await, [Pending]);

    let page = visitor.press(&page, "Resume board").await;
    rig.settle().await;
    assert_eq!(rig.states(&beacon, "board").await, [Sent]);
    let page = visitor.press(&page, "Pause all").await;
    assert!(rig.health("feed").await.paused && rig.health("board").await.paused);
    visitor.press(&page, "Resume all").await;
    assert!(!rig.health("feed").await.paused);

    visitor.open("actions").await.says(&[
        "Resumed all channels Night shift the dashboard",
        "Paused all channels",
        "Resumed board",
        "Approved for board",
        "1 delivery",
        "Paused board",
    ]);
    let timeline =
        ["20:26:40 Approved for board by Night shift", "20:27:40 The beacon was sent on board"];
    visitor.open(&format!("beacons/{}", beacon.id())).await.says(&timeline);
}

#[tokio::test]
async fn what_a_service_refused_is_retried_for_one_beacon_or_for_the_channel() {
    let board = sink();
    board.fail(Call::Send, Fault::Refused, 2);
    let mut rig = Rig::start("", &[("board", &board, json!({}))]).await;
    let (first, second) = (rig.hand_in(AUTHOR, "one").await, rig.hand_in(AUTHOR, "two").await);
    rig.settle().await;
    let visitor = Visitor::signed_in(&rig).await;

    let page = visitor.open(&format!("beacons/{}", first.id())).await;
    visitor.press(&page, "Retry").await.says(&["queued again", "Retried on all channels"]);
    rig.settle().await;
    assert_eq!(rig.states(&first, "board").await, [Sent]);
    assert_eq!(rig.states(&second, "board").await, [Failed]);
    visitor.press(&visitor.open("channels").await, "Retry board").await;
    rig.settle().await;
    assert_eq!(rig.states(&second, "board").await, [Sent]);
}
