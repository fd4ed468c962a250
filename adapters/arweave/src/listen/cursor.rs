//! How far the index has been read.
//!
//! Reading goes in passes. A pass lists the mined posts up to the index's tip, oldest first, and
//! then whatever is newer. The next pass starts well below that tip, because a bundle's items are
//! indexed late, at the height of their bundle.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::index::{Block, Order};

/// A little over three hours.
const OVERLAP_BLOCKS: u64 = 100;
/// Half the network's target, so that a time is never taken for a later height than its own.
const SHORTEST_MEAN_BLOCK_SECONDS: u64 = 60;
/// The index's own cursors are positions, which shift as it grows. An older pass is started anew.
pub const PASS_LIFE: SignedDuration = SignedDuration::from_mins(10);

#[derive(Serialize, Deserialize)]
pub struct Cursor {
    /// Where a new pass starts.
    pub height: u64,
    pub pass: Option<Pass>,
    /// Changes with every page that holds items, so that a page the relay lost is noticed.
    pub page: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Pass {
    pub from: u64,
    pub tip: u64,
    pub is_past_tip: bool,
    pub after: Option<String>,
    pub usable_until: Timestamp,
}

impl Pass {
    /// With neither `height` nor `since`, it covers the whole history.
    pub fn start(tip: Block, height: Option<u64>, since: Option<Timestamp>) -> Self {
        let estimate = since.zip(tip.time()).map(|(since, tip_time)| {
            let seconds = u64::try_from(tip_time.duration_since(since).as_secs()).unwrap_or(0);
            tip.height.saturating_sub(seconds / SHORTEST_MEAN_BLOCK_SECONDS + OVERLAP_BLOCKS)
        });
        let from = height.or(estimate).unwrap_or(0).min(tip.height.saturating_sub(OVERLAP_BLOCKS));
        let usable_until = Timestamp::MIN;
        Self { from, tip: tip.height, is_past_tip: false, after: None, usable_until }
    }

    pub fn order(&self) -> Order {
        match self.is_past_tip {
            false => Order::OldestFirst { from: self.from, to: self.tip },
            true => Order::NewestFirst,
        }
    }

    /// Where the next pass starts, if this one has read everything below `height`.
    pub fn restart_height(&self, height: u64) -> u64 {
        height.min(self.tip.saturating_sub(OVERLAP_BLOCKS)).max(self.from)
    }
}
