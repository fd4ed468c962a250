//! Faults that people meet when they run a relay.

use std::fs;

use beacon_relay::config::DEFAULT;
use beacon_relay_testkit::sample;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::*;
use crate::support::{channel, documents_in, listed};

#[tokio::test]
async fn a_refused_connection_is_named_and_the_secrets_of_its_url_are_nowhere() {
    // Bound and not listening, so connections are refused and nobody else gets the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://me:hunter2@{}/hunter2?key=hunter2", socket.local_addr().unwrap());
    let secret = "hunter2-hunter2-hunter2";
    let config = [
        format!("[contact]\nurl = {{ env = 'HOOK' }}\ntoken = '{secret}'\n"),
        channel("hook", "json", &[json!({"url": url, "secret": secret, "publish": "auto"})]),
        channel("ally", "json", &[json!({"feed_url": url, "token": secret, "publish": "off"})]),
        channel("held", "directory", &[json!({"path": "held", "publish": "review"})]),
    ];
    let home = Home::with_config(&config.concat());
    let daemon = home.serve_with(&[("HOOK", &url)]);
    let id = sent(&home, "No.");
    until_status(&daemon, |it| it.channels.iter().filter(|it| !it.healthy).count() == 3).await;

    let status = home.stdout(&["status"]);
    for name in ["hook", "ally", "contact"] {
        let line = status.lines().find(|line| line.starts_with(name)).unwrap();
        assert_says(line, &["failing", "refused"]);
    }
    let check = home.command(&["check"]).env("HOOK", &url).output().unwrap();
    assert_eq!(check.status.code(), Some(1));
    let mut everything = vec![status, format!("{check:?}"), home.stdout(&["export"])];
    for command in [&["status"][..], &["show", &id], &["aside"], &["evidence", &id]] {
        everything.push(home.json(command).to_string());
    }
    for file in ["relay.db", "relay.db-wal"] {
        everything.push(String::from_utf8_lossy(&fs::read(home.path(file)).unwrap()).into());
    }
    let (_, log) = daemon.terminate();
    assert_says(&log, &["hook", "refused"]);
    for (index, text) in everything.iter().chain([&log]).enumerate() {
        assert!(!text.contains("hunter2"), "output {index} holds the secret");
    }
}

#[tokio::test]
async fn the_hosts_time_zone_moves_no_window_and_no_timestamp() {
    let zone = [("TZ", "Asia/Kolkata")];
    let agents = [1, 2, 3].map(sample::agent);
    let listing: String = agents.iter().map(|agent| listed(agent, true)).collect();
    let home = Home::with_config(&format!("[escalation]\ngrace = '1h'\n{listing}"));
    let daemon = home.serve_with(&zone);
    let run =
        |args: &[&str]| printed(&home.command(args).arg("--json").envs(zone).output().unwrap(), 0);

    let signed_at = Timestamp::now() - SignedDuration::from_mins(31);
    let beacon = sample::beacon(&agents[0], "No.", signed_at);
    let client = daemon.client(Role::Agent);
    client.send_beacon(beacon.to_json()).await.unwrap();
    for (agent, seconds, why) in [(&agents[1], 1799, "counted"), (&agents[2], 1801, "signed_late")]
    {
        let echo = sample::echo(&beacon, agent, signed_at + SignedDuration::from_secs(seconds));
        home.write("echo.json", echo.to_json());
        assert_eq!(run(&["send", "echo.json"])["why"], why);
    }
    assert_eq!(run(&["list", "--since", "1h"])["items"][0]["counted"], 1);
    assert_eq!(run(&["list", "--since", "30m"])["items"], json!([]));

    let before = Timestamp::now().as_second();
    let stamp = string(&run(&send("Now.", &["--print"]))["beacon"]["timestamp"]);
    let second = stamp.parse::<Timestamp>().unwrap().as_second();
    assert!(stamp.ends_with('Z') && (before..=Timestamp::now().as_second()).contains(&second));
}

#[tokio::test]
async fn fifty_submissions_in_parallel_beside_readers_are_all_stored() {
    let home = Home::with_config(&DEFAULT.replace("archive = true", "poll = '10ms'"));
    let daemon = home.serve();
    let start = |args: &[&str]| {
        home.command(args).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let mut children = vec![];
    for number in 0..50 {
        children.push(start(&send(&format!("Refusal {number}"), &[])));
        // `list` asks the relay, and `export` opens the store beside it.
        children.extend(
            (number % 5 == 0).then(|| [start(&["list"]), start(&["export"])]).into_iter().flatten(),
        );
    }
    for child in children {
        assert_eq!(complaint(child.wait_with_output().unwrap(), 0), "");
    }
    until_delivered(&daemon).await;
    assert_eq!(home.json(&["list", "--limit", "100"])["items"].as_array().unwrap().len(), 50);
    assert_eq!(documents_in(&home.path("archive")).len(), 50);
}
