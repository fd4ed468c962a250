//! The PostgreSQL engine, which several processes can share.

mod address;
mod dialect;
mod listener;
mod moving;
mod session;
mod values;

use std::{error::Error, fmt, sync::Arc};

use tokio_util::sync::DropGuard;

pub use self::address::Postgres;
use self::session::Session;
use super::{
    Db, Result, Signals, StoreError,
    engine::{self, Connection, Engine, MIGRATIONS},
};

/// How long the server waits for a process in the middle of a transaction. All other writers wait
/// with it, so a writer that freezes is cut off well before its leases run out.
const WRITER_MAY_PAUSE: &str = "4s";
const READER_MAY_PAUSE: &str = "60s";

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        // A server's further details may quote a row.
        Self::Failed(match (error.as_db_error(), error.source()) {
            (Some(refusal), _) => format!("PostgreSQL says: {}", refusal.message()),
            (None, Some(cause)) => format!("PostgreSQL: {error}: {cause}"),
            (None, None) => format!("PostgreSQL: {error}"),
        })
    }
}

impl Engine for Postgres {
    fn create(&self) -> Result<Box<dyn Connection>> {
        let session = Session::open(self, WRITER_MAY_PAUSE)?;
        session.begin_under_lock()?;
        if migrate(&session)? == 0 {
            engine::insert_first_head(&session)?;
        }
        session.run("COMMIT")?;
        Ok(Box::new(session))
    }

    fn open_writer(&self) -> Result<Box<dyn Connection>> {
        self.open_existing(WRITER_MAY_PAUSE)
    }

    fn open_reader(&self) -> Result<Box<dyn Connection>> {
        self.open_existing(READER_MAY_PAUSE)
    }

    fn holds_store(&self) -> Result<bool> {
        Ok(format_of(&Session::open(self, READER_MAY_PAUSE)?)? > 0)
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn hear_others(&self, signals: Arc<Signals>) -> Result<Option<DropGuard>> {
        listener::start(self.clone(), signals).map(Some)
    }
}

impl Postgres {
    fn open_existing(&self, may_pause: &str) -> Result<Box<dyn Connection>> {
        let session = Session::open(self, may_pause)?;
        match format_of(&session)? {
            0 => Err(StoreError::Failed("the database no longer holds a store".into())),
            format if engine::steps_from(format, MIGRATIONS)?.is_empty() => Ok(Box::new(session)),
            format => Err(StoreError::Failed(format!(
                "it has the older format {format}; `beacon-relay serve` brings it up to date"
            ))),
        }
    }
}

impl fmt::Debug for Postgres {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// 0 if there is no store.
fn format_of(session: &Session) -> Result<i64> {
    let sql = "SELECT COUNT(*) FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'store_format'";
    match Db(session).one(sql, &[])? {
        0_i64 => Ok(0),
        _ => Db(session).one("SELECT format FROM store_format", &[]),
    }
}

/// Returns the format that the store had. The caller has begun to write.
fn migrate(session: &Session) -> Result<i64> {
    let format = format_of(session)?;
    let steps = engine::steps_from(format, MIGRATIONS)?;
    if format == 0 {
        let encoding: String = Db(session).one("SELECT current_setting('server_encoding')", &[])?;
        if encoding != "UTF8" {
            let cause = format!("the database has the encoding {encoding}; create it with UTF8");
            return Err(StoreError::Failed(cause));
        }
        session.run(include_str!("shared.sql"))?;
    }
    for step in steps {
        session.run(&dialect::schema(step))?;
        session.run("UPDATE store_format SET format = format + 1")?;
    }
    Ok(format)
}
