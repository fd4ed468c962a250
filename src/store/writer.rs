//! The one writer. All changes that are waiting share a transaction and its sync.

use std::{
    collections::HashSet,
    ops::Deref,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex, PoisonError, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use beacon_relay_protocol::escalation::Rules;
use tokio::sync::oneshot;

use super::{
    Db, Result, Signals, StoreError, Topic,
    engine::{Connection, Engine, begun},
    sql::table,
};

const CHANGES_PER_COMMIT: usize = 256;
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
        shortest_open: Option<i64>,
        longest_open: i64,
        feed_paused: bool,
        counted_through: i64,
        totalled_through: i64,
    }
}

impl Head {
    /// Numbers a new record, which is judged under `rules`.
    pub fn next_record(&mut self, rules: &Rules) -> i64 {
        let open =
            rules.window.saturating_add(rules.grace).as_micros().try_into().unwrap_or(i64::MAX);
        self.shortest_open = Some(self.shortest_open.map_or(open, |shortest| shortest.min(open)));
        self.longest_open = self.longest_open.max(open);
        self.last_record += 1;
        self.last_record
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

/// Makes a change, and returns what answers its caller after the commit.
type Change = Box<dyn FnOnce(&mut Tx<'_>) -> Result<Answer> + Send>;
type Answer = Box<dyn FnOnce()>;

pub struct Writer {
    running: Option<(mpsc::Sender<Change>, JoinHandle<()>)>,
    /// Why the latest failed group failed. Its callers learn only that they were not answered.
    failure: Arc<Mutex<StoreError>>,
}

impl Writer {
    pub fn start(engine: Arc<dyn Engine>, signals: Arc<Signals>) -> Result<Self> {
        let (sender, changes) = mpsc::channel::<Change>();
        let failure = Arc::new(Mutex::new(StoreError::Failed("a change was abandoned".into())));
        let connection = Some(engine.create()?);
        let mut committer = Committer { engine, connection, signals, failure: failure.clone() };
        let work = move || loop {
            let first = changes.recv_timeout(IDLE_AFTER);
            let idle = first.is_err();
            match first {
                Ok(first) => {
                    let group =
                        [first].into_iter().chain(changes.try_iter()).take(CHANGES_PER_COMMIT);
                    committer.commit(group);
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
            committer.connection.iter().for_each(|connection| connection.tidy(idle));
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

struct Committer {
    engine: Arc<dyn Engine>,
    /// `None` after it was lost.
    connection: Option<Box<dyn Connection>>,
    signals: Arc<Signals>,
    failure: Arc<Mutex<StoreError>>,
}

impl Committer {
    fn commit(&mut self, mut group: impl Iterator<Item = Change>) {
        let open = || self.engine.open_writer();
        let connection = match begun(self.connection.take(), open, |it| it.begin_write()) {
            Ok(connection) => connection,
            Err(error) => {
                tracing::error!("{}", remember(&self.failure, error));
                // Otherwise each would wait for a failure of its own.
                return group.for_each(drop);
            }
        };
        // It outlives the transaction, so that no caller is let go before the cause is remembered.
        let mut answers = vec![];
        let transaction = AssertUnwindSafe(|| {
            let db = Db(&*connection);
            let head = db.head()?;
            let mut tx = Tx { db, head: head.clone(), topics: HashSet::new() };
            for change in &mut group {
                answers.push(change(&mut tx)?);
            }
            if tx.head != head {
                tx.head.update(&tx)?;
            }
            connection.commit(&tx.topics).map(|()| tx.topics)
        });
        match catch_unwind(transaction)
            .unwrap_or_else(|_| Err(StoreError::Failed("a change panicked".into())))
        {
            Ok(topics) => {
                self.connection = Some(connection);
                self.signals.send(&topics);
                answers.into_iter().for_each(|answer| answer());
            }
            Err(error) => {
                tracing::error!("{}", remember(&self.failure, error));
                self.connection = connection.abandon();
            }
        }
    }
}
