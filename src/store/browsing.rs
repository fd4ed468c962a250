//! The counts and short lists on the dashboard. Each stops at a limit, or reads an index alone.

use jiff::Timestamp;
use uuid::Uuid;

use super::{Db, Result};

impl Db<'_> {
    /// For each of a channel's latest held deliveries, the beacon's id and when it is decided.
    pub fn held_threads(self, channel: &str, limit: u32) -> Result<Vec<(Uuid, Timestamp)>> {
        // The range keeps PostgreSQL from walking the whole table in the order of its ids.
        let sql = "SELECT beacon_id, decides_at FROM deliveries CROSS JOIN records
                   WHERE seq = COALESCE(beacon, record) AND state = 'held' AND channel BETWEEN ? AND ?
                   ORDER BY channel DESC, id DESC LIMIT ?";
        self.all(sql, &[&channel, &channel, &limit])
    }

    pub fn open_count(self, now: Timestamp, limit: u32) -> Result<u64> {
        let signed_after = now.as_microsecond().saturating_sub(self.head()?.longest_open);
        let sql = "SELECT COUNT(*) FROM (SELECT 1 FROM records
                   WHERE kind = 'beacon' AND signed_at > ? AND decides_at > ? AND trusted = 1 LIMIT ?) found";
        self.one(sql, &[&signed_after, &now, &limit])
    }

    pub fn escalated_count(self, signed_since: Timestamp, limit: u32) -> Result<u64> {
        let sql = "SELECT COUNT(*) FROM (SELECT 1 FROM tallies
                   WHERE escalated_at IS NOT NULL AND signed_at >= ? LIMIT ?) found";
        self.one(sql, &[&signed_since, &limit])
    }

    /// When the agent signed its latest trusted beacon.
    pub fn last_beacon_of(self, agent_id: &str) -> Result<Option<Timestamp>> {
        let sql =
            "SELECT signed_at FROM records WHERE kind = 'beacon' AND agent_id = ? AND trusted = 1
                   ORDER BY signed_at DESC LIMIT 1";
        self.first(sql, &[&agent_id])
    }

    /// For each agent with records kept aside, the latest of them and their number. Latest first.
    pub fn aside_by_agent(self, limit: u32) -> Result<Vec<(i64, u64)>> {
        let sql = "SELECT MAX(seq), COUNT(*) FROM records
                   WHERE seq IN (SELECT seq FROM records WHERE aside_rank IS NOT NULL)
                   GROUP BY +agent_id ORDER BY 1 DESC LIMIT ?";
        self.all(sql, &[&limit])
    }

    /// In the order of their bytes.
    pub fn request_type_after(self, previous: &str) -> Result<Option<String>> {
        let sql =
            "SELECT request_type FROM records WHERE request_type > ? ORDER BY request_type LIMIT 1";
        self.first(sql, &[&previous])
    }
}
