//! What every request goes through: switches, sign-in, limits, routing and ETags.

use std::{collections::BTreeMap, io, sync::Arc};

use axum::{
    Router,
    body::Body,
    extract::{Query, State},
    http::{HeaderMap, Method, Uri},
    response::Response,
};
use beacon_relay_protocol::Digest;
use jiff::{Timestamp, fmt::rfc2822::DateTimePrinter};
use serde::Serialize;

use crate::{
    Grant, Shared, Switch, gists, issues,
    reply::{Call, Outcome, Reply},
    shapes, switches,
    world::World,
};

const API_VERSIONS: [&str; 2] = ["2022-11-28", "2026-03-10"];

/// A request and its answer.
#[derive(Clone, Debug, Serialize)]
pub struct Exchange {
    pub at: Timestamp,
    pub login: Option<String>,
    pub method: String,
    /// Below the API's root.
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub request: String,
    pub status: u16,
    pub response: String,
}

pub fn router(shared: Arc<Shared>) -> Router {
    Router::new().fallback(handle).with_state(shared)
}

async fn handle(
    State(shared): State<Arc<Shared>>,
    Query(query): Query<BTreeMap<String, String>>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    request: String,
) -> Response {
    let (reply, switch) = {
        let world = &mut *shared.world();
        let token = header(&headers, "authorization").and_then(|it| it.strip_prefix("Bearer "));
        let call = Call {
            is_write: method != Method::GET,
            path: uri.path().strip_prefix(world.prefix).unwrap_or_default().into(),
            query,
            body: serde_json::from_str(&request).unwrap_or_default(),
            caller: token.and_then(|token| world.tokens.get(token)).cloned(),
        };
        let switch = switches::take(&mut world.switches, call.is_write);
        let mut reply = switch.refusal().unwrap_or_else(|| answer(world, &call, &headers));
        if let Switch::StoreThenFail(status) = switch {
            reply = Reply::html(status);
        }
        let at = world.now();
        world.exchanges.push(Exchange {
            at,
            login: call.login().map(Into::into),
            method: method.to_string(),
            path: call.path,
            query: call.query,
            request,
            status: reply.status,
            response: reply.body.clone(),
        });
        (
            reply.with("date", DateTimePrinter::new().timestamp_to_rfc9110_string(&at).unwrap()),
            switch,
        )
    };
    deliver(&shared, reply, switch).await
}

async fn deliver(shared: &Shared, reply: Reply, switch: Switch) -> Response {
    if let Switch::StoreThenHang = switch {
        shared.hanging.send_modify(|count| *count += 1);
        shared.hanging.subscribe().wait_for(|count| *count == 0).await.unwrap();
    }
    let body = match switch {
        Switch::StoreThenLoseReply => {
            Body::from_stream(futures_util::stream::iter([Err::<String, _>(io::Error::other(
                "cut",
            ))]))
        }
        _ => reply.body.into(),
    };
    let response = Response::builder().status(reply.status);
    let response =
        reply.headers.into_iter().fold(response, |it, (name, value)| it.header(name, value));
    response.body(body).unwrap()
}

fn answer(world: &mut World, call: &Call, headers: &HeaderMap) -> Reply {
    if header(headers, "user-agent").is_none() {
        return Reply::error(403, "Please make sure your request has a User-Agent header.");
    }
    if header(headers, "x-github-api-version").is_some_and(|it| !API_VERSIONS.contains(&it)) {
        return Reply::error(400, "The API version is not supported.");
    }
    if headers.contains_key("authorization") && call.caller.is_none() {
        return Reply::error(401, "Bad credentials");
    }
    let now = world.now();
    let admitted = world.usage_of(call.login()).admit(call.is_write, now);
    let (Ok(mut reply) | Err(mut reply)) = admitted.and_then(|()| route(world, call));
    if reply.status == 200 {
        // It covers the body alone, and so says nothing of later pages.
        let etag = format!(r#"W/"{}""#, Digest::of(&reply.body));
        if header(headers, "if-none-match") == Some(&etag) {
            reply = Reply { status: 304, headers: BTreeMap::new(), body: String::new() };
        }
        reply = reply.with("etag", etag);
    }
    if let Some((_, Grant::Classic(scopes))) = call.caller {
        reply = reply.with("x-oauth-scopes", scopes.join(", "));
    }
    world.usage_of(call.login()).charge(reply, now)
}

fn route(world: &mut World, call: &Call) -> Outcome {
    let segments: Vec<_> = call.path.split('/').skip(1).collect();
    match segments.as_slice() {
        ["user"] => match &call.caller {
            None => Err(Reply::error(401, "Requires authentication")),
            Some((_, Grant::Installation)) => {
                Err(Reply::error(403, "Resource not accessible by integration"))
            }
            Some((login, _)) => Ok(Reply::json(200, shapes::profile(world, login))),
        },
        ["repos", owner, name, rest @ ..] => {
            let name = format!("{owner}/{name}");
            let id = world.repository_named(&name).ok_or_else(Reply::not_found)?;
            if !world.repositories[id].name().eq_ignore_ascii_case(&name) {
                let below: String = rest.iter().map(|segment| format!("/{segment}")).collect();
                return Err(Reply::moved(
                    call,
                    &format!("{}/repositories/{id}{below}", world.api()),
                ));
            }
            issues::route(world, call, id, rest)
        }
        ["repositories", id, rest @ ..] => {
            let id = id.parse().ok().filter(|id| *id < world.repositories.len());
            issues::route(world, call, id.ok_or_else(Reply::not_found)?, rest)
        }
        ["gists", rest @ ..] => gists::route(world, call, rest),
        ["users", login, "gists"] => gists::public_list(world, call, login),
        _ => Err(Reply::not_found()),
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
