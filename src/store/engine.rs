//! What the store asks of a database. SQLite and PostgreSQL each answer in their own way.

use std::{collections::HashSet, fmt, sync::Arc};

use tokio_util::sync::DropGuard;

use super::{
    Result, Signals, Topic,
    sql::{Params, Row},
};

/// A database that can be connected to. It is displayed without its password.
pub trait Engine: fmt::Display + Send + Sync {
    /// Makes the store if there is none, and brings an older format up to date.
    fn create(&self) -> Result<Box<dyn Connection>>;

    fn open_writer(&self) -> Result<Box<dyn Connection>>;

    fn open_reader(&self) -> Result<Box<dyn Connection>>;

    /// Connects and changes nothing. Returns whether there is a store yet.
    fn holds_store(&self) -> Result<bool>;

    /// Whether other processes may write to it.
    fn is_shared(&self) -> bool;

    /// Passes their topics on to `signals`, until the guard is dropped.
    fn hear_others(&self, signals: Arc<Signals>) -> Result<Option<DropGuard>>;
}

/// Statements are in SQLite's spelling, and keep to what both engines understand.
pub trait Connection: Send {
    /// A failure may show only in a later call, at the latest in [`Self::commit`].
    fn execute(&self, sql: &str, params: Params<'_>) -> Result<()>;

    fn query(&self, sql: &str, params: Params<'_>, each: EachRow<'_>) -> Result<()>;

    /// All that follows reads one snapshot.
    fn begin_read(&self) -> Result<()>;

    /// Waits until no other writer, in any process, is in a transaction.
    fn begin_write(&self) -> Result<()>;

    /// Returns once the transaction is durable. After an error it may be, or may not.
    fn commit(&self, topics: &HashSet<Topic>) -> Result<()>;

    /// Ends a failed transaction, and returns the connection if it is still of use.
    fn abandon(self: Box<Self>) -> Option<Box<dyn Connection>>;

    /// Housekeeping between the writer's transactions.
    fn tidy(&self, _idle: bool) {}
}

pub type EachRow<'a> = &'a mut dyn FnMut(Row<'_>) -> Result<()>;

/// Begins on the `kept` connection, or on a new one if that has died since it was last used.
pub fn begun(
    kept: Option<Box<dyn Connection>>,
    open: impl FnOnce() -> Result<Box<dyn Connection>>,
    begin: impl Fn(&dyn Connection) -> Result<()>,
) -> Result<Box<dyn Connection>> {
    let connection = match kept {
        Some(kept) if begin(&*kept).is_ok() => return Ok(kept),
        kept => kept.and_then(Connection::abandon).map_or_else(open, Ok)?,
    };
    begin(&*connection).map(|()| connection)
}

/// The steps that a store of `format` still needs, out of `all`.
pub fn steps_from<T>(format: i64, all: &[T]) -> Result<&[T]> {
    usize::try_from(format)
        .ok()
        .and_then(|it| all.get(it..))
        .ok_or(super::StoreError::Newer(format))
}

/// Each step takes the store from one format to the next.
pub const MIGRATIONS: &[&str] =
    &[include_str!("formats/1.sql"), include_str!("formats/2.sql"), include_str!("formats/3.sql")];

pub fn insert_first_head(connection: &dyn Connection) -> Result<()> {
    let (epoch, frontier) = (fastrand::u32(..), Vec::<u8>::new());
    connection.execute(
        "INSERT INTO head VALUES (?, 0, 0, 0, 0, 0, ?, NULL, 0, 0, 0, 0)",
        &[&epoch, &frontier],
    )
}
