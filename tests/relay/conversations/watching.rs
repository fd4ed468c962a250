//! What watching GitHub costs, and when it stops.

use beacon_relay::{Role, channel::Clock, client::api::BeaconQuery, protocol::escalation::State};
use beacon_relay_testkit::{TestClock, sample};
use jiff::{SignedDuration, Timestamp};

use super::{
    cast::{REASON, author, echoes, health, listing, published, relay_at, standing, while_running},
    venue::{Kind, Venue},
};
use crate::support::{Home, Node, until};

#[tokio::test]
async fn an_hour_of_watching_500_open_issues_takes_under_300_requests() {
    let venue = Venue::on(&TestClock::manual(), Kind::Issues).await;
    let sign = |number| sample::beacon(&author(), &format!("Reason {number}"), venue.clock.now());
    let beacons: Vec<_> = (0..500).map(sign).collect();
    let posts: Vec<_> = beacons.iter().map(|beacon| venue.post(&beacon.to_json())).collect();
    venue.pass_minutes(2);
    let config = ["[escalation]\nwindow = \"2h\"\n".into(), listing(), venue.channel("ally")];
    let node = Node::start(&venue.clock, &config.concat()).await;
    let polled = async || health(&node, "issues").await.caught_up_at == Some(venue.clock.now());
    while_running(&node, async {
        until(polled).await;
        for (beacon, post) in beacons.iter().zip(&posts).take(120) {
            venue.reply(post, &echoes(&venue, beacon)[0]);
            // In small steps, so that a relay which polled more often would get to.
            for _ in 0..3 {
                assert!(health(&node, "issues").await.healthy);
                venue.clock.advance(SignedDuration::from_secs(10));
            }
            until(polled).await;
        }
    })
    .await;

    let open = BeaconQuery { state: Some(State::Open), limit: Some(1000), ..Default::default() };
    let open = node.relay().beacons(open).await.unwrap().items;
    assert_eq!((open.len(), open.iter().map(|it| it.counted).sum()), (500, 120_usize));
    let requests = venue.github().request_count();
    println!("{requests} requests");
    assert!(requests < 300, "{requests}");
}

#[tokio::test]
async fn a_gists_window_gets_a_last_look_and_then_no_more() {
    for is_down in [false, true] {
        let venue = Venue::new(Kind::Gists).await;
        let (mut node, beacon, post) = published(&venue).await;
        venue.pass_minutes(29);
        node.settle().await;
        echoes(&venue, &beacon).iter().for_each(|echo| _ = venue.reply(&post, echo));
        venue.pass_minutes(if is_down { 600 } else { 4 });
        if is_down {
            node.restart().await;
        }
        node.settle().await;
        assert_eq!(standing(&node, &beacon).await, (State::Escalated, 3));
        assert_polls_only_lists(&venue, &mut node).await;
    }
}

#[tokio::test]
async fn an_echo_in_a_gist_of_a_followed_account_counts() {
    let venue = Venue::new(Kind::Gists).await;
    let (mut node, beacon, _) = published(&venue).await;
    venue.post(&echoes(&venue, &beacon)[0]);
    node.settle().await;
    assert_eq!(standing(&node, &beacon).await, (State::Open, 1));
}

#[tokio::test]
async fn a_beacon_dated_years_ahead_is_not_watched_until_then() {
    let venue = Venue::new(Kind::Gists).await;
    let mut node = relay_at(&venue, "origin").await;
    let ahead = venue.clock.now() + SignedDuration::from_hours(100_000);
    venue.post(&sample::beacon(&sample::agent(9), REASON, ahead).to_json());
    node.settle().await;
    assert_eq!(node.relay().status().await.unwrap().kept_aside, 1);
    venue.pass_minutes(40);
    node.settle().await;
    assert_polls_only_lists(&venue, &mut node).await;
}

async fn assert_polls_only_lists(venue: &Venue, node: &mut Node) {
    let before = venue.github().request_count();
    venue.pass_minutes(1);
    node.settle().await;
    let paths: Vec<_> = venue.github().exchanges().drain(before..).map(|it| it.path).collect();
    assert_eq!(paths, ["/gists", "/users/ally/gists"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_rescan_command_makes_a_running_relay_read_the_whole_history() {
    let venue = Venue::on(&TestClock::manual(), Kind::Issues).await;
    venue.clock.set(Timestamp::now() - SignedDuration::from_hours(8 * 24));
    let old = sample::beacon(&author(), REASON, venue.clock.now());
    venue.post(&old.to_json());
    venue.clock.set(Timestamp::now());
    let home = Home::with_config(&(listing() + &venue.channel("ally") + "poll = \"1h\"\n"));
    let daemon = home.serve();
    let client = daemon.client(Role::Agent);
    until(async || {
        client.status().await.unwrap().channels.iter().any(|it| it.caught_up_at.is_some())
    })
    .await;
    assert!(client.beacons(&BeaconQuery::default()).await.unwrap().items.is_empty());

    let misspelt = home.run(&["rescan", "isues"]);
    assert_eq!(misspelt.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&misspelt.stderr).contains("issues"), "{misspelt:?}");
    home.stdout(&["rescan", "issues"]);
    let found = client.beacons(&BeaconQuery { wait: Some(25.0), ..Default::default() }).await;
    assert_eq!(found.unwrap().items[0].id, old.id());
}
