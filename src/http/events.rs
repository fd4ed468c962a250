//! The stream of events. Subscribers that keep up share one read of the store for each commit.

use std::collections::VecDeque;

use axum::{
    extract::State,
    http::HeaderMap,
    response::{Response, sse},
};
use beacon_relay_client::api::{Event, EventQuery};
use beacon_relay_protocol::json;
use futures_util::{StreamExt, stream};
use jiff::SignedDuration;
use tokio::sync::watch;

use super::{App, auth::Bearer, extract::Query, streams::event_stream};
use crate::{Refusal, Relay, Role, relay::views::EVENTS_PER_READ, store::Topic};

const HEARTBEAT: SignedDuration = SignedDuration::from_secs(15);
const RECENT: usize = 1024;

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
    // Events are fetched as the subscriber takes them, so a slow one buffers nothing.
    let batches =
        stream::unfold((app.clone(), commits, after), |(app, mut commits, after)| async move {
            let beat_at = app.relay.clock().after(HEARTBEAT);
            loop {
                let batch = app.recent_events.lock().await.after(&app.relay, after).await.ok()?;
                if let Some(&(last, _)) = batch.last() {
                    let messages = batch.into_iter().map(|(_, message)| message).collect();
                    return Some((messages, (app, commits, last)));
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

type Numbered = (i64, sse::Event);

/// The events that follow number `start`, without a gap.
pub struct RecentEvents {
    start: i64,
    events: VecDeque<Numbered>,
    /// There were no more when `commits` was last looked at.
    is_complete: bool,
    commits: watch::Receiver<()>,
}

impl RecentEvents {
    pub fn new(relay: &Relay) -> Self {
        let commits = relay.store.signals.subscribe(Topic::Events);
        Self { start: 0, events: VecDeque::new(), is_complete: false, commits }
    }

    async fn after(&mut self, relay: &Relay, after: i64) -> Result<Vec<Numbered>, Refusal> {
        if after < self.start {
            return read(relay, after).await;
        }
        let end = self.events.back().map_or(self.start, |(id, _)| *id);
        if after > end {
            (self.start, self.events, self.is_complete) = (after, VecDeque::new(), false);
        }
        if after >= end && (!self.is_complete || self.commits.has_changed().unwrap_or(true)) {
            // It stays false if the subscriber hangs up during the read.
            self.is_complete = false;
            self.commits.mark_unchanged();
            let new = read(relay, after).await?;
            self.is_complete = new.len() < EVENTS_PER_READ;
            self.events.extend(new);
            let excess = self.events.len().saturating_sub(RECENT);
            self.start = self.events.drain(..excess).next_back().map_or(self.start, |(id, _)| id);
        }
        let first = self.events.partition_point(|(id, _)| *id <= after);
        Ok(self.events.range(first..).take(EVENTS_PER_READ).cloned().collect())
    }
}

async fn read(relay: &Relay, after: i64) -> Result<Vec<Numbered>, Refusal> {
    let events = relay.events_after(after).await?;
    Ok(events.iter().map(|event| (event.id, message(event))).collect())
}

fn message(event: &Event) -> sse::Event {
    sse::Event::default()
        .id(event.id.to_string())
        .event(event.event.to_string())
        .data(json::to_string(event))
}
