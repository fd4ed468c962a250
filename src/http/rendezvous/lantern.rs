//! Lantern. No route here authorizes anything.

use axum::{
    Extension, Json, Router,
    extract::State,
    response::IntoResponse,
    routing::{get, post},
};
use beacon_relay_rendezvous::{
    Protocol,
    lantern::{DISCOVERY_PATH, Discovery, SIGNAL_PATH},
};
use bytes::Bytes;

use super::{Answer, AtDesk, Public, gate::Source, parse, receipted};

pub fn routes() -> Public {
    Router::new().route(DISCOVERY_PATH, get(discovery)).route(SIGNAL_PATH, post(signal))
}

async fn discovery(State(desk): AtDesk) -> impl IntoResponse {
    Json(desk.sign(Discovery::new(desk.node(), desk.relay.clock().now())))
}

async fn signal(State(desk): AtDesk, Extension(source): Extension<Source>, body: Bytes) -> Answer {
    let taken = desk.take(parse(Protocol::Lantern, body).await?, source.0).await?;
    Ok(receipted(&taken, desk.receipt(taken.receipt_id).await?))
}
