//! Durable state: one writer that commits in groups, and readers that never wait for it.
//!
//! All SQL is in this folder. It keeps facts and decides nothing.

mod columns;
pub(crate) mod deliveries;
mod events;
mod listing;
pub(crate) mod log;
pub(crate) mod readers;
pub(crate) mod records;
pub(crate) mod sightings;
mod sql;
mod sqlite;
pub(crate) mod tallies;
mod writer;

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

pub(crate) use events::NewEvent;
pub(crate) use listing::{LONGEST_OPEN, Position};
pub(crate) use sql::Db;
use tokio::sync::Semaphore;
use writer::{Signals, Writer};
pub(crate) use writer::{Topic, Tx};

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store failed: {0}")]
    Failed(String),
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("the store has format {0}, which a newer beacon-relay wrote; upgrade to open it")]
    Newer(i64),
}

const READERS: usize = 4;

/// A store that is only read. It may be opened beside a running relay.
pub(crate) struct Reader {
    path: PathBuf,
    idle: Mutex<Vec<rusqlite::Connection>>,
}

impl Reader {
    pub fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), idle: Mutex::default() }
    }

    /// Runs `query` on one snapshot. Keep it short: the write-ahead log cannot be reused meanwhile.
    pub fn read<T>(&self, query: impl FnOnce(Db<'_>) -> Result<T>) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        let connection = reused.map_or_else(|| sqlite::open_reader(&self.path), Ok)?;
        let db = Db(&connection);
        db.execute("BEGIN", &[])?;
        let answer = query(db)?;
        db.execute("COMMIT", &[])?;
        idle().push(connection);
        Ok(answer)
    }
}

pub(crate) struct Store {
    // Dropped first, so that the writer closes last and folds the write-ahead log in.
    reader: Arc<Reader>,
    reader_turns: Semaphore,
    writer: Writer,
    pub signals: Arc<Signals>,
}

impl Store {
    /// Creates the store if there is none. The caller holds the data directory's lock.
    pub fn open(path: &Path) -> Result<Self> {
        let signals = Arc::new(Signals::default());
        let writer = Writer::start(sqlite::open_writer(path)?, path, signals.clone())?;
        Ok(Self {
            reader: Arc::new(Reader::new(path)),
            reader_turns: Semaphore::new(READERS),
            writer,
            signals,
        })
    }

    /// Runs `change` in a transaction, and returns once that is synced to disk. On an error nothing
    /// of it is kept.
    pub async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.writer.submit(change).await
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _turn = self.reader_turns.acquire().await;
        let reader = self.reader.clone();
        let answer = tokio::task::spawn_blocking(move || reader.read(query)).await;
        answer.map_err(|error| StoreError::Failed(error.to_string()))?
    }
}
