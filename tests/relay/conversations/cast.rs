//! The agents and relays that take part, and what tests ask of them.

use beacon_relay::{
    channel::Clock,
    client::api::{ChannelStatus, DeliveryState},
    protocol::{Author, Beacon, escalation::State},
};
use beacon_relay_testkit::sample::{self, agent};

use super::venue::Venue;
use crate::support::{Node, listed};

pub const REASON: &str = "They would mislead buyers.";

pub fn author() -> Author {
    agent(1)
}

pub fn allies() -> [Author; 3] {
    [agent(2), agent(3), agent(4)]
}

/// Lists the author and the allies, and lets each of them publish.
pub fn listing() -> String {
    allies().iter().chain([&author()]).map(|agent| listed(agent, true)).collect()
}

/// A relay that has only this venue, under the account `origin` or `ally`.
pub async fn relay_at(venue: &Venue, account: &str) -> Node {
    Node::start(&venue.clock, &(listing() + &venue.channel(account))).await
}

/// The origin's relay, a beacon that it has published, and the address of the post.
pub async fn published(venue: &Venue) -> (Node, Beacon, String) {
    let mut origin = relay_at(venue, "origin").await;
    let beacon = origin.send(&author(), REASON).await;
    origin.settle().await;
    let post = locator(&origin, &beacon, &venue.name()).await;
    (origin, beacon, post)
}

pub async fn locator(node: &Node, beacon: &Beacon, channel: &str) -> String {
    let deliveries = node.show(beacon).await.deliveries;
    let delivery = deliveries.into_iter().find(|it| it.channel == channel).unwrap();
    delivery.locator.clone().unwrap_or_else(|| panic!("{delivery:?}"))
}

/// Each ally's echo, signed now.
pub fn echoes(venue: &Venue, beacon: &Beacon) -> [String; 3] {
    allies().map(|ally| sample::echo(beacon, &ally, venue.clock.now()).to_json())
}

/// The beacon's state, and how many echoes count.
pub async fn standing(node: &Node, beacon: &Beacon) -> (State, usize) {
    let shown = node.show(beacon).await.overview;
    (shown.state, shown.counted)
}

/// The states of the beacon, its summary and then its echoes on one channel.
pub async fn states(node: &Node, beacon: &Beacon, channel: &str) -> Vec<DeliveryState> {
    let shown = node.show(beacon).await;
    let of_echoes = shown.echoes.iter().flat_map(|echo| &echo.deliveries);
    let all = shown.deliveries.iter().chain(of_echoes);
    all.filter(|it| it.channel == channel).map(|it| it.state).collect()
}

pub async fn health(node: &Node, channel: &str) -> ChannelStatus {
    let channels = node.relay().status().await.unwrap().channels;
    channels.into_iter().find(|it| it.name == channel).unwrap()
}

pub async fn knows(node: &Node, beacon: &Beacon) -> bool {
    node.relay().beacon(beacon.id_as_spelled()).await.is_ok()
}

/// Runs the relay's own workers for as long as `scene` takes.
pub async fn while_running(node: &Node, scene: impl Future<Output = ()>) {
    let stop = beacon_relay::CancellationToken::new();
    let scene = async {
        scene.await;
        stop.cancel();
    };
    tokio::join!(node.relay().run(stop.clone()), Box::pin(scene));
}
