//! Reloading and the log, with the real binary.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::Value;

use super::*;

const FILES: &str = "[channels.files]\nkind = 'directory'\npath = 'files'\npublish = 'auto'\n";

#[tokio::test]
async fn sighup_and_the_command_reload_and_a_bad_file_changes_nothing() {
    let home = Home::with_config("");
    let daemon = home.serve_with(&[("BEACON_RELAY_NO_WATCH", "1")]);
    let client = daemon.client(Role::Operator);
    home.write("config.toml", FILES);
    daemon.signal("HUP");
    until(async || client.status().await.unwrap().channels.len() == 2).await;
    assert_says(&home.stdout(&["reload"]), &["Nothing changed"]);

    home.write("config.toml", "[escalation]\nthreshold = 2\n[contact]\nurl = \"hunter2");
    assert_says(&home.failure(&["reload"]), &["not reloaded", "line 4"]);
    assert_says(&home.stdout(&["status"]), &["NOT RELOADED", "line 4", "files"]);

    home.write("config.toml", "listen = '127.0.0.1:1'");
    assert_says(&home.stdout(&["reload"]), &["Changed: channels.files", "restart applies: listen"]);
    let status = home.stdout(&["status"]);
    assert!(status.contains("Needs a restart") && !status.contains("NOT RELOADED"), "{status}");

    let (ended, log) = daemon.terminate();
    assert!(ended.success() && !log.contains("hunter2"), "{log}");
    assert_says(&log, &["changed: channels.files", "stays in force", "line 4", "only a restart"]);
}

#[tokio::test]
async fn a_change_of_the_file_is_enough() {
    let home = Home::new();
    let daemon = home.serve();
    home.write("config.toml", FILES);
    let client = daemon.client(Role::Operator);
    until(async || client.status().await.unwrap().channels[1].name == "files").await;
}

#[test]
fn every_line_of_a_json_log_is_an_object_even_when_the_start_fails() {
    let home = Home::new();
    let args = ["serve", "--listen", "127.0.0.1:0", "--log-format", "json"];
    let mut command = home.command(&args);
    let mut child =
        command.env("BEACON_RELAY_LOG", "trace").stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut log: Vec<String> = vec![];
    for line in lines {
        if line.contains("listening on") {
            log.extend(
                String::from_utf8(home.run(&args).stderr).unwrap().lines().map(String::from),
            );
            child.kill().unwrap();
        }
        log.push(line);
    }
    child.wait().unwrap();
    let entries: Vec<Value> =
        log.iter().map(|line| serde_json::from_str(line).expect(line)).collect();
    for entry in &entries {
        entry["timestamp"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
        assert!(entry["target"].as_str().unwrap().starts_with("beacon_relay"), "{entry}");
    }
    let error = entries.iter().find(|entry| entry["level"] == "ERROR").unwrap();
    assert_says(error["message"].as_str().unwrap(), &["another beacon-relay"]);
}
