//! The SQLite engine: its settings and its values.

use std::{
    collections::HashSet,
    fmt, fs,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use rusqlite::{
    ErrorCode, OpenFlags,
    config::DbConfig,
    types::{Assign, ToSql, ValueRef},
};
use tokio_util::sync::DropGuard;

use super::{
    Result, Signals, StoreError, Topic,
    engine::{self, Connection, EachRow, Engine, MIGRATIONS},
    sql::{Columns, Params, Row, Value},
    wal::{self, Wal},
};

pub(super) const LOCK_PATIENCE: Duration = Duration::from_secs(5);

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                Self::Damaged(error.to_string())
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}

/// A file that one process writes.
pub struct Sqlite(PathBuf);

struct Open {
    connection: rusqlite::Connection,
    wal: Wal,
}

impl Sqlite {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// Also returns the store's format, and refuses a newer one.
    fn open(&self, flags: OpenFlags) -> Result<(Box<Open>, i64)> {
        let flags = flags | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = rusqlite::Connection::open_with_flags(&self.0, flags)?;
        connection.busy_timeout(LOCK_PATIENCE)?;
        connection.set_prepared_statement_cache_capacity(128);
        // Otherwise a statement on a table with partial indexes is compiled again for each new value.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        let format = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        engine::steps_from(format, MIGRATIONS)?;
        Ok((Box::new(Open { connection, wal: Wal::of(&self.0) }), format))
    }
}

impl fmt::Display for Sqlite {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(formatter)
    }
}

impl Engine for Sqlite {
    fn create(&self) -> Result<Box<dyn Connection>> {
        // Held beacons may carry credentials. SQLite gives its other files the mode of this one.
        _ = fs::File::options().write(true).create_new(true).mode(0o600).open(&self.0);
        let (open, format) =
            self.open(OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
        // A larger cache is slower: most commits walk all of it, and the system caches the file anyway.
        open.connection.execute_batch(
            "PRAGMA journal_mode = WAL;
             PRAGMA synchronous = FULL;
             PRAGMA fullfsync = ON;
             PRAGMA cache_size = -4000;",
        )?;
        open.connection.pragma_update(None, "wal_autocheckpoint", wal::USUAL_PAGES)?;
        let steps = engine::steps_from(format, MIGRATIONS)?;
        if !steps.is_empty() {
            let migration = open.connection.unchecked_transaction()?;
            steps.iter().try_for_each(|step| migration.execute_batch(step))?;
            if format == 0 {
                engine::insert_first_head(&*open)?;
            }
            migration.pragma_update(None, "user_version", MIGRATIONS.len())?;
            migration.commit()?;
        }
        Ok(open)
    }

    fn open_writer(&self) -> Result<Box<dyn Connection>> {
        self.create()
    }

    fn open_reader(&self) -> Result<Box<dyn Connection>> {
        let (open, format) = self.open(OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        if format > 0 && !engine::steps_from(format, MIGRATIONS)?.is_empty() {
            super::older::view_as_current(&open.connection)?;
        }
        Ok(open)
    }

    fn holds_store(&self) -> Result<bool> {
        Ok(self.0.exists())
    }

    fn is_shared(&self) -> bool {
        false
    }

    fn hear_others(&self, _signals: Arc<Signals>) -> Result<Option<DropGuard>> {
        Ok(None)
    }
}

impl Connection for Open {
    fn execute(&self, sql: &str, params: Params<'_>) -> Result<()> {
        self.connection.prepare_cached(sql)?.execute(bind(params))?;
        Ok(())
    }

    fn query(&self, sql: &str, params: Params<'_>, each: EachRow<'_>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        statement.query_and_then(bind(params), |row| each(Row::new(row)))?.collect()
    }

    fn begin_read(&self) -> Result<()> {
        self.execute("BEGIN", &[])
    }

    fn begin_write(&self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE", &[])
    }

    fn commit(&self, _topics: &HashSet<Topic>) -> Result<()> {
        self.execute("COMMIT", &[])
    }

    fn abandon(self: Box<Self>) -> Option<Box<dyn Connection>> {
        // SQLite has already rolled back after some errors, and then this fails harmlessly.
        _ = self.execute("ROLLBACK", &[]);
        Some(self)
    }

    fn tidy(&self, idle: bool) {
        self.wal.tidy(&self.connection, idle);
    }
}

fn bind<'a>(params: Params<'a>) -> impl rusqlite::Params + 'a {
    rusqlite::params_from_iter(params.iter().map(|param| param.to_column()))
}

impl ToSql for Value<'_> {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Self::Null => ValueRef::Null,
            Self::Integer(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Blob(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(target)
    }
}

impl Columns for rusqlite::Row<'_> {
    fn value(&self, column: usize) -> Option<Value<'_>> {
        match self.get_ref(column).ok()? {
            ValueRef::Null => Some(Value::Null),
            ValueRef::Integer(number) => Some(Value::Integer(number)),
            ValueRef::Text(text) => str::from_utf8(text).ok().map(|text| Value::Text(text.into())),
            ValueRef::Blob(bytes) => Some(Value::Blob(bytes)),
            ValueRef::Real(_) => None,
        }
    }

    fn name(&self, column: usize) -> &str {
        self.as_ref().column_name(column).unwrap_or_default()
    }
}
