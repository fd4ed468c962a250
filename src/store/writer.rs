//! The one writer. All changes that are waiting share a transaction and its sync.

use std::{
    collections::{HashMap, HashSet},
    ops::{Deref, Range},
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use rusqlite::Connection;
use tokio::sync::{oneshot, watch};

use super::{Db, Result, StoreError, sql::table, sqlite};

const CHANGES_PER_COMMIT: usize = 256;
/// A commit costs as much as ten changes. So while groups show several callers at work, yet stay
/// small, the writer lets more changes gather first. A lone caller never waits.
const GATHER_AFTER_GROUP_OF: Range<usize> = 4..32;
const GATHER_FOR: Duration = Duration::from_micros(500);
const IDLE_AFTER: Duration = Duration::from_secs(5);

table! {
    /// The numbers that writes hand out.
    Head in "head"
    key { epoch: i64, }
    fixed {}
    changing {
        last_record: i64,
        last_delivery: i64,
        last_event: i64,
        last_feed: i64,
        log_size: u64,
        log_frontier: Vec<u8>,
    }
}

impl Db<'_> {
    pub fn head(self) -> Result<Head> {
        self.one(&Head::select(""), &[])
    }
}

/// The write transaction.
pub struct Tx<'a> {
    db: Db<'a>,
    pub head: Head,
    topics: HashSet<Topic>,
}

impl<'a> Deref for Tx<'a> {
    type Target = Db<'a>;

    fn deref(&self) -> &Db<'a> {
        &self.db
    }
}

impl Tx<'_> {
    /// Wakes those who wait on `topic`, once this transaction is committed.
    pub fn signal(&mut self, topic: Topic) {
        self.topics.insert(topic);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    Events,
    Feed,
    Deadlines,
    Pointers,
    /// A channel has something new to send.
    Outbox(String),
    /// A channel's outbox has finished a batch.
    Sent(String),
    Rescan(String),
}

#[derive(Default)]
pub struct Signals(Mutex<HashMap<Topic, watch::Sender<()>>>);

impl Signals {
    /// Subscribe before reading, so that no commit falls between the read and the wait.
    pub fn subscribe(&self, topic: Topic) -> watch::Receiver<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).entry(topic).or_default().subscribe()
    }

    pub fn send<'a>(&self, topics: impl IntoIterator<Item = &'a Topic>) {
        let senders = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        topics
            .into_iter()
            .filter_map(|topic| senders.get(topic))
            .for_each(|sender| _ = sender.send(()));
    }
}

/// Makes a change, and returns what answers its caller after the commit.
type Change = Box<dyn FnOnce(&mut Tx<'_>) -> Result<Answer> + Send>;
type Answer = Box<dyn FnOnce()>;

pub struct Writer {
    running: Option<(mpsc::Sender<Change>, JoinHandle<()>)>,
    /// Why the latest failed group failed. Its callers learn only that they were not answered.
    failure: Arc<Mutex<StoreError>>,
}

impl Writer {
    pub fn start(connection: Connection, path: &Path, signals: Arc<Signals>) -> Result<Self> {
        let (sender, changes) = mpsc::channel::<Change>();
        let failure = Arc::new(Mutex::new(StoreError::Failed("a change was abandoned".into())));
        let (wal, shared_failure) = (path.with_extension("db-wal"), failure.clone());
        let work = move || loop {
            let first = changes.recv_timeout(IDLE_AFTER);
            let idle = first.is_err();
            match first {
                Ok(first) => {
                    let group =
                        [first].into_iter().chain(changes.try_iter()).take(CHANGES_PER_COMMIT);
                    let mut size = 0;
                    commit_group(
                        &connection,
                        group.inspect(|_| size += 1),
                        &signals,
                        &shared_failure,
                    );
                    if GATHER_AFTER_GROUP_OF.contains(&size) {
                        thread::sleep(GATHER_FOR);
                    }
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
            if let Err(error) = sqlite::trim_wal(&connection, &wal, idle) {
                tracing::warn!("cannot trim the write-ahead log: {error}");
            }
        };
        let thread = thread::Builder::new().name("store-writer".into()).spawn(work);
        Ok(Self {
            running: Some((sender, thread.map_err(|it| StoreError::Failed(it.to_string()))?)),
            failure,
        })
    }

    pub async fn submit<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Tx<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        let failure = self.failure.clone();
        let change: Change = Box::new(move |tx| match change(tx) {
            Ok(value) => Ok(Box::new(move || _ = reply.send(value))),
            Err(error) => Err(remember(&failure, error)),
        });
        if let Some((sender, _)) = &self.running {
            _ = sender.send(change);
        }
        answer
            .await
            .map_err(|_| self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.running.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}

fn remember(failure: &Mutex<StoreError>, error: StoreError) -> StoreError {
    *failure.lock().unwrap_or_else(PoisonError::into_inner) = error.clone();
    error
}

fn commit_group(
    connection: &Connection,
    group: impl Iterator<Item = Change>,
    signals: &Signals,
    failure: &Mutex<StoreError>,
) {
    let db = Db(connection);
    // Both outlive the transaction, so that no caller is let go before the cause is remembered.
    let (mut group, mut answers) = (group, vec![]);
    let transaction = AssertUnwindSafe(|| {
        db.execute("BEGIN IMMEDIATE", &[])?;
        let head = db.head()?;
        let mut tx = Tx { db, head: head.clone(), topics: HashSet::new() };
        for change in &mut group {
            answers.push(change(&mut tx)?);
        }
        if tx.head != head {
            tx.head.update(&tx)?;
        }
        db.execute("COMMIT", &[])?;
        Ok(tx.topics)
    });
    match catch_unwind(transaction)
        .unwrap_or_else(|_| Err(StoreError::Failed("a change panicked".into())))
    {
        Ok(topics) => {
            signals.send(&topics);
            answers.into_iter().for_each(|answer| answer());
        }
        Err(error) => {
            tracing::error!("{}", remember(failure, error));
            // SQLite has already rolled back after some errors, and then this fails harmlessly.
            _ = db.execute("ROLLBACK", &[]);
        }
    }
}
