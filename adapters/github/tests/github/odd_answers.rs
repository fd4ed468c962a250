//! Answers that a healthy GitHub never gives, from servers made for the purpose.

use std::convert::Infallible;

use axum::{Json, Router, body::Body, response::Redirect, routing::any};
use beacon_relay_channel::{Fault, Listen};
use beacon_relay_testkit::{Server, TestClock, sample};
use bytes::Bytes;
use serde_json::json;

use crate::rig::{Channel, Forum, Rig, failure};

fn channel_to(url: &str, forum: Forum, token: Option<&str>) -> Channel {
    forum.factory()(&sample::setup(0, forum.options(url, token), TestClock::skipping())).unwrap()
}

#[tokio::test]
async fn an_odd_entry_spoils_no_page() {
    let comment = |id: u64| json!({ "id": id, "body": "text", "issue_url": "/issues/1", "updated_at": "2026-05-28T00:30:00Z" });
    let mut without_body = comment(2);
    without_body.as_object_mut().unwrap().remove("body");
    let page = json!([comment(1), null, { "id": "x" }, without_body, comment(u64::MAX)]);
    let server = Server::start(Router::new().fallback(any(Json(page)))).await;
    let page = channel_to(&server.url, Forum::Issues, None).listen(&Listen::default()).await;
    assert_eq!(page.unwrap().items.len(), 2);
}

#[tokio::test]
async fn an_endless_answer_is_cut_off() {
    let chunk = Ok::<_, Infallible>(Bytes::from(vec![b' '; 1 << 20]));
    let endless = move || async move { Body::from_stream(futures_util::stream::repeat(chunk)) };
    let server = Server::start(Router::new().fallback(endless)).await;
    let page = channel_to(&server.url, Forum::Issues, None).listen(&Listen::default()).await;
    assert!(page.unwrap_err().message.contains("larger than the limit"));
}

#[tokio::test]
async fn a_success_that_cannot_be_read_leaves_the_post_in_doubt() {
    let server = Server::start(Router::new().fallback(any("<html>Welcome</html>"))).await;
    let outgoing = Rig::new(Forum::Gists).await.outgoing("in doubt");
    let error = failure(&channel_to(&server.url, Forum::Gists, Some("token")), &outgoing).await;
    assert_eq!(error.fault, Fault::Unknown);
}

#[tokio::test]
async fn a_redirect_to_another_host_is_not_followed() {
    let other = Rig::new(Forum::Gists).await;
    let redirect = Redirect::temporary(&format!("{}/gists", other.github.url));
    let server = Server::start(Router::new().fallback(any(redirect))).await;
    let error =
        failure(&channel_to(&server.url, Forum::Gists, Some("token")), &other.outgoing("x")).await;
    assert_eq!((error.fault, other.github.request_count()), (Fault::Misconfigured, 0));
}

#[tokio::test]
async fn a_refused_connection_posted_nothing_and_shows_no_token() {
    // Bound, so that the port is nobody else's, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let channel = channel_to(
        &format!("http://{}", socket.local_addr().unwrap()),
        Forum::Gists,
        Some("s3cret"),
    );
    let error = failure(&channel, &Rig::new(Forum::Gists).await.outgoing("x")).await;
    assert_eq!(error.fault, Fault::Retry);
    assert!(
        error.message.contains("refused") && !format!("{error:?}").contains("s3cret"),
        "{error}"
    );
}
