//! Reading requests, within limits, with refusals in the API's own form.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    extract::FromRequestParts,
    http::request::Parts,
};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use crate::Refusal;

pub const JSON_LINES_BYTES: usize = 16 * 1024 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn body(body: Body, limit: usize) -> Result<Bytes, Refusal> {
    let too_large = || {
        Refusal::new(
            413,
            "too_large",
            format!("the body is larger than the limit of {} KiB", limit / 1024),
        )
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, limit).collect()).await {
        Ok(Ok(collected)) => Ok(collected.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(error)) => {
            Err(Refusal::new(400, "malformed", format!("the body was cut short: {error}")))
        }
        Err(_) => Err(Refusal::new(408, "timeout", "the body took more than 60 seconds to arrive")),
    }
}

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let query = axum::extract::Query::try_from_uri(&parts.uri);
        query
            .map(|it| Self(it.0))
            .map_err(|error| Refusal::new(400, "bad_query", error.body_text()))
    }
}

/// The one variable part of a route.
pub struct Segment(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Segment {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|it| Self(it.0)).map_err(|error| Refusal::new(404, "not_found", error.body_text()))
    }
}
