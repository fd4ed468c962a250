//! HTTP as every adapter needs it: time limits, bounded answers, and errors without URLs.

use std::{error::Error, time::Duration};

use beacon_relay_protocol::time::plus;
use bytes::{Bytes, BytesMut};
use jiff::{SignedDuration, Timestamp};
use reqwest::{
    Client, ClientBuilder, Response, StatusCode,
    header::{HeaderMap, RETRY_AFTER},
    redirect,
};

use crate::{ChannelError, Fault, Result};

pub const USER_AGENT: &str = concat!("beacon-relay/", env!("CARGO_PKG_VERSION"));

/// Makes ring the process's TLS provider, unless the program chose one already.
#[allow(
    deprecated,
    reason = "ring is the provider that builds with a C compiler alone, and quickly"
)]
pub fn install_tls_provider() {
    _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client that gives up after 30 seconds and follows no redirect: following one could turn a
/// POST into a GET that succeeds.
pub fn client_builder() -> ClientBuilder {
    install_tls_provider();
    Client::builder()
        .user_agent(USER_AGENT)
        .connect_timeout(Duration::from_secs(10))
        .timeout(Duration::from_secs(30))
        .redirect(redirect::Policy::none())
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
    let mut body = BytesMut::new();
    let declared = response.content_length().unwrap_or(0);
    while declared <= limit as u64 {
        match response.chunk().await.map_err(transport_error)? {
            None => return Ok(body.freeze()),
            Some(chunk) if body.len() + chunk.len() <= limit => body.extend_from_slice(&chunk),
            Some(_) => break,
        }
    }
    Err(ChannelError::unknown(format!(
        "the answer is larger than the limit of {} KiB",
        limit / 1024
    )))
}

/// The time that a `Retry-After` header names, in seconds or as a date, and a day away at most.
pub fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Timestamp> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let deadline = match text.parse::<f64>() {
        Ok(seconds) => plus(now, SignedDuration::try_from_secs_f64(seconds).ok()?),
        Err(_) => jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?,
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
