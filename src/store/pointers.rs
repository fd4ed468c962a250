//! Pointers whose beacon is still to be fetched.

use beacon_relay_protocol::Digest;
use jiff::Timestamp;

use super::{Db, Result, Topic, Tx, sql::table};

const POINTERS_KEPT: i64 = 1000;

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
