//! Reading requests, within limits, with refusals in the API's own form.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    extract::FromRequestParts,
    http::request::Parts,
};
use beacon_relay_protocol::limits::RECORD_BYTES;
use bytes::Bytes;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use super::connections::{hold, keeping};
use crate::Refusal;

pub const JSON_LINES_BYTES: usize = 16 * 1024 * 1024;
const BODY_TIMEOUT: Duration = Duration::from_secs(60);

/// The bytes of bulk requests that are being read or worked on. Others wait their turn.
const BULK_BYTES: usize = 32 * 1024 * 1024;
static BULK: Semaphore = Semaphore::const_new(BULK_BYTES);

pub async fn body(body: Body, limit: usize) -> Result<Bytes, Refusal> {
    let declared = body.size_hint().exact();
    let at_most = match declared {
        Some(length) if length > limit as u64 => return Err(too_large(limit)),
        Some(length) => length as usize,
        None => limit,
    };
    if at_most <= RECORD_BYTES {
        let (claim, bytes) = (hold(at_most), in_time(body, limit).await?);
        return Ok(if claim.is_some() { keeping(bytes, claim) } else { bytes });
    }
    let turn = BULK.acquire_many(at_most.min(BULK_BYTES) as u32).await;
    Ok(keeping(in_time(body, limit).await?, turn))
}

async fn in_time(body: Body, limit: usize) -> Result<Bytes, Refusal> {
    let late = |_| Refusal::new(408, "timeout", "the body took more than 60 seconds to arrive");
    tokio::time::timeout(BODY_TIMEOUT, gather(body, limit)).await.map_err(late)?
}

/// Copies each piece as it comes. Kept, a piece of one byte would keep a whole read buffer.
async fn gather(mut body: Body, limit: usize) -> Result<Bytes, Refusal> {
    let mut bytes = Vec::with_capacity(body.size_hint().lower() as usize);
    while let Some(frame) = body.frame().await {
        let cut_short =
            |it| Refusal::new(400, "malformed", format!("the body was cut short: {it}"));
        let Ok(piece) = frame.map_err(cut_short)?.into_data() else { continue };
        if bytes.len() + piece.len() > limit {
            return Err(too_large(limit));
        }
        bytes.extend_from_slice(&piece);
    }
    Ok(bytes.into())
}

fn too_large(limit: usize) -> Refusal {
    let detail = format!("the body is larger than the limit of {} KiB", limit / 1024);
    Refusal::new(413, "too_large", detail)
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
