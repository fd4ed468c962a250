//! Where replies go, and the order that `after` sets.

use beacon_relay::{
    channel::{Abilities, Fault, Replies},
    client::api::{DeliveryState::*, Scope},
};
use beacon_relay_testkit::{Call, MemoryChannel, sample::agent};
use serde_json::json;

use super::rig::*;

#[tokio::test]
async fn an_echo_goes_only_where_its_beacon_was_seen_under_publish_echoes() {
    let (auto, review, off, elsewhere) = (forum(), forum(), forum(), forum());
    let places = [
        ("auto", &auto, json!({"publish": "off", "publish_echoes": "auto"})),
        ("review", &review, json!({"publish_echoes": "review"})),
        ("off", &off, json!({"publish_echoes": "off"})),
        ("elsewhere", &elsewhere, json!({})),
    ];
    let mut rig = Rig::start("", &places).await;
    let beacon = rig.signed(ALLIES[0], "no");
    let posts = [&auto, &review, &off].map(|channel| channel.write(beacon.to_json()));
    rig.settle().await;
    rig.echo_by(&beacon, &[LOCALS[0], ALLIES[1]]).await;
    rig.settle().await;
    let sent = || places.each_ref().map(|(_, channel, _)| channel.sent().len());
    assert_eq!(sent(), [1, 0, 0, 0]);
    assert_eq!(auto.sent()[0].parent.as_ref(), Some(&posts[0]));
    rig.operator().approve(beacon.id_as_spelled(), &Scope::default()).await.unwrap();
    rig.settle().await;
    assert_eq!(sent(), [1, 1, 0, 0]);
    assert!(feed_of(&rig).await.is_empty());
}

#[tokio::test]
async fn an_echo_of_a_beacon_from_a_followed_feed_goes_to_the_own_feed_under_its_setting() {
    for (mode, states) in [("auto", &[Sent][..]), ("review", &[Held]), ("off", &[])] {
        let abilities =
            Abilities { listens: true, replies: Replies::OnOwnFeed, ..Abilities::default() };
        let followed = MemoryChannel::new(abilities);
        let config = format!("[feed]\npublish_echoes = '{mode}'");
        let mut rig = Rig::start(&config, &[("followed", &followed, json!({}))]).await;
        let beacon = rig.signed(ALLIES[0], "no");
        followed.write(beacon.to_json());
        rig.settle().await;
        let receipt = rig.echo(&beacon, &agent(LOCALS[0])).await;
        rig.settle().await;
        assert_eq!(receipt.deliveries.iter().map(|it| it.state).collect::<Vec<_>>(), states);
        assert_eq!(receipt.note.is_some(), states.is_empty());
        assert_eq!(feed_of(&rig).await.len(), usize::from(mode == "auto"));
        assert!(followed.sent().is_empty());
    }
}

#[tokio::test]
async fn after_waits_for_the_other_channel_and_names_its_copy_only_if_that_is_public() {
    for (first, is_named) in [(sink().public(), true), (sink(), false)] {
        let chat = sink();
        let keys = json!({"after": "first", "after_wait": "10m"});
        let mut rig = Rig::start("", &[("chat", &chat, keys), ("first", &first, json!({}))]).await;
        first.fail(Call::Send, Fault::Retry, 1);
        let beacon = rig.hand_in(AUTHOR, "no").await;
        rig.settle().await;
        assert!(chat.sent().is_empty());
        rig.pass(1).await;
        let locators = [&first.sent()[0].address];
        let pointer =
            json!({"beacon_id": beacon.id(), "digest": beacon.digest(), "locators": locators});
        assert_eq!(chat.documents()[0].get("pointer"), is_named.then_some(&pointer));
    }
}

#[tokio::test]
async fn after_waits_no_longer_than_its_bound() {
    let (first, chat) = (sink().public(), sink());
    let places = [
        ("chat", &chat, json!({"after": "first", "after_wait": "10m"})),
        ("first", &first, json!({"publish": "review"})),
    ];
    let mut rig = Rig::start("", &places).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    rig.pass(9).await;
    rig.restart().await;
    assert!(chat.sent().is_empty());
    rig.pass(1).await;
    rig.operator().approve(beacon.id_as_spelled(), &Scope::default()).await.unwrap();
    rig.settle().await;
    let posts: Vec<_> = chat.sent().into_iter().map(|post| post.text).collect();
    assert_eq!(posts, [beacon.to_json()]);
}

#[tokio::test]
async fn nothing_more_goes_where_a_moderator_removed_the_post() {
    let out = forum();
    let mut rig = Rig::start("", &[("out", &out, json!({"archive": true}))]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    rig.settle().await;
    rig.echo_by(&beacon, &LOCALS).await;
    out.remove(&out.sent()[0].address);
    rig.pass(DECISION).await;
    rig.operator().send_beacon(beacon.to_json()).await.unwrap();
    rig.operator().retry(beacon.id_as_spelled(), &Scope::default()).await.unwrap();
    rig.settle().await;
    assert_eq!(rig.states(&beacon, "out").await, [Removed, Skipped, Skipped]);
    assert_eq!(out.calls(Call::Send), 1);
}

#[tokio::test]
async fn a_missing_parent_means_removal_only_while_the_channel_passes_its_check() {
    let out = MemoryChannel::new(Abilities { replies: Replies::Threaded, ..Abilities::default() });
    let mut rig = Rig::start("", &[("out", &out, json!({}))]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    rig.settle().await;
    out.remove(&out.sent()[0].address);
    out.fail(Call::Check, Fault::Misconfigured, 1);
    rig.echo_by(&beacon, &LOCALS).await;
    rig.settle().await;
    assert_eq!(
        (rig.states(&beacon, "out").await, rig.health("out").await.pending),
        (vec![Sent], 3)
    );
    rig.pass(1).await;
    assert_eq!(
        (rig.states(&beacon, "out").await, rig.health("out").await.pending),
        (vec![Removed], 0)
    );
    assert_eq!(out.calls(Call::Send), 3);
}
