//! The size of SQLite's write-ahead log, which the writer looks after between its transactions.

use std::{
    cell::Cell,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::Connection;

use super::sqlite::LOCK_PATIENCE;

/// SQLite reuses the log at this size, unless readers never leave it a moment alone.
pub const USUAL_PAGES: u32 = 8000;
const USUAL_BYTES: u64 = 32 * 1024 * 1024;
const WAL_BYTES_AT_MOST: u64 = 64 * 1024 * 1024;
/// A log that has come this far since it was last idle will probably fill.
const BUSY_BYTES: u64 = 1024 * 1024;
/// With less free than this, a checkpoint may need the space.
const SPARE_BYTES: u64 = 4 * WAL_BYTES_AT_MOST;

/// Writes wait while the log does.
const READERS_PATIENCE: Duration = Duration::from_secs(1);

pub struct Wal {
    file: PathBuf,
    /// The frame beyond which a long reader, such as a backup, lets nothing be copied.
    pinned_at: Cell<Option<i64>>,
}

impl Wal {
    pub fn of(store: &Path) -> Self {
        Self { file: file_of(store), pinned_at: Cell::default() }
    }

    /// Empties the log if it has outgrown its bound, or holds anything while `idle`.
    pub fn tidy(&self, writer: &Connection, idle: bool) {
        let length = fs::metadata(&self.file).map_or(0, |file| file.len());
        if length > if idle { 0 } else { WAL_BYTES_AT_MOST } {
            if let Err(error) = self.empty(writer) {
                tracing::warn!("cannot trim the write-ahead log: {error}");
            }
        } else if (BUSY_BYTES..USUAL_BYTES).contains(&length) {
            // It only saves time. A commit reports a disk that fails.
            _ = self.lengthen(length);
        }
    }

    /// Waits for a reader once, and not again after each commit.
    fn empty(&self, writer: &Connection) -> rusqlite::Result<()> {
        let pinned_at = self.pinned_at.get();
        writer.busy_timeout(pinned_at.map_or(READERS_PATIENCE, |_| Duration::ZERO))?;
        let outcome = writer.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.try_into());
        writer.busy_timeout(LOCK_PATIENCE)?;
        let (is_blocked, _frames, copied): (bool, i64, i64) = outcome?;
        let is_same_reader = pinned_at.is_none_or(|frame| frame == copied);
        self.pinned_at.set((is_blocked && is_same_reader).then_some(copied));
        Ok(())
    }

    /// A sync is about a third quicker over space that was written before, and in large pieces.
    /// SQLite ignores whatever follows the last valid frame.
    fn lengthen(&self, length: u64) -> io::Result<()> {
        const STEP_BYTES: u64 = 4 * 1024 * 1024;
        const PIECE_BYTES: u64 = 64 * 1024;
        let mut file = File::options().append(true).open(&self.file)?;
        let disk = rustix::fs::fstatvfs(&file)?;
        if disk.f_bavail.saturating_mul(disk.f_frsize) < SPARE_BYTES {
            return Ok(());
        }
        let (zeros, end) = (vec![0; PIECE_BYTES as usize], USUAL_BYTES.min(length + STEP_BYTES));
        file.write_all(&zeros[(length % PIECE_BYTES) as usize..])?;
        (length / PIECE_BYTES + 1..end / PIECE_BYTES).try_for_each(|_| file.write_all(&zeros))
    }
}

pub fn file_of(store: &Path) -> PathBuf {
    store.with_extension("db-wal")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_reader_is_waited_for_once_and_the_log_is_emptied_after_it() {
        let directory = tempfile::tempdir().unwrap();
        let store = directory.path().join("relay.db");
        let [writer, reader] = [(); 2].map(|()| Connection::open(&store).unwrap());
        writer.execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE t (n)").unwrap();
        reader.execute_batch("BEGIN; SELECT * FROM t").unwrap();
        let wal = Wal::of(&store);
        for _ in 0..3 {
            writer.execute_batch("INSERT INTO t VALUES (1)").unwrap();
            wal.tidy(&writer, true);
            assert!(wal.pinned_at.get().is_some());
        }
        reader.execute_batch("COMMIT").unwrap();
        wal.tidy(&writer, true);
        assert_eq!((wal.pinned_at.get(), wal.file.metadata().unwrap().len()), (None, 0));
    }
}
