//! The HTTP API. Handlers check who asks and translate; the relay does the work.

mod auth;
mod beacons;
mod connections;
mod controls;
mod dashboard;
mod description;
mod events;
mod extract;
mod metrics;
mod operations;
mod reloading;
mod rendezvous;
mod server;
mod streams;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use beacon_relay_client::api::Problem;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use utoipa::openapi::security::{HttpAuthScheme, HttpBuilder, SecurityScheme};
use utoipa_axum::{router::OpenApiRouter, routes};

use self::events::RecentEvents;
use crate::{Refusal, Relay, config::Tokens};

#[derive(Clone)]
struct App(Arc<AppState>);

struct AppState {
    relay: Relay,
    tokens: Arc<Tokens>,
    recent_events: Mutex<RecentEvents>,
    /// Ends long polls and event streams, which would otherwise hold up a stop.
    stop: CancellationToken,
}

impl std::ops::Deref for App {
    type Target = AppState;

    fn deref(&self) -> &AppState {
        &self.0
    }
}

#[derive(utoipa::OpenApi)]
#[openapi(info(title = "beacon-relay"), security(("token" = [])), components(schemas(Problem)))]
struct Description;

fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::with_openapi(<Description as utoipa::OpenApi>::openapi())
        .routes(routes!(beacons::hand_in, beacons::list))
        .routes(routes!(beacons::show))
        .routes(routes!(beacons::echo))
        .routes(routes!(beacons::evidence))
        .routes(routes!(streams::feed))
        .routes(routes!(events::events))
        .merge(controls::routes())
        .merge(operations::routes())
        .merge(rendezvous::operator_routes())
        .routes(routes!(reloading::reload))
        .merge(metrics::routes())
        .routes(routes!(alive))
        .routes(routes!(ready))
}

/// The routes of one configuration. They are made again after each reload.
fn router(relay: Relay, stop: CancellationToken) -> anyhow::Result<Router> {
    let (router, mut description) = routes().split_for_parts();
    let bearer = SecurityScheme::Http(HttpBuilder::new().scheme(HttpAuthScheme::Bearer).build());
    description.components.get_or_insert_default().add_security_scheme("token", bearer);
    let description = bytes::Bytes::from(description::to_json(&description)?);
    let recent_events = RecentEvents::new(&relay).into();
    let app = App(Arc::new(AppState { tokens: relay.tokens(), recent_events, relay, stop }));
    Ok(router
        .merge(dashboard::routes(&app))
        .merge(rendezvous::routes(&app))
        .route(
            "/openapi.json",
            get(|| async { ([(header::CONTENT_TYPE, "application/json")], description) }),
        )
        .fallback(|| async {
            Refusal::new(404, "not_found", "there is no such route; /openapi.json lists them")
        })
        .method_not_allowed_fallback(|| async {
            Refusal::new(405, "method_not_allowed", "this route does not take this method")
        })
        .with_state(app))
}

/// The process is alive.
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, body = String)))]
async fn alive() -> &'static str {
    "ok\n"
}

/// The store can be read and written, whatever the channels' health.
#[utoipa::path(get, path = "/readyz", security(()), responses((status = 200, body = String), Refusal))]
async fn ready(State(app): State<App>) -> Result<&'static str, Refusal> {
    app.relay.store.check().await?;
    Ok("ok\n")
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status =
            StatusCode::from_u16(self.0.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response =
            (status, [(header::CONTENT_TYPE, PROBLEM_JSON)], Json(&self.0)).into_response();
        response
            .headers_mut()
            .extend(self.0.retry_after.map(|seconds| (header::RETRY_AFTER, seconds.into())));
        if status == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

const PROBLEM_JSON: &str = "application/problem+json";

impl utoipa::IntoResponses for Refusal {
    fn responses()
    -> std::collections::BTreeMap<String, utoipa::openapi::RefOr<utoipa::openapi::Response>> {
        use utoipa::openapi::{Content, Ref, ResponseBuilder};
        let content = Content::new(Some(Ref::from_schema_name("Problem")));
        let response = ResponseBuilder::new()
            .description("A refusal, with a stable code")
            .content(PROBLEM_JSON, content);
        [("default".to_owned(), response.build().into())].into()
    }
}
