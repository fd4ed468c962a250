//! Where documents were met: posts on channels, other relays' word, and what could not be read.

use beacon_relay_client::api;
use beacon_relay_protocol::Digest;
use jiff::Timestamp;

use super::{Db, Result, Tx, records::Stored, sql::table};

const REJECTS_KEPT: i64 = 1000;
const ATTESTATIONS_PER_RECORD: usize = 8;

table! {
    Sighting in "sightings"
    key { record: i64, channel: String, }
    fixed {}
    changing {
        address: String,
        public: bool,
        /// `None` for the relay's own post until it is read back.
        seen_at: Option<Timestamp>,
        /// Set for a beacon on a threaded channel: its replies are owed a look after this time.
        look_until: Option<Timestamp>,
        removed: bool,
    }
}

table! {
    Attestation in "attestations"
    key { copy_key: Digest, node_key: String, }
    fixed { channel: String, locator: Option<String>, seen_at: Timestamp, }
    changing {}
}

table! {
    Reject in "rejects"
    key { channel: String, address: String, cause: String, }
    fixed { seen_at: Timestamp, }
    changing {}
}

impl Db<'_> {
    /// With the hand-in or import, and other relays' word. Earliest first.
    pub fn every_sighting(self, row: &Stored) -> Result<Vec<api::Sighting>> {
        let own = |channel: &str, locator, seen_at| api::Sighting {
            channel: channel.into(),
            locator,
            seen_at,
            attested_by: None,
        };
        let mut all: Vec<_> =
            row.handed_in_at.map(|time| own("hand-in", None, time)).into_iter().collect();
        all.extend(
            self.sightings(row.seq)?
                .into_iter()
                .filter_map(|it| Some(own(&it.channel, Some(it.address), it.seen_at?))),
        );
        if all.is_empty() && row.live_since.is_none() {
            all.extend(row.seen_at.map(|time| own("import", None, time)));
        }
        let attested = self.attestations(row.copy_key)?.into_iter();
        all.extend(attested.map(|it| api::Sighting {
            attested_by: Some(it.node_key),
            ..own(&it.channel, it.locator, it.seen_at)
        }));
        all.sort_by_key(|sighting| sighting.seen_at);
        Ok(all)
    }

    pub fn sightings(self, record: i64) -> Result<Vec<Sighting>> {
        self.all(
            &Sighting::select("WHERE record = ? ORDER BY seen_at NULLS FIRST, channel"),
            &[&record],
        )
    }

    pub fn sighting(self, record: i64, channel: &str) -> Result<Option<Sighting>> {
        self.first(&Sighting::select("WHERE record = ? AND channel = ?"), &[&record, &channel])
    }

    /// The beacons in one post on a threaded channel.
    pub fn threads_at(self, channel: &str, address: &str) -> Result<Vec<Sighting>> {
        let sql = Sighting::select(
            "WHERE channel = ? AND address = ? AND look_until IS NOT NULL ORDER BY record",
        );
        self.all(&sql, &[&channel, &address])
    }

    /// Posts whose replies are owed a look, given when the channel was last read to its end.
    /// Those whose window ends soonest come first.
    pub fn owed_posts(self, channel: &str, caught_up_at: Timestamp) -> Result<Vec<String>> {
        let sql = "SELECT address FROM sightings
                   WHERE channel = ? AND look_until >= ? AND removed = 0 ORDER BY look_until";
        self.all(sql, &[&channel, &caught_up_at])
    }

    pub fn attestations(self, copy_key: Digest) -> Result<Vec<Attestation>> {
        self.all(&Attestation::select("WHERE copy_key = ? ORDER BY node_key"), &[&copy_key])
    }

    pub fn latest_rejects(self, limit: u32) -> Result<Vec<Reject>> {
        self.all(&Reject::select("ORDER BY id DESC LIMIT ?"), &[&limit])
    }

    pub fn reject_count(self) -> Result<u64> {
        self.one("SELECT COUNT(*) FROM rejects", &[])
    }
}

impl Tx<'_> {
    /// Keeps each relay's first word on a record.
    pub fn attest(&self, attestation: &Attestation) -> Result<()> {
        let known = self.attestations(attestation.copy_key)?;
        if known.len() < ATTESTATIONS_PER_RECORD
            && known.iter().all(|it| it.node_key != attestation.node_key)
        {
            attestation.insert(self)?;
        }
        Ok(())
    }

    pub fn keep_reject(&self, reject: &Reject) -> Result<()> {
        let Reject { channel, address, cause, seen_at } = reject;
        let digest = Digest::of(serde_json::json!([channel, address, cause]).to_string());
        let sql = "INSERT INTO rejects VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM rejects), ?, ?, ?, ?, ?)
                   ON CONFLICT DO NOTHING";
        self.execute(sql, &[channel, address, cause, seen_at, &digest])?;
        self.execute(
            "DELETE FROM rejects WHERE id <= (SELECT MAX(id) FROM rejects) - ?",
            &[&REJECTS_KEPT],
        )
    }
}
