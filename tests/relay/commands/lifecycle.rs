//! Starting and stopping.

use std::fs;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_answers_an_open_long_poll_ends_an_event_stream_and_exits_0() {
    let home = Home::new();
    let daemon = home.serve();
    let mut events = daemon.client(Role::Agent).events(None).await.unwrap();
    // The relay takes up a pipelined request as soon as it has answered the one before.
    let token = fs::read_to_string(home.path("feed.token")).unwrap();
    let get =
        |path| format!("GET {path} HTTP/1.1\r\nAuthorization: Bearer {}\r\n\r\n", token.trim());
    let mut poll = TcpStream::connect(daemon.url.trim_start_matches("http://")).await.unwrap();
    poll.write_all((get("/healthz") + &get("/v1/feed?wait=60")).as_bytes()).await.unwrap();
    poll.read_u8().await.unwrap();
    home.stdout(&["status"]);

    let (status, log) = daemon.terminate();
    assert_eq!(status.code(), Some(0), "{log}");
    assert!(log.trim_end().ends_with("stopped") && !log.contains("WARN"), "{log}");
    let mut answers = String::new();
    in_time(poll.read_to_string(&mut answers)).await.unwrap();
    assert_says(&answers, &["HTTP/1.1 200 OK", r#"{"items":[]"#]);
    assert!(in_time(events.next()).await.is_none());
    assert!(!home.path("address").exists());
}

#[test]
fn a_second_relay_on_one_directory_is_refused_and_disturbs_nothing() {
    let home = Home::new();
    let _daemon = home.serve();
    assert_says(&refusal_to_serve(&home), &["another beacon-relay is using", "--data-dir"]);
    sent(&home, "The first still answers.");
}

#[test]
fn an_address_in_use_is_refused_with_the_fix() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let output = Home::new().run(&["serve", "--listen", &address]);
    assert_says(&complaint(output, 1), &["cannot listen on", &address, "--listen"]);
}

#[tokio::test]
async fn the_address_that_a_killed_relay_leaves_is_sent_no_token() {
    let home = Home::new();
    drop(home.serve());
    assert!(home.path("address").exists());
    let next_owner = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    home.write("address", format!("http://{}\n", next_owner.local_addr().unwrap()));
    assert_says(&complaint(home.run(&["status"]), 1), &["no relay is running"]);
}

fn stopped_home() -> Home {
    let home = Home::new().on_sqlite();
    let daemon = home.serve();
    sent(&home, "No.");
    daemon.terminate();
    home
}

#[test]
fn a_newer_or_damaged_store_is_refused_with_the_cause_and_left_as_it_is() {
    let home = stopped_home();
    let store = rusqlite::Connection::open(home.path("relay.db")).unwrap();
    store.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let sound = fs::read(home.path("relay.db")).unwrap();
    store.pragma_update(None, "user_version", 999).unwrap();
    drop(store);
    let newer = fs::read(home.path("relay.db")).unwrap();
    for (bytes, cause) in [
        (&newer[..], "a newer beacon-relay"),
        (&sound[..sound.len() / 2], "damaged"),
        (&[b'x'; 8192], "damaged"),
    ] {
        home.write("relay.db", bytes);
        assert_says(&refusal_to_serve(&home), &["relay.db", cause]);
        assert_says(&complaint(home.run(&["audit"]), 1), &[cause]);
        assert!(fs::read(home.path("relay.db")).unwrap() == bytes, "the store was written to");
    }
}

#[test]
fn a_lost_node_key_is_not_replaced_in_silence() {
    let home = stopped_home();
    fs::remove_file(home.path("node.key")).unwrap();
    assert_says(&refusal_to_serve(&home), &["node.key is missing", "restore it"]);
}
