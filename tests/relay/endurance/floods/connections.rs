//! Many connections that do nothing, or nearly nothing.

use std::{collections::HashSet, io::ErrorKind};

use beacon_relay::{
    client::{self, api::Event},
    protocol::Record,
};
use futures_util::{StreamExt, future::join_all, stream::BoxStream};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::task::JoinSet;
use uuid::Uuid;

use super::*;

/// The relay's own, beside its connections.
const OTHER_DESCRIPTORS: usize = 64;

fn allow_descriptors(needed: usize) {
    let maximum = getrlimit(Resource::Nofile).maximum;
    assert!(maximum.is_none_or(|it| it > needed as u64), "this needs {needed} descriptors");
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
}

/// Strangers who say nothing, trickle their headers, trickle a body, or stop just short of its end.
async fn assert_strangers_give_way(relay: &Capped, strangers: usize, seats: usize) {
    allow_descriptors(strangers + 500);
    let route = format!("POST /v1/beacons/{}/echoes", Uuid::new_v4());
    let post = request_head(&route, None, "Content-Length: 65536\r\n");
    let openings = [
        String::new(),
        format!("GET /healthz HTTP/1.1\r\nX-Slow: {}", "a".repeat(12_000)),
        post.clone(),
        post + &" ".repeat(65_000),
    ];
    let mut subscriber = relay.daemon.client(Role::Agent).events(None).await.unwrap();
    let mut sockets = vec![];
    let flood = async {
        for opening in openings.iter().cycle().take(strangers) {
            sockets.push((connection(&relay.daemon.url, opening).await, !opening.is_empty()));
        }
    };
    tokio::join!(flood, relay.assert_agents_get_through());
    for _ in 0..100 {
        for (socket, _) in sockets.iter().filter(|(_, trickles)| *trickles) {
            _ = socket.try_write(b" ");
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let beacon = relay.assert_agents_get_through().await;
    let open = usage::descriptors(&relay.daemon);
    assert!(open < seats + OTHER_DESCRIPTORS, "{open} descriptors");
    // It is the oldest connection of all, and it has shown a token.
    while in_time(subscriber.next()).await.unwrap().unwrap().beacon_id != beacon.id() {}
}

#[tokio::test(flavor = "multi_thread")]
async fn more_strangers_than_there_are_descriptors_do_not_shut_an_agent_out() {
    let relay = Capped::start("", "ulimit -Sn 64; ulimit -Hn 400");
    assert_eq!(usage::limit(&relay.daemon, "Max open files"), 400);
    assert_strangers_give_way(&relay, 500, 75).await;
    relay.assert_unharmed("500 idle or trickling connections").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs 6,000 descriptors; .ci/long.d/floods runs it"]
async fn long_flood_of_5000_idle_or_trickling_connections() {
    let relay = Capped::start("", "ulimit -Sn 1024");
    assert_strangers_give_way(&relay, 5000, 1024).await;
    relay.assert_unharmed("5,000 idle or trickling connections").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an optimised build; .ci/long.d/floods runs it"]
async fn long_flood_of_strangers_who_ask_for_the_feed_and_never_read_it() {
    let strangers = 1000;
    allow_descriptors(strangers + 500);
    let relay = Capped::start("", "");
    let long = |number| sample::beacon(&author(), &format!("{number:16000}"), Timestamp::now());
    hand_in(&relay, (0..260).map(long)).await;
    let ask = request_head("GET /v1/feed", None, "");
    let sockets = join_all((0..strangers).map(|_| connection(&relay.daemon.url, &ask))).await;
    relay.assert_agents_get_through().await;
    let unanswered = sockets
        .iter()
        .filter(|it| it.try_read(&mut [0]).is_err_and(|it| it.kind() == ErrorKind::WouldBlock));
    assert!(unanswered.count() > 0, "the agent had to wait behind all the strangers");
    in_time(join_all(sockets.iter().map(TcpStream::readable))).await;
    let page = relay.daemon.client(Role::Feed).feed(&Default::default()).await.unwrap();
    assert!(page.items.len() > 250);
    relay.assert_unharmed(&format!("{strangers} pages of 4 MiB that are never read")).await;
}

/// How many beacons the events tell of.
async fn beacons_up_to(last: Uuid, mut events: BoxStream<'static, client::Result<Event>>) -> usize {
    let mut ids = HashSet::new();
    while !ids.contains(&last) {
        ids.insert(events.next().await.unwrap().unwrap().beacon_id);
    }
    ids.len()
}

async fn hand_in(relay: &Capped, beacons: impl Iterator<Item = Beacon>) -> Vec<Record> {
    let records: Vec<_> = beacons.map(Record::Beacon).collect();
    let results = relay.daemon.client(Role::Agent).send_all(&records).await.unwrap();
    assert!(results.iter().all(|it| it.status == 201));
    records
}

/// Each subscriber that reads gets each new beacon. Returns as many that ask for all events since
/// the first, and never read.
async fn assert_subscribers_are_served(relay: &Capped, subscribers: usize) -> Vec<TcpStream> {
    const BEACONS: usize = 20;
    allow_descriptors(2 * subscribers + 500);
    let subscribe = request_head("GET /v1/events?after=0", Some(&relay.token()), "");
    let deaf = join_all((0..subscribers).map(|_| connection(&relay.daemon.url, &subscribe))).await;
    in_time(join_all(deaf.iter().map(TcpStream::readable))).await;
    let client = relay.daemon.client(Role::Agent);
    let streams = join_all((0..subscribers).map(|_| client.events(None))).await;
    let records = hand_in(relay, (0..BEACONS).map(|_| beacon_by(&author()))).await;
    let last = records[BEACONS - 1].beacon_id();
    let following: JoinSet<_> =
        streams.into_iter().map(|it| beacons_up_to(last, it.unwrap())).collect();
    relay.assert_agents_get_through().await;
    let heard = in_time(following.join_all()).await;
    assert_eq!(heard, vec![BEACONS; subscribers]);
    deaf
}

#[tokio::test(flavor = "multi_thread")]
async fn subscribers_that_never_read_hold_up_none_that_do() {
    let relay = Capped::start("", "");
    let _deaf = assert_subscribers_are_served(&relay, 20).await;
    relay.assert_unharmed("40 subscribers").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an optimised build; .ci/long.d/floods runs it"]
async fn long_flood_of_1000_subscribers_that_read_and_1000_that_never_do() {
    let relay = Capped::start("", "");
    // Their events are more than the buffers of a socket hold.
    hand_in(&relay, (0..3000).map(|_| beacon_by(&author()))).await;
    let deaf = assert_subscribers_are_served(&relay, 1000).await;
    for socket in &deaf {
        until(async || socket.take_error().unwrap().is_some()).await;
    }
    until(async || usage::descriptors(&relay.daemon) < OTHER_DESCRIPTORS).await;
    relay.assert_unharmed("2,000 subscribers").await;
}
