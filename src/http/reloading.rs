//! Serves each request under the configuration that is in force, and ends those that a reload no
//! longer allows. Connections are not touched.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{Arc, PoisonError, RwLock},
    task::Poll,
};

use axum::{
    Json, Router,
    body::{Body, HttpBody},
    extract::{Request, State},
    http::{HeaderValue, header},
    response::Response,
};
use beacon_relay_client::api::Reloaded;
use futures_util::{StreamExt, stream};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use tokio_util::sync::CancellationToken;

use super::{
    App,
    auth::{Bearer, token_in},
};
use crate::{
    Refusal, Relay, Role,
    config::{Grant, Tokens},
};

/// Reads the configuration, its secrets and the tokens again. If they cannot be read, nothing changes.
#[utoipa::path(post, path = "/v1/reload", responses((status = 200, body = Reloaded), Refusal))]
pub async fn reload(State(app): State<App>, bearer: Bearer) -> Result<Json<Reloaded>, Refusal> {
    bearer.require(Role::Operator)?;
    app.relay.reload().await.map(Json)
}

pub fn following_router(relay: &Relay, stop: CancellationToken) -> anyhow::Result<Router> {
    let latest = RwLock::new(Routes::new(relay, &stop)?);
    Ok(Router::new().fallback(dispatch).with_state(Arc::new(Dispatcher { latest, stop })))
}

struct Dispatcher {
    latest: RwLock<Arc<Routes>>,
    stop: CancellationToken,
}

/// The routes of one configuration.
struct Routes {
    relay: Relay,
    tokens: Arc<Tokens>,
    service: TowerToHyperService<Router>,
}

impl Routes {
    fn new(relay: &Relay, stop: &CancellationToken) -> anyhow::Result<Arc<Self>> {
        // Before the routes take theirs, so that a reload in between counts as a withdrawal.
        let (relay, tokens) = (relay.current(), relay.tokens());
        let service = TowerToHyperService::new(super::router(relay.clone(), stop.clone())?);
        Ok(Arc::new(Self { tokens, relay, service }))
    }
}

impl Dispatcher {
    fn routes(&self) -> anyhow::Result<Arc<Routes>> {
        let latest = self.latest.read().unwrap_or_else(PoisonError::into_inner).clone();
        if !latest.relay.is_outdated() {
            return Ok(latest);
        }
        let mut latest = self.latest.write().unwrap_or_else(PoisonError::into_inner);
        if latest.relay.is_outdated() {
            *latest = Routes::new(&latest.relay, &self.stop)?;
        }
        Ok(latest.clone())
    }
}

async fn dispatch(
    State(dispatcher): State<Arc<Dispatcher>>,
    request: Request,
) -> Result<Response, Refusal> {
    let routes =
        dispatcher.routes().map_err(|it| Refusal::new(503, "bad_configuration", it.to_string()))?;
    let admission = Admission { basis: Basis::of(&request), routes };
    let mut answer = pin!(admission.routes.service.call(request));
    // Nothing is read or changed for a caller without a look first. A reload wakes those who wait.
    let answer = poll_fn(|context| match admission.is_withdrawn() {
        true => Poll::Ready(None),
        false => answer.as_mut().poll(context).map(Some),
    });
    let response = answer.await.into_iter().flatten().next().ok_or_else(|| {
        Refusal::new(401, "unauthorized", "a reload withdrew the right to this request")
    })?;
    if response.body().size_hint().exact().is_some() {
        return Ok(response);
    }
    Ok(response.map(|body| {
        let mut chunks = body.into_data_stream();
        Body::from_stream(stream::poll_fn(move |context| match admission.is_withdrawn() {
            true => Poll::Ready(None),
            false => chunks.poll_next_unpin(context),
        }))
    }))
}

struct Admission {
    basis: Basis,
    routes: Arc<Routes>,
}

/// What a request's right to an answer rests on.
enum Basis {
    Token(HeaderValue),
    PublicFeed,
    /// The dashboard's, which the operator token opened.
    Session,
    Nothing,
}

impl Basis {
    fn of(request: &Request) -> Self {
        let (path, headers) = (request.uri().path(), request.headers());
        match headers.get(header::AUTHORIZATION) {
            // Whoever replaces their own token still hears that it worked.
            _ if path == "/v1/reload" => Self::Nothing,
            Some(value) => Self::Token(value.clone()),
            None if path == "/v1/feed" || path.ends_with("/echoes") => Self::PublicFeed,
            None if headers.contains_key(header::COOKIE) => Self::Session,
            None => Self::Nothing,
        }
    }
}

impl Admission {
    fn is_withdrawn(&self) -> bool {
        let Routes { relay, tokens: then, .. } = &*self.routes;
        if !relay.is_outdated() {
            return false;
        }
        let now = relay.tokens();
        let feed_has_closed =
            relay.settings.config.feed_is_public && !relay.settings().config.feed_is_public;
        match &self.basis {
            Basis::Token(value) => token_in(value).is_some_and(|token| {
                // The scraper's token reads the feed only as anyone does.
                let grant = now.grant_of(token);
                grant != then.grant_of(token) || (feed_has_closed && grant == Some(Grant::Metrics))
            }),
            Basis::PublicFeed => feed_has_closed,
            Basis::Session => now.hash_of(Role::Operator) != then.hash_of(Role::Operator),
            Basis::Nothing => false,
        }
    }
}
