//! The json channel against receivers, feeds and static files on loopback.

use std::{
    collections::HashMap,
    convert::Infallible,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::Body,
    extract::Query,
    http::{HeaderMap, StatusCode},
    response::IntoResponse,
    routing::get,
};
use beacon_relay_channel::{BroadcastChannel, Fault, Listen, Outgoing, Progress, async_trait};
use beacon_relay_testkit::{
    Server, TestClock, Webhook,
    conformance::{self, catch_up, publish},
    sample,
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

fn connect(options: Value) -> Arc<dyn BroadcastChannel> {
    beacon_relay_json::json(&sample::setup(1, options, TestClock::manual())).unwrap()
}

fn beacon() -> Outgoing {
    sample::outgoing_beacon(&sample::beacon(&sample::agent(1), "no", TestClock::START))
}

/// Serves what was POSTed to it as a feed, two documents a page.
struct Board(Server);

impl Board {
    async fn start() -> Self {
        let posted: Arc<Mutex<Vec<Value>>> = Arc::default();
        let stored = posted.clone();
        let feed = move |Query(query): Query<HashMap<String, String>>| async move {
            let after: usize = query.get("after").map_or(0, |it| it.parse().unwrap());
            let items: Vec<Value> =
                posted.lock().unwrap().iter().skip(after).take(2).cloned().collect();
            Json(json!({"next": after + items.len(), "items": items}))
        };
        let store = move |Json(mut document): Json<Value>| async move {
            document["published_at"] = json!(TestClock::START);
            stored.lock().unwrap().push(document);
        };
        Self(Server::start(Router::new().route("/", get(feed).post(store))).await)
    }
}

#[async_trait]
impl conformance::Place for Board {
    async fn publisher(&self) -> Arc<dyn BroadcastChannel> {
        connect(json!({"url": self.0.url}))
    }

    async fn listener(&self) -> Arc<dyn BroadcastChannel> {
        connect(json!({"feed_url": self.0.url}))
    }

    fn now(&self) -> Timestamp {
        TestClock::START
    }
}

#[tokio::test]
async fn conforms() {
    conformance::check(&Board::start().await).await;
}

#[tokio::test]
async fn a_feeds_times_are_believed_only_when_the_operator_says_so() {
    let board = Board::start().await;
    publish(&*connect(json!({"url": board.0.url})), &beacon()).await.unwrap();
    for (trust_times, stamp) in [(false, None), (true, Some(TestClock::START))] {
        let channel = connect(json!({"feed_url": board.0.url, "trust_times": trust_times}));
        assert_eq!(catch_up(&*channel, &mut Listen::default()).await.unwrap()[0].stamped_at, stamp);
    }
}

#[tokio::test]
async fn a_feed_that_does_not_hold_its_answer_is_polled_and_not_hammered() {
    let board = Board::start().await;
    let (channel, mut request) = (connect(json!({"feed_url": board.0.url})), Listen::default());
    catch_up(&*channel, &mut request).await.unwrap();
    request.wait = true;
    for progress in [Progress::Live, Progress::CaughtUp] {
        assert_eq!(channel.listen(&request).await.unwrap().progress, progress);
    }
}

#[tokio::test]
async fn each_answer_is_classified_and_every_attempt_has_the_same_key() {
    let (hook, outgoing) = (Webhook::start().await, beacon());
    let channel = connect(json!({"url": hook.url, "token": "a token"}));
    for (status, retry_after, fault) in [
        (429, Some("1.5"), Fault::WaitUntil(TestClock::START + SignedDuration::from_millis(1500))),
        (
            503,
            Some("Thu, 28 May 2026 21:00:00 GMT"),
            Fault::WaitUntil("2026-05-28T21:00:00Z".parse().unwrap()),
        ),
        (429, None, Fault::Retry),
        (500, None, Fault::Unknown),
        (422, None, Fault::Refused),
        (401, None, Fault::Misconfigured),
        (302, None, Fault::Misconfigured),
    ] {
        hook.answer_next(status, retry_after);
        assert_eq!(publish(&*channel, &outgoing).await.unwrap_err().fault, fault, "{status}");
    }
    publish(&*channel, &outgoing).await.unwrap();
    assert_eq!(hook.requests().len(), 8);
    for request in hook.requests() {
        assert_eq!(request.headers["idempotency-key"], outgoing.key.to_string());
        assert_eq!(request.headers["authorization"], "Bearer a token");
    }
}

#[tokio::test]
async fn a_secret_in_the_url_is_in_no_error_or_locator() {
    let hook = Webhook::start().await;
    let locator =
        publish(&*connect(json!({"url": format!("{}/hush", hook.url)})), &beacon()).await.unwrap();
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://user:hush@{}/hush?key=hush", closed.local_addr().unwrap());
    let channel = connect(json!({"url": url, "feed_url": url}));
    let errors = [
        publish(&*channel, &beacon()).await.unwrap_err(),
        channel.listen(&Listen::default()).await.unwrap_err(),
    ];
    assert!(
        errors.iter().all(|it| it.fault == Fault::Retry && it.message.contains("refused")),
        "{errors:?}"
    );
    assert!(!format!("{locator:?} {errors:?}").contains("hush"));
}

#[tokio::test]
async fn a_static_file_is_fetched_again_only_when_it_has_changed() {
    let version = Arc::new(Mutex::new("\"1\""));
    let (served, bodies_sent) = (version.clone(), Arc::new(Mutex::new(0)));
    let counter = bodies_sent.clone();
    let file = move |headers: HeaderMap| async move {
        let etag = *served.lock().unwrap();
        if headers.get("if-none-match").is_some_and(|known| known == etag) {
            return StatusCode::NOT_MODIFIED.into_response();
        }
        *counter.lock().unwrap() += 1;
        ([("etag", etag)], beacon().document).into_response()
    };
    let server = Server::start(Router::new().route("/", get(file))).await;
    let (channel, mut request) = (connect(json!({"feed_url": server.url})), Listen::default());
    let mut heard = vec![];
    for etag in ["\"1\"", "\"1\"", "\"2\""] {
        *version.lock().unwrap() = etag;
        heard.push(catch_up(&*channel, &mut request).await.unwrap().len());
    }
    assert_eq!((heard, *bodies_sent.lock().unwrap()), (vec![1, 0, 1], 2));
}

#[tokio::test]
async fn an_answer_of_200_megabytes_with_no_length_is_dropped_at_the_limit() {
    let chunks =
        || futures_util::stream::iter((0..200).map(|_| Ok::<_, Infallible>(vec![b' '; 1 << 20])));
    let server = Server::start(
        Router::new().route("/", get(move || async move { Body::from_stream(chunks()) })),
    )
    .await;
    let error =
        connect(json!({"feed_url": server.url})).listen(&Listen::default()).await.unwrap_err();
    assert!(error.message.contains("limit of 16384 KiB"), "{error}");
}

#[tokio::test]
async fn a_web_page_is_an_error_and_not_a_file_of_documents() {
    let server =
        Server::start(Router::new().route("/", get(|| async { "<html>Sign in</html>" }))).await;
    let error =
        connect(json!({"feed_url": server.url})).listen(&Listen::default()).await.unwrap_err();
    assert!(error.message.contains("feed_url"), "{error}");
}

#[tokio::test]
async fn a_redirect_does_not_tell_the_feeds_address_to_its_target() {
    let echo_referer = |headers: HeaderMap| async move { format!("{:?}", headers.get("referer")) };
    let target = Server::start(Router::new().route("/", get(echo_referer))).await;
    let moved = axum::response::Redirect::temporary(&target.url);
    let feed = Server::start(Router::new().route("/secret", get(|| async { moved }))).await;
    let channel = connect(json!({"feed_url": format!("{}/secret", feed.url)}));
    assert_eq!(channel.listen(&Listen::default()).await.unwrap().items[0].bytes, "None");
}
