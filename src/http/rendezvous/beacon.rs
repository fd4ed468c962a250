//! Beacon Protocol, by itself and over A2A.

use axum::{
    Extension, Json, Router,
    extract::State,
    http::HeaderMap,
    response::IntoResponse,
    routing::{get, post},
};
use beacon_relay_rendezvous::{
    Protocol, a2a,
    beacon::{DISCOVERY_PATH, Discovery, Receipt, SUBMISSION_PATH},
};
use bytes::Bytes;

use super::{Answer, AtDesk, Public, gate::Source, origin, parse, receipted};
use crate::relay::compute;

pub fn routes() -> Public {
    Router::new()
        .route(DISCOVERY_PATH, get(discovery))
        .route(SUBMISSION_PATH, post(submit))
        .route(a2a::CARD_PATH, get(agent_card))
        .route(a2a::PATH, post(call))
}

async fn discovery(State(desk): AtDesk) -> impl IntoResponse {
    Json(desk.sign(Discovery::new(desk.node(), desk.relay.clock().now())))
}

async fn submit(State(desk): AtDesk, Extension(source): Extension<Source>, body: Bytes) -> Answer {
    let taken = desk.take(parse(Protocol::Beacon, body).await?, source.0).await?;
    Ok(receipted(&taken, Receipt::new(taken.receipt_id)))
}

async fn agent_card(State(desk): AtDesk, headers: HeaderMap) -> Answer {
    Ok(Json(a2a::card(&origin(&desk, &headers)?)).into_response())
}

/// Limits are answered in HTTP's terms, where A2A clients look for `Retry-After`.
async fn call(
    State(desk): AtDesk,
    Extension(source): Extension<Source>,
    headers: HeaderMap,
    body: Bytes,
) -> Answer {
    let version = headers.get(a2a::VERSION_HEADER).map(|it| it.to_str().unwrap_or("?"));
    let answer = match compute(move || a2a::Call::parse(&body)).await.open(version) {
        Ok((submission, reply)) => {
            reply.with(&Receipt::new(desk.take(submission, source.0).await?.receipt_id))
        }
        Err(error) => error,
    };
    Ok(Json(answer).into_response())
}
