//! A data directory that the first store format's relay wrote, and that every later one must open.
//!
//! `store.sql` is its store. The other files are what that relay answered just before it stopped.

use std::fs;

use beacon_relay::{
    DataDir, Decision, Kinds, Relay,
    client::api::{Actor, DeliveryState, Via},
    config::ConfigFile,
    protocol::escalation::State,
};
use beacon_relay_testkit::{TestClock, Webhook, sample};
use jiff::SignedDuration;
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::support::{Home, documents_in};

const STOPPED_AT: &str = "2027-01-02T13:03:45Z";
const ESCALATED: &str = "cbf9f1fd-197a-4226-b7ff-fbb42deffc15";
const DECLINED: &str = "43408c00-3bf4-4f72-b147-886a1e112991";
/// It has met its threshold, is held for `reviewed`, and is pending for `hook`.
const OPEN: &str = "4ed6d8b3-c7f3-4b92-a7dc-348d63774846";
const FEED_CURSOR: &str = "2148005347-6";
const CHECKPOINT: &str = include_str!("checkpoint.txt");
pub const CONFIG: &str = include_str!("config.toml");
pub const EXPORT: &str = include_str!("export.jsonl");

fn old_home(hook: &Webhook) -> Home {
    let home = Home::with_config(&CONFIG.replace("HOOK", &hook.url)).on_sqlite();
    home.write("node.key", sample::key(200).to_pem().expose_secret());
    home.write("agent.key", sample::key(1).to_pem().expose_secret());
    home.write("checkpoint.txt", CHECKPOINT);
    home.write("evidence.json", include_str!("evidence.json"));
    home.change_store(include_str!("store.sql"));
    DataDir::new(home.path("")).create().unwrap();
    home
}

fn format_of(home: &Home) -> usize {
    home.count_in_store("PRAGMA user_version")
}

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn assert_commands_answer_as_then(home: &Home) {
    let [mut then, mut now] = [lines(EXPORT), lines(&home.stdout(&["export"]))];
    for line in then.iter_mut().chain(&mut now).filter(|it| it["relay"]["state"] != "escalated") {
        // Commands tell open from closed by the real clock.
        line["relay"]["state"].take();
    }
    assert_eq!(now, then);
    assert_eq!(home.stdout(&["evidence", ESCALATED]), include_str!("evidence.json"));
    assert_eq!(audited_entries(home), 8);
}

fn audited_entries(home: &Home) -> u64 {
    let audit =
        home.json(&["audit", "--checkpoint", "checkpoint.txt", "--checkpoint", "evidence.json"]);
    audit["log_entries"].as_u64().unwrap()
}

async fn assert_it_goes_on_where_it_stopped(home: &Home, hook: &Webhook) {
    let (clock, data_dir) = (TestClock::manual(), DataDir::new(home.path("")));
    clock.set(STOPPED_AT.parse().unwrap());
    let (file, kinds) = (ConfigFile::of(&data_dir).unwrap(), Kinds::built_in());
    let relay = Relay::open_with_clock(data_dir, file, &kinds, clock.clone()).await.unwrap();
    let feed_after = async |cursor: Option<&str>| {
        let page = relay.feed(cursor.map(Into::into), None).await.unwrap();
        page.items.iter().flat_map(|item| lines(item.get())).collect::<Vec<_>>()
    };
    let state_on = async |id: &str, channel: &str| {
        let deliveries = relay.beacon(id).await.unwrap().deliveries;
        deliveries.iter().find(|it| it.channel == channel).unwrap().state
    };

    assert_commands_answer_as_then(home);
    assert_eq!(relay.status().await.unwrap().checkpoint, CHECKPOINT);
    assert_eq!(feed_after(None).await, lines(include_str!("feed.jsonl")));
    let aside = relay.aside().await.unwrap();
    let causes: Vec<_> = aside.iter().map(|it| it.cause.split(':').next().unwrap()).collect();
    assert_eq!(causes, ["its agent is not listed", "malformed"]);
    assert_eq!(relay.beacon(OPEN).await.unwrap().overview.state, State::Open);

    // What was pending goes out, and nothing that was sent, held or declined.
    let mut stepper = relay.stepper();
    stepper.settle().await.unwrap();
    let [beacon, notice] = &hook.bodies()[..] else { panic!("{:?}", hook.bodies()) };
    assert_eq!(beacon["beacon"]["id"], OPEN);
    assert_eq!([&notice["event"], &notice["beacon_id"]], ["held", OPEN]);
    assert_eq!(state_on(OPEN, "reviewed").await, DeliveryState::Held);
    assert_eq!(state_on(DECLINED, "reviewed").await, DeliveryState::Declined);

    let operator = Actor::unnamed(Via::Library);
    relay.decide(OPEN, Decision::Approve, None, &operator).await.unwrap();
    stepper.settle().await.unwrap();
    let reviewed = documents_in(&home.path("reviewed"));
    assert_eq!(reviewed.iter().map(|it| &it["beacon"]["id"]).collect::<Vec<_>>(), [OPEN]);

    // Its deadline was stored too, and a follower's cursor still holds.
    clock.advance(SignedDuration::from_mins(32));
    stepper.settle().await.unwrap();
    let news = feed_after(Some(FEED_CURSOR)).await;
    assert_eq!(news.iter().map(|it| &it["summary"]["beacon_id"]).collect::<Vec<_>>(), [OPEN]);
    let archive = documents_in(&home.path("archive"));
    let evidence = archive.iter().find(|it| it.get("evidence").is_some()).unwrap();
    fs::write(home.path("new.json"), evidence.to_string()).unwrap();
    assert_eq!(home.json(&["verify", "new.json"])["valid"], true);

    let new = sample::beacon(&sample::agent(2), "It is new.", STOPPED_AT.parse().unwrap());
    relay.hand_in(new.to_json().as_bytes()).await.unwrap();
    assert_eq!(audited_entries(home), 9);
}

#[tokio::test]
async fn commands_read_a_format_1_store_and_leave_it_as_it_is() {
    let home = old_home(&Webhook::start().await);
    let before = fs::read(home.path("relay.db")).unwrap();
    assert_commands_answer_as_then(&home);
    assert_eq!(home.stdout(&["export", "--format", "csv"]).lines().count(), 1 + 5);
    assert_eq!(format_of(&home), 1);
    assert!(fs::read(home.path("relay.db")).unwrap() == before);
}

#[tokio::test]
async fn a_backup_of_a_format_1_store_is_in_that_format() {
    let (home, unpacked) = (old_home(&Webhook::start().await), Home::new().on_sqlite());
    assert_eq!(home.json(&["backup", "b.tar"])["log_size"], 8);
    let archive = fs::File::open(home.path("b.tar")).unwrap();
    tar::Archive::new(archive).unpack(unpacked.path("")).unwrap();
    assert_eq!(format_of(&unpacked), 1);
}

#[tokio::test]
async fn a_format_1_store_is_migrated_with_all_that_it_holds_and_owes() {
    let hook = Webhook::start().await;
    let home = old_home(&hook);
    assert_it_goes_on_where_it_stopped(&home, &hook).await;
    assert!(format_of(&home) > 1);
    let trusted_then = "SELECT COUNT(*) FROM records, head
                        WHERE kind = 'beacon' AND trusted = 1 AND seq <= totalled_through";
    let totalled = home.count_in_store("SELECT SUM(total) FROM hourly_totals");
    assert!(totalled > 0 && totalled == home.count_in_store(trusted_then));
}

#[cfg(feature = "postgres")]
#[tokio::test]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_a_format_1_store_is_moved_with_all_that_it_holds_and_owes() {
    let (hook, url) = (Webhook::start().await, crate::support::database::new_schema());
    let home = old_home(&hook);
    let config = fs::read_to_string(home.path("config.toml")).unwrap();
    home.write("config.toml", format!("database_url = {url:?}\n{config}"));
    assert_eq!(home.json(&["move-store"])["log_size"], 8);
    assert_it_goes_on_where_it_stopped(&home, &hook).await;
}
