//! Durable state: one writer that commits in groups, and readers that never wait for it.
//!
//! All SQL is in this folder. It keeps facts and decides nothing.

pub(crate) mod backlog;
mod backlog_sizes;
mod browsing;
mod columns;
pub(crate) mod controls;
pub(crate) mod deliveries;
mod engine;
mod events;
mod fingerprints;
mod health;
mod hourly_totals;
pub(crate) mod inbox;
pub(crate) mod leases;
mod listing;
pub(crate) mod log;
mod notices;
mod older;
mod patterns;
pub(crate) mod pointers;
#[cfg(feature = "postgres")]
mod postgres;
pub(crate) mod readings;
pub(crate) mod records;
pub(crate) mod sightings;
mod signals;
pub(crate) mod snapshot;
mod sql;
mod sqlite;
mod tables;
pub(crate) mod tallies;
pub(crate) mod wal;
mod writer;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
};

use engine::Connection;
pub(crate) use engine::Engine;
pub(crate) use events::NewEvent;
pub(crate) use fingerprints::Fingerprint;
pub(crate) use hourly_totals::TrustedCounts;
pub(crate) use listing::Position;
#[cfg(feature = "postgres")]
pub(crate) use postgres::Postgres;
use signals::Signals;
pub(crate) use signals::Topic;
pub(crate) use sql::Db;
pub(crate) use sqlite::Sqlite;
use tokio::sync::Semaphore;
use tokio_util::sync::DropGuard;
pub(crate) use writer::Tx;
use writer::Writer;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the store failed: {0}")]
    Failed(String),
    #[error("the store is damaged: {0}")]
    Damaged(String),
    #[error("the store has format {0}, which a newer beacon-relay wrote; upgrade to open it")]
    Newer(i64),
    #[error("this process's lease on {0} has run out")]
    LeaseOver(String),
}

const READERS: usize = 4;
/// A change stays queued when its caller hangs up, so without a bound they could pile up.
const CHANGES_QUEUED: usize = 1024;

/// A store that is only read. It may be opened beside a running relay.
pub(crate) struct Reader {
    engine: Arc<dyn Engine>,
    idle: Mutex<Vec<Box<dyn Connection>>>,
}

impl Reader {
    pub fn new(engine: Arc<dyn Engine>) -> Self {
        Self { engine, idle: Mutex::default() }
    }

    /// Runs `query` on one snapshot. Keep it short: the engine cannot reuse space meanwhile.
    pub fn read<T>(&self, query: impl FnOnce(Db<'_>) -> Result<T>) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let (kept, open) = (idle().pop(), || self.engine.open_reader());
        let connection = engine::begun(kept, open, |it| it.begin_read())?;
        let answer = query(Db(&*connection))?;
        connection.commit(&HashSet::new())?;
        idle().push(connection);
        Ok(answer)
    }
}

pub(crate) struct Store {
    // Dropped first, so that the writer closes last and folds the write-ahead log in.
    reader: Arc<Reader>,
    reader_turns: Semaphore,
    writer: Writer,
    queue_places: Arc<Semaphore>,
    health: health::Health,
    /// For [`Self::beside`].
    side_connection: Arc<Mutex<Option<Box<dyn Connection>>>>,
    pub signals: Arc<Signals>,
    _hearing_others: Option<DropGuard>,
}

impl Store {
    /// Creates the store if there is none. The caller holds the data directory's lock.
    pub fn open(engine: Arc<dyn Engine>) -> Result<Self> {
        let signals = Arc::new(Signals::default());
        Ok(Self {
            writer: Writer::start(engine.clone(), signals.clone())?,
            _hearing_others: engine.hear_others(signals.clone())?,
            reader: Arc::new(Reader::new(engine)),
            reader_turns: Semaphore::new(READERS),
            queue_places: Arc::new(Semaphore::new(CHANGES_QUEUED)),
            health: Default::default(),
            side_connection: Arc::default(),
            signals,
        })
    }

    /// Whether other processes may write to it.
    pub fn is_shared(&self) -> bool {
        self.reader.engine.is_shared()
    }

    /// Runs `change` in a transaction, and returns once that is synced to disk. On an error all
    /// of it is lost, or, if only the commit's answer was, all of it is kept.
    pub async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let place = self.queue_places.clone().acquire_owned().await;
        let written = self.writer.submit(move |tx| {
            drop(place);
            change(tx)
        });
        written.await.inspect_err(|_| self.health.note_failed_write())
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let _turn = self.reader_turns.acquire().await;
        let reader = self.reader.clone();
        blocking(move || reader.read(query)).await
    }

    /// For leases, which must not queue behind writers or readers. Each statement commits by
    /// itself, so a process that freezes here holds no lock.
    pub async fn beside<T: Send + 'static>(
        &self,
        statements: impl FnOnce(Db<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (kept, engine) = (self.side_connection.clone(), self.reader.engine.clone());
        blocking(move || {
            let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
            let connection = kept.take().map_or_else(|| engine.open_writer(), Ok)?;
            let answer = statements(Db(&*connection))?;
            // Changes are sent without waiting, and a query waits for them.
            Db(&*connection).one::<i64>("SELECT 1", &[])?;
            *kept = Some(connection);
            Ok(answer)
        })
        .await
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| StoreError::Failed(error.to_string()))?
}
