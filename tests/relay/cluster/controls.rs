//! The operator's controls, across processes.

use super::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_a_pause_holds_in_every_process_and_any_of_them_can_end_it() {
    let hook = Webhook::start().await;
    let [one, two] = homes(&config(&hook));
    let first = one.serve();
    send(&first, "shows that the first process does the sending").await;
    until_all_is_sent(&first).await;
    let second = two.serve();
    two.stdout(&["pause"]);
    for daemon in [&first, &second] {
        send(daemon, "waits").await;
        assert!(hook_status(daemon).await.unwrap().paused);
    }
    assert_eq!(hook_status(&first).await.unwrap().pending, 2);
    let published = async || whole_feed(&second.client(Role::Feed)).await.len();
    assert_eq!((hook.bodies().len(), published().await), (1, 1));
    two.stdout(&["resume"]);
    until(async || (hook.bodies().len(), published().await) == (3, 3)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_a_backup_is_restored_and_moved_into_an_empty_database() {
    let hook = Webhook::start().await;
    let [home] = homes(&config(&hook));
    let daemon = home.serve();
    home.stdout(&["pause", "hook"]);
    let reasons = (0..600).map(|number| format!("{number} {}", sample::AWKWARD_REASON));
    let records: Vec<_> =
        reasons.map(|it| beacon_relay::protocol::Record::Beacon(beacon(&it))).collect();
    daemon.client(Role::Agent).send_all(&records).await.unwrap();
    assert_eq!(home.json(&["backup", "b.tar"])["from_postgresql"], true);

    let other = Home::new().on_sqlite();
    assert!(
        other.stdout(&["restore", home.path("b.tar").to_str().unwrap()]).contains("move-store")
    );
    database::share(&database::new_schema(), &other.path(""));
    other.stdout(&["move-store"]);
    other.stdout(&["audit"]);
    assert_eq!(other.stdout(&["export"]), home.stdout(&["export"]));
    let restored = hook_status(&other.serve()).await.unwrap();
    assert_eq!((restored.paused, restored.pending), (true, 600));
}
