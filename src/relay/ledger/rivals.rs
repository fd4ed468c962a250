//! Beacons that claim one id or one digest. Ids and labels are unsigned, so anyone can make these.

use std::cmp::Reverse;

use super::Ledger;
use crate::store::{
    Result,
    records::{Rivalry, Stored},
};

/// Of one id, and of one digest.
const RIVALS_KEPT_ASIDE: usize = 64;

/// The beacon that an id stands for.
pub fn leader<'a>(beacons: impl IntoIterator<Item = &'a Stored>) -> Option<&'a Stored> {
    beacons.into_iter().max_by_key(|beacon| (rank(beacon), Reverse(beacon.seq)))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Conflict,
    Flawed,
    Verified,
    TrustedStranger,
    TrustedListed,
    HandedIn,
}

fn rank(beacon: &Stored) -> Rank {
    match beacon {
        Stored { rivalry: Some(Rivalry::Conflict), .. } => Rank::Conflict,
        Stored { signer: None, .. } => Rank::Flawed,
        Stored { handed_in_at: Some(_), .. } => Rank::HandedIn,
        _ if !beacon.is_vouched_for() => Rank::Verified,
        Stored { listed: false, .. } => Rank::TrustedStranger,
        _ => Rank::TrustedListed,
    }
}

impl Ledger<'_, '_> {
    /// Sets the rivalry of `beacon`, which the caller saves, and saves that of the others.
    /// `bound` says that one of them is a hand-in.
    pub(super) fn rank_against_rivals(
        &mut self,
        beacon: &mut Stored,
        bound: bool,
        same_id: &mut [Stored],
        same_digest: &[Stored],
    ) -> Result<()> {
        if bound {
            (beacon.rivalry, beacon.handed_in_at) = (Some(Rivalry::Conflict), None);
        } else if beacon.handed_in_at.is_some() {
            beacon.rivalry = None;
            let under_other_ids =
                same_digest.iter().filter(|copy| copy.beacon_id != beacon.beacon_id);
            for rival in same_id.iter().chain(under_other_ids) {
                self.set_rivalry(rival, Some(Rivalry::Conflict))?;
            }
        } else {
            let all: Vec<&Stored> = same_id.iter().chain([&*beacon]).collect();
            for rival in &*same_id {
                self.set_rivalry(rival, rivalry_among(rival, &all))?;
            }
            beacon.rivalry = rivalry_among(beacon, &all);
        }
        for rivals in [&*same_id, same_digest] {
            let aside = || rivals.iter().filter(|rival| rival.log_index.is_none());
            if aside().count() >= RIVALS_KEPT_ASIDE
                && let Some(least) = aside().min_by_key(|rival| (rank(rival), Reverse(rival.seq)))
            {
                self.tx.forget(least.seq)?;
            }
        }
        Ok(())
    }

    fn set_rivalry(&mut self, rival: &Stored, rivalry: Option<Rivalry>) -> Result<()> {
        if rival.rivalry != rivalry {
            self.to_judge.insert(rival.beacon_id);
            self.save(Some(rival), &mut Stored { rivalry, ..rival.clone() }, false)?;
            if rivalry == Some(Rivalry::Conflict) {
                self.withdraw(rival, "it conflicts with a beacon that was handed in")?;
            }
        }
        Ok(())
    }
}

/// A stranger can neither take nor dispute a listed agent's id: only equals dispute.
fn rivalry_among(beacon: &Stored, all: &[&Stored]) -> Option<Rivalry> {
    let best = all.iter().map(|it| rank(it)).max()?;
    let equals = || all.iter().filter(|it| rank(it) == best);
    let is_first_of_its_digest =
        equals().all(|it| it.digest != beacon.digest || it.seq >= beacon.seq);
    match rank(beacon) {
        Rank::Conflict => Some(Rivalry::Conflict),
        own if own < best || !is_first_of_its_digest => Some(Rivalry::Outranked),
        own if own >= Rank::TrustedStranger && equals().any(|it| it.digest != beacon.digest) => {
            Some(Rivalry::Disputed)
        }
        _ => None,
    }
}
