//! What processes that share a store see of one another.

use beacon_relay::client::api::EventKind;
use futures_util::{StreamExt, future::join_all};

use super::*;
use crate::support::{count, documents_in};

#[tokio::test]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_echoes_through_other_processes_escalate_once_and_each_post_appears_once() {
    let (hook, contact) = (Webhook::start().await, Webhook::start().await);
    let archive = tempfile::tempdir().unwrap();
    let archive_keys = json!({"path": archive.path(), "publish": "auto", "archive": true});
    let config = [
        config(&hook),
        channel("archive", "directory", &[archive_keys]),
        format!("[contact]\nurl = \"{}\"\n", contact.url),
        "[escalation]\nwindow = \"5s\"\ngrace = \"1s\"\n".into(),
    ];
    let homes = homes::<3>(&config.concat());
    let daemons = homes.each_ref().map(Home::serve);
    let clients = daemons.each_ref().map(|daemon| daemon.client(Role::Agent));
    let streams = join_all(clients.iter().map(|client| client.events(None))).await;

    let beacon = send(&daemons[2], sample::AWKWARD_REASON).await;
    for (agent, client) in [(2, &clients[0]), (3, &clients[1]), (4, &clients[0])] {
        let echo = sample::echo(&beacon, &sample::agent(agent), Timestamp::now());
        assert!(client.send_echo(beacon.id(), echo.to_json()).await.unwrap().counts);
    }
    for stream in streams {
        let mut stream = stream.unwrap();
        for id in 1.. {
            let event = in_time(stream.next()).await.unwrap().unwrap();
            assert_eq!(event.id, id);
            if event.event == EventKind::Escalated {
                break;
            }
        }
    }
    until(async || {
        let status = daemons[1].client(Role::Operator).status().await.unwrap();
        status.channels.iter().all(|channel| channel.pending == 0)
    })
    .await;

    let feeds = join_all(clients.iter().map(whole_feed)).await;
    assert!(feeds.iter().all(|feed| *feed == feeds[0]));
    daemons.into_iter().for_each(|daemon| assert!(daemon.terminate().0.success()));
    let kinds =
        |place: &[Value]| ["beacon", "echo", "summary", "evidence"].map(|it| count(place, it));
    assert_eq!(kinds(&feeds[0]), [1, 3, 1, 0]);
    assert_eq!(kinds(&hook.bodies()), [1, 3, 1, 0]);
    assert_eq!(kinds(&documents_in(archive.path())), [1, 3, 1, 1]);
    let [notice] = &contact.bodies()[..] else { panic!("{:?}", contact.bodies()) };
    assert_eq!(notice["event"], "escalated");
    assert_eq!(homes[1].json(&["audit"])["log_entries"], 4);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_one_beacon_handed_to_three_processes_at_once_is_created_once() {
    let hook = Webhook::start().await;
    let homes = homes::<3>(&config(&hook));
    // They also start at once, on a database that has no store yet.
    let daemons = std::thread::scope(|threads| {
        homes.each_ref().map(|home| threads.spawn(|| home.serve())).map(|it| it.join().unwrap())
    });
    let token = std::fs::read_to_string(homes[0].path("agent.token")).unwrap();
    let http = beacon_relay::channel::http::client_builder().build().unwrap();
    for round in 0..25 {
        let document = beacon(&format!("round {round}")).to_json();
        let hand_in = async |daemon: &Daemon| {
            let request = http.post(format!("{}/v1/beacons", daemon.url)).bearer_auth(token.trim());
            let request = request.header("content-type", "application/json").body(document.clone());
            request.send().await.unwrap().status().as_u16()
        };
        let mut statuses = join_all(daemons.iter().map(hand_in)).await;
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 200, 201]);
    }
    until_all_is_sent(&daemons[0]).await;
    assert_eq!(hook.bodies().len(), 25);
    assert_eq!(homes[2].json(&["audit"])["log_entries"], 25);
}

#[tokio::test]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_a_process_with_another_key_or_token_is_refused_by_the_file_name() {
    let [first, second] = homes(&listed(&sample::agent(1), true));
    let _running = first.serve();
    for file in ["node.key", "feed.token", "agent.token", "operator.token"] {
        std::fs::remove_file(second.path(file)).unwrap();
        let said = second.failure(&["serve", "--listen", "127.0.0.1:0"]);
        assert!(said.contains(&format!("{file} differs")), "{said}");
        if file == "node.key" {
            assert!(second.failure(&["evidence", "00000000"]).contains("node.key differs"));
        }
        second.write(file, std::fs::read(first.path(file)).unwrap());
    }
    send(&second.serve(), "now it is let in").await;

    // The documented way to replace a token.
    let url = database::url_of(&first.path("")).unwrap();
    database::psql(&url, "DELETE FROM fingerprints WHERE file = 'agent.token'");
    std::fs::remove_file(second.path("agent.token")).unwrap();
    send(&second.serve(), "with a new token").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL; .ci/live/postgres runs it"]
async fn live_postgres_every_process_shows_the_health_that_the_working_one_sees() {
    let hook = Webhook::start().await;
    let [first, second] = homes(&config(&hook));
    let working = first.serve();
    send(&working, "shows who works the channel").await;
    until_all_is_sent(&working).await;
    let other = second.serve();

    (0..3).for_each(|_| hook.answer_next(503, Some("2")));
    send(&other, "is held up").await;
    let cause = async || hook_status(&other).await.unwrap().last_error;
    until(async || cause().await.is_some_and(|it| it.contains("503"))).await;
    until(async || hook_status(&other).await.unwrap().healthy).await;
    assert_eq!(hook.bodies().len(), 2);

    let other_log = other.terminate().1;
    assert!(!other_log.contains("lease on channel hook"), "{other_log}");
    assert!(working.terminate().0.success());
    let live = "SELECT COUNT(*) FROM leases WHERE expires_at > now()";
    assert_eq!(database::psql(&database::url_of(&first.path("")).unwrap(), live), "0");
}
