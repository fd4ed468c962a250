//! `move-store`

use beacon_relay::protocol::escalation::State;

use super::*;

#[tokio::test]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_a_moved_store_keeps_its_log_its_cursors_and_what_it_still_owes() {
    let (hook, url) = (Webhook::start().await, database::new_schema());
    let ally_home = Home::with_config(&listed(&sample::agent(1), true));
    let ally = ally_home.serve();
    let ally_token = std::fs::read_to_string(ally_home.path("feed.token")).unwrap();
    let follow = json!({"feed_url": format!("{}/v1/feed", ally.url), "token": ally_token.trim(), "publish": "off"});
    let config = [
        config(&hook),
        channel("ally", "json", &[follow]),
        "[escalation]\nwindow = \"3s\"\ngrace = \"1s\"\n".into(),
    ];
    let config = config.concat();
    let home = Home::with_config(&config).on_sqlite();

    let daemon = home.serve();
    let client = daemon.client(Role::Agent);
    let escalated = send(&daemon, sample::AWKWARD_REASON).await;
    for agent in 2..=4 {
        let echo = sample::echo(&escalated, &sample::agent(agent), Timestamp::now());
        client.send_echo(escalated.id(), echo.to_json()).await.unwrap();
    }
    let heard = send(&ally, "is heard before the move").await;
    until(async || client.beacon(heard.id_as_spelled()).await.is_ok()).await;
    in_time(hook.until(|all| all.iter().any(|it| it.body.get("summary").is_some()))).await;
    until_all_is_sent(&daemon).await;
    home.write("evidence.json", home.stdout(&["evidence", escalated.id_as_spelled()]));
    hook.set_hanging(true);
    let owed = send(&daemon, "is still owed at the move").await;
    home.write("status.json", home.stdout(&["status", "--json"]));
    let feed = whole_feed(&client).await;
    let after = Some(client.feed(&FeedQuery::default()).await.unwrap().next);
    // An export shows each beacon's state, which must not change between the two that are compared.
    let state = async || client.beacon(owed.id_as_spelled()).await.unwrap().overview.state;
    until(async || state().await == State::Closed).await;
    let export = home.stdout(&["export"]);

    assert!(home.failure(&["move-store"]).contains("set database_url"));
    home.write("database.url", &url);
    home.write("config.toml", format!("database_url = {{ file = \"database.url\" }}\n{config}"));
    assert!(home.failure(&["move-store"]).contains("stop it first"));
    drop(daemon);
    hook.set_hanging(false);
    assert!(home.failure(&["serve"]).contains("move-store"));
    home.write("database.url", database::url_of(&ally_home.path("")).unwrap());
    assert!(home.failure(&["move-store"]).contains("already holds another store"));
    home.write("database.url", &url);
    assert_eq!(home.json(&["move-store"])["log_size"], 6);
    // As if it had been killed between the copy and the renaming.
    std::fs::rename(home.path("relay.db.moved"), home.path("relay.db")).unwrap();
    assert_eq!(home.json(&["move-store"])["log_size"], 6);

    assert_eq!(home.stdout(&["export"]), export);
    let cursor = "SELECT cursor FROM readers WHERE name = 'ally'";
    let ally_next = ally.client(Role::Feed).feed(&FeedQuery::default()).await.unwrap().next;
    assert!(database::psql(&url, cursor).contains(&ally_next));
    let posts_before = hook.bodies().len();
    let daemon = home.serve();
    let client = daemon.client(Role::Agent);
    until_all_is_sent(&daemon).await;
    assert_eq!(beacon_ids(&hook.bodies()[posts_before..]), [owed.id_as_spelled()]);
    assert_eq!(whole_feed(&client).await, feed);
    send(&daemon, "comes after the move").await;
    assert_eq!(
        client.feed(&FeedQuery { after, ..FeedQuery::default() }).await.unwrap().items.len(),
        1
    );

    home.stdout(&["verify", "evidence.json"]);
    let audit =
        home.json(&["audit", "--checkpoint", "evidence.json", "--checkpoint", "status.json"]);
    assert_eq!([&audit["log_entries"], &audit["checkpoints"]], [7, 2]);
    drop(daemon);
    home.write("config.toml", config);
    assert!(home.failure(&["serve"]).contains("was moved to PostgreSQL"));
}
