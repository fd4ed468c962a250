//! How far each channel has been read, and the pointers that are still to be followed.

use beacon_relay_protocol::Digest;
use jiff::Timestamp;

use super::{Db, Result, Topic, Tx, sql::table};

const POINTERS_KEPT: i64 = 1000;

table! {
    Reading in "readers"
    key { name: String, }
    fixed {}
    changing {
        /// A hash of the keys that say where the channel leads.
        place: String,
        first_configured_at: Timestamp,
        generation: i64,
        /// Where reading began; `None` for the whole history.
        since: Option<Timestamp>,
        cursor: Option<String>,
        /// All that was posted before this time has been read.
        caught_up_at: Option<Timestamp>,
        /// The mirrors that it was read for.
        mirrors: String,
    }
}

impl Reading {
    /// Of a channel's whole history.
    pub fn new(name: &str, now: Timestamp) -> Self {
        let (place, generation, since, cursor, caught_up_at, mirrors) = Default::default();
        Self {
            name: name.into(),
            place,
            first_configured_at: now,
            generation,
            since,
            cursor,
            caught_up_at,
            mirrors,
        }
    }

    /// Starts again from the beginning of the channel's history.
    pub fn rewind(&mut self) {
        (self.since, self.cursor, self.caught_up_at) = (None, None, None);
        self.generation += 1;
    }
}

table! {
    OpenPointer in "pointers"
    key { channel: String, digest: Digest, locator: String, }
    fixed {
        /// Of the post that held the pointer.
        address: String,
        public: bool,
        seen_at: Timestamp,
    }
    changing { tries: u32, wake_at: Timestamp, }
}

impl Db<'_> {
    pub fn reading(self, name: &str) -> Result<Option<Reading>> {
        self.first(&Reading::select("WHERE name = ?"), &[&name])
    }

    pub fn next_pointer(self) -> Result<Option<OpenPointer>> {
        self.first(&OpenPointer::select("ORDER BY wake_at LIMIT 1"), &[])
    }
}

impl Tx<'_> {
    /// Past the bound, the pointer that has failed most often makes room.
    pub fn keep_pointer(&mut self, pointer: &OpenPointer) -> Result<()> {
        self.drop_pointer(pointer)?;
        if self.one::<i64>("SELECT COUNT(*) FROM pointers", &[])? >= POINTERS_KEPT {
            self.drop_pointer(
                &self.one(&OpenPointer::select("ORDER BY tries DESC, seen_at LIMIT 1"), &[])?,
            )?;
        }
        self.signal(Topic::Pointers);
        pointer.insert(self)
    }

    pub fn drop_pointer(&self, pointer: &OpenPointer) -> Result<()> {
        let sql = "DELETE FROM pointers WHERE channel = ? AND digest = ? AND locator = ?";
        self.execute(sql, &[&pointer.channel, &pointer.digest, &pointer.locator])
    }
}
