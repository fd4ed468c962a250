//! What the store holds, as it is shown. The public modules have what only the dashboard shows.

pub mod agents;
pub mod attention;
mod beacons;
pub mod history;
mod ids;
pub mod patterns;
pub mod review;
pub mod search;
mod streams;

use beacon_relay_client::api::BeaconQuery;
pub use beacons::{inner, overview};
pub use ids::{find, not_found, resolve};
pub use streams::EVENTS_PER_READ;

use crate::{Refusal, store::Position};

/// A page ends early once its documents add up to this.
const PAGE_BYTES: usize = 4 * 1024 * 1024;

pub(super) fn page_size(asked: Option<u32>, default: u32) -> Result<u32, Refusal> {
    let size = Some(asked.unwrap_or(default)).filter(|size| (1..=1000).contains(size));
    size.ok_or_else(|| Refusal::new(400, "bad_query", "limit must be from 1 to 1000"))
}

fn position_after(query: &BeaconQuery) -> Result<Option<Position>, Refusal> {
    query.after.as_deref().map(|it| it.parse().map_err(|()| bad_cursor())).transpose()
}

fn bad_cursor() -> Refusal {
    Refusal::new(400, "bad_query", "after must be the `next` of an earlier answer")
}
