//! HTTP as every adapter needs it: time limits, bounded answers, and errors without URLs.

use std::{error::Error, time::Duration};

use beacon_relay_protocol::time::plus;
use bytes::{Bytes, BytesMut};
use jiff::{SignedDuration, Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{
    Client, ClientBuilder, RequestBuilder, Response, StatusCode,
    header::{CONTENT_TYPE, DATE, HeaderMap, RETRY_AFTER},
    redirect,
};

use crate::{ChannelError, Clock, Fault, Outgoing, Result, options::Secret, post::is_invisible};

pub const USER_AGENT: &str = concat!("beacon-relay/", env!("CARGO_PKG_VERSION"));

/// A client that gives up after 30 seconds and follows no redirect: following one could turn a
/// POST into a GET that succeeds.
pub fn client_builder() -> ClientBuilder {
    // It fails, harmlessly, if the program has chosen a provider already.
    #[allow(deprecated, reason = "ring builds with a C compiler alone, and quickly")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .user_agent(USER_AGENT)
        .connect_timeout(Duration::from_secs(10))
        .timeout(Duration::from_secs(30))
        .redirect(redirect::Policy::none())
        // For an adapter that does follow one: a URL may hold a secret.
        .referer(false)
}

pub fn with_token(request: RequestBuilder, token: Option<&Secret>) -> RequestBuilder {
    match token {
        Some(token) => request.bearer_auth(token.expose()),
        None => request,
    }
}

/// Sends a document to a plain webhook, under a key by which the receiver can drop repeats.
pub async fn post_document(
    request: RequestBuilder,
    outgoing: &Outgoing,
    clock: &dyn Clock,
) -> Result<()> {
    let request = request
        .header(CONTENT_TYPE, "application/json")
        .header("idempotency-key", outgoing.key.to_string())
        .body(outgoing.document.clone());
    let response = request.send().await.map_err(transport_error)?;
    if !response.status().is_success() {
        return Err(status_error(response.status(), response.headers(), clock.now()));
    }
    // The answer is read only so that its connection can be used again.
    _ = read_body(response, 64 * 1024).await;
    Ok(())
}

/// A request that got no whole answer. Unless it never left, it may have been carried out.
pub fn transport_error(error: reqwest::Error) -> ChannelError {
    let fault = match &error {
        _ if error.is_builder() => Fault::Misconfigured,
        _ if error.is_connect() => Fault::Retry,
        _ => Fault::Unknown,
    };
    ChannelError::new(fault, with_causes(&error.without_url()))
}

pub fn with_causes(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |it| (*it).source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Reads the body, and stops at `limit` bytes whatever length was declared.
pub async fn read_body(mut response: Response, limit: usize) -> Result<Bytes> {
    let too_large = || {
        ChannelError::unknown(format!(
            "the answer is larger than the limit of {} KiB",
            limit / 1024
        ))
    };
    if response.content_length().is_some_and(|declared| declared > limit as u64) {
        return Err(too_large());
    }
    let mut body = BytesMut::new();
    while let Some(chunk) = response.chunk().await.map_err(transport_error)? {
        if body.len() + chunk.len() > limit {
            return Err(too_large());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.freeze())
}

/// A service's own words, as one short line for an error.
pub fn excerpt(text: &str) -> String {
    let visible = |it| if is_invisible(it) { ' ' } else { it };
    text.trim().chars().take(300).map(visible).collect()
}

/// When the answer was given, by the service's clock.
pub fn date(headers: &HeaderMap) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(headers.get(DATE)?.as_bytes()).ok()
}

/// The time that a `Retry-After` header names, in seconds or as a date, and a day away at most.
pub fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Timestamp> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let deadline = match text.parse::<f64>() {
        Ok(seconds) => plus(now, SignedDuration::try_from_secs_f64(seconds).ok()?),
        Err(_) => DateTimeParser::new().parse_timestamp(text).ok()?,
    };
    Some(deadline.min(plus(now, SignedDuration::from_hours(24))))
}

/// What a failing status means at a service with no rules of its own.
pub fn status_error(status: StatusCode, headers: &HeaderMap, now: Timestamp) -> ChannelError {
    let fault = match (status.as_u16(), retry_after(headers, now)) {
        (429 | 503, Some(deadline)) => Fault::WaitUntil(deadline),
        (408 | 425 | 429, _) => Fault::Retry,
        (402, _) => Fault::Unfunded,
        (300..400 | 401 | 403..=407 | 410, _) => Fault::Misconfigured,
        (400..500, _) => Fault::Refused,
        _ => Fault::Unknown,
    };
    ChannelError::new(fault, format!("the service answered {status}"))
}
