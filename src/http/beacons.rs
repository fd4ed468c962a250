//! Handing in beacons and echoes, and reading them back.

use axum::{
    Json,
    extract::{Request, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use beacon_relay_client::api::{
    BeaconDetail, BeaconPage, BeaconQuery, BeaconReceipt, EchoReceipt, JSON_LINES, LineResult,
};
use beacon_relay_protocol::limits::RECORD_BYTES;

use super::{
    App,
    auth::Bearer,
    description::documents::{BeaconDocument, EchoDocument},
    extract::{self, JSON_LINES_BYTES, Query, Segment},
    streams::long_poll,
};
use crate::{
    Receipt, Refusal, Role,
    relay::{Caller, Expected},
    store::Topic,
};

impl IntoResponse for Receipt {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(self.status()).unwrap_or_default(), Json(self)).into_response()
    }
}

/// Hands in a local agent's signed beacon, or beacons and echoes as JSON Lines.
#[utoipa::path(post, path = "/v1/beacons",
    request_body(content((BeaconDocument = "application/json"), (String = "application/x-ndjson"))),
    responses(
        (status = 201, description = "Stored, with its deliveries", body = BeaconReceipt),
        (status = 200, description = "A duplicate, or one result a line",
            content((BeaconReceipt = "application/json"), (LineResult = "application/x-ndjson"))),
        Refusal,
    ))]
pub async fn hand_in(
    State(app): State<App>,
    bearer: Bearer,
    request: Request,
) -> Result<Response, Refusal> {
    bearer.require(Role::Agent)?;
    let content_type = request.headers().get(header::CONTENT_TYPE);
    if content_type.is_some_and(|value| value.as_bytes().starts_with(JSON_LINES.as_bytes())) {
        let body = extract::body(request.into_body(), JSON_LINES_BYTES).await?;
        let lines = app.relay.hand_in_lines(body, bearer.caller()).await?;
        return Ok(([(header::CONTENT_TYPE, JSON_LINES)], lines).into_response());
    }
    let document = extract::body(request.into_body(), RECORD_BYTES).await?;
    Ok(app.relay.accept(&document, Expected::Beacon, bearer.caller()).await?.into_response())
}

/// Hands in a local agent's echo. Anyone else's is a sighting on the feed, and needs no token
/// while the feed is public.
#[utoipa::path(post, path = "/v1/beacons/{id}/echoes", params(("id" = String, Path, format = "uuid")),
    request_body(content = EchoDocument), security((), ("token" = [])),
    responses(
        (status = 201, description = "Stored", body = EchoReceipt),
        (status = 200, description = "A duplicate", body = EchoReceipt),
        Refusal,
    ))]
pub async fn echo(
    State(app): State<App>,
    bearer: Bearer,
    Segment(id): Segment,
    request: Request,
) -> Result<Receipt, Refusal> {
    let caller = match bearer.require(Role::Agent) {
        Ok(()) => bearer.caller(),
        Err(_) if app.relay.settings.config.feed_is_public => Caller::Public,
        Err(refusal) => return Err(refusal),
    };
    let document = extract::body(request.into_body(), RECORD_BYTES).await?;
    app.relay.accept(&document, Expected::EchoOf(&id), caller).await
}

/// Lists beacons, newest first.
#[utoipa::path(get, path = "/v1/beacons", params(BeaconQuery), responses((status = 200, body = BeaconPage), Refusal))]
pub async fn list(
    State(app): State<App>,
    bearer: Bearer,
    Query(query): Query<BeaconQuery>,
) -> Result<Json<BeaconPage>, Refusal> {
    bearer.require(Role::Agent)?;
    let is_empty = |page: &BeaconPage| page.items.is_empty() && page.next.is_none();
    long_poll(&app, Topic::Events, query.wait, || app.relay.beacons(query.clone()), is_empty).await
}

/// A beacon with its echoes, sightings and deliveries.
#[utoipa::path(get, path = "/v1/beacons/{id}", params(("id" = String, Path, description = "An id, or a unique prefix of one")),
    responses((status = 200, body = BeaconDetail), Refusal))]
pub async fn show(
    State(app): State<App>,
    bearer: Bearer,
    Segment(id): Segment,
) -> Result<Json<BeaconDetail>, Refusal> {
    bearer.require(Role::Agent)?;
    app.relay.beacon(&id).await.map(Json)
}

/// The signed evidence of a beacon, which verifies offline.
#[utoipa::path(get, path = "/v1/beacons/{id}/evidence", params(("id" = String, Path)), responses((status = 200, body = Object), Refusal))]
pub async fn evidence(
    State(app): State<App>,
    bearer: Bearer,
    Segment(id): Segment,
) -> Result<Response, Refusal> {
    bearer.require(Role::Agent)?;
    Ok(([(header::CONTENT_TYPE, "application/json")], app.relay.evidence(&id).await?)
        .into_response())
}
