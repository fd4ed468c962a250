//! Processes that die or freeze, and a database that crashes.

use std::{
    collections::{HashMap, HashSet},
    process::Command,
    sync::{Arc, Mutex},
};

use beacon_relay::CancellationToken;
use tokio::{task::JoinSet, time::timeout};

use super::*;

/// The promise of the docs, and so the one time that these tests assert.
const TAKEOVER_WITHIN: Duration = Duration::from_secs(15);

/// Hands beacons to one process until stopped, and notes those that it acknowledges.
async fn load(client: Client, acknowledged: Arc<Mutex<Vec<String>>>, stop: CancellationToken) {
    while !stop.is_cancelled() {
        let beacon = beacon(&uuid::Uuid::new_v4().to_string());
        if client.send_beacon(beacon.to_json()).await.is_ok() {
            acknowledged.lock().unwrap().push(beacon.id_as_spelled().to_owned());
        }
        tokio::time::sleep(Duration::from_millis(60)).await;
    }
}

/// The number of the latest term of the lease on `hook`.
fn term(home: &Home) -> u32 {
    let sql = "SELECT COALESCE(MAX(term), 0) FROM leases WHERE duty = 'channel hook'";
    database::psql(&database::url_of(&home.path("")).unwrap(), sql).parse().unwrap()
}

/// Returns once `hook` has had a post that it had not had before.
async fn until_a_new_post(hook: &Webhook) {
    let before: HashSet<_> = hook.bodies().iter().map(Value::to_string).collect();
    hook.until(|all| all.last().is_some_and(|it| !before.contains(&it.body.to_string()))).await
}

async fn until_taken_over(home: &Home, from_term: u32, hook: &Webhook) {
    let began = std::time::Instant::now();
    let takeover = async {
        until(async || term(home) > from_term).await;
        until_a_new_post(hook).await
    };
    timeout(TAKEOVER_WITHIN, takeover).await.expect("another process posts within 15 seconds");
    println!("taken over after {:.1?}", began.elapsed());
}

/// The ids of the beacons that `hook` was sent more than once.
fn doubled(hook: &Webhook) -> HashSet<String> {
    let mut seen = HashSet::new();
    beacon_ids(&hook.bodies()).into_iter().filter(|id| !seen.insert(id.clone())).collect()
}

/// The ids of the beacons whose attempt is committed, and whose outcome is not.
fn under_way(home: &Home) -> Vec<String> {
    let sql = "SELECT encode(beacon_id, 'hex')::uuid FROM deliveries JOIN records ON seq = record
               WHERE channel = 'hook' AND unsure = 1";
    let ids = database::psql(&database::url_of(&home.path("")).unwrap(), sql);
    ids.lines().map(str::to_owned).collect()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_a_kill_a_freeze_and_a_database_crash_under_load_lose_nothing() {
    let hook = Webhook::start().await;
    let homes = homes::<3>(&config(&hook));
    let (acknowledged, stop) = (Arc::new(Mutex::new(vec![])), CancellationToken::new());
    let mut loads = JoinSet::new();
    let mut start = |home: &Home| {
        let daemon = home.serve();
        for _ in 0..2 {
            loads.spawn(load(daemon.client(Role::Agent), acknowledged.clone(), stop.clone()));
        }
        daemon
    };
    let mut may_double = HashSet::new();
    // A commit that was on its way to the database has long arrived after this.
    let pause = || tokio::time::sleep(Duration::from_secs(2));

    // Each starts once the one before it works the channel, so that it is known who does.
    let killed = start(&homes[0]);
    in_time(until_a_new_post(&hook)).await;
    let frozen = start(&homes[1]);
    in_time(until_a_new_post(&hook)).await;
    let first_term = term(&homes[0]);
    drop(killed);
    tokio::join!(until_taken_over(&homes[0], first_term, &hook), async {
        pause().await;
        may_double.extend(under_way(&homes[0]));
    });

    let survivor = start(&homes[2]);
    in_time(until_a_new_post(&hook)).await;
    frozen.signal("STOP");
    tokio::join!(until_taken_over(&homes[0], first_term + 1, &hook), async {
        pause().await;
        may_double.extend(under_way(&homes[0]));
    });
    frozen.signal("CONT");
    in_time(until_a_new_post(&hook)).await;

    let restart =
        || Command::new(server_file("control")).args(["restart", "--mode=immediate"]).status();
    assert!(tokio::task::spawn_blocking(restart).await.unwrap().unwrap().success());
    let mut last = vec![];
    for daemon in [&frozen, &survivor] {
        last.push(send(daemon, &daemon.url).await.id_as_spelled().to_owned());
    }
    stop.cancel();
    in_time(loads.join_all()).await;
    until_all_is_sent(&frozen).await;

    let acknowledged = [acknowledged.lock().unwrap().clone(), last].concat();
    let feed = beacon_ids(&whole_feed(&survivor.client(Role::Feed)).await);
    let stored: HashSet<_> = feed.iter().cloned().collect();
    assert!(acknowledged.len() > 100 && acknowledged.iter().all(|id| stored.contains(id)));
    assert_eq!(feed.len(), stored.len());
    assert_eq!(feed, beacon_ids(&whole_feed(&frozen.client(Role::Feed)).await));
    assert_eq!(stored, beacon_ids(&hook.bodies()).into_iter().collect());
    assert!(doubled(&hook).is_subset(&may_double), "{:?} of {may_double:?}", doubled(&hook));
    assert_eq!(homes[0].json(&["audit"])["log_entries"], stored.len());
    println!("{} acknowledged, {} doubled", acknowledged.len(), doubled(&hook).len());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_a_process_frozen_in_a_transaction_holds_nobody_up_and_doubles_only_its_send()
{
    let hook = Webhook::start().await;
    let [first, second] = homes(&config(&hook));
    let frozen = first.serve();
    hook.set_hanging(true);
    let under_way = send(&frozen, "is being sent at the freeze").await;
    in_time(hook.until(|all| all.len() == 1)).await;
    send(&frozen, "is only queued at the freeze").await;
    let other = second.serve();

    // A lock on a table stops the process inside a transaction, where it then freezes.
    let url = database::url_of(&first.path("")).unwrap();
    let waiting = "SELECT FROM pg_locks WHERE relation = 'events'::regclass AND NOT granted";
    let hold = format!(
        "DO $$ BEGIN LOCK events IN SHARE MODE;
         WHILE NOT EXISTS ({waiting}) LOOP PERFORM pg_sleep(0.02); END LOOP; PERFORM pg_sleep(2); END $$"
    );
    let holder_url = url.clone();
    let holder = std::thread::spawn(move || database::psql(&holder_url, &hold));
    let exists = |sql: &str| database::psql(&url, &format!("SELECT EXISTS ({sql})")) == "t";
    let held = "SELECT FROM pg_locks WHERE relation = 'events'::regclass AND mode = 'ShareLock'";
    until(async || exists(held)).await;
    let (client, cut_off) = (frozen.client(Role::Agent), beacon("is cut off").to_json());
    let cut_off = tokio::spawn(async move { client.send_beacon(cut_off).await });
    until(async || exists(waiting)).await;
    frozen.signal("STOP");
    hook.set_hanging(false);

    let takeover = async {
        send(&other, "is taken while the first is frozen").await;
        until_all_is_sent(&other).await;
    };
    timeout(TAKEOVER_WITHIN, takeover).await.expect("the other carries on within 15 seconds");
    holder.join().unwrap();
    frozen.signal("CONT");
    let answer = in_time(cut_off).await.unwrap();
    assert!(
        matches!(&answer, Err(beacon_relay::client::Error::Refused(it)) if it.status == 503),
        "{answer:?}"
    );
    send(&frozen, "is taken after the freeze").await;
    until_all_is_sent(&frozen).await;

    assert_eq!(doubled(&hook), HashSet::from([under_way.id_as_spelled().to_owned()]));
    let mut keys = HashMap::new();
    for request in hook.requests() {
        *keys.entry(request.headers["idempotency-key"].clone()).or_insert(0) += 1;
    }
    assert_eq!((keys.len(), keys.values().sum()), (4, 5));
    assert_eq!(first.json(&["audit"])["log_entries"], 4);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_an_outage_is_a_503_and_then_all_goes_on_unaided() {
    let hook = Webhook::start().await;
    let [first, second] = homes(&config(&hook));
    let working = first.serve();
    hook.set_hanging(true);
    send(&working, "is answered by the channel during the outage").await;
    in_time(hook.until(|all| all.len() == 1)).await;
    let other = second.serve();
    let feed = other.client(Role::Feed);
    let after = Some(feed.feed(&FeedQuery::default()).await.unwrap().next);

    let control =
        |args| assert!(Command::new(server_file("control")).args(args).status().unwrap().success());
    control(["stop", "--mode=fast"]);
    hook.set_hanging(false);
    let answer = other.client(Role::Agent).send_beacon(beacon("is refused").to_json()).await;
    control(["start", "--wait"]);
    assert!(
        matches!(&answer, Err(beacon_relay::client::Error::Refused(it)) if it.status == 503),
        "{answer:?}"
    );

    let query = FeedQuery { after, wait: Some(60.0), limit: None };
    let (page, _) = tokio::join!(feed.feed(&query), send(&working, "wakes the other's reader"));
    assert_eq!(page.unwrap().items.len(), 1);
    until_all_is_sent(&other).await;
    assert_eq!(hook.bodies().len(), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_nothing_is_sent_under_a_lease_that_has_run_out() {
    let hook = Webhook::start().await;
    let [home] = homes(&config(&hook));
    let (daemon, url) = (home.serve(), database::url_of(&home.path("")).unwrap());
    send(&daemon, "is sent under a live lease").await;
    until_all_is_sent(&daemon).await;

    // Renewals now fail, so the workers go on without knowing whether the channel is theirs.
    let end_leases = "LOCK leases; UPDATE leases SET expires_at = '-infinity';
                      ALTER TABLE leases ADD CONSTRAINT ended CHECK (expires_at = '-infinity')";
    database::psql(&url, end_leases);
    send(&daemon, "has to wait").await;
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(hook.bodies().len(), 1);
    database::psql(&url, "ALTER TABLE leases DROP CONSTRAINT ended");
    until_all_is_sent(&daemon).await;
    assert_eq!(hook.bodies().len(), 2);
    assert!(daemon.terminate().1.contains("lease on channel hook has run out"));
}
