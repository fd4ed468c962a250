//! An archivist's whole job, with the binary and `config/archivist.toml`: a repository is mirrored,
//! the run is killed and resumed, and a stranger rebuilds the records from the archive alone.

use std::{collections::BTreeMap, process::Stdio};

use beacon_relay::{
    DataDir,
    channel::{Clock, Listen},
    protocol::Beacon,
};
use beacon_relay_arweave_standin::Wallet;
use beacon_relay_github_standin::{GitHub, Repository};
use beacon_relay_testkit::{TestClock, conformance::catch_up};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::fixtures::{Service, example, identity, mirror_args, old_beacons};
use crate::support::{Home, channel, count, until};

/// By beacon id: its issue's address, and when that was posted.
type Origins = BTreeMap<String, (Value, Value)>;

fn post_all(github: &GitHub, clock: &TestClock, beacons: &[Beacon]) -> Origins {
    github.repository("example/beacons", Repository::default());
    let post = |beacon: &Beacon| {
        clock.advance(SignedDuration::from_secs(1));
        let body = format!("```json\n{}\n```", beacon.to_json());
        let issue = github.open_issue("example/beacons", "author", &body);
        (beacon.id().to_string(), (json!(issue.address), json!(clock.now())))
    };
    beacons.iter().map(post).collect()
}

fn archivist(github: &GitHub, service: &Service) -> Home {
    let mut keys = service.writer(0);
    keys["kind"] = service.kind().into();
    let changes = [
        ("/channels/source", json!({"url": github.url})),
        ("/channels/permanent", json!({"wallet": null, "max_ar_per_day": null})),
        ("/channels/permanent", keys),
        ("/channels", json!({"swarm": null})),
    ];
    Home::with_config(&example("archivist.toml", &changes))
}

async fn documents_at(service: &Service, identity: &str) -> Vec<Value> {
    service.mine().await;
    let items = catch_up(&*service.connect(identity), &mut Listen::default()).await.unwrap();
    items.iter().map(|item| serde_json::from_slice(&item.bytes).unwrap()).collect()
}

async fn kill_halfway(home: &Home, total: usize) {
    let mut command = home.command(&mirror_args("source", "permanent"));
    let mut run = command.stdout(Stdio::null()).spawn().unwrap();
    let sql = "SELECT COUNT(*) FROM deliveries WHERE channel = 'permanent' AND state <> 'pending'";
    let sent = || home.count_in_store(sql);
    until(async || {
        assert!(run.try_wait().unwrap().is_none(), "the run ended by itself");
        sent() >= total / 2
    })
    .await;
    run.kill().unwrap();
    run.wait().unwrap();
    assert!(sent() < total);
}

async fn mirror_and_rebuild(service: Service, total: usize) {
    let clock = TestClock::manual();
    let (github, beacons) = (GitHub::start(clock.clone()).await, old_beacons(total));
    let origins = post_all(&github, &clock, &beacons);
    let home = archivist(&github, &service);
    let mirror = |more: &[&str]| {
        // A caller with no token gets 60 requests an hour.
        clock.advance(SignedDuration::from_hours(1));
        home.json(&[&mirror_args("source", "permanent")[..], more].concat())
    };
    assert_eq!(mirror(&["--dry-run"])["copied"], total);

    kill_halfway(&home, total).await;
    let resumed = mirror(&[]);
    let skipped = resumed["skipped"]["already there"].as_u64().unwrap();
    assert_eq!(resumed["copied"].as_u64().unwrap() + skipped, total as u64, "{resumed}");
    let address = identity(&home.path(""));
    let again = mirror(&[]);
    assert_eq!(
        (&again["copied"], &again["skipped"], &again["accounts"]),
        (&json!(0), &json!({"already there": total}), &json!([]))
    );

    let archive = documents_at(&service, &address).await;
    let mut ids: Vec<_> = archive.iter().filter_map(|it| it["beacon"]["id"].as_str()).collect();
    ids.sort_unstable();
    assert!(ids.iter().eq(origins.keys()), "{} copies of {total} beacons", ids.len());
    assert_eq!((count(&archive, "manifest"), count(&archive, "checkpoint")), (total / 100, 1));

    let node_key = json!(DataDir::new(home.path("")).node_key().unwrap().public_key());
    drop((github, home));
    let keys = [service.reader(&address), json!({"publish": "off"})];
    let heir = Home::with_config(&channel("history", service.kind(), &keys));
    assert_eq!(heir.json(&mirror_args("history", "relay"))["copied"], total);
    let first_seen = |sightings: &Value| {
        assert_eq!(sightings[0]["channel"], "source");
        assert_eq!(sightings[0]["attested_by"], node_key);
        (sightings[0]["locator"].clone(), sightings[0]["seen_at"].clone())
    };
    let export = heir.stdout(&["export"]);
    let lines = export.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let rebuilt = lines.map(|it| {
        (it["beacon"]["id"].as_str().unwrap().to_owned(), first_seen(&it["relay"]["sightings"]))
    });
    assert!(rebuilt.collect::<Origins>() == origins);
    assert_eq!(heir.json(&["audit"])["log_entries"], total);

    let _relay = heir.serve();
    let (id, origin) = origins.first_key_value().unwrap();
    assert_eq!(&first_seen(&heir.json(&["show", id])["sightings"]), origin);
    let shown = heir.stdout(&["show", id]);
    for fact in [&origin.0, &origin.1] {
        assert!(shown.contains(fact.as_str().unwrap()), "{shown}");
    }
}

#[test]
fn the_archivists_example_loads_with_all_its_channels_and_its_mirror() {
    let text = include_str!("../../../config/archivist.toml");
    let (rest, table) = text.split_once("# [[mirrors]]").unwrap();
    let home = Home::with_config(&format!("{rest}[[mirrors]]{}", table.replace("# ", "")));
    std::fs::copy(Wallet::generate().path(), home.path("arweave-wallet.json")).unwrap();
    assert_eq!(home.json(&["check", "feed"])["ok"], true);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_killed_mirror_to_a_bundler_resumes_and_can_be_rebuilt() {
    let clock = TestClock::manual();
    clock.advance(SignedDuration::from_hours(24));
    mirror_and_rebuild(Service::stand_in(&clock).await, 200).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs arlocal; .ci/live/arweave runs it"]
async fn live_arweave_a_killed_mirror_of_1000_resumes_and_can_be_rebuilt() {
    mirror_and_rebuild(Service::arlocal().await, 1000).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kubo; .ci/live/ipfs runs it"]
async fn live_ipfs_a_killed_mirror_of_1000_resumes_and_can_be_rebuilt() {
    mirror_and_rebuild(Service::kubo(), 1000).await;
}
