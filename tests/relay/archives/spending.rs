//! Arweave's daily limit, and a bundler that wants payment.

use beacon_relay::client::api::DeliveryState;
use beacon_relay_arweave_standin::StandIn;
use beacon_relay_testkit::{TestClock, Webhook, sample::agent};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::fixtures::{fill, folder, mirror_args, old_beacons};
use crate::support::{Home, Node, channel, listed};

fn config(contact: &Webhook, keys: Value) -> String {
    let permanent = channel("permanent", "arweave", &[keys, json!({"publish": "auto"})]);
    [format!("[contact]\nurl = \"{}\"\n", contact.url), listed(&agent(1), true), permanent].concat()
}

/// Enough for two beacons of 400 to 599 bytes, and not for three.
fn limited(weave: &StandIn, mut keys: Value) -> Value {
    weave.set_price_per_byte(1_000_000);
    keys["max_ar_per_day"] = "0.00119".into();
    keys
}

fn only_complaint(contact: &Webhook) -> String {
    let [notice] = &contact.bodies()[..] else { panic!("{:?}", contact.bodies()) };
    assert_eq!((&notice["event"], &notice["channel"]), (&json!("unfunded"), &json!("permanent")));
    notice["detail"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn spending_stops_at_the_daily_limit_across_restarts_and_the_contact_is_told() {
    let (clock, contact) = (TestClock::manual(), Webhook::start().await);
    let weave = StandIn::start(clock.clone()).await;
    let wallet = weave.funded_wallet();
    let keys = limited(&weave, wallet.options(weave.url()));
    let mut node = Node::start(&clock, &config(&contact, keys)).await;
    for reason in ["One.", "Two.", "Three."] {
        node.send(&agent(1), reason).await;
        node.settle().await;
    }
    weave.mine(1);
    assert!(only_complaint(&contact).contains("of 0.00119 AR spent"));
    for (hours, posts) in [(0, 2), (1, 2), (22, 2), (2, 3)] {
        clock.advance(SignedDuration::from_hours(hours));
        node.restart().await;
        node.settle().await;
        assert_eq!(weave.uploads().len(), posts);
    }
}

#[tokio::test]
async fn a_bundlers_402_is_told_once_and_the_post_goes_when_there_is_credit() {
    let (clock, contact) = (TestClock::manual(), Webhook::start().await);
    let weave = StandIn::start(clock.clone()).await;
    weave.set_free_allowance(0);
    let mut node = Node::start(&clock, &config(&contact, weave.bundler_options())).await;
    let beacon = node.send(&agent(1), "No.").await;
    let mut states = vec![];
    for round in 0..4 {
        node.settle().await;
        let deliveries = node.show(&beacon).await.deliveries;
        states.push(deliveries.iter().find(|it| it.channel == "permanent").unwrap().state);
        weave.set_free_allowance(if round == 0 { 0 } else { 10_000 });
        weave.mine(1);
        clock.advance(SignedDuration::from_mins(11));
    }
    use DeliveryState::{Confirmed, Pending, Sent};
    assert_eq!(states, [Pending, Pending, Sent, Confirmed]);
    assert!(only_complaint(&contact).contains("402"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mirror_that_reaches_the_limit_stops_and_says_so() {
    let (weave, contact) = (StandIn::start(TestClock::manual()).await, Webhook::start().await);
    let wallet = weave.funded_wallet();
    let keys = limited(&weave, wallet.options(weave.url()));
    let home = Home::with_config(&(config(&contact, keys) + &folder("from", "from", "off")));
    fill(&home.path("from"), old_beacons(5).iter().map(|it| it.to_json()));
    let output = home.run(&[mirror_args("from", "permanent"), vec!["--json"]].concat());
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!((&report["copied"], &report["waiting"]), (&json!(2), &json!(3)));
    assert!(report["error"].as_str().unwrap().contains(&only_complaint(&contact)));
}
