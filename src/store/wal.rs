//! The size of SQLite's write-ahead log, which the writer looks after between its transactions.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use rusqlite::Connection;

/// SQLite reuses the log at this size, unless readers never leave it a moment alone.
pub const USUAL_PAGES: u32 = 8000;
const USUAL_BYTES: u64 = 32 * 1024 * 1024;
const WAL_BYTES_AT_MOST: u64 = 64 * 1024 * 1024;
/// A log that has come this far since it was last idle will probably fill.
const BUSY_BYTES: u64 = 1024 * 1024;
/// With less free than this, a checkpoint may need the space.
const SPARE_BYTES: u64 = 4 * WAL_BYTES_AT_MOST;

pub struct Wal(PathBuf);

impl Wal {
    pub fn of(store: &Path) -> Self {
        Self(store.with_extension("db-wal"))
    }

    /// Empties the log if it has outgrown its bound, or holds anything while `idle`.
    pub fn tidy(&self, writer: &Connection, idle: bool) {
        let length = fs::metadata(&self.0).map_or(0, |file| file.len());
        if length > if idle { 0 } else { WAL_BYTES_AT_MOST } {
            if let Err(error) = writer.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)") {
                tracing::warn!("cannot trim the write-ahead log: {error}");
            }
        } else if (BUSY_BYTES..USUAL_BYTES).contains(&length) {
            // It only saves time. A commit reports a disk that fails.
            _ = self.lengthen(length);
        }
    }

    /// A sync is about a third quicker over space that was written before, and in large pieces.
    /// SQLite ignores whatever follows the last valid frame.
    fn lengthen(&self, length: u64) -> io::Result<()> {
        const STEP_BYTES: u64 = 4 * 1024 * 1024;
        const PIECE_BYTES: u64 = 64 * 1024;
        let mut file = File::options().append(true).open(&self.0)?;
        let disk = rustix::fs::fstatvfs(&file)?;
        if disk.f_bavail.saturating_mul(disk.f_frsize) < SPARE_BYTES {
            return Ok(());
        }
        let (zeros, end) = (vec![0; PIECE_BYTES as usize], USUAL_BYTES.min(length + STEP_BYTES));
        file.write_all(&zeros[(length % PIECE_BYTES) as usize..])?;
        (length / PIECE_BYTES + 1..end / PIECE_BYTES).try_for_each(|_| file.write_all(&zeros))
    }
}
