//! What every stranger's request passes through: its rate, its size, and then its turn.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use axum::{
    body::Body,
    extract::{ConnectInfo, Request, State},
    http::{HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::{self, Next},
    response::{IntoResponse, Response},
};
use beacon_relay_rendezvous::SUBMISSION_BYTES;

use super::{Answer, Public};
use crate::{
    Refusal,
    http::extract,
    relay::rendezvous::{Desk, Traffic},
};

/// Where a request comes from, if the server says.
#[derive(Clone, Copy)]
pub struct Source(pub Option<IpAddr>);

/// Tells the routes who connected. Those under `/v1` do not ask, and intake is spared the cost.
pub fn note_peer<B>(mut request: Request<B>, peer: SocketAddr) -> Request<B> {
    if !request.uri().path().starts_with("/v1/") {
        request.extensions_mut().insert(ConnectInfo(peer));
    }
    request
}

/// `traffic` is how reading and posting are counted.
pub fn guard(routes: Public, desk: &Arc<Desk>, traffic: [Traffic; 2]) -> Public {
    routes.route_layer(middleware::from_fn_with_state((desk.clone(), traffic), gate))
}

async fn gate(
    State((desk, [reading, posting])): State<(Arc<Desk>, [Traffic; 2])>,
    request: Request,
    next: Next,
) -> Response {
    let traffic = if request.method() == Method::POST { posting } else { reading };
    let mut response = pass(desk, traffic, request, next).await.into_response();
    if response.status() == StatusCode::SERVICE_UNAVAILABLE {
        // The store's own words may name a file or a database.
        let detail = "the node cannot do this now; it is safe to try again";
        response = Refusal::new(503, "unavailable", detail).into_response();
    }
    // A stranger's text must not become a page at the dashboard's origin, nor outlive being hidden.
    response.headers_mut().extend(
        [
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox"),
            (header::CACHE_CONTROL, "no-store"),
        ]
        .map(|(name, value)| (name, HeaderValue::from_static(value))),
    );
    response
}

async fn pass(desk: Arc<Desk>, traffic: Traffic, request: Request, next: Next) -> Answer {
    let (mut parts, body) = request.into_parts();
    let source = source(&parts, &desk.relay.settings.config.rendezvous.trusted_proxies);
    desk.admit(traffic, source)?;
    parts.extensions.insert(Source(source));
    let body = match parts.method {
        Method::POST => extract::body(body, SUBMISSION_BYTES).await?.into(),
        _ => Body::empty(),
    };
    let turn = desk.turn().await?;
    // On a task of its own, so that hanging up does not free the turn while the work goes on.
    let work = tokio::spawn(async move {
        let _turn = turn;
        next.run(Request::from_parts(parts, body)).await
    });
    work.await.map_err(|_| Refusal::new(503, "unavailable", "the work was abandoned"))
}

/// The nearest hop that is not a trusted proxy. Whatever lies beyond it is that hop's own word.
fn source(parts: &Parts, proxies: &[IpAddr]) -> Option<IpAddr> {
    let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>()?.0.ip();
    let lines = parts.headers.get_all("x-forwarded-for").iter().rev();
    let hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b',')).map(address);
    let is_proxy = |hop: &IpAddr| proxies.iter().any(|it| it.to_canonical() == hop.to_canonical());
    [peer].into_iter().chain(hops.map_while(|hop| hop)).find(|hop| !is_proxy(hop)).or(Some(peer))
}

fn address(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.parse().or_else(|_| hop.parse::<SocketAddr>().map(|it| it.ip())).ok()
}
