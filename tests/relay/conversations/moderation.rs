//! What a moderator removed is left alone, and nothing else is taken for removed.

use beacon_relay::{
    client::api::DeliveryState::{Confirmed, Pending, Removed, Skipped},
    protocol::escalation::State,
};
use beacon_relay_github_standin::{On, Repository, Switch};

use super::{
    cast::{REASON, allies, author, echoes, health, published, relay_at, standing, states},
    venue::{Kind, REPO, Venue},
};

at_every_venue!(
    a_deleted_post_is_left_alone,
    a_locked_post_is_left_alone,
    a_post_that_was_heard_and_deleted_after_a_lost_answer_is_not_repeated
);

async fn a_deleted_post_is_left_alone(venue: Venue) {
    is_left_alone(&venue, Venue::delete).await;
}

async fn a_locked_post_is_left_alone(venue: Venue) {
    is_left_alone(&venue, Venue::lock).await;
}

async fn a_post_that_was_heard_and_deleted_after_a_lost_answer_is_not_repeated(venue: Venue) {
    let mut node = relay_at(&venue, "origin").await;
    let beacon = node.send(&author(), REASON).await;
    venue.lose_next_answer();
    node.settle().await;
    node.settle().await;
    let sightings = node.show(&beacon).await.sightings;
    let heard = sightings.into_iter().find(|it| it.channel == venue.name()).unwrap();
    venue.delete(&heard.locator.unwrap());
    venue.pass_minutes(5);
    node.echo(&beacon, &allies()[0]).await;
    node.settle().await;
    assert_eq!(venue.writes(), 1);
    assert_eq!(states(&node, &beacon, &venue.name()).await, [Removed, Skipped]);
}

async fn is_left_alone(venue: &Venue, remove: fn(&Venue, &str)) {
    let (mut node, beacon, post) = published(venue).await;
    echoes(venue, &beacon)[..2].iter().for_each(|echo| _ = venue.reply(&post, echo));
    node.settle().await;
    venue.pass_minutes(5);
    remove(venue, &post);
    node.echo(&beacon, &allies()[2]).await;
    node.settle().await;
    assert_eq!(states(&node, &beacon, &venue.name()).await, [Removed, Skipped]);

    venue.pass_minutes(30);
    node.relay().rescan(&venue.name()).await.unwrap();
    node.restart().await;
    node.settle().await;
    assert_eq!(standing(&node, &beacon).await, (State::Escalated, 3));
    assert_eq!(states(&node, &beacon, &venue.name()).await, [Removed, Skipped, Skipped]);
    assert_eq!(venue.writes(), 1);
}

#[tokio::test]
async fn a_repository_that_is_hidden_for_a_while_has_removed_nothing() {
    let venue = Venue::new(Kind::Issues).await;
    let (mut node, beacon, _) = published(&venue).await;
    node.settle().await;
    venue.github().repository(REPO, Repository { private: true, ..Repository::default() });
    node.echo(&beacon, &allies()[0]).await;
    node.settle().await;
    assert_eq!(states(&node, &beacon, "issues").await, [Confirmed, Pending]);
    assert!(health(&node, "issues").await.last_error.unwrap().contains("was not found"));

    venue.github().repository(REPO, Repository::default());
    venue.pass_minutes(3);
    node.settle().await;
    assert_eq!(venue.documents(), [1, 1, 0]);
}

#[tokio::test]
async fn gists_that_are_not_found_while_nothing_is_keep_their_last_look() {
    let venue = Venue::new(Kind::Gists).await;
    let (mut node, beacon, post) = published(&venue).await;
    // So many that the round hands over a page before it meets a list that fails.
    for number in 0..20 {
        node.send(&author(), &format!("Reason {number}")).await;
    }
    node.settle().await;
    echoes(&venue, &beacon).iter().for_each(|echo| _ = venue.reply(&post, echo));
    venue.pass_minutes(60);
    venue.github().fail(On::All, usize::MAX, Switch::Unavailable(404));
    node.settle().await;
    assert_eq!(states(&node, &beacon, "gists").await, [Confirmed]);

    venue.github().recover();
    for _ in 0..2 {
        venue.pass_minutes(1);
        node.settle().await;
    }
    assert_eq!(standing(&node, &beacon).await, (State::Escalated, 3));
    assert_eq!(venue.documents(), [21, 3, 1]);
}
