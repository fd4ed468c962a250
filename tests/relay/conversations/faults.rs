//! Faults that people meet when they run relays on these services.

use beacon_relay::{
    Role,
    channel::Clock,
    client::api::DeliveryState::{Confirmed, Pending},
    protocol::{Digest, escalation::State},
};
use beacon_relay_discord_standin::PostFault;
use beacon_relay_testkit::sample;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::net::TcpSocket;

use super::{
    cast::{REASON, allies, author, echoes, health, listing, locator, relay_at, standing, states},
    venue::{Kind, Venue},
};
use crate::support::{Home, Node, channel, until};

/// Discord and GitHub, on one clock.
async fn both(github: Kind) -> (Venue, Venue) {
    let discord = Venue::new(Kind::Polling).await;
    let github = Venue::on(&discord.clock, github).await;
    (discord, github)
}

fn on_all(venues: &[&Venue], account: &str) -> String {
    venues.iter().fold(listing(), |config, venue| config + &venue.channel(account))
}

#[tokio::test]
async fn one_echo_by_gist_by_discord_and_by_http_counts_once() {
    let (discord, gists) = both(Kind::Gists).await;
    let mut node = Node::start(&discord.clock, &on_all(&[&discord, &gists], "origin")).await;
    let beacon = node.send(&author(), REASON).await;
    node.settle().await;
    let [echo, ..] = echoes(&discord, &beacon);
    for venue in [&discord, &gists] {
        venue.reply(&locator(&node, &beacon, &venue.name()).await, &echo);
    }
    node.settle().await;
    node.client(Role::Agent).send_echo(beacon.id(), echo).await.unwrap();
    discord.pass_minutes(40);
    node.settle().await;
    assert_eq!(standing(&node, &beacon).await, (State::Closed, 1));
    let [echo] = &node.show(&beacon).await.echoes[..] else { panic!("not one echo") };
    assert_eq!(echo.sightings.len(), 3, "{echo:?}");
    assert_eq!((discord.writes(), gists.writes()), (1, 1));
}

#[tokio::test]
async fn two_relays_that_mirror_discord_and_issues_into_each_other_stop_writing() {
    let (discord, issues) = both(Kind::Issues).await;
    let mirror = "[[mirrors]]\nfrom = [\"polling\", \"issues\"]\nto = [\"polling\", \"issues\"]\ncopy = \"verified\"\n";
    let mut nodes = vec![];
    for account in ["origin", "ally"] {
        let config = on_all(&[&discord, &issues], account) + mirror;
        nodes.push(Node::start(&discord.clock, &config).await);
    }
    let beacon = sample::beacon(&author(), REASON, discord.clock.now());
    discord.post(&beacon.to_json());
    let mut writes = vec![];
    for _ in 0..5 {
        for node in &mut nodes {
            node.settle().await;
        }
        discord.pass_minutes(120);
        writes.push((discord.writes(), issues.writes()));
    }
    assert_eq!((discord.documents(), issues.documents()), ([1, 0, 0], [1, 0, 0]));
    assert_eq!(writes[2], writes[4], "{writes:?}");
}

#[tokio::test]
async fn discord_failing_at_the_start_delays_no_other_channel_and_recovers_by_itself() {
    let (discord, issues) = both(Kind::Issues).await;
    discord.discord().set_outage(true);
    let mut node = Node::start(&discord.clock, &on_all(&[&discord, &issues], "origin")).await;
    let beacon = node.send(&author(), REASON).await;
    node.settle().await;
    assert_eq!(issues.documents(), [1, 0, 0]);
    assert_eq!(states(&node, &beacon, "polling").await, [Pending]);
    let error = health(&node, "polling").await.last_error.unwrap();
    assert!(error.contains("503") && !error.contains('<'), "{error}");

    discord.discord().set_outage(false);
    for _ in 0..2 {
        discord.pass_minutes(1);
        node.settle().await;
    }
    assert_eq!(states(&node, &beacon, "polling").await, [Confirmed]);
    assert!(health(&node, "polling").await.healthy);
    assert_eq!(discord.documents(), [1, 0, 0]);
}

#[tokio::test]
async fn a_429_on_the_sixth_of_13_beacons_is_waited_out_and_each_arrives_once() {
    let venue = Venue::new(Kind::Polling).await;
    let mut node = relay_at(&venue, "origin").await;
    let limited = PostFault::RateLimited { retry_after: 1.5 };
    venue.discord().fail_next_posts([PostFault::None; 5].into_iter().chain([limited]));
    let mut beacons = vec![];
    for number in 0..13 {
        beacons.push(node.send(&author(), &format!("Reason {number}")).await);
    }
    for _ in 0..10 {
        node.settle().await;
        venue.clock.advance(SignedDuration::from_millis(250));
    }
    let texts = venue.texts();
    for beacon in &beacons {
        assert_eq!(texts.iter().filter(|text| text.contains(beacon.id_as_spelled())).count(), 1);
    }
    let mut posts = venue.discord().traffic();
    posts.retain(|it| it.method == "POST");
    assert_eq!((posts.len(), posts[5].status), (14, 429));
    assert!(posts[6].at.duration_since(posts[5].at) >= SignedDuration::from_millis(1500));
}

#[tokio::test]
async fn a_reason_of_3000_cjk_characters_reaches_readers_on_discord_whole() {
    let venue = Venue::new(Kind::Polling).await;
    let (mut origin, mut ally) = (relay_at(&venue, "origin").await, relay_at(&venue, "ally").await);
    let reason = "拒否".repeat(1500);
    let beacon = origin.send(&author(), &reason).await;
    origin.settle().await;
    ally.settle().await;
    let heard = ally.show(&beacon).await.overview;
    assert!(heard.trusted && heard.beacon["payload"]["reason"] == reason);
    assert_eq!(venue.discord().posts()[0].attachments.len(), 1);
}

#[tokio::test]
async fn mentions_in_a_reason_ping_nobody_and_still_match_its_hash() {
    let (discord, issues) = both(Kind::Issues).await;
    let gists = Venue::on(&discord.clock, Kind::Gists).await;
    let config = on_all(&[&discord, &issues, &gists], "origin");
    let mut node = Node::start(&discord.clock, &config).await;
    let reason = "@everyone <@&1> @someone";
    let beacon = node.send(&author(), reason).await;
    for ally in &allies() {
        node.echo(&beacon, ally).await;
    }
    discord.pass_minutes(33);
    node.settle().await;

    assert!(discord.discord().posts().iter().all(|post| !post.pinged));
    // A gist's JSON file is shown as code, so only its prose and its comments could mention.
    for post in [&issues, &gists].iter().flat_map(|venue| venue.github().posts()) {
        let prose = post.files.iter().filter(|(name, _)| !name.ends_with(".json"));
        assert!(prose.map(|it| it.1).chain([&post.title]).all(|it| !it.contains('@')), "{post:?}");
    }
    for venue in [&discord, &issues, &gists] {
        assert_eq!(venue.documents(), [1, 3, 1]);
        let mut reader = relay_at(venue, "ally").await;
        reader.settle().await;
        let heard = reader.show(&beacon).await.overview.beacon;
        assert_eq!(heard["payload"]["reason"], reason);
        assert_eq!(heard["payload"]["reason_hash"], Digest::of(reason).to_string());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_webhooks_token_is_in_no_log_status_or_stored_error() {
    const TOKEN: &str = "hush-hush-webhook-token";
    // Bound and not listening, so that the port is this test's and refuses.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/api/webhooks/1/{TOKEN}", socket.local_addr().unwrap());
    let keys = json!({"webhook_url": url, "publish": "auto"});
    let home =
        Home::with_config(&(listing() + &channel("announcements", "discord", &[keys]))).on_sqlite();
    let daemon = home.serve();
    let (client, beacon) =
        (daemon.client(Role::Agent), sample::beacon(&author(), REASON, Timestamp::now()));
    client.send_beacon(beacon.to_json()).await.unwrap();
    let id = beacon.id_as_spelled();
    until(async || {
        client.beacon(id).await.unwrap().deliveries.iter().any(|it| it.last_error.is_some())
    })
    .await;

    let printed = |args: &[&str]| {
        let output = home.command(args).env("BEACON_RELAY_LOG", "trace").output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let commands: [&[&str]; 4] =
        [&["status"], &["status", "--json"], &["show", id, "--json"], &["check"]];
    let mut outputs = commands.map(printed).to_vec();
    outputs.push(daemon.terminate().1);
    for output in outputs {
        assert!(output.contains("announcements") && output.contains("refused"), "{output}");
        assert!(!output.contains(TOKEN), "{output}");
    }
    std::fs::remove_file(home.path("config.toml")).unwrap();
    let files = std::fs::read_dir(home.path("")).unwrap();
    let stored: Vec<u8> = files.flat_map(|it| std::fs::read(it.unwrap().path()).unwrap()).collect();
    let stored = String::from_utf8_lossy(&stored);
    assert!(stored.contains("refused") && !stored.contains(TOKEN));
}
