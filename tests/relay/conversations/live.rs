//! A whole relay against an independent emulator of GitHub's issues.

use beacon_relay::{
    channel::http::client_builder, client::api::DeliveryState::Sent, protocol::escalation::State,
};
use beacon_relay_testkit::{TestClock, sample::AWKWARD_REASON};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    cast::{allies, author, health, listing, standing, states},
    venue::documents_among,
};
use crate::support::{Node, channel};

#[tokio::test]
#[ignore = "needs the GitHub emulator; .ci/live/github runs it"]
async fn live_github_emulator_takes_a_relays_beacon_echoes_and_summary_once() {
    let [url, token] = ["GITHUB_EMULATOR_URL", "GITHUB_EMULATOR_ORIGIN_TOKEN"]
        .map(|name| std::env::var(name).expect(name));
    let (http, clock) = (client_builder().build().unwrap(), TestClock::skipping());
    clock.set(Timestamp::now());
    let name = format!("relay-{}", Timestamp::now().as_microsecond());
    let create = http.post(format!("{url}/user/repos")).json(&json!({"name": name}));
    create.bearer_auth(&token).send().await.unwrap().error_for_status().unwrap();
    let keys =
        json!({"url": url, "token": token, "repo": format!("origin/{name}"), "publish": "auto"});
    let mut node =
        Node::start(&clock, &(listing() + &channel("issues", "github-issue", &[keys]))).await;

    let beacon = node.send(&author(), AWKWARD_REASON).await;
    for ally in &allies() {
        node.echo(&beacon, ally).await;
    }
    for _ in 0..3 {
        node.restart().await;
        node.settle().await;
        clock.advance(SignedDuration::from_mins(33));
    }
    assert_eq!(standing(&node, &beacon).await, (State::Escalated, 3));
    for (list, expected) in [("issues", [1, 0, 0]), ("issues/1/comments", [0, 3, 1])] {
        let request = http.get(format!("{url}/repos/origin/{name}/{list}")).bearer_auth(&token);
        let posts: Vec<Value> = request.send().await.unwrap().json().await.unwrap();
        let bodies: Vec<_> = posts.iter().map(|it| it["body"].as_str().unwrap().into()).collect();
        assert_eq!(documents_among(&bodies), expected);
    }
    // The emulator cannot list a repository's comments, so nothing is read back.
    assert_eq!(states(&node, &beacon, "issues").await, [Sent; 5]);
    assert!(health(&node, "issues").await.last_error.unwrap().contains("404"));
}
