//! What the HTTP API takes and gives.

mod archives;
mod beacons;
mod controls;
mod inbox;
mod operations;
mod reloading;
mod streams;

pub use archives::*;
pub use beacons::*;
pub use controls::*;
pub use inbox::*;
pub use operations::*;
pub use reloading::*;
use serde::{Deserialize, Serialize};
pub use streams::*;
use utoipa::ToSchema;

pub const JSON_LINES: &str = "application/x-ndjson";
/// The longest that `wait` holds an empty answer.
pub const MAX_WAIT_SECONDS: u64 = 60;

/// An error, as `application/problem+json`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{code}: {detail}")]
pub struct Problem {
    pub status: u16,
    /// Stable; programs may match on it.
    pub code: String,
    pub detail: String,
    /// Seconds, when the request may succeed later.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u64>,
}

impl Problem {
    pub fn new(status: u16, code: impl ToString, detail: impl Into<String>) -> Self {
        Self { status, code: code.to_string(), detail: detail.into(), retry_after: None }
    }
}

/// Shows an enum by the name that it has in JSON.
macro_rules! display_as_serialized {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.serialize(formatter)
            }
        }
    )+};
}
use display_as_serialized;

display_as_serialized!(CopyWhat, DeliveryState, EventKind, Publish, Trust, Via);
