//! Beacons and echoes, each copy once.

use std::fmt;

use beacon_relay_client::api::Trust;
use beacon_relay_protocol::{
    Beacon, Digest, DocumentKind, Echo, Record, Signer,
    escalation::{Rules, Window},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Db, Result, StoreError, Tx, sql::table};

table! {
    Stored in "records"
    key { seq: i64, }
    fixed {
        kind: DocumentKind,
        beacon_id: Uuid,
        digest: Digest,
        copy_key: Digest,
        /// In its canonical spelling.
        agent_id: String,
        signed_at: Timestamp,
        request_type: Option<String>,
        rules: Rules,
        decides_at: Timestamp,
        recorded_at: Timestamp,
    }
    changing {
        /// `None` until it verifies; `flaw` then says why it does not.
        signer: Option<Signer>,
        flaw: Option<String>,
        listed: bool,
        /// When its agent was listed, if that came after it was seen.
        listed_at: Option<Timestamp>,
        /// The most trusting of the channels it was seen on.
        exposure: Trust,
        handed_in_at: Option<Timestamp>,
        /// The earliest sight, leaving out channels that are only observed.
        seen_at: Option<Timestamp>,
        /// When the oldest way by which it came was first configured. `None` if only imported.
        live_since: Option<Timestamp>,
        adopted: bool,
        /// It looks like it holds a credential.
        suspect: bool,
        rivalry: Option<Rivalry>,
        trusted: bool,
        /// Its latest entry in the log. It is permanent if it has one, and kept aside if not.
        log_index: Option<u64>,
        /// Among records kept aside, the lowest are dropped first.
        aside_rank: Option<i64>,
        document: String,
    }
}

/// How a beacon stands to others that claim its id or its digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rivalry {
    /// It differs from a hand-in, and will never count.
    Conflict,
    /// A more trusted or an earlier copy holds the id.
    Outranked,
    /// An equally trusted beacon with another digest claims the id.
    Disputed,
}

impl fmt::Display for Rivalry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Stored {
    pub fn window(&self) -> Window {
        self.rules.window_of(self.signed_at)
    }

    pub fn record(&self) -> Result<Record> {
        Record::parse(self.document.as_bytes(), None).map_err(|cause| self.damaged(cause))
    }

    pub fn beacon(&self) -> Result<Beacon> {
        if let Record::Beacon(beacon) = self.record()? {
            Ok(beacon)
        } else {
            Err(self.damaged("not a beacon"))
        }
    }

    pub fn echo(&self) -> Result<Echo> {
        if let Record::Echo(echo) = self.record()? {
            Ok(echo)
        } else {
            Err(self.damaged("not an echo"))
        }
    }

    pub fn damaged(&self, cause: impl fmt::Display) -> StoreError {
        StoreError::Damaged(format!("the {} of {}: {cause}", self.kind, self.beacon_id))
    }
}

impl Db<'_> {
    pub fn record(self, seq: i64) -> Result<Stored> {
        self.one(&Stored::select("WHERE seq = ?"), &[&seq])
    }

    pub fn record_if_kept(self, seq: i64) -> Result<Option<Stored>> {
        self.first(&Stored::select("WHERE seq = ?"), &[&seq])
    }

    pub fn records_after(self, seq: i64, limit: u32) -> Result<Vec<Stored>> {
        self.all(&Stored::select("WHERE seq > ? ORDER BY seq LIMIT ?"), &[&seq, &limit])
    }

    pub fn records_of_kind_after(
        self,
        kind: DocumentKind,
        seq: i64,
        limit: u32,
    ) -> Result<Vec<Stored>> {
        self.all(
            &Stored::select("WHERE seq > ? AND +kind = ? ORDER BY seq LIMIT ?"),
            &[&seq, &kind, &limit],
        )
    }

    pub fn last_record_seq(self) -> Result<i64> {
        self.one("SELECT COALESCE(MAX(seq), 0) FROM records", &[])
    }

    /// Records in a range that are not kept aside, and that the log does not name where they say.
    pub fn records_missing_from_log(self, after: i64, up_to: i64) -> Result<Vec<Stored>> {
        let sql = Stored::select(
            "WHERE seq > ? AND seq <= ? AND (log_index IS NOT NULL OR aside_rank IS NULL)
             AND NOT EXISTS (SELECT 1 FROM log WHERE position = log_index AND record = seq) LIMIT 1000",
        );
        self.all(&sql, &[&after, &up_to])
    }

    /// Every copy of one signed text.
    pub fn copies(
        self,
        kind: DocumentKind,
        signed_at: Timestamp,
        digest: Digest,
    ) -> Result<Vec<Stored>> {
        let sql = Stored::select("WHERE kind = ? AND signed_at = ? AND digest = ? ORDER BY seq");
        self.all(&sql, &[&kind, &signed_at, &digest])
    }

    /// Whether any beacon or echo bears this id.
    pub fn knows_id(self, id: Uuid) -> Result<bool> {
        Ok(self
            .first::<i64>("SELECT 1 FROM records WHERE beacon_id = ? LIMIT 1", &[&id])?
            .is_some())
    }

    /// Whether [`Self::knows_id`] holds, and whether there are [`Self::copies`]. For a new beacon,
    /// this is the one query.
    pub fn knows_id_and_digest(self, record: &Record, digest: Digest) -> Result<(bool, bool)> {
        let sql = "SELECT COALESCE((SELECT 1 FROM records WHERE beacon_id = ? LIMIT 1), 0),
                   COALESCE((SELECT 1 FROM records WHERE kind = ? AND signed_at = ? AND digest = ? LIMIT 1), 0)";
        self.one(sql, &[&record.beacon_id(), &record.kind(), &record.signed_at(), &digest])
    }

    pub fn beacons_with_id(self, id: Uuid) -> Result<Vec<Stored>> {
        self.all(&Stored::select("WHERE beacon_id = ? AND kind = 'beacon' ORDER BY seq"), &[&id])
    }

    pub fn ids_between(self, low: Uuid, high: Uuid, limit: u32) -> Result<Vec<Uuid>> {
        let sql = "SELECT DISTINCT beacon_id FROM records
                   WHERE beacon_id BETWEEN ? AND ? AND +kind = 'beacon' ORDER BY beacon_id LIMIT ?";
        self.all(sql, &[&low, &high, &limit])
    }

    /// The trusted come first, then the oldest.
    pub fn echoes(self, id: Uuid, limit: u32) -> Result<Vec<Stored>> {
        let sql = Stored::select(
            "WHERE beacon_id = ? AND kind = 'echo' ORDER BY trusted DESC, seq LIMIT ?",
        );
        self.all(&sql, &[&id, &limit])
    }

    /// Of all echoes with the id of the record `seq`.
    pub fn echo_seqs(self, seq: i64) -> Result<Vec<i64>> {
        let sql = "SELECT seq FROM records
            WHERE kind = 'echo' AND beacon_id = (SELECT beacon_id FROM records WHERE seq = ?)";
        self.all(sql, &[&seq])
    }

    pub fn listed_echoes(self, id: Uuid) -> Result<Vec<Stored>> {
        self.all(
            &Stored::select("WHERE beacon_id = ? AND kind = 'echo' AND listed = 1 ORDER BY seq"),
            &[&id],
        )
    }

    pub fn trusted_echoes(self, id: Uuid) -> Result<Vec<Stored>> {
        self.all(
            &Stored::select("WHERE beacon_id = ? AND kind = 'echo' AND trusted = 1 ORDER BY seq"),
            &[&id],
        )
    }

    /// An agent's records from before it was listed, or that did not verify.
    pub fn unlisted_records(self, agent_id: &str, after: i64, limit: u32) -> Result<Vec<Stored>> {
        let sql =
            Stored::select("WHERE listed = 0 AND agent_id = ? AND seq > ? ORDER BY seq LIMIT ?");
        self.all(&sql, &[&agent_id, &after, &limit])
    }

    /// The verified records whose windows are not yet decided. None was signed before `earliest`.
    pub fn undecided_records(
        self,
        kind: DocumentKind,
        agent_id: &str,
        earliest: Timestamp,
        now: Timestamp,
    ) -> Result<Vec<Stored>> {
        let sql = Stored::select(&format!(
            "WHERE kind = '{kind}' AND signed_at >= ? AND agent_id = ? AND decides_at > ? AND signer IS NOT NULL"
        ));
        self.all(&sql, &[&earliest, &agent_id, &now])
    }

    pub fn latest_aside(self, limit: u32) -> Result<Vec<Stored>> {
        let sql = Stored::select(
            "WHERE seq IN (SELECT seq FROM records WHERE aside_rank IS NOT NULL) ORDER BY seq DESC LIMIT ?",
        );
        self.all(&sql, &[&limit])
    }

    pub fn aside_count(self) -> Result<u64> {
        self.one("SELECT COUNT(*) FROM records WHERE aside_rank IS NOT NULL", &[])
    }

    pub fn least_worth_keeping(self, count: u64) -> Result<Vec<i64>> {
        self.all(
            "SELECT seq FROM records WHERE aside_rank IS NOT NULL ORDER BY aside_rank, seq LIMIT ?",
            &[&count],
        )
    }
}

impl Tx<'_> {
    /// Saves a record that is already stored.
    pub fn save_record(&self, record: &Stored) -> Result<()> {
        self.retotalling(record.seq, || record.update(self))
    }

    /// Drops a record that was kept aside. It has no log entry and no delivery.
    pub fn forget(&self, seq: i64) -> Result<()> {
        self.execute("DELETE FROM sightings WHERE record = ?", &[&seq])?;
        self.execute("DELETE FROM tallies WHERE beacon = ?", &[&seq])?;
        self.retotalling(seq, || self.execute("DELETE FROM records WHERE seq = ?", &[&seq]))
    }
}
