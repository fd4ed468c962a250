//! The routes of Beacon Protocol, Lantern and Raven. One that is not enabled has none.

mod beacon;
mod gate;
mod indexing;
mod lantern;
mod operator;
mod raven;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, header, uri::Authority},
    response::{IntoResponse, Response},
    routing::get,
};
use beacon_relay_rendezvous::{Protocol, Submission, receipt, schema};
use bytes::Bytes;
pub use gate::note_peer;
pub use operator::routes as operator_routes;
use serde::Serialize;
use uuid::Uuid;

use super::{App, extract::Segment};
use crate::{
    Refusal,
    relay::{
        compute,
        rendezvous::{Desk, Taken, Traffic},
    },
};

type Public = Router<Arc<Desk>>;
type AtDesk = State<Arc<Desk>>;
type Answer = Result<Response, Refusal>;

pub fn routes(app: &App) -> Router<App> {
    let (desk, config) = (Arc::new(Desk { relay: app.relay.clone() }), &app.relay.settings.config);
    let mut router = Router::new();
    for protocol in config.rendezvous.served() {
        let own = match protocol {
            Protocol::Beacon => beacon::routes(),
            Protocol::Lantern => lantern::routes(),
            Protocol::Raven => raven::routes().merge(indexing::routes()),
        };
        let traffic = [Traffic::Reading(protocol), Traffic::Posting(protocol)];
        router = router.merge(gate::guard(with_schemas(own, protocol), &desk, traffic));
    }
    if router.has_routes() {
        let receipts = Router::new().route(&format!("{}{{id}}", receipt::PATH), get(receipt));
        router = router.merge(gate::guard(receipts, &desk, [Traffic::Receipts; 2]));
    }
    router.with_state(desk)
}

fn with_schemas(router: Public, protocol: Protocol) -> Public {
    schema::served(protocol).fold(router, |router, (path, schema)| {
        let text = Bytes::from(format!("{schema:#}\n"));
        router.route(
            &path,
            get(|| async { ([(header::CONTENT_TYPE, "application/schema+json")], text) }),
        )
    })
}

async fn receipt(State(desk): AtDesk, Segment(id): Segment) -> Answer {
    Ok(Json(desk.receipt(whole_id(&id)?).await?).into_response())
}

/// A stranger gives a whole id: prefixes would let one list them.
fn whole_id(text: &str) -> Result<Uuid, Refusal> {
    text.parse().map_err(|_| Refusal::new(404, "not_found", "this is not a receipt's id"))
}

async fn parse(protocol: Protocol, body: Bytes) -> Result<Submission, Refusal> {
    Ok(compute(move || Submission::parse(protocol, &body)).await?)
}

fn receipted(taken: &Taken, receipt: impl Serialize) -> Response {
    let status = if taken.is_new { StatusCode::CREATED } else { StatusCode::OK };
    let location = format!("{}{}", receipt::PATH, taken.receipt_id);
    (status, [(header::LOCATION, location)], Json(receipt)).into_response()
}

/// For the few formats that need absolute addresses. Nothing that is signed holds one.
fn origin(desk: &Desk, headers: &HeaderMap) -> Result<String, Refusal> {
    if let Some(url) = &desk.relay.settings.config.public_url {
        return Ok(url.to_string());
    }
    let is_plain = |it: u8| it.is_ascii_alphanumeric() || b".-_:[]".contains(&it);
    let host = headers.get(header::HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
    host.filter(|host| host.as_str().bytes().all(is_plain))
        .map(|host| format!("http://{host}"))
        .ok_or_else(|| Refusal::new(400, "malformed", "the Host header must be a host and port"))
}
