//! The real binary's storage fills or fails, and is given back.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, ErrorKind},
    path::PathBuf,
    process::Command,
    sync::Arc,
};

use axum::{Json, Router, extract::Query, routing::get};
use beacon_relay::{
    channel::http,
    client::{Client, Error},
};
use beacon_relay_testkit::{Server, Webhook};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::watch;

use super::*;
use crate::support::channel;

/// Another relay's feed.
#[derive(Default)]
struct Feed {
    documents: Vec<Value>,
    furthest_asked: usize,
    furthest_given: usize,
}

async fn serve_feed(feed: Arc<watch::Sender<Feed>>) -> Server {
    let page = async move |Query(query): Query<HashMap<String, String>>| {
        let after: usize = query.get("after").map_or(0, |it| it.parse().unwrap());
        let mut page = json!(null);
        feed.send_modify(|feed| {
            page = json!({"items": feed.documents[after..], "next": feed.documents.len()});
            feed.furthest_asked = feed.furthest_asked.max(after);
            feed.furthest_given = feed.documents.len();
        });
        Json(page)
    };
    Server::start(Router::new().route("/", get(page))).await
}

async fn health(daemon: &Daemon, route: &str) -> (u16, String) {
    let client = http::client_builder().no_proxy().build().unwrap();
    let response = client.get(format!("{}/{route}", daemon.url)).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

/// Hands in beacons until five were refused. Returns those, and adds the others to `accepted`.
async fn until_refused(client: &Client, accepted: &mut Vec<String>, cause: &str) -> Vec<String> {
    let mut refused = vec![];
    while refused.len() < 5 {
        let beacon = beacon_by(&author()).to_json();
        match client.send_beacon(beacon.clone()).await {
            Ok(_) => accepted.push(beacon),
            Err(Error::Refused(problem)) => {
                assert_eq!((problem.status, problem.code.as_str()), (503, "storage"));
                assert!(problem.detail.contains(cause), "{problem:?}");
                refused.push(beacon);
            }
            Err(other) => panic!("{other}: {other:?}"),
        }
    }
    refused
}

/// `cause` is what the refusals must say.
async fn outage(home: Home, cause: &str, fail: impl FnOnce(&Daemon), mend: impl FnOnce(&Daemon)) {
    let (hook, inbox) = (Webhook::start().await, TempDir::new().unwrap());
    let feed = Arc::new(watch::Sender::new(Feed::default()));
    let peer = serve_feed(feed.clone()).await;
    let config = [
        listing(),
        channel("hook", "json", &[json!({"url": hook.url, "publish": "auto"})]),
        channel(
            "peer",
            "json",
            &[json!({"feed_url": peer.url, "poll": "100ms", "publish": "off"})],
        ),
        channel("inbox", "directory", &[json!({"path": inbox.path(), "publish": "off"})]),
    ];
    home.write("config.toml", config.concat());
    let daemon = home.serve();
    let client = daemon.client(Role::Agent);
    // This post is answered during the outage.
    hook.set_hanging(true);
    let mut handed_in = vec![beacon_by(&author()).to_json()];
    client.send_beacon(handed_in[0].clone()).await.unwrap();
    in_time(hook.until(|all| all.len() == 1)).await;
    assert_eq!(health(&daemon, "readyz").await.0, 200);

    fail(&daemon);
    let refused = in_time(until_refused(&client, &mut handed_in, cause)).await;
    hook.set_hanging(false);
    let heard: Vec<_> = (0..200).map(|_| beacon_by(&allies()[0]).to_json()).collect();
    let (on_feed, in_files) = heard.split_at(100);
    let documents = on_feed.iter().map(|it| serde_json::from_str(it).unwrap());
    feed.send_modify(|feed| feed.documents.extend(documents));
    for (number, beacon) in in_files.iter().enumerate() {
        fs::write(inbox.path().join(format!("{number}.json")), beacon).unwrap();
    }
    // While the store can be read, the watcher goes on to fetch what it then cannot save.
    if client.beacons(&Default::default()).await.is_ok() {
        until(async || feed.borrow().furthest_given == 100).await;
    }
    let (code, why) = health(&daemon, "readyz").await;
    assert!(code == 503 && why.contains(cause), "{code}: {why}");
    assert_eq!(health(&daemon, "healthz").await.0, 200);
    let status = home.run(&["status"]);
    assert!(!status.status.success() && format!("{status:?}").contains(cause), "{status:?}");
    assert_eq!(feed.borrow().furthest_asked, 0, "the cursor passed what is not saved");

    mend(&daemon);
    until(async || health(&daemon, "readyz").await.0 == 200).await;
    home.stdout(&["status"]);
    for beacon in refused {
        assert!(!client.send_beacon(beacon.clone()).await.unwrap().duplicate);
        handed_in.push(beacon);
    }
    let sorted = |texts: &[String]| {
        signatures(&texts.iter().map(|it| serde_json::from_str(it).unwrap()).collect::<Vec<_>>())
    };
    let all = sorted(&[&handed_in[..], &heard].concat());
    until(async || client.status().await.unwrap().log_size == all.len() as u64).await;
    until_delivered(&daemon).await;
    // What was acknowledged is on the disk, and not only in the process.
    drop(daemon);
    assert!(exported(&home) == all);
    assert!(signatures(&hook.bodies()) == sorted(&handed_in), "a post is missing or doubled");
    assert_eq!(home.json(&["audit"])["ok"], true);
}

fn limit_file_size(daemon: &Daemon, bytes: Option<u64>) {
    let maximum = getrlimit(Resource::Fsize).maximum;
    let limit = Rlimit { current: bytes.or(maximum), maximum };
    prlimit(Pid::from_raw(daemon.pid() as i32), Resource::Fsize, limit).unwrap();
}

async fn outage_at_a_file_size_of(bytes: u64) {
    let (fail, mend) =
        (|it: &Daemon| limit_file_size(it, Some(bytes)), |it: &Daemon| limit_file_size(it, None));
    outage(Home::new().on_sqlite(), "disk I/O error", fail, mend).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_takes_no_write_gives_503_and_recovers_unaided() {
    outage_at_a_file_size_of(0).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_store_that_grows_into_its_limit_gives_503_and_recovers_unaided() {
    outage_at_a_file_size_of(1024 * 1024).await
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a small file system; .ci/live/tmpfs runs it"]
async fn live_tmpfs_a_full_disk_gives_503_and_the_relay_recovers_unaided() {
    let disk = PathBuf::from(std::env::var("BEACON_RELAY_TEST_SMALL_DISK").unwrap());
    let filler = disk.join("filler");
    let fill = |_: &Daemon| {
        let zeros = &mut io::Read::take(io::repeat(0), 1 << 30);
        let error = io::copy(zeros, &mut File::create(&filler).unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    };
    let free = |_: &Daemon| fs::remove_file(&filler).unwrap();
    outage(Home::inside(&disk).on_sqlite(), "disk is full", fill, free).await
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_a_stopped_server_gives_503_and_the_relay_recovers_unaided() {
    let server = PathBuf::from(std::env::var("BEACON_RELAY_TEST_POSTGRES_DIR").unwrap());
    let control =
        |args| assert!(Command::new(server.join("control")).args(args).status().unwrap().success());
    let (stop, start) = (["stop", "--mode=immediate"], ["start", "--wait"]);
    outage(Home::new(), "PostgreSQL", |_| control(stop), |_| control(start)).await
}
