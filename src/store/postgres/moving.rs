//! Copies a SQLite store, row for row, in one transaction.

use std::path::Path;

use super::{Postgres, READER_MAY_PAUSE, migrate, session::Session, values::Param};
use crate::store::{
    Db, Fingerprint, Result, Sqlite, StoreError,
    engine::{Connection, Engine},
    sql::Row,
    tables::Table,
};

impl Postgres {
    /// Returns the size of the log. Nothing may write to `file` meanwhile. A second call finds the
    /// copy that the first made, and changes nothing.
    pub fn copy_from(&self, file: &Path, fingerprints: &[Fingerprint]) -> Result<u64> {
        let (source, target) =
            (Sqlite::new(file).create()?, Session::open(self, READER_MAY_PAUSE)?);
        let head = Db(&*source).head()?;
        target.begin_under_lock()?;
        if migrate(&target)? == 0 {
            let tables = Table::all_in(Db(&*source))?;
            tables.iter().try_for_each(|table| copy_table(&*source, &target, table))?;
            Db(&target).keep_fingerprints(fingerprints)?;
        } else if Db(&target).head()? != head {
            let cause = format!("{self} already holds another store; give an empty database");
            return Err(StoreError::Failed(cause));
        }
        target.run("COMMIT")?;
        Ok(head.log_size)
    }
}

fn copy_table(source: &dyn Connection, target: &Session, table: &Table) -> Result<()> {
    source.query(&table.select, &[], &mut |mut row: Row<'_>| {
        let values = (0..table.columns).map(|_| row.next_as(|value| Some(Param::from(value))));
        target.send(&table.insert, values.collect::<Result<_>>()?)
    })
}
