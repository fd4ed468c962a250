//! One connection, for a thread that blocks on it. Changes are sent without waiting for their
//! answers, so only a query or a commit costs a round trip.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures_util::{FutureExt, TryFutureExt, TryStreamExt, future::BoxFuture};
use tokio::{
    runtime::{self, Runtime},
    task::{AbortHandle, coop},
};
use tokio_postgres::{Client, Error, Statement};

use super::{Postgres, dialect, values::Param};
use crate::store::{
    Db, Result, StoreError, Topic,
    engine::{self, Connection, EachRow, MIGRATIONS},
    sql::{Params, Row},
};

const ANSWER_WITHIN: Duration = Duration::from_secs(30);
const UNANSWERED_AT_MOST: usize = 256;
const STATEMENTS_KEPT: usize = 256;

/// Locks and notifications span the database, and each of its schemas may hold a store.
pub const STORE_NAME: &str = "'beacon_relay_' || md5(current_schema())";

/// Every query has its index, and a plan made while a table was small must not ignore it.
/// `tcp_user_timeout` ends the session of a process that has stopped reading.
pub const SETTINGS: &str = "
    SET enable_seqscan = off;
    SET jit = off;
    SET lock_timeout = '20s';
    SET tcp_user_timeout = '5s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';";

/// Moves the sockets' bytes. The caller's own runtime may be blocked on the answer.
pub static NETWORK: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = runtime::Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("postgres").enable_all().build().expect("a thread starts")
});

pub async fn in_time<T>(answer: impl Future<Output = Result<T, Error>>) -> Result<T> {
    let late = |_| StoreError::Failed(format!("PostgreSQL gave no answer in {ANSWER_WITHIN:?}"));
    Ok(tokio::time::timeout(ANSWER_WITHIN, answer).await.map_err(late)??)
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    let _network = NETWORK.enter();
    futures_executor::block_on(coop::unconstrained(work))
}

pub struct Session {
    client: Arc<Client>,
    socket: AbortHandle,
    statements: RefCell<HashMap<String, Statement>>,
    unanswered: RefCell<Vec<BoxFuture<'static, Result<u64, Error>>>>,
}

impl Session {
    pub fn open(database: &Postgres, may_pause: &str) -> Result<Self> {
        let (client, socket) = block_on(in_time(database.config.connect(database.tls.clone())))?;
        let (client, socket) = (Arc::new(client), NETWORK.spawn(socket).abort_handle());
        let (statements, unanswered) = Default::default();
        let session = Self { client, socket, statements, unanswered };
        session
            .run(&format!("{SETTINGS} SET idle_in_transaction_session_timeout = '{may_pause}'"))?;
        Ok(session)
    }

    /// Runs statements that are in PostgreSQL's spelling.
    pub fn run(&self, sql: &str) -> Result<()> {
        self.wait(self.client.batch_execute(sql))
    }

    /// This lock is granted in order of asking, so a busy process cannot starve another.
    pub fn begin_under_lock(&self) -> Result<()> {
        self.run(&format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtext({STORE_NAME}))"
        ))
    }

    /// Sends a change. A later wait gets its error.
    pub fn send(&self, sql: &str, params: Vec<Param>) -> Result<()> {
        let (client, statement) = (self.client.clone(), self.prepare(sql)?);
        let mut answer = async move { client.execute_raw(&statement, params).await }.boxed();
        // The first poll puts it on its way, behind those before it.
        match (&mut answer).now_or_never() {
            Some(done) => _ = done?,
            None => self.unanswered.borrow_mut().push(answer),
        }
        if self.unanswered.borrow().len() >= UNANSWERED_AT_MOST {
            self.wait(async { Ok(()) })?;
        }
        Ok(())
    }

    /// Fails with the first error of any earlier change. That matters most for a commit, which
    /// after such an error rolls back and reports success.
    fn wait<T>(&self, request: impl Future<Output = Result<T, Error>>) -> Result<T> {
        let unanswered = self.unanswered.take();
        let earlier = async {
            for answer in unanswered {
                answer.await?;
            }
            Ok(())
        };
        block_on(in_time(async {
            let (earlier, answer): (Result<(), Error>, _) = tokio::join!(earlier, request);
            earlier.and(answer)
        }))
    }

    fn prepare(&self, sql: &str) -> Result<Statement> {
        let mut statements = self.statements.borrow_mut();
        if let Some(statement) = statements.get(sql) {
            return Ok(statement.clone());
        }
        if statements.len() >= STATEMENTS_KEPT {
            statements.clear();
        }
        let statement = self.wait(self.client.prepare(&dialect::statement(sql)))?;
        statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.socket.abort();
    }
}

fn owned(params: Params<'_>) -> Vec<Param> {
    params.iter().map(|param| param.to_column().into()).collect()
}

impl Connection for Session {
    fn execute(&self, sql: &str, params: Params<'_>) -> Result<()> {
        self.send(sql, owned(params))
    }

    fn query(&self, sql: &str, params: Params<'_>, each: EachRow<'_>) -> Result<()> {
        let statement = self.prepare(sql)?;
        let rows = self.client.query_raw(&statement, owned(params));
        let rows: Vec<_> = self.wait(rows.and_then(TryStreamExt::try_collect))?;
        rows.iter().try_for_each(|row| each(Row::new(row)))
    }

    fn begin_read(&self) -> Result<()> {
        self.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
    }

    fn begin_write(&self) -> Result<()> {
        self.begin_under_lock()?;
        // A newer process may have migrated the store since this one connected.
        let format = Db(self).one("SELECT format FROM store_format", &[])?;
        engine::steps_from(format, MIGRATIONS).map(drop)
    }

    fn commit(&self, topics: &HashSet<Topic>) -> Result<()> {
        for topic in topics {
            let topic = serde_json::json!(topic).to_string();
            self.execute(&format!("SELECT pg_notify({STORE_NAME}, ?)"), &[&topic])?;
        }
        self.run("COMMIT")
    }

    /// Closing rolls back, and needs no answer from a server that may be gone.
    fn abandon(self: Box<Self>) -> Option<Box<dyn Connection>> {
        None
    }
}
