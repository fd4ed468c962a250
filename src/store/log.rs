//! The append-only Merkle log (RFC 6962 hashing) over permanent records.

use beacon_relay_protocol::{Digest, evidence::Inclusion, log::Checkpoint};
use tlog_tiles::{HASH_SIZE, Hash, HashReader};

use super::{Db, Result, StoreError, Tx, sql::table};

table! {
    Leaf in "log"
    key { position: u64, }
    fixed { record: i64, entry: String, hashes: Vec<u8>, }
    changing {}
}

/// Adds a leaf to the roots of the complete subtrees, and returns the hashes that it completes.
pub fn grow(frontier: &mut Vec<u8>, position: u64, entry: &str) -> Vec<u8> {
    let mut hash = tlog_tiles::record_hash(entry.as_bytes());
    let mut completed = hash.0.to_vec();
    for _ in 0..position.trailing_ones() {
        let left = frontier.last_chunk().copied().unwrap_or_default();
        frontier.truncate(frontier.len().saturating_sub(HASH_SIZE));
        hash = tlog_tiles::node_hash(Hash(left), hash);
        completed.extend(hash.0);
    }
    frontier.extend(hash.0);
    completed
}

pub fn root_of(frontier: &[u8]) -> Hash {
    let subtrees = frontier.as_chunks().0.iter().rev().map(|hash| Hash(*hash));
    subtrees
        .reduce(|right, left| tlog_tiles::node_hash(left, right))
        .unwrap_or(tlog_tiles::EMPTY_HASH)
}

impl Tx<'_> {
    /// Returns the entry's position.
    pub fn append_to_log(&mut self, record: i64, entry: String) -> Result<u64> {
        let position = self.head.log_size;
        let hashes = grow(&mut self.head.log_frontier, position, &entry);
        self.head.log_size += 1;
        Leaf { position, record, entry, hashes }.insert(self)?;
        Ok(position)
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint { size: self.head.log_size, root: root_of(&self.head.log_frontier) }
    }
}

impl Db<'_> {
    pub fn checkpoint(self) -> Result<Checkpoint> {
        let head = self.head()?;
        Ok(Checkpoint { size: head.log_size, root: root_of(&head.log_frontier) })
    }

    /// The log as it was when it had `size` entries.
    pub fn checkpoint_at(self, size: u64) -> Result<Checkpoint> {
        let root = tlog_tiles::tree_hash(size, &self);
        let damaged = |error| StoreError::Damaged(format!("no root of {size} entries: {error}"));
        Ok(Checkpoint { size, root: root.map_err(damaged)? })
    }

    pub fn leaves_from(self, position: u64, limit: u32) -> Result<Vec<Leaf>> {
        self.all(
            &Leaf::select("WHERE position >= ? ORDER BY position LIMIT ?"),
            &[&position, &limit],
        )
    }

    /// The proof of entry `index` in the log as it was at `size`.
    pub fn inclusion(self, index: u64, size: u64) -> Result<Inclusion> {
        let proof = tlog_tiles::prove_record(size, index, &self).map_err(|error| {
            StoreError::Damaged(format!("no proof of log entry {index}: {error}"))
        })?;
        let entry = self.one("SELECT entry FROM log WHERE position = ?", &[&index])?;
        Ok(Inclusion {
            index,
            entry,
            proof: proof.into_iter().map(|hash| Digest(hash.0)).collect(),
        })
    }
}

impl HashReader for Db<'_> {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        let read = |index: &u64| {
            let (level, number) = tlog_tiles::split_stored_hash_index(*index);
            let completed_by = ((number + 1) << level) - 1;
            let hashes: Vec<u8> = self
                .one("SELECT hashes FROM log WHERE position = ?", &[&completed_by])
                .map_err(|error| tlog_tiles::Error::InvalidInput(error.to_string()))?;
            hashes
                .as_chunks()
                .0
                .get(usize::from(level))
                .map(|hash| Hash(*hash))
                .ok_or(tlog_tiles::Error::MalformedHash)
        };
        indexes.iter().map(read).collect()
    }
}
