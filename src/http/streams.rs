//! Answers that wait for a commit, the feed among them.

use std::{convert::Infallible, time::Duration};

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, Response, Sse, sse},
};
use beacon_relay_client::api::{FeedPage, FeedQuery, MAX_WAIT_SECONDS};
use futures_util::{Stream, StreamExt, future::OptionFuture};
use tokio::sync::Semaphore;

use super::{App, auth::Bearer, extract::Query};
use crate::{Refusal, Role, store::Topic};

/// Strangers queue among themselves, so that the outboxes and the agents still find a reader free.
static STRANGERS: Semaphore = Semaphore::const_new(1);

/// Asks again after each commit on `topic`, until the answer is not empty or `wait` is over.
pub async fn long_poll<T, F: Future<Output = Result<T, Refusal>>>(
    app: &App,
    topic: Topic,
    wait: Option<f64>,
    ask: impl Fn() -> F,
    is_empty: impl Fn(&T) -> bool,
) -> Result<Json<T>, Refusal> {
    let wait = Duration::try_from_secs_f64(wait.unwrap_or(0.0));
    let wait = wait.map_err(|_| {
        Refusal::new(400, "bad_query", "wait must be a number of seconds, 0 or more")
    })?;
    let wait = wait.min(Duration::from_secs(MAX_WAIT_SECONDS));
    let deadline = app.relay.clock().after(wait.try_into().unwrap_or_default());
    let mut commits = app.relay.store.signals.subscribe(topic);
    loop {
        let answer = ask().await?;
        if !is_empty(&answer) || wait.is_zero() {
            return Ok(Json(answer));
        }
        tokio::select! {
            biased;
            () = app.stop.cancelled() => return Ok(Json(answer)),
            () = app.relay.clock().sleep_until(deadline) => return Ok(Json(answer)),
            _ = commits.changed() => {}
        }
    }
}

/// The documents that this relay published, in order. Needs no token while the feed is public.
#[utoipa::path(get, path = "/v1/feed", params(FeedQuery), security((), ("token" = [])), responses((status = 200, body = FeedPage), Refusal))]
pub async fn feed(
    State(app): State<App>,
    bearer: Bearer,
    Query(query): Query<FeedQuery>,
) -> Result<Json<FeedPage>, Refusal> {
    if !app.relay.settings.config.feed_is_public {
        bearer.require(Role::Feed)?;
    }
    let ask = || async {
        let _turn = OptionFuture::from(bearer.0.is_none().then(|| STRANGERS.acquire())).await;
        app.relay.feed(query.after.clone(), query.limit).await
    };
    long_poll(&app, Topic::Feed, query.wait, ask, |page| page.items.is_empty()).await
}

pub fn event_stream(
    app: &App,
    messages: impl Stream<Item = sse::Event> + Send + 'static,
) -> Response {
    let messages = messages.take_until(app.stop.clone().cancelled_owned()).map(Ok::<_, Infallible>);
    // Without this header nginx keeps events in its buffer.
    ([("x-accel-buffering", "no")], Sse::new(messages)).into_response()
}
