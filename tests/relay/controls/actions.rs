//! The record of who did what.

use beacon_relay::{
    Decision, Role,
    channel::Fault,
    client::api::{ACTOR_HEADER, ActionQuery, Actor, VIA_HEADER, Via},
};
use beacon_relay_testkit::Call;
use reqwest::Method;
use serde_json::json;

use super::{EVERYWHERE, LIBRARY, all_by, on};
use crate::rules::rig::*;

#[tokio::test]
async fn each_action_is_recorded_with_its_actor_and_what_it_changed() {
    let out = sink();
    let mut rig = Rig::start("", &[("out", &out, json!({"publish": "review"}))]).await;
    let named = rig.operator().acting_as(Actor::named(Via::Api, "当番").unwrap());
    let (approved, rejected) = (rig.hand_in(AUTHOR, "a").await, rig.hand_in(AUTHOR, "b").await);
    let id = approved.id_as_spelled();
    out.fail(Call::Send, Fault::Refused, 1);
    named.approve(id, EVERYWHERE).await.unwrap();
    named.approve(id, EVERYWHERE).await.unwrap();
    let reject = Decision::Reject;
    rig.relay()
        .decide(rejected.id_as_spelled(), reject, Some("out".into()), &LIBRARY)
        .await
        .unwrap();
    rig.settle().await;
    rig.operator().pause(&on("out")).await.unwrap();
    named.retry(id, EVERYWHERE).await.unwrap();
    named.cancel(&all_by(AUTHOR)).await.unwrap();
    named.resume(EVERYWHERE).await.unwrap();
    rig.restart().await;

    let (mut all, mut query) = (vec![], ActionQuery { limit: Some(4), ..ActionQuery::default() });
    for _ in 0..2 {
        let page = named.actions(&query).await.unwrap();
        all.extend(page.items);
        query.after = page.next;
    }
    assert_eq!(query.after, None);
    let told = all.iter().rev().map(|it| {
        json!([
            it.action,
            it.actor.via,
            it.actor.name,
            it.beacon_id,
            it.channel,
            it.detail,
            it.deliveries
        ])
    });
    let agent = format!("agent {}", approved.agent_id());
    assert_eq!(
        told.collect::<Vec<_>>(),
        [
            json!(["approve", "api", "当番", id, null, "on out", 1]),
            json!(["reject", "library", null, rejected.id(), "out", null, 1]),
            json!(["pause", "api", null, null, "out", null, 0]),
            json!(["retry", "api", "当番", id, null, "on out", 1]),
            json!(["cancel", "api", "当番", null, null, agent, 1]),
            json!(["resume", "api", "当番", null, null, null, 0]),
        ]
    );
    let of_one = ActionQuery { beacon: Some(id[..8].into()), ..ActionQuery::default() };
    assert_eq!(named.actions(&of_one).await.unwrap().items.len(), 2);
}

#[tokio::test]
async fn a_caller_cannot_pass_for_the_dashboard_or_give_an_endless_name() {
    let rig = Rig::start("", &[]).await;
    let pause = || rig.request(Some(Role::Operator), Method::POST, "/v1/pause");
    assert_eq!(pause().header(ACTOR_HEADER, "x".repeat(101)).send().await.unwrap().status(), 400);
    assert!(!rig.health("feed").await.paused);
    pause().header(VIA_HEADER, "dashboard").send().await.unwrap();
    let actions = rig.operator().actions(&ActionQuery::default()).await.unwrap();
    assert_eq!(actions.items[0].actor, Actor::unnamed(Via::Api));
}
