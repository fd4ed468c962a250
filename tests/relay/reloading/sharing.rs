//! Reloading one of two processes on a PostgreSQL store.

use beacon_relay::DataDir;
use beacon_relay_testkit::{Webhook, sample};
use jiff::Timestamp;

use super::*;
use crate::support::{channel, database, listed};

#[tokio::test]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_a_reload_keeps_or_hands_on_a_lease_and_replaces_a_token() {
    let (hook, author) = (Webhook::start().await, sample::agent(AUTHOR));
    let agents = listed(&author, true);
    let config =
        agents.clone() + &channel("hook", "json", &[json!({"url": hook.url, "publish": "auto"})]);
    let (url, [first, second]) =
        (database::new_schema(), [(); 2].map(|()| Home::with_config(&config)));
    DataDir::new(first.path("")).create().unwrap();
    for file in ["node.key", "feed.token", "agent.token", "operator.token"] {
        second.write(file, fs::read(first.path(file)).unwrap());
    }
    for home in [&first, &second] {
        database::share(&url, &home.path(""));
    }
    let lease =
        || database::psql(&url, "SELECT holder, term FROM leases WHERE duty = 'channel hook'");
    let holding = first.serve();
    until(async || !lease().is_empty()).await;
    let (other, held) = (second.serve(), lease());
    let delivers = async |count: usize| {
        let beacon = sample::beacon(&author, &count.to_string(), Timestamp::now());
        other.client(Role::Agent).send_beacon(beacon.to_json()).await.unwrap();
        in_time(hook.until(|posts| posts.len() == count)).await;
    };

    first.write("config.toml", config + "trust = 'anyone'\n");
    holding.client(Role::Operator).reload().await.unwrap();
    delivers(1).await;
    assert_eq!(lease(), held);

    first.write("config.toml", agents);
    first.write("feed.token", "a new token for the allies");
    holding.client(Role::Operator).reload().await.unwrap();
    delivers(2).await;
    assert_ne!(lease(), held);
    assert_eq!(hook.bodies().len(), 2);

    first.stdout(&["check"]);
    assert_says(&second.failure(&["check", "feed"]), &["feed.token differs"]);
}
