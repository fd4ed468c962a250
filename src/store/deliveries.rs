//! The outbox: one row for each document and place it goes. The feed is those with a position.

use beacon_relay_client::api::{self, DeliveryState};
use beacon_relay_protocol::DocumentKind;
use jiff::Timestamp;
use uuid::Uuid;

use super::{Db, Result, Tx, sql::table};

/// The `wake_at` of a delivery whose turn may come.
pub const READY: Timestamp = Timestamp::UNIX_EPOCH;

table! {
    Delivery in "deliveries"
    key { id: i64, }
    fixed {
        channel: String,
        kind: DocumentKind,
        /// The record that it carries or speaks of.
        record: Option<i64>,
        /// That record's beacon, where it is known.
        beacon: Option<i64>,
        /// Deliveries with different values take turns.
        turn: String,
        urgent_until: Timestamp,
        /// For a checkpoint, the size of the log.
        covers: Option<u64>,
    }
    changing {
        state: DeliveryState,
        /// The channel's mode or the operator let it go.
        cleared: bool,
        /// Its clearance does not rest on the mode, so a stricter mode does not take it back.
        approved: bool,
        /// A mirror queued it, and no manifest lists it yet.
        manifest_owed: bool,
        waits_for: Option<i64>,
        wake_at: Option<Timestamp>,
        feed_position: Option<i64>,
        attempts: u32,
        /// How often the service accepted it and then dropped it.
        drops: u32,
        first_tried_at: Option<Timestamp>,
        /// A post may exist, so the channel must be asked before another is sent.
        unsure: bool,
        changed_at: Timestamp,
        address: Option<String>,
        public: bool,
        last_error: Option<String>,
        prepared: Option<Vec<u8>>,
        /// The document, unless it is the record's own.
        body: Option<String>,
    }
}

impl From<&Delivery> for api::Delivery {
    fn from(delivery: &Delivery) -> Self {
        Self {
            channel: delivery.channel.clone(),
            document: delivery.kind,
            state: delivery.state,
            locator: delivery.address.clone(),
            attempts: delivery.attempts,
            last_error: delivery.last_error.clone(),
        }
    }
}

impl Db<'_> {
    pub fn delivery(self, id: i64) -> Result<Delivery> {
        self.one(&Delivery::select("WHERE id = ?"), &[&id])
    }

    pub fn deliveries_of(self, record: i64) -> Result<Vec<Delivery>> {
        self.all(&Delivery::select("WHERE record = ? ORDER BY id"), &[&record])
    }

    /// Of every beacon and echo that bears this id, without the notices.
    pub fn thread_deliveries(self, id: Uuid) -> Result<Vec<Delivery>> {
        let sql = "WHERE record IN (SELECT seq FROM records WHERE beacon_id = ?) AND kind <> 'notice' ORDER BY id";
        self.all(&Delivery::select(sql), &[&id])
    }

    pub fn delivery_of(
        self,
        record: i64,
        channel: &str,
        kind: DocumentKind,
    ) -> Result<Option<Delivery>> {
        self.first(
            &Delivery::select("WHERE record = ? AND channel = ? AND kind = ?"),
            &[&record, &channel, &kind],
        )
    }

    pub fn deliveries_after(self, id: i64, limit: u32) -> Result<Vec<Delivery>> {
        self.all(&Delivery::select("WHERE id > ? ORDER BY id LIMIT ?"), &[&id, &limit])
    }

    pub fn waiting_for(self, id: i64) -> Result<Vec<Delivery>> {
        self.all(&Delivery::select("WHERE waits_for = ? ORDER BY id"), &[&id])
    }

    /// The first turn after `previous` that has a delivery ready.
    pub fn next_turn(self, channel: &str, previous: &str) -> Result<Option<String>> {
        let sql = "SELECT turn FROM deliveries WHERE wake_at = 0 AND channel = ? AND turn > ? ORDER BY turn LIMIT 1";
        self.first(sql, &[&channel, &previous])
    }

    /// One turn's ready deliveries that are urgent at `time`, soonest deadline first. At one
    /// deadline `pending` sorts before `sent`, so looks at unmined posts cannot starve a mirror.
    pub fn ready(
        self,
        channel: &str,
        turn: &str,
        time: Timestamp,
        limit: u32,
    ) -> Result<Vec<Delivery>> {
        let sql = Delivery::select(
            "WHERE wake_at = 0 AND channel = ? AND turn = ? AND urgent_until > ? ORDER BY urgent_until, state, id LIMIT ?",
        );
        self.all(&sql, &[&channel, &turn, &time, &limit])
    }

    pub fn next_wake(self, channel: &str) -> Result<Option<Timestamp>> {
        self.one(
            "SELECT MIN(wake_at) FROM deliveries WHERE wake_at > 0 AND channel = ?",
            &[&channel],
        )
    }

    /// Position, time of publication and document.
    pub fn feed_after(self, position: i64, limit: u32) -> Result<Vec<(i64, (Timestamp, String))>> {
        let sql = "SELECT feed_position, changed_at, COALESCE(body, document)
                   FROM deliveries LEFT JOIN records ON seq = record
                   WHERE feed_position > ? ORDER BY feed_position LIMIT ?";
        self.all(sql, &[&position, &limit])
    }

    /// Checkpoints of a log of `size` entries or more, smallest first.
    pub fn checkpoints_from(self, size: u64, limit: u32) -> Result<Vec<Delivery>> {
        self.all(&Delivery::select("WHERE covers >= ? ORDER BY covers LIMIT ?"), &[&size, &limit])
    }

    pub fn latest_checkpoint(self, channel: &str) -> Result<Option<Delivery>> {
        self.first(
            &Delivery::select(
                "WHERE covers >= 0 AND +channel = ? ORDER BY covers DESC, id DESC LIMIT 1",
            ),
            &[&channel],
        )
    }

    /// What mirrors queued for `channel` and no manifest lists yet.
    pub fn mirrored(
        self,
        channel: &str,
        state: DeliveryState,
        limit: u32,
    ) -> Result<Vec<Delivery>> {
        let sql = Delivery::select(
            "WHERE manifest_owed = 1 AND channel = ? AND state = ? ORDER BY id LIMIT ?",
        );
        self.all(&sql, &[&channel, &state, &limit])
    }

    /// The records of pending copies, without those behind a beacon that only the operator can move.
    pub fn mirrored_under_way(self, channel: &str) -> Result<Vec<i64>> {
        let sql = "SELECT record FROM deliveries copy WHERE manifest_owed = 1 AND channel = ? AND state = 'pending'
                   AND (wake_at IS NOT NULL OR (SELECT state FROM deliveries WHERE id = copy.waits_for) = 'pending')";
        self.all(sql, &[&channel])
    }

    /// Manifests and checkpoints that are held, pending or failed.
    pub fn accounts(self, channel: &str, state: DeliveryState) -> Result<Vec<i64>> {
        // The partial index needs the state spelled out.
        let sql = format!(
            "SELECT id FROM deliveries WHERE state = '{state}' AND channel = ? AND +record IS NULL"
        );
        self.all(&sql, &[&channel])
    }

    pub fn spent_since(self, channel: &str, time: Timestamp) -> Result<u64> {
        self.one(
            "SELECT CAST(COALESCE(SUM(amount), 0) AS BIGINT) FROM spending WHERE channel = ? AND spent_at > ?",
            &[&channel, &time],
        )
    }
}

impl Tx<'_> {
    /// Makes ready what slept until `now`, a bounded number at a time.
    pub fn wake_deliveries(&self, channel: &str, now: Timestamp) -> Result<()> {
        let sql = "UPDATE deliveries SET wake_at = 0 WHERE id IN
                   (SELECT id FROM deliveries WHERE wake_at > 0 AND channel = ? AND wake_at <= ? LIMIT 1000)";
        self.execute(sql, &[&channel, &now])
    }

    pub fn spend(&self, channel: &str, amount: u64, now: Timestamp) -> Result<()> {
        self.execute("INSERT INTO spending VALUES (?, ?, ?)", &[&channel, &now, &amount])
    }
}
