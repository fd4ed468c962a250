//! Bodies that are too large, too deep, or made to take far more memory than bytes.

use std::convert::Infallible;

use axum::{Router, body::Body, routing::get};
use beacon_relay::client::Error;
use beacon_relay_testkit::Server;
use bytes::Bytes;
use futures_util::{future::join_all, stream};
use serde_json::json;

use super::*;
use crate::support::channel;

const HUGE: usize = 200_000_000;
const PIECE: usize = 50_000;
const MIB: usize = 1024 * 1024;

/// Sends `piece` over and over, and returns the answer's status and how many bytes were taken.
async fn post(relay: &Capped, head: String, piece: &str, times: usize) -> (u16, usize) {
    let mut socket = connection(&relay.daemon.url, &head).await;
    let (answer, mut body) = socket.split();
    let send = async {
        let mut sent = 0;
        while sent < times && body.write_all(piece.as_bytes()).await.is_ok() {
            sent += 1;
        }
        sent * piece.len()
    };
    tokio::join!(status_code(answer), send)
}

#[tokio::test(flavor = "multi_thread")]
async fn posts_of_200_mb_are_refused_early_whether_or_not_they_declare_their_length() {
    let relay = Capped::start("", "");
    let (token, spaces) = (relay.token(), " ".repeat(PIECE));
    let echoes = format!("POST /v1/beacons/{}/echoes", uuid::Uuid::new_v4());
    let framings = [
        (format!("Content-Length: {HUGE}\r\n"), spaces.clone()),
        ("Transfer-Encoding: chunked\r\n".into(), format!("{PIECE:x}\r\n{spaces}\r\n")),
    ];
    let routes = [
        (echoes.as_str(), None, "application/json"),
        ("POST /v1/beacons", Some(token.as_str()), "application/json"),
        ("POST /v1/beacons", Some(token.as_str()), "application/x-ndjson"),
    ];
    let mut posts = vec![];
    for (framing, piece) in &framings {
        for (route, token, content_type) in routes {
            let head =
                request_head(route, token, &format!("Content-Type: {content_type}\r\n{framing}"));
            // Twenty times the limit on JSON Lines would be over the cap.
            posts.extend((0..20).map(|_| post(&relay, head.clone(), piece, HUGE / PIECE)));
        }
    }
    let (answers, _) = tokio::join!(join_all(posts), relay.assert_agents_get_through());
    for (status, taken) in answers {
        assert!(status == 413 && taken < HUGE / 4, "{status} after {taken} bytes");
    }
    relay.assert_unharmed("120 posts of 200 MB").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn deep_nesting_is_refused_by_name() {
    let relay = Capped::start("", "");
    for opening in ["[", r#"{"a":"#] {
        let deep = format!(r#"{{"beacon":{}"#, opening.repeat(12_000));
        let answer = relay.daemon.client(Role::Agent).send_beacon(deep).await;
        assert!(
            matches!(&answer, Err(Error::Refused(it)) if it.status == 413 && it.detail.contains("16 deep")),
            "{answer:?}"
        );
    }
    relay.assert_unharmed("deep nesting").await;
}

/// An array of `element`s of about this size.
fn array_of(element: &str, bytes: usize) -> String {
    format!("[{}{element}]", format!("{element},").repeat(bytes / (element.len() + 1)))
}

/// A relay that watches each of these feeds at once, under its name.
async fn watching(feeds: Vec<(&str, String)>) -> (Capped, Server) {
    let piece = Ok::<_, Infallible>(Bytes::from(" ".repeat(PIECE)));
    let endless =
        async move || Body::from_stream(stream::iter(std::iter::repeat_n(piece, HUGE / PIECE)));
    let mut router = Router::new().route("/endless", get(endless));
    let mut names = vec!["endless"];
    for (name, body) in feeds {
        let body = Bytes::from(body);
        router = router.route(&format!("/{name}"), get(async move || body));
        names.push(name);
    }
    let server = Server::start(router).await;
    let keys = |name| json!({"feed_url": format!("{}/{name}", server.url), "publish": "off"});
    let channels: String = names.iter().map(|name| channel(name, "json", &[keys(name)])).collect();
    (Capped::start(&channels, ""), server)
}

/// Returns why the channel fails, or `None` once it has been read to its end.
async fn outcome_of_reading(relay: &Capped, name: &str) -> Option<String> {
    let client = relay.daemon.client(Role::Agent);
    let state = async || {
        client.status().await.unwrap().channels.into_iter().find(|it| it.name == name).unwrap()
    };
    until(async || matches!(state().await, it if !it.healthy || it.caught_up_at.is_some())).await;
    state().await.last_error
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watched_feed_of_200_mb_or_of_deep_nesting_is_refused_with_the_cause() {
    let deep = format!(
        r#"{{"items":[{{"beacon":{}{}}}],"next":null}}"#,
        "[".repeat(200_000),
        "]".repeat(200_000)
    );
    let crumbs = format!(r#"{{"items":{},"next":1}}"#, array_of("1", MIB));
    let wide = format!(r#"{{"beacon":{}}}"#, array_of("1", 100_000));
    let (relay, _server) = watching(vec![("deep", deep), ("wide", wide), ("crumbs", crumbs)]).await;
    assert!(outcome_of_reading(&relay, "endless").await.unwrap().contains("limit of 16384 KiB"));
    assert!(outcome_of_reading(&relay, "crumbs").await.unwrap().contains("100,000 items"));
    for (name, cause) in [("deep", "16 deep"), ("wide", "32768 values")] {
        assert_eq!(outcome_of_reading(&relay, name).await, None);
        let aside = relay.daemon.client(Role::Operator).aside().await.unwrap();
        assert!(aside.iter().any(|it| it.cause.contains(cause)), "{aside:?}");
    }
    relay.assert_unharmed("a feed of 200 MB").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an optimised build; .ci/long.d/floods runs it"]
async fn long_flood_of_feeds_that_are_within_the_limit_and_all_crumbs() {
    let (page, document) = (16 * MIB - 100, MIB - 2000);
    let beacon = beacon_by(&author()).to_json();
    let with_crumbs =
        beacon.replace(r#""echoes":[]"#, &format!(r#""echoes":{}"#, array_of("1", document)));
    assert_ne!(beacon, with_crumbs);
    let objects = format!(r#"{{"beacon":{}}}"#, array_of(r#"{"":{"":{"":0}}}"#, document));
    let feeds = [
        ("items", format!(r#"{{"items":{},"next":1}}"#, array_of("1", page)), true),
        ("cursor", format!(r#"{{"items":[],"next":{}}}"#, array_of("1", page)), true),
        ("array", array_of("1", page), false),
        ("nesting", "[".repeat(page), false),
        ("echoes", format!("{with_crumbs}\n").repeat(3), false),
        ("objects", format!("{objects}\n").repeat(15), false),
    ];
    for (name, body, is_refused) in feeds {
        let (relay, _server) = watching(vec![(name, body.clone()), ("twin", body)]).await;
        relay.assert_agents_get_through().await;
        for name in [name, "twin"] {
            let error = outcome_of_reading(&relay, name).await;
            assert_eq!(error.as_ref().map(|it| it.contains("limit")), is_refused.then_some(true));
        }
        relay.assert_unharmed(&format!("two feeds of crumbs as {name}")).await;
    }
}
