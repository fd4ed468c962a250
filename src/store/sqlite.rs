//! Opening SQLite: its settings, the schema, and the size of its write-ahead log.

use std::{fs, os::unix::fs::OpenOptionsExt, path::Path, time::Duration};

use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig};

use super::{Result, StoreError};

/// Each step takes the store from one format to the next.
const MIGRATIONS: &[&str] = &[include_str!("schema.sql")];

/// SQLite reuses the log at about 32 MiB, unless readers never leave it a moment alone.
const WAL_BYTES_AT_MOST: u64 = 64 * 1024 * 1024;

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

pub fn open_writer(path: &Path) -> Result<Connection> {
    // Held beacons may carry credentials. SQLite gives its other files the mode of this one.
    _ = fs::File::options().write(true).create_new(true).mode(0o600).open(path);
    let mut connection =
        open(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE)?;
    let format = format_of(&connection)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA synchronous = FULL;
         PRAGMA fullfsync = ON;
         PRAGMA cache_size = -32768;
         PRAGMA wal_autocheckpoint = 8000;",
    )?;
    if format < MIGRATIONS.len() {
        let migration = connection.transaction()?;
        MIGRATIONS[format..].iter().try_for_each(|step| migration.execute_batch(step))?;
        if format == 0 {
            migration
                .execute("INSERT INTO head VALUES (?, 0, 0, 0, 0, 0, x'')", [fastrand::u32(..)])?;
        }
        migration.pragma_update(None, "user_version", MIGRATIONS.len())?;
        migration.commit()?;
    }
    Ok(connection)
}

pub fn open_reader(path: &Path) -> Result<Connection> {
    let connection = open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    format_of(&connection)?;
    Ok(connection)
}

fn open(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(Duration::from_secs(5))?;
    connection.set_prepared_statement_cache_capacity(128);
    // Otherwise a statement on a table with partial indexes is compiled again for each new value.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(connection)
}

fn format_of(connection: &Connection) -> Result<usize> {
    let format: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    usize::try_from(format)
        .ok()
        .filter(|it| *it <= MIGRATIONS.len())
        .ok_or(StoreError::Newer(format))
}

/// Empties the write-ahead log if it has outgrown its bound, or holds anything while `idle`.
pub fn trim_wal(connection: &Connection, wal: &Path, idle: bool) -> Result<()> {
    if fs::metadata(wal).is_ok_and(|file| file.len() > if idle { 0 } else { WAL_BYTES_AT_MOST }) {
        connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?;
    }
    Ok(())
}
