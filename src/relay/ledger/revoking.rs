//! A revoked key is judged by when a record was first seen, since a thief can sign any time.

use beacon_relay_client::api::Trust;
use beacon_relay_protocol::{DocumentKind, time::plus};
use jiff::{SignedDuration, Timestamp};

use super::{Arrival, Ledger};
use crate::store::{Result, records::Stored};

/// When a record was first seen, this arrival included.
pub fn first_sight(row: &Stored, arrival: &Arrival) -> Timestamp {
    let now_shown = match arrival {
        Arrival::Heard(heard) if heard.channel.policy.trust != Trust::Observe => {
            Some(heard.seen_at())
        }
        Arrival::Imported(Some(history)) => history.seen_at,
        _ => None,
    };
    now_shown.into_iter().chain(row.seen_at).fold(row.recorded_at, Timestamp::min)
}

impl Ledger<'_, '_> {
    /// A revocation may be dated back to the theft. What was seen since then stops counting and
    /// is no longer sent, as far as it is not yet decided.
    pub fn apply_revocations(&mut self) -> Result<()> {
        let (keyring, now) = (&self.listing.keyring, self.now);
        let earliest = plus(now, -SignedDuration::from_micros(self.tx.head.longest_open));
        for (agent_id, revoked_at) in keyring.revocations().filter(|(_, at)| *at <= now) {
            for kind in [DocumentKind::Beacon, DocumentKind::Echo] {
                for row in self.tx.undecided_records(kind, agent_id, earliest, now)? {
                    let seen_at = first_sight(&row, &Arrival::Listed);
                    if seen_at >= revoked_at
                        && let Ok(verified) = keyring.verify(&row.record()?, Timestamp::MAX)
                        && let Err(flaw) = verified.if_seen_at(seen_at)
                        && !self.has_escalated(&row)?
                    {
                        self.distrust(&row, flaw.to_string())?;
                    }
                }
            }
        }
        Ok(())
    }

    /// An escalation is final, and its evidence needs its echoes.
    fn has_escalated(&self, row: &Stored) -> Result<bool> {
        for beacon in self.tx.beacons_with_id(row.beacon_id)? {
            if self.tx.tally(beacon.seq)?.is_some_and(|tally| tally.escalated_at.is_some()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn distrust(&mut self, row: &Stored, flaw: String) -> Result<()> {
        let mut after = Stored { signer: None, flaw: Some(flaw), listed: false, ..row.clone() };
        self.save(Some(row), &mut after, false)?;
        self.to_judge.insert(row.beacon_id);
        self.withdraw(row, "its key was revoked")
    }
}
