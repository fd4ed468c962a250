//! The routes by which the operator decides what goes out.

use axum::{Json, extract::State};
use beacon_relay_client::api::{
    ActionPage, ActionQuery, CancelOrder, Changed, Delivery, Paused, Scope,
};
use utoipa_axum::{router::OpenApiRouter, routes};

use super::{
    App,
    auth::Operator,
    extract::{Query, Segment},
};
use crate::{Decision, Refusal};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(approve))
        .routes(routes!(reject))
        .routes(routes!(retry))
        .routes(routes!(retry_all))
        .routes(routes!(cancel))
        .routes(routes!(pause))
        .routes(routes!(resume))
        .routes(routes!(actions))
}

type Answer<T> = Result<Json<T>, Refusal>;

/// Releases what is held of a beacon and its replies.
#[utoipa::path(post, path = "/v1/beacons/{id}/approve", params(("id" = String, Path), Scope, Operator), responses((status = 200, body = Vec<Delivery>), Refusal))]
async fn approve(
    State(app): State<App>,
    Operator(actor): Operator,
    Segment(id): Segment,
    Query(scope): Query<Scope>,
) -> Answer<Vec<Delivery>> {
    app.relay.decide(&id, Decision::Approve, scope.channel, &actor).await.map(Json)
}

/// Declines what is held of a beacon and its replies.
#[utoipa::path(post, path = "/v1/beacons/{id}/reject", params(("id" = String, Path), Scope, Operator), responses((status = 200, body = Vec<Delivery>), Refusal))]
async fn reject(
    State(app): State<App>,
    Operator(actor): Operator,
    Segment(id): Segment,
    Query(scope): Query<Scope>,
) -> Answer<Vec<Delivery>> {
    app.relay.decide(&id, Decision::Reject, scope.channel, &actor).await.map(Json)
}

/// Queues the failed deliveries of a beacon and its replies again.
#[utoipa::path(post, path = "/v1/beacons/{id}/retry", params(("id" = String, Path), Scope, Operator), responses((status = 200, body = Vec<Delivery>), Refusal))]
async fn retry(
    State(app): State<App>,
    Operator(actor): Operator,
    Segment(id): Segment,
    Query(scope): Query<Scope>,
) -> Answer<Vec<Delivery>> {
    app.relay.decide(&id, Decision::Retry, scope.channel, &actor).await.map(Json)
}

/// Queues every failed delivery again.
#[utoipa::path(post, path = "/v1/retry", params(Scope, Operator), responses((status = 200, body = Changed), Refusal))]
async fn retry_all(
    State(app): State<App>,
    Operator(actor): Operator,
    Query(scope): Query<Scope>,
) -> Answer<Changed> {
    app.relay.retry(scope.channel, &actor).await.map(Json)
}

/// Declines deliveries that are held, pending or failed. It needs a filter, or `all`.
#[utoipa::path(post, path = "/v1/cancel", params(CancelOrder, Operator), responses((status = 200, body = Changed), Refusal))]
async fn cancel(
    State(app): State<App>,
    Operator(actor): Operator,
    Query(order): Query<CancelOrder>,
) -> Answer<Changed> {
    app.relay.cancel(&order, &actor).await.map(Json)
}

/// Stops sending to one channel, or to all but the contact. Intake goes on.
#[utoipa::path(post, path = "/v1/pause", params(Scope, Operator), responses((status = 200, body = Paused), Refusal))]
async fn pause(
    State(app): State<App>,
    Operator(actor): Operator,
    Query(scope): Query<Scope>,
) -> Answer<Paused> {
    app.relay.pause(scope.channel, &actor).await.map(Json)
}

/// Ends the pause of one channel, or every pause.
#[utoipa::path(post, path = "/v1/resume", params(Scope, Operator), responses((status = 200, body = Paused), Refusal))]
async fn resume(
    State(app): State<App>,
    Operator(actor): Operator,
    Query(scope): Query<Scope>,
) -> Answer<Paused> {
    app.relay.resume(scope.channel, &actor).await.map(Json)
}

/// The record of what operators did, newest first.
#[utoipa::path(get, path = "/v1/actions", params(ActionQuery), responses((status = 200, body = ActionPage), Refusal))]
async fn actions(
    State(app): State<App>,
    _: Operator,
    Query(query): Query<ActionQuery>,
) -> Answer<ActionPage> {
    app.relay.actions(query).await.map(Json)
}
