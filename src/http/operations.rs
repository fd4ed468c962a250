//! The operator's routes.

use axum::{
    Json,
    body::Body,
    extract::State,
    http::StatusCode,
    response::{Response, sse},
};
use beacon_relay_client::api::{
    AsideItem, Backup, Checked, ImportReport, MirrorOrder, MirrorReport, Status,
};
use beacon_relay_protocol::json;
use futures_util::stream;
use jiff::SignedDuration;
use tokio::sync::watch;
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    App,
    auth::{Bearer, Operator},
    extract::{self, JSON_LINES_BYTES, Segment},
    streams::event_stream,
};
use crate::{Refusal, Role, relay::Deed};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(status))
        .routes(routes!(aside))
        .routes(routes!(rescan))
        .routes(routes!(test_notice))
        .routes(routes!(backup))
        .routes(routes!(import))
        .routes(routes!(mirror))
}

/// The log, and each channel's health and backlog.
#[utoipa::path(get, path = "/v1/status", responses((status = 200, body = Status), Refusal))]
pub async fn status(State(app): State<App>, bearer: Bearer) -> Result<Json<Status>, Refusal> {
    bearer.require(Role::Agent)?;
    app.relay.status().await.map(Json)
}

/// The latest documents that were kept aside, each with its cause.
#[utoipa::path(get, path = "/v1/aside", responses((status = 200, body = Vec<AsideItem>), Refusal))]
pub async fn aside(
    State(app): State<App>,
    bearer: Bearer,
) -> Result<Json<Vec<AsideItem>>, Refusal> {
    bearer.require(Role::Operator)?;
    app.relay.aside().await.map(Json)
}

/// Starts reading a channel's whole history again.
#[utoipa::path(post, path = "/v1/channels/{name}/rescan", params(("name" = String, Path), Operator), responses((status = 202, description = "Started"), Refusal))]
pub async fn rescan(
    State(app): State<App>,
    Operator(actor): Operator,
    Segment(name): Segment,
) -> Result<StatusCode, Refusal> {
    app.relay.rescan(&name).await?;
    app.relay.note_action(&actor, Deed { channel: Some(name), ..Deed::new("rescan") }).await?;
    Ok(StatusCode::ACCEPTED)
}

/// Sends the contact a test notice by each way, and says how each went.
#[utoipa::path(post, path = "/v1/contact/test", params(Operator), responses((status = 200, body = Vec<Checked>), Refusal))]
pub async fn test_notice(
    State(app): State<App>,
    Operator(actor): Operator,
) -> Result<Json<Vec<Checked>>, Refusal> {
    app.relay.test_notice(&actor).await.map(Json)
}

/// Writes a backup to `backups/` in the relay's data directory. No route hands it out.
#[utoipa::path(post, path = "/v1/backups", params(Operator), responses((status = 200, body = Backup), Refusal))]
pub async fn backup(
    State(app): State<App>,
    Operator(actor): Operator,
) -> Result<Json<Backup>, Refusal> {
    app.relay.backup(&actor).await.map(Json)
}

/// Imports an export, or plain documents. Nothing is published and nobody is told.
#[utoipa::path(post, path = "/v1/import", request_body(content = Option<String>, content_type = "application/x-ndjson"),
    responses((status = 200, body = ImportReport), Refusal))]
pub async fn import(
    State(app): State<App>,
    bearer: Bearer,
    body: Body,
) -> Result<Json<ImportReport>, Refusal> {
    bearer.require(Role::Operator)?;
    app.relay.import(extract::body(body, JSON_LINES_BYTES).await?).await.map(Json)
}

/// Runs a mirror once, and reports as it goes. Closing the stream stops the reading.
#[utoipa::path(post, path = "/v1/mirror", request_body = MirrorOrder,
    responses((status = 200, body = MirrorReport, content_type = "text/event-stream"), Refusal))]
pub async fn mirror(
    State(app): State<App>,
    bearer: Bearer,
    body: Body,
) -> Result<Response, Refusal> {
    bearer.require(Role::Operator)?;
    let order: MirrorOrder = serde_json::from_slice(&extract::body(body, 4096).await?)
        .map_err(|error| Refusal::new(400, "malformed", error.to_string()))?;
    let (reports, latest) = watch::channel(MirrorReport::default());
    let relay = app.relay.clone();
    tokio::spawn(async move {
        tokio::select! {
            () = relay.mirror(&order, &reports) => {}
            () = reports.closed() => {}
        }
    });
    let messages = stream::unfold((app.clone(), latest), |(app, mut latest)| async move {
        // A report is repeated while nothing happens, so that the connection is not dropped.
        tokio::select! {
            changed = latest.changed() => changed.ok()?,
            () = app.relay.clock().sleep(SignedDuration::from_secs(15)) => {}
        }
        let message = sse::Event::default().data(json::to_string(&*latest.borrow()));
        Some((message, (app, latest)))
    });
    Ok(event_stream(&app, messages))
}
