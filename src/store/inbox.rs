//! What strangers have left for the operator, and the little else that the rendezvous protocols keep.

use std::ops::Range;

use beacon_relay_client::api::Visibility;
use beacon_relay_protocol::{Digest, PublicKey};
use beacon_relay_rendezvous::{Protocol, raven::Status};
use jiff::Timestamp;

use super::{Db, Result, Tx, sql::table};

/// Added to the `seq` of an imminent entry to give its `priority`.
pub const IMMINENT: i64 = 1 << 48;

table! {
    Letter in "inbox"
    key { seq: i64, }
    fixed {
        id: String,
        protocol: Protocol,
        priority: i64,
        received_at: Timestamp,
        digest: Digest,
        repeat_key: Option<Digest>,
        log_index: u64,
        body: String,
    }
    changing { handled_at: Option<Timestamp>, visibility: Visibility, }
}

/// The priorities of the imminent entries, of the others, or of both.
pub fn priorities(imminent: Option<bool>) -> Range<i64> {
    match imminent {
        Some(true) => IMMINENT..i64::MAX,
        Some(false) => 0..IMMINENT,
        None => 0..i64::MAX,
    }
}

const IN_RANGE: &str = "protocol = ? AND priority >= ? AND priority < ?";
const WAITING: &str = "AND handled_at IS NULL";

impl Db<'_> {
    pub fn last_letter_seq(self) -> Result<i64> {
        self.one("SELECT COALESCE(MAX(seq), 0) FROM inbox", &[])
    }

    pub fn letter(self, seq: i64) -> Result<Option<Letter>> {
        self.first(&Letter::select("WHERE seq = ?"), &[&seq])
    }

    /// Two at most, which tells whether the prefix is unique.
    pub fn letters_starting(self, prefix: &str) -> Result<Vec<Letter>> {
        let sql = Letter::select("WHERE id >= ? AND id < ? ORDER BY id LIMIT 2");
        self.all(&sql, &[&prefix, &format!("{prefix}~")])
    }

    pub fn letter_repeated_by(self, repeat_key: Digest) -> Result<Option<Letter>> {
        self.first(&Letter::select("WHERE repeat_key = ?"), &[&repeat_key])
    }

    pub fn letters_after(self, seq: i64, limit: u32) -> Result<Vec<Letter>> {
        self.all(&Letter::select("WHERE seq > ? ORDER BY seq LIMIT ?"), &[&seq, &limit])
    }

    /// Highest first.
    pub fn letter_priorities(
        self,
        protocol: Protocol,
        range: &Range<i64>,
        only_waiting: bool,
        limit: u32,
    ) -> Result<Vec<i64>> {
        let waiting = if only_waiting { WAITING } else { "" };
        let sql = format!(
            "SELECT priority FROM inbox WHERE {IN_RANGE} {waiting} ORDER BY priority DESC LIMIT ?"
        );
        self.all(&sql, &[&protocol, &range.start, &range.end, &limit])
    }

    pub fn count_waiting_letters(self, protocol: Protocol, range: &Range<i64>) -> Result<u64> {
        let sql = format!("SELECT COUNT(*) FROM inbox WHERE {IN_RANGE} {WAITING}");
        self.one(&sql, &[&protocol, &range.start, &range.end])
    }

    /// The notes that are not hidden, oldest first.
    pub fn feed_letters_after(self, priority: i64, limit: u32) -> Result<Vec<Letter>> {
        let sql = Letter::select(
            "WHERE (visibility = 'unpublished' OR visibility = 'published') AND priority > ?
             ORDER BY priority LIMIT ?",
        );
        self.all(&sql, &[&priority, &limit])
    }

    /// The ids of entries in a range that the log does not name where they say.
    pub fn letters_missing_from_log(self, after: i64, up_to: i64) -> Result<Vec<String>> {
        let sql = "SELECT id FROM inbox WHERE seq > ? AND seq <= ? AND NOT EXISTS
            (SELECT 1 FROM log WHERE position = log_index AND record = -seq) LIMIT 1000";
        self.all(sql, &[&after, &up_to])
    }

    pub fn raven_status(self) -> Result<Status> {
        self.first("SELECT status FROM raven_status", &[]).map(Option::unwrap_or_default)
    }

    pub fn is_retired(self, node_key: PublicKey) -> Result<bool> {
        let sql = "SELECT node_key FROM retired_keys WHERE node_key = ?";
        Ok(self.first::<String>(sql, &[&node_key.to_string()])?.is_some())
    }
}

impl Tx<'_> {
    pub fn handle_waiting_letters(
        &self,
        protocol: Protocol,
        range: &Range<i64>,
        now: Timestamp,
    ) -> Result<()> {
        let sql = format!("UPDATE inbox SET handled_at = ? WHERE {IN_RANGE} {WAITING}");
        self.execute(&sql, &[&now, &protocol, &range.start, &range.end])
    }

    pub fn set_raven_status(&self, status: Status) -> Result<()> {
        self.execute("DELETE FROM raven_status", &[])?;
        self.execute("INSERT INTO raven_status VALUES (?)", &[&status])
    }

    pub fn retire(&self, node_key: PublicKey) -> Result<()> {
        self.execute("INSERT INTO retired_keys VALUES (?)", &[&node_key.to_string()])
    }
}
