//! Every rule that changes the store. A [`Ledger`] lives for one change, inside its transaction.
//!
//! - `recording`: a record arrives, and gets its standing.
//! - `sightings`: where it was posted.
//! - `rivals`: beacons that claim one id or one digest.
//! - `revoking`: records whose key was revoked.
//! - `judging`: counting echoes, and escalating.
//! - `routing`: which documents go where.
//! - `queue`: a delivery is made, and scheduled.
//! - `progress`: its state changes.
//! - `clearance`: what the operator let go, and what is carried inside other documents.
//! - `mirroring`: what mirrors copy.
//! - `accounts`: manifests and checkpoints.

mod accounts;
mod clearance;
mod judging;
mod mirroring;
mod progress;
mod queue;
mod recording;
mod revoking;
mod rivals;
mod routing;
mod sightings;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
pub use judging::{Count, state_of};
pub use mirroring::{
    Fate, MIRROR_TURN, Standing, fate_of, mode_for, mode_obstacle, needs_review, wanted,
};
pub use recording::{Arrival, Heard, Outcome, Recorded};
pub use rivals::leader;
use uuid::Uuid;

use super::Settings;
use crate::{
    config::Listing,
    store::{Result, Tx},
};

pub struct Ledger<'a, 'tx> {
    pub tx: &'a mut Tx<'tx>,
    pub settings: &'a Settings,
    pub now: Timestamp,
    listing: &'a Listing,
    /// Beacons to judge again, once however many of their echoes came.
    to_judge: BTreeSet<Uuid>,
    /// Request types that gained a trusted beacon, with the earliest time one was seen.
    grown_patterns: BTreeMap<String, Timestamp>,
    kept_more_aside: bool,
}

impl<'a, 'tx> Ledger<'a, 'tx> {
    pub fn new(tx: &'a mut Tx<'tx>, settings: &'a Settings, listing: &'a Listing) -> Self {
        // The store keeps microseconds, and a time must compare the same after it is read back.
        let now = settings.clock.now();
        let now = Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now);
        let (to_judge, grown_patterns) = Default::default();
        Self { tx, settings, now, listing, to_judge, grown_patterns, kept_more_aside: false }
    }

    /// Draws the consequences of what was recorded so far.
    pub fn conclude(&mut self) -> Result<()> {
        self.tx.keep_hours_totalled()?;
        for (request_type, seen_at) in std::mem::take(&mut self.grown_patterns) {
            self.to_judge.extend(self.tx.awaiting_pattern(&request_type, seen_at)?);
        }
        self.judge_all()?;
        if std::mem::take(&mut self.kept_more_aside) {
            self.keep_to_quota()?;
        }
        self.tx.keep_backlogs_counted()
    }

    fn judge_all(&mut self) -> Result<()> {
        while let Some(id) = self.to_judge.pop_first() {
            self.judge(id)?;
        }
        Ok(())
    }

    fn keep_to_quota(&mut self) -> Result<()> {
        let excess = self.tx.aside_count()?.saturating_sub(self.settings.config.limits.kept_aside);
        for seq in self.tx.least_worth_keeping(excess)? {
            let record = self.tx.record(seq)?;
            self.to_judge.extend(record.trusted.then_some(record.beacon_id));
            self.tx.forget(seq)?;
        }
        self.judge_all()
    }
}
