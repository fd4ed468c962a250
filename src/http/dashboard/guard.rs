//! What stands around every page: who may ask from where, and what a browser may do with the answer.

use askama::Template;
use axum::{
    body::Body,
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use url::{Host, Url};

use super::{
    Answer, App,
    frame::Place,
    render,
    session::{self, BrowserKey},
};
use crate::{Refusal, http::extract};

const FORM_BYTES: usize = 16 * 1024;

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'self'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // With `no-referrer`, browsers would send a form's origin as `null`.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-robots-tag", "noindex"),
];

pub async fn around(State(app): State<App>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    let place = Place::of(&parts);
    let wants_page = text(&parts.headers, "accept").is_some_and(|it| it.contains("text/html"));
    let is_from_elsewhere = text(&parts.headers, "sec-fetch-site") == Some("cross-site");
    let mut response = match admit(&app, parts, body).await {
        Ok(request) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    if wants_page && response.status().as_u16() >= 400 {
        response = as_page(response, place, is_from_elsewhere).await.into_response();
    }
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn admit(app: &App, mut parts: Parts, body: Body) -> Result<Request, Refusal> {
    let public_url = app.relay.settings.config.public_url.clone();
    let public_url = public_url.as_ref().map(|url| url.expose());
    check_host(&parts.headers, public_url)?;
    if parts.method.is_safe() {
        return Ok(Request::from_parts(parts, body));
    }
    check_origin(&parts.headers, public_url)?;
    let form = extract::body(body, FORM_BYTES).await?;
    parts.extensions.insert(BrowserKey::in_form(&form));
    Ok(Request::from_parts(parts, form.into()))
}

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The address that the browser asked for, if it used `scheme`.
fn asked_for(headers: &HeaderMap, scheme: &str) -> Option<Url> {
    Url::parse(&format!("{scheme}://{}", text(headers, "host")?)).ok()
}

/// Anyone can point a name of theirs at this machine, and a page under that name could then read these.
fn check_host(headers: &HeaderMap, public_url: Option<&Url>) -> Result<(), Refusal> {
    let is_ours = asked_for(headers, "http").is_some_and(|url| match url.host() {
        Some(Host::Domain(name)) => {
            name.rsplit('.').next() == Some("localhost")
                || public_url.and_then(Url::domain) == Some(name)
        }
        address => address.is_some(),
    });
    let detail = "the dashboard answers only at localhost, at an IP address, and at the host in `public_url`";
    is_ours.then_some(()).ok_or_else(|| Refusal::new(403, "unknown_host", detail))
}

/// `SameSite` is not enough, since another port or subdomain is the same site. Browsers send at
/// least one of these headers with every form.
fn check_origin(headers: &HeaderMap, public_url: Option<&Url>) -> Result<(), Refusal> {
    let is_ours = |origin: &str| {
        Url::parse(origin).is_ok_and(|from| {
            let asked = asked_for(headers, from.scheme());
            asked.iter().chain(public_url).any(|own| own.origin() == from.origin())
        })
    };
    let is_same_origin = text(headers, "sec-fetch-site").is_none_or(|site| site == "same-origin")
        && text(headers, "origin").is_none_or(is_ours);
    let detail = "this form was not sent from the dashboard itself; behind a proxy, set `public_url` to the address in the browser";
    is_same_origin.then_some(()).ok_or_else(|| Refusal::new(403, "cross_origin", detail))
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage {
    place: Place,
    title: &'static str,
    detail: String,
}

/// Turns a refusal in the API's form into a page for a person.
async fn as_page(response: Response, place: Place, is_from_elsewhere: bool) -> Answer {
    if text(response.headers(), "content-type") != Some(crate::http::PROBLEM_JSON) {
        return Ok(response);
    }
    let (mut parts, body) = response.into_parts();
    let body = extract::body(body, 4 * FORM_BYTES).await?;
    let problem: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
    let page = match parts.status {
        StatusCode::UNAUTHORIZED => session::ask(place, is_from_elsewhere)?,
        status => render(&ProblemPage {
            place,
            title: status.canonical_reason().unwrap_or("Error"),
            detail: super::text::sentence(problem["detail"].as_str().unwrap_or_default()),
        })?,
    };
    parts.headers.remove(header::CONTENT_LENGTH);
    parts.headers.extend(page.headers().clone());
    Ok(Response::from_parts(parts, page.into_body()))
}
