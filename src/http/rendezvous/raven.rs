//! Raven.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::{Query, State},
    http::{Uri, header},
    response::IntoResponse,
    routing::{MethodRouter, get, post},
};
use beacon_relay_rendezvous::{
    Content, Protocol,
    raven::{self, Card, NodeKey, Profile},
};
use bytes::Bytes;
use serde::Deserialize;
use uuid::Uuid;

use super::{Answer, AtDesk, Public, gate::Source, parse, receipted, whole_id};
use crate::{Refusal, http::extract::Segment, relay::rendezvous::Desk};

const LARGEST_PAGE: u32 = 50;
/// Strangers' words are not to be found under the operator's name.
const NOT_INDEXED: (&str, &str) = ("x-robots-tag", "noindex, nofollow");

pub fn routes() -> Public {
    Router::new()
        .route(raven::CARD_PATH, get(card))
        .route(raven::NODE_KEY_PATH, get(node_key))
        .route(raven::PROFILE_PATH, get(|| async { Json(Profile::default()) }))
        .route(raven::BEACON_PATH, get(beacon))
        .route(raven::ACK_PATH, taking_notes(true))
        .route(raven::NOTES_PATH, taking_notes(false))
        .route(&format!("{}/{{id}}", raven::NOTES_PATH), get(note))
        .route(raven::FEED_PATH, get(feed))
        .route(raven::EVENTS_PATH, get(events))
}

async fn card(State(desk): AtDesk) -> impl IntoResponse {
    let config = &desk.relay.settings.config.rendezvous.raven;
    Json(Card::new(&desk.node(), config.publishes_unreviewed()))
}

async fn node_key(State(desk): AtDesk) -> impl IntoResponse {
    Json(NodeKey::new(desk.node()))
}

async fn beacon(State(desk): AtDesk) -> Answer {
    Ok(Json(desk.raven_beacon().await?).into_response())
}

fn taking_notes(acknowledgements: bool) -> MethodRouter<Arc<Desk>> {
    post(move |State(desk): AtDesk, Extension(source): Extension<Source>, body: Bytes| async move {
        let submission = parse(Protocol::Raven, body).await?;
        if matches!(&submission.content, Content::Note(it) if it.beacon.is_some() != acknowledgements)
        {
            let (ack, notes) = (raven::ACK_PATH, raven::NOTES_PATH);
            let detail =
                format!("a note with purpose and beacon goes to {ack}, any other to {notes}");
            return Err(Refusal::new(422, "bad_field", detail));
        }
        let taken = desk.take(submission, source.0).await?;
        Answer::Ok(receipted(&taken, desk.receipt(taken.receipt_id).await?))
    })
}

async fn note(State(desk): AtDesk, Segment(id): Segment) -> Answer {
    let text = desk.published_note(whole_id(&id)?).await?;
    Ok(([NOT_INDEXED], [(header::CONTENT_TYPE, "application/json")], text).into_response())
}

async fn feed(State(desk): AtDesk, uri: Uri) -> Answer {
    let (after, limit) = paging(&uri)?;
    Ok(([NOT_INDEXED], Json(desk.feed(after, limit).await?)).into_response())
}

async fn events(State(desk): AtDesk, uri: Uri) -> Answer {
    let (after, limit) = paging(&uri)?;
    Ok(Json(desk.events(after, limit).await?).into_response())
}

/// The library's own complaint would quote the query.
fn paging(uri: &Uri) -> Result<(Option<Uuid>, u32), Refusal> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Paging {
        after: Option<Uuid>,
        limit: Option<u32>,
    }

    let paging = Query::<Paging>::try_from_uri(uri).ok();
    let paging = paging.map(|it| (it.after, it.limit.unwrap_or(LARGEST_PAGE)));
    paging.filter(|(_, limit)| (1..=LARGEST_PAGE).contains(limit)).ok_or_else(|| {
        let detail = format!("this takes after, a note's id, and limit, from 1 to {LARGEST_PAGE}");
        Refusal::new(400, "bad_query", detail)
    })
}
