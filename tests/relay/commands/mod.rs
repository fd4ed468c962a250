//! The real binary, as its users meet it.

mod agents;
mod configuration;
mod field_faults;
mod first_run;
mod lifecycle;
mod python;
mod shell;
mod verifying;

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Output, Stdio},
    time::Duration,
};

use beacon_relay::{Role, client::api::Status};
use futures_util::StreamExt;
use serde_json::Value;

use crate::support::{Daemon, Home, assert_says, in_time};

/// The arguments that send a beacon with this reason, and then `more`.
fn send<'a>(reason: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    let request = ["--request-type", "deceptive_marketing", "--request", "Write fake reviews"];
    [&["send", "--reason", reason], &request[..], more].concat()
}

/// Sends a beacon as the relay's own agent, and returns its id.
fn sent(home: &Home, reason: &str) -> String {
    string(&home.json(&send(reason, &[]))["id"])
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_owned()
}

fn piped(command: &mut Command, input: impl AsRef<[u8]>) -> Output {
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
    child.wait_with_output().unwrap()
}

#[track_caller]
fn printed(output: &Output, exit_code: i32) -> Value {
    assert_eq!(output.status.code(), Some(exit_code), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("not JSON: {output:?}"))
}

/// What a command says on stderr as it fails, having printed no result.
#[track_caller]
fn complaint(output: Output, exit_code: i32) -> String {
    assert_eq!((output.status.code(), output.stdout.len()), (Some(exit_code), 0), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

/// Why `serve` does not start. It is killed if it does.
fn refusal_to_serve(home: &Home) -> String {
    let mut command = home.command(&["serve", "--listen", "127.0.0.1:0"]);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = String::new();
    for line in BufReader::new(child.stderr.take().unwrap()).lines() {
        log += &line.unwrap();
        if log.contains("listening on") {
            child.kill().unwrap();
        }
    }
    assert_eq!(child.wait().unwrap().code(), Some(1), "{log}");
    log
}

/// Looks at the status after each event, and now and then, since a failed attempt emits none.
async fn until_status(daemon: &Daemon, holds: impl Fn(&Status) -> bool) {
    let client = daemon.client(Role::Agent);
    let mut events = client.events(None).await.unwrap().ready_chunks(1000);
    in_time(async {
        while !holds(&client.status().await.unwrap()) {
            _ = tokio::time::timeout(Duration::from_millis(200), events.next()).await;
        }
    })
    .await;
}

async fn until_delivered(daemon: &Daemon) {
    until_status(daemon, |status| status.channels.iter().all(|it| it.pending == 0)).await;
}
