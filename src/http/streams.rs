//! The feed and the events: answers that wait for a commit.

use std::{convert::Infallible, time::Duration};

use axum::{
    Json,
    extract::State,
    http::HeaderMap,
    response::{IntoResponse, Response, Sse, sse},
};
use beacon_relay_client::api::{Event, EventQuery, FeedPage, FeedQuery, MAX_WAIT_SECONDS};
use beacon_relay_protocol::json;
use futures_util::{Stream, StreamExt, future::OptionFuture, stream};
use jiff::SignedDuration;
use tokio::sync::Semaphore;

use super::{App, auth::Bearer, extract::Query};
use crate::{Refusal, Role, store::Topic};

const HEARTBEAT: SignedDuration = SignedDuration::from_secs(15);

/// Crowds queue among themselves, so that the outboxes and the agents still find a reader free.
static STRANGERS: Semaphore = Semaphore::const_new(1);
static SUBSCRIBERS: Semaphore = Semaphore::const_new(2);

async fn in_turn<T>(crowd: Option<&Semaphore>, read: impl Future<Output = T>) -> T {
    let _turn = OptionFuture::from(crowd.map(Semaphore::acquire)).await;
    read.await
}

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
    let crowd = bearer.0.is_none().then_some(&STRANGERS);
    let ask = || in_turn(crowd, app.relay.feed(query.after.clone(), query.limit));
    long_poll(&app, Topic::Feed, query.wait, ask, |page| page.items.is_empty()).await
}

/// Server-sent events, from now on or from `Last-Event-ID`.
#[utoipa::path(get, path = "/v1/events", params(EventQuery, ("Last-Event-ID" = Option<i64>, Header, nullable = false)),
    responses((status = 200, body = Event, content_type = "text/event-stream"), Refusal))]
pub async fn events(
    State(app): State<App>,
    bearer: Bearer,
    headers: HeaderMap,
    Query(query): Query<EventQuery>,
) -> Result<Response, Refusal> {
    bearer.require(Role::Agent)?;
    let resumed = headers.get("last-event-id").map(|value| {
        let number = value.to_str().ok().and_then(|text| text.trim().parse().ok());
        number.ok_or_else(|| {
            Refusal::new(400, "bad_query", "Last-Event-ID must be an event's number")
        })
    });
    let commits = app.relay.store.signals.subscribe(Topic::Events);
    let latest = app.relay.store.read(|db| db.head()).await?.last_event;
    let after = resumed.transpose()?.or(query.after).map_or(latest, |after: i64| after.min(latest));
    // Events are read from the store as the subscriber takes them, so a slow one buffers nothing.
    let batches =
        stream::unfold((app.clone(), commits, after), |(app, mut commits, after)| async move {
            let beat_at = app.relay.clock().after(HEARTBEAT);
            loop {
                let events =
                    in_turn(Some(&SUBSCRIBERS), app.relay.events_after(after)).await.ok()?;
                if let Some(last) = events.last() {
                    return Some((events.iter().map(message).collect(), (app, commits, last.id)));
                }
                tokio::select! {
                    _ = commits.changed() => {}
                    () = app.relay.clock().sleep_until(beat_at) => break,
                }
            }
            Some((vec![sse::Event::default().comment("")], (app, commits, after)))
        });
    // The opening id lets a subscriber that has seen no event yet resume without a gap.
    let opening = stream::iter([sse::Event::default().comment("connected").id(after.to_string())]);
    Ok(event_stream(&app, opening.chain(batches.flat_map(stream::iter))))
}

fn message(event: &Event) -> sse::Event {
    sse::Event::default()
        .id(event.id.to_string())
        .event(event.event.to_string())
        .data(json::to_string(event))
}

pub fn event_stream(
    app: &App,
    messages: impl Stream<Item = sse::Event> + Send + 'static,
) -> Response {
    let messages = messages.take_until(app.stop.clone().cancelled_owned()).map(Ok::<_, Infallible>);
    // Without this header nginx keeps events in its buffer.
    ([("x-accel-buffering", "no")], Sse::new(messages)).into_response()
}
