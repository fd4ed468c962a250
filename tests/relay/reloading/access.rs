//! Tokens and the public feed, for new requests and for those that are already waiting.

use beacon_relay::{
    client::{Client, api::FeedQuery},
    protocol::{Digest, Record},
};
use beacon_relay_testkit::sample::agent;
use futures_util::StreamExt;
use reqwest::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::*;
use crate::support::listed;

const OWN_TOKEN: &str = "a token of the author's own";

fn with_own_token(config: String) -> String {
    let entry = listed(&agent(AUTHOR), true);
    config.replace(&entry, &format!("{entry}token_sha256 = '{}'\n", Digest::of(OWN_TOKEN)))
}

fn holder(rig: &Rig) -> Client {
    Client::new(rig.url.parse().unwrap(), OWN_TOKEN).unwrap()
}

/// A connection on which `request` is waiting. The relay takes requests in order, so it has
/// answered the one before.
async fn waiting(rig: &Rig, request: &str) -> TcpStream {
    let mut connection = TcpStream::connect(rig.url.trim_start_matches("http://")).await.unwrap();
    let both = format!("GET /healthz HTTP/1.1\r\n\r\n{request}\r\nConnection: close\r\n\r\n");
    connection.write_all(both.as_bytes()).await.unwrap();
    let mut first = vec![];
    while !first.ends_with(b"ok\n") {
        first.push(connection.read_u8().await.unwrap());
    }
    connection
}

async fn answer_on(mut connection: TcpStream) -> String {
    let mut answer = String::new();
    in_time(connection.read_to_string(&mut answer)).await.unwrap();
    answer
}

#[tokio::test]
async fn a_feed_that_is_made_private_ends_the_long_polls_without_a_token_and_no_others() {
    let rig = Rig::start("[feed]\npublic = true\npublish = 'auto'", &[]).await;
    let (poll, token) = ("GET /v1/feed?wait=60 HTTP/1.1", rig.data_dir.token(Role::Feed).unwrap());
    let stranger = waiting(&rig, poll).await;
    let ally = waiting(&rig, &format!("{poll}\r\nAuthorization: Bearer {token}")).await;
    reload(&rig, |it| it.replace("public = true", "public = false")).await;
    assert_says(&answer_on(stranger).await, &["401", "withdrew"]);
    rig.hand_in(AUTHOR, "only for allies").await;
    assert_says(&answer_on(ally).await, &["200 OK", "only for allies"]);
    assert_eq!(rig.request(None, Method::GET, "/v1/feed").send().await.unwrap().status(), 401);
}

#[tokio::test]
async fn a_replaced_token_ends_its_streams_and_leaves_the_others_open() {
    let rig = Rig::start("", &[]).await;
    let old = rig.client(Role::Agent);
    let mut withdrawn = old.events(None).await.unwrap();
    let mut kept = rig.operator().events(None).await.unwrap();
    fs::remove_file(rig.path("agent.token")).unwrap();
    assert_eq!(rig.operator().reload().await.unwrap().changed, ["agent.token"]);

    let beacon = rig.send(&agent(AUTHOR), "with the new token").await;
    assert!(in_time(withdrawn.next()).await.is_none());
    assert_eq!(in_time(kept.next()).await.unwrap().unwrap().beacon_id, beacon.id());
    assert_says(&refusal(old.status().await), &["401"]);
}

#[tokio::test]
async fn the_operator_can_replace_the_token_that_asks_for_the_reload() {
    let rig = Rig::start("", &[]).await;
    let old = rig.operator();
    fs::write(rig.path("operator.token"), "short").unwrap();
    assert_says(&refusal(old.reload().await), &["409", "operator.token", "16 or more"]);
    fs::write(rig.path("operator.token"), "a new token for the operator\r\n").unwrap();
    assert_eq!(old.reload().await.unwrap().changed, ["operator.token"]);
    assert_says(&refusal(old.reload().await), &["401"]);
    assert!(rig.operator().reload().await.unwrap().changed.is_empty());
}

#[tokio::test]
async fn an_agents_own_token_hands_in_only_its_records_and_reads_what_the_agent_token_does() {
    let rig = Rig::start("", &[]).await;
    reload(&rig, with_own_token).await;
    let (client, own, other) =
        (holder(&rig), rig.signed(AUTHOR, "own"), rig.signed(LOCALS[0], "other"));
    client.send_beacon(own.to_json()).await.unwrap();
    assert_says(&refusal(client.send_beacon(other.to_json()).await), &["403", "only its own"]);
    for number in [LOCALS[0], ALLIES[0]] {
        let echo = rig.signed_echo(&own, number).to_json();
        assert_says(&refusal(client.send_echo(own.id(), echo).await), &["403"]);
    }
    let lines = [rig.signed(AUTHOR, "in a line"), other].map(Record::Beacon);
    let results = client.send_all(&lines).await.unwrap();
    assert_eq!(results.iter().map(|it| it.status).collect::<Vec<_>>(), [201, 403]);

    assert_eq!(client.feed(&FeedQuery::default()).await.unwrap().items.len(), 2);
    client.beacon(own.id_as_spelled()).await.unwrap();
    assert_says(&refusal(client.reload().await), &["403"]);
    assert_says(&refusal(client.aside().await), &["403"]);

    let mut events = client.events(None).await.unwrap();
    reload(&rig, |it| it.replace("token_sha256", "# token_sha256")).await;
    assert!(in_time(events.next()).await.is_none());
    assert_says(&refusal(client.status().await), &["401"]);
}
