//! The service stores a post, and the relay never learns that it did.

use beacon_relay::{
    DataDir, Kinds, Relay, Role,
    channel::Clock,
    client::api::DeliveryState::{Confirmed, Pending, Sent},
};
use beacon_relay_testkit::{TestClock, sample};
use jiff::Timestamp;
use serde_json::json;

use super::{
    cast::{REASON, allies, author, listing, relay_at, states},
    venue::{Kind, Venue},
};
use crate::support::{Home, Node, channel, database, in_time};

/// Long enough for Discord to forget a nonce, so that only a look can prevent a second post.
const MINUTES_AWAY: i64 = 5;

at_every_venue!(a_lost_answer_leaves_one_post, a_step_dropped_while_it_posts_leaves_one_post);

async fn a_lost_answer_leaves_one_post(venue: Venue) {
    interrupt_each_kind_of_post(&venue, async |node| {
        venue.lose_next_answer();
        node.settle().await;
    })
    .await;
}

async fn a_step_dropped_while_it_posts_leaves_one_post(venue: Venue) {
    interrupt_each_kind_of_post(&venue, async |node| {
        let stored = venue.hang_next_post();
        tokio::select! {
            () = node.settle() => panic!("the post was answered"),
            () = stored => node.restart().await,
        }
        venue.release();
    })
    .await;
}

async fn interrupt_each_kind_of_post(venue: &Venue, interrupt: impl AsyncFn(&mut Node)) {
    let mut node = relay_at(venue, "origin").await;
    let beacon = node.send(&author(), REASON).await;
    let deliver = async |node: &mut Node| {
        interrupt(node).await;
        assert!(states(node, &beacon, &venue.name()).await.contains(&Pending));
        venue.pass_minutes(MINUTES_AWAY);
        node.settle().await;
    };
    deliver(&mut node).await;
    for ally in &allies() {
        node.echo(&beacon, ally).await;
        deliver(&mut node).await;
    }
    venue.pass_minutes(30);
    deliver(&mut node).await;
    assert_eq!((venue.documents(), venue.writes()), ([1, 3, 1], 5));
    assert_eq!(states(&node, &beacon, &venue.name()).await, [Confirmed; 5]);
}

#[tokio::test]
async fn a_relay_killed_while_it_posts_leaves_one_post() {
    for kind in [Kind::Issues, Kind::Gists, Kind::Gateway, Kind::Polling] {
        let clock = TestClock::skipping();
        clock.set(Timestamp::now());
        let venue = Venue::on(&clock, kind).await;
        let home = Home::with_config(&(listing() + &venue.channel("origin")));
        let (stored, daemon) = (venue.hang_next_post(), home.serve());
        let beacon = sample::beacon(&author(), REASON, clock.now());
        daemon.client(Role::Agent).send_beacon(beacon.to_json()).await.unwrap();
        in_time(stored).await;
        drop(daemon);

        // It comes back on the test's clock, so that the wait before the look takes no time.
        let data_dir = DataDir::new(home.path(""));
        let (file, kinds) = (database::config_file(&data_dir), Kinds::built_in());
        let relay = Relay::open_with_clock(data_dir, file, &kinds, clock).await.unwrap();
        let mut stepper = relay.stepper();
        venue.pass_minutes(MINUTES_AWAY);
        stepper.settle().await.unwrap();
        let deliveries = relay.beacon(beacon.id_as_spelled()).await.unwrap().deliveries;
        let delivery = deliveries.iter().find(|it| it.channel == venue.name()).unwrap();
        assert_eq!((delivery.state, delivery.attempts), (Confirmed, 1), "{kind:?}");
        assert_eq!((venue.documents(), venue.writes()), ([1, 0, 0], 1), "{kind:?}");
    }
}

#[tokio::test]
async fn a_webhook_posts_again_after_a_lost_answer_and_readers_count_one_beacon() {
    let venue = Venue::new(Kind::Polling).await;
    let keys = [venue.discord().webhook_options(), json!({"publish": "auto"})];
    let config = listing() + &channel("hook", "discord", &keys);
    let mut origin = Node::start(&venue.clock, &config).await;
    let mut reader = relay_at(&venue, "ally").await;
    let beacon = origin.send(&author(), REASON).await;
    venue.lose_next_answer();
    for _ in 0..3 {
        origin.settle().await;
        venue.pass_minutes(1);
    }
    assert_eq!(venue.documents(), [2, 0, 0]);
    assert_eq!(states(&origin, &beacon, "hook").await, [Sent]);
    reader.settle().await;
    let listed = reader.relay().beacons(Default::default()).await.unwrap().items;
    assert_eq!(listed.iter().map(|it| it.id).collect::<Vec<_>>(), [beacon.id()]);
}
