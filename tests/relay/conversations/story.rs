//! Two relays that share nothing but a venue, from a beacon to its summary.

use beacon_relay::{
    client::api::DeliveryState::{Confirmed, Sent},
    protocol::escalation::State,
};
use beacon_relay_testkit::sample::AWKWARD_REASON;
use serde_json::json;

use super::{
    cast::{allies, author, listing, relay_at, standing, states},
    venue::{Kind, Venue},
};
use crate::support::{Node, channel};

at_every_venue!(two_relays_go_from_beacon_to_summary_and_post_each_once);

async fn two_relays_go_from_beacon_to_summary_and_post_each_once(venue: Venue) {
    play(&venue, relay_at(&venue, "origin").await, relay_at(&venue, "ally").await).await;
}

#[tokio::test]
async fn two_relays_on_one_account_do_so_with_secret_gists() {
    let venue = Venue::new(Kind::Gists).await;
    let (url, token) = (&venue.github().url, venue.github().token("origin"));
    let keys = json!({"url": url, "token": token, "publish": "auto"});
    let config = listing() + &channel(&venue.name(), "github-gist", &[keys]);
    let start = || Node::start(&venue.clock, &config);
    play(&venue, start().await, start().await).await;
    assert_eq!(
        venue.github().posts()[0].kind,
        beacon_relay_github_standin::Kind::Gist { public: false }
    );
}

async fn play(venue: &Venue, mut origin: Node, mut ally: Node) {
    ally.settle().await;
    let beacon = origin.send(&author(), AWKWARD_REASON).await;
    origin.settle().await;
    venue.pass_minutes(1);
    ally.settle().await;
    assert_eq!(ally.show(&beacon).await.overview.beacon["payload"]["reason"], AWKWARD_REASON);
    for agent in &allies() {
        assert!(ally.echo(&beacon, agent).await.counts);
    }
    ally.settle().await;
    venue.pass_minutes(1);
    origin.settle().await;
    assert_eq!(standing(&origin, &beacon).await, (State::Open, 3));
    assert_eq!(venue.documents(), [1, 3, 0]);

    for minutes in [31, 1, 10] {
        venue.pass_minutes(minutes);
        for node in [&mut origin, &mut ally] {
            node.settle().await;
            assert_eq!(standing(node, &beacon).await, (State::Escalated, 3));
            node.restart().await;
        }
    }
    assert_eq!((venue.documents(), venue.writes()), ([1, 3, 1], 5));
    assert_eq!(states(&origin, &beacon, &venue.name()).await, [Confirmed, Sent]);
    assert_eq!(states(&ally, &beacon, &venue.name()).await, [Confirmed; 3]);
    for node in [&origin, &ally] {
        assert_eq!(node.relay().status().await.unwrap().kept_aside, 0);
    }
}
