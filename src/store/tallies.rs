//! The count of each beacon that has echoes, its deadline, and its escalation.

use jiff::Timestamp;
use uuid::Uuid;

use super::{Db, Result, sql::table};

table! {
    Tally in "tallies"
    key { beacon: i64, }
    fixed { signed_at: Timestamp, decides_at: Timestamp, }
    changing {
        counted: u32,
        threshold: u32,
        /// `threshold_met` was emitted.
        announced: bool,
        /// Its request type, while one more beacon of that type could bring it to its threshold.
        awaits_pattern: Option<String>,
        /// When it escalates, if nothing changes.
        due_at: Option<Timestamp>,
        escalated_at: Option<Timestamp>,
        summary: Option<String>,
    }
}

impl Db<'_> {
    pub fn tally(self, beacon: i64) -> Result<Option<Tally>> {
        self.first(&Tally::select("WHERE beacon = ?"), &[&beacon])
    }

    pub fn escalation_count(self) -> Result<u64> {
        self.one("SELECT COUNT(*) FROM tallies WHERE escalated_at IS NOT NULL", &[])
    }

    pub fn next_deadline(self) -> Result<Option<Timestamp>> {
        self.one("SELECT MIN(due_at) FROM tallies WHERE due_at IS NOT NULL", &[])
    }

    pub fn due_beacons(self, now: Timestamp, limit: u32) -> Result<Vec<Uuid>> {
        let sql = "SELECT beacon_id FROM tallies CROSS JOIN records
                   WHERE seq = beacon AND due_at <= ? ORDER BY due_at LIMIT ?";
        self.all(sql, &[&now, &limit])
    }

    /// The beacons whose pattern a beacon of `request_type`, seen at `seen_at`, may complete.
    pub fn awaiting_pattern(self, request_type: &str, seen_at: Timestamp) -> Result<Vec<Uuid>> {
        let sql = "SELECT beacon_id FROM tallies CROSS JOIN records
                   WHERE seq = beacon AND awaits_pattern = ? AND tallies.decides_at >= ?";
        self.all(sql, &[&request_type, &seen_at])
    }
}
