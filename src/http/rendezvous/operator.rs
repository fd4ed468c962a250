//! The operator's routes for the inbox and the node key. They stay when the protocols are switched off.

use axum::{
    Json,
    body::Body,
    extract::{Path, State, rejection::PathRejection},
    http::StatusCode,
    response::IntoResponse,
};
use beacon_relay_client::api::{
    InboxAction, InboxEntry, InboxItem, InboxPage, InboxQuery, InboxSweep, InboxSwept, RavenState,
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::Answer;
use crate::{
    Refusal, Role,
    http::{
        App,
        auth::{Bearer, Operator},
        extract::{self, Query, Segment},
    },
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(inbox))
        .routes(routes!(inbox_entry))
        .routes(routes!(inbox_receipt))
        .routes(routes!(change_inbox_entry))
        .routes(routes!(sweep_inbox))
        .routes(routes!(raven_status, set_raven_status))
        .routes(routes!(adopt_node_key))
}

/// What strangers have left, with imminent risk first.
#[utoipa::path(get, path = "/v1/inbox", params(InboxQuery), responses((status = 200, body = InboxPage), Refusal))]
async fn inbox(
    State(app): State<App>,
    bearer: Bearer,
    Query(query): Query<InboxQuery>,
) -> Result<Json<InboxPage>, Refusal> {
    bearer.require(Role::Operator)?;
    app.relay.inbox(query).await.map(Json)
}

/// One entry, with the submission exactly as it came.
#[utoipa::path(get, path = "/v1/inbox/{id}", params(("id" = String, Path)), responses((status = 200, body = InboxEntry), Refusal))]
async fn inbox_entry(
    State(app): State<App>,
    bearer: Bearer,
    Segment(id): Segment,
) -> Result<Json<InboxEntry>, Refusal> {
    bearer.require(Role::Operator)?;
    app.relay.inbox_entry(&id).await.map(Json)
}

/// An entry's signed receipt.
#[utoipa::path(get, path = "/v1/inbox/{id}/receipt", params(("id" = String, Path)), responses((status = 200, body = Object), Refusal))]
async fn inbox_receipt(State(app): State<App>, bearer: Bearer, Segment(id): Segment) -> Answer {
    bearer.require(Role::Operator)?;
    Ok(Json(app.relay.inbox_receipt(&id).await?).into_response())
}

/// Marks an entry as handled or waiting, or changes who may see a Raven note.
#[utoipa::path(post, path = "/v1/inbox/{id}/{action}", params(("id" = String, Path), ("action" = inline(InboxAction), Path), Operator),
    responses((status = 200, body = InboxItem), Refusal))]
async fn change_inbox_entry(
    State(app): State<App>,
    Operator(actor): Operator,
    path: Result<Path<(String, InboxAction)>, PathRejection>,
) -> Result<Json<InboxItem>, Refusal> {
    let Path((id, action)) = path.map_err(|it| Refusal::new(404, "not_found", it.body_text()))?;
    app.relay.change_inbox_entry(&id, action, &actor).await.map(Json)
}

/// Marks all that waits in one lane as handled.
#[utoipa::path(post, path = "/v1/inbox/sweep", params(InboxSweep, Operator), responses((status = 200, body = InboxSwept), Refusal))]
async fn sweep_inbox(
    State(app): State<App>,
    Operator(actor): Operator,
    Query(sweep): Query<InboxSweep>,
) -> Result<Json<InboxSwept>, Refusal> {
    app.relay.sweep_inbox(sweep, &actor).await.map(Json)
}

/// The status that Raven's beacon states.
#[utoipa::path(get, path = "/v1/raven/status", responses((status = 200, body = RavenState), Refusal))]
async fn raven_status(State(app): State<App>, bearer: Bearer) -> Result<Json<RavenState>, Refusal> {
    bearer.require(Role::Operator)?;
    Ok(Json(RavenState { status: app.relay.raven_status().await? }))
}

/// Sets the status that Raven's beacon states.
#[utoipa::path(put, path = "/v1/raven/status", params(Operator), request_body = RavenState, responses((status = 200, body = RavenState), Refusal))]
async fn set_raven_status(
    State(app): State<App>,
    Operator(actor): Operator,
    body: Body,
) -> Result<Json<RavenState>, Refusal> {
    let state: RavenState = serde_json::from_slice(&extract::body(body, 1024).await?)
        .map_err(|error| Refusal::new(400, "malformed", error.to_string()))?;
    app.relay.set_raven_status(state.status, &actor).await.map(|()| Json(state))
}

/// Reloads, and records a rotation that `beacon-relay node-key rotate` has made in the files.
#[utoipa::path(post, path = "/v1/node-key/adopt", params(Operator), responses((status = 204, description = "Done"), Refusal))]
async fn adopt_node_key(
    State(app): State<App>,
    Operator(actor): Operator,
) -> Result<StatusCode, Refusal> {
    app.relay.adopt_node_key(&actor).await.map(|()| StatusCode::NO_CONTENT)
}
