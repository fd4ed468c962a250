//! Running relays on Discord's gateway. While the clock stands still no poll comes due, so what
//! is heard then is heard through the gateway.

use beacon_relay::{
    channel::Clock,
    client::api::DeliveryState::{Confirmed, Removed, Sent},
    protocol::{Beacon, escalation::State},
};
use beacon_relay_discord_standin::{CHANNEL, GatewayFault};
use beacon_relay_testkit::{TestClock, sample};
use jiff::SignedDuration;
use serde_json::Value;

use super::{
    cast::{
        REASON, allies, author, echoes, knows, locator, relay_at, standing, states, while_running,
    },
    venue::{Kind, Venue},
};
use crate::support::{Node, in_time, until};

async fn venue() -> Venue {
    Venue::on(&TestClock::manual(), Kind::Gateway).await
}

/// Returns once each relay has swept twice: at its start, and for its new session.
async fn until_connected(venue: &Venue, relays: usize) {
    in_time(venue.discord().until(|discord| {
        let sweeps = discord.traffic().iter().filter(|it| it.path.contains("archived")).count();
        discord.gateway().connected == relays && sweeps >= 2 * relays
    }))
    .await;
}

async fn confirmed(node: &Node) -> (Beacon, String) {
    let beacon = node.send(&author(), REASON).await;
    until(async || states(node, &beacon, "gateway").await == [Confirmed]).await;
    let post = locator(node, &beacon, "gateway").await;
    (beacon, post)
}

#[tokio::test]
async fn two_running_relays_hear_each_other_at_once_and_post_each_once() {
    let venue = venue().await;
    let (origin, ally) = (relay_at(&venue, "origin").await, relay_at(&venue, "ally").await);
    let story = async {
        until_connected(&venue, 2).await;
        let (beacon, _) = confirmed(&origin).await;
        until(async || knows(&ally, &beacon).await).await;
        for agent in &allies() {
            ally.echo(&beacon, agent).await;
        }
        until(async || standing(&origin, &beacon).await == (State::Open, 3)).await;
        venue.pass_minutes(33);
        until(async || states(&origin, &beacon, "gateway").await == [Confirmed, Sent]).await;
        until(async || standing(&ally, &beacon).await == (State::Escalated, 3)).await;
    };
    while_running(&origin, while_running(&ally, story)).await;
    assert_eq!((venue.documents(), venue.writes()), ([1, 3, 1], 5));
    assert_eq!(venue.discord().gateway().identifies, 2);
}

#[tokio::test]
async fn replies_edits_threads_and_deletions_are_heard_at_once() {
    let venue = venue().await;
    let (node, discord) = (relay_at(&venue, "origin").await, venue.discord());
    while_running(&node, async {
        until_connected(&venue, 1).await;
        let (beacon, post) = confirmed(&node).await;
        let counted = async |count| until(async || standing(&node, &beacon).await.1 == count).await;
        let [pasted, edited_in, in_thread] = echoes(&venue, &beacon);
        venue.reply(&post, &format!("Agreed:\r\n```\r\n{pasted}\r\n```"));
        venue.reply(&post, &format!("> {pasted}\nWell said."));
        counted(1).await;
        venue.edit(&venue.reply(&post, "Wait."), &edited_in);
        counted(2).await;
        let bare = in_thread.parse::<Value>().unwrap()["echo"].to_string();
        discord.say(discord.start_thread(&discord.posts()[0]), &bare);
        counted(3).await;
        venue.delete(&post);
        until(async || states(&node, &beacon, "gateway").await == [Removed]).await;
        assert_eq!(node.show(&beacon).await.echoes.len(), 3);
    })
    .await;
}

#[tokio::test]
async fn what_is_said_while_the_connection_or_the_session_is_lost_is_heard() {
    for (fault, identifies) in [(GatewayFault::Drop, 1), (GatewayFault::InvalidateSession, 2)] {
        let venue = venue().await;
        let node = relay_at(&venue, "origin").await;
        while_running(&node, async {
            until_connected(&venue, 1).await;
            let (beacon, post) = confirmed(&node).await;
            // Discord allows a new session only 5 seconds after the last.
            venue.clock.advance(SignedDuration::from_secs(6));
            venue.discord().disturb_gateway(fault);
            venue.reply(&post, &echoes(&venue, &beacon)[0]);
            until(async || standing(&node, &beacon).await.1 == 1).await;
        })
        .await;
        assert_eq!(venue.discord().gateway().identifies, identifies, "{fault:?}");
    }
}

#[tokio::test]
async fn a_post_that_is_heard_while_its_answer_is_lost_is_not_repeated() {
    let venue = venue().await;
    let node = relay_at(&venue, "origin").await;
    while_running(&node, async {
        until_connected(&venue, 1).await;
        venue.lose_next_answer();
        let beacon = node.send(&author(), REASON).await;
        until(async || {
            let shown = node.show(&beacon).await;
            shown.sightings.iter().any(|it| it.channel == "gateway")
                && shown.deliveries.iter().any(|it| it.last_error.is_some())
        })
        .await;
        venue.pass_minutes(5);
        until(async || states(&node, &beacon, "gateway").await == [Confirmed]).await;
    })
    .await;
    assert_eq!(venue.writes(), 1);
}

#[tokio::test]
async fn a_rescan_interrupts_the_wait_for_events() {
    let venue = venue().await;
    let old = sample::beacon(&author(), REASON, venue.clock.now());
    venue.discord().say(CHANNEL, &old.to_json());
    venue.clock.advance(SignedDuration::from_hours(8 * 24));
    let node = relay_at(&venue, "origin").await;
    while_running(&node, async {
        until_connected(&venue, 1).await;
        assert!(!knows(&node, &old).await);
        node.relay().rescan("gateway").await.unwrap();
        until(async || knows(&node, &old).await).await;
    })
    .await;
}
