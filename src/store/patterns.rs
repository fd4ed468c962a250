//! A beacon's pattern: the trusted beacons of its request type that were signed within the pattern
//! window, and known by the time it was decided.

use std::collections::HashSet;

use beacon_relay_protocol::{Digest, escalation::Window};

use super::{Db, Result, records::Stored};

/// Takes the time of the decision twice.
const KNOWN_IN_TIME: &str = "trusted = 1 AND seen_at <= ? AND COALESCE(listed_at, 0) <= ?";
const SIGNED_WITHIN: &str = "FROM records WHERE request_type = ? AND signed_at BETWEEN ? AND ?";
/// How many that do not join the first look may meet.
const FIRST_LOOK_SPARE: usize = 4;

impl Db<'_> {
    /// The beacon and the others in its pattern, each once whatever its copies. It is counted only
    /// up to the number that lowers the threshold.
    pub fn pattern_size(self, beacon: &Stored) -> Result<u32> {
        let Window { pattern_from, closes_at, decides_at, .. } = &beacon.window();
        let enough = beacon.rules.pattern_count as usize;
        let sql = format!(
            "SELECT digest, CASE WHEN {KNOWN_IN_TIME} THEN 1 ELSE 0 END {SIGNED_WITHIN} ORDER BY signed_at LIMIT ?"
        );
        let (request_type, limit) = (&beacon.request_type, (enough + FIRST_LOOK_SPARE) as u64);
        let first: Vec<(Digest, bool)> = self
            .all(&sql, &[decides_at, decides_at, request_type, pattern_from, closes_at, &limit])?;
        let joining = first.iter().filter(|(_, joins)| *joins).map(|(digest, _)| *digest);
        let mut pattern: HashSet<Digest> = joining.chain([beacon.digest]).collect();
        if pattern.len() < enough && first.len() as u64 == limit {
            // An old archive that is read today joins nothing, and must not be searched row by row.
            for span in self.spans_known_in_time(beacon)? {
                if pattern.len() < enough {
                    self.add_to_pattern(&mut pattern, beacon, span)?;
                }
            }
        }
        Ok(pattern.len().min(enough) as u32)
    }

    fn add_to_pattern(
        self,
        pattern: &mut HashSet<Digest>,
        beacon: &Stored,
        (from, to): (i64, i64),
    ) -> Result<()> {
        // With DISTINCT, PostgreSQL reads the whole span before it applies the limit.
        let sql =
            format!("SELECT digest {SIGNED_WITHIN} AND {KNOWN_IN_TIME} ORDER BY signed_at LIMIT ?");
        let (enough, decides_at) = (u64::from(beacon.rules.pattern_count), &beacon.decides_at);
        let mut limit = enough;
        loop {
            let digests: Vec<Digest> = self
                .all(&sql, &[&beacon.request_type, &from, &to, decides_at, decides_at, &limit])?;
            pattern.extend(&digests);
            if (digests.len() as u64) < limit || pattern.len() as u64 >= enough {
                return Ok(());
            }
            limit *= 4;
        }
    }

    /// Trusted beacons in this one's pattern that are not yet permanent.
    pub fn pattern_aside(self, beacon: &Stored) -> Result<Vec<Stored>> {
        let sql = Stored::select(
            "WHERE aside_rank IS NOT NULL AND aside_rank >= 0 AND +request_type = ? AND trusted = 1
             AND signed_at BETWEEN ? AND ? LIMIT ?",
        );
        let Window { pattern_from, closes_at, .. } = &beacon.window();
        self.all(
            &sql,
            &[&beacon.request_type, pattern_from, closes_at, &beacon.rules.pattern_count],
        )
    }
}
