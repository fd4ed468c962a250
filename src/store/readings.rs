//! How far each channel has been read.

use jiff::Timestamp;

use super::{Db, Result, sql::table};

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

impl Db<'_> {
    pub fn reading(self, name: &str) -> Result<Option<Reading>> {
        self.first(&Reading::select("WHERE name = ?"), &[&name])
    }
}
