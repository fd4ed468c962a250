//! A copy of the store at one moment, always as a SQLite file, and that copy's return to service.

use std::{collections::HashSet, path::Path};

use jiff::SignedDuration;

use super::{
    Db, Engine, Reader, Result, Sqlite, StoreError,
    engine::Connection,
    sql::{Row, ToColumn, Value},
    tables::Table,
};

impl Reader {
    /// Writes the new file `target`, and returns the size of its log. Writers go on meanwhile.
    pub fn snapshot(&self, target: &Path) -> Result<u64> {
        if self.engine.is_shared() {
            change(target, |copy| self.read(|source| copy_tables(source, copy)))?;
        } else {
            let not_text = || StoreError::Failed(format!("{} is not UTF-8", target.display()));
            let name = target.to_str().ok_or_else(not_text)?;
            self.engine.open_reader()?.execute("VACUUM INTO ?", &[&name])?;
        }
        // A writer would upgrade it, and the release that wrote the store could not restore it.
        Ok(Db(&*Sqlite::new(target).open_reader()?).head()?.log_size)
    }
}

/// The relay went on for up to `age` after this snapshot, and the world remembers that.
pub fn allow_for_lost_time(file: &Path, age: SignedDuration) -> Result<()> {
    change(file, |db| {
        // What was unfinished may be posted by now, so its channel is asked first.
        db.execute(
            "UPDATE deliveries SET unsure = 1, first_tried_at = COALESCE(first_tried_at, changed_at)
             WHERE (state = 'held' OR state = 'pending' OR state = 'failed') AND channel <> 'feed'",
            &[],
        )?;
        // Positions leap past any that can have been used, so that an old one names nothing new.
        // That rests on the clock. The new epoch, which sends followers back to the start, does not.
        let leap = u64::try_from(age.as_micros()).unwrap_or(0);
        let sql = "UPDATE head SET epoch = epoch + ?, last_feed = last_feed + ?, last_event = last_event + ?";
        db.execute(sql, &[&fastrand::u32(1..), &leap, &leap])
    })
}

/// Runs one transaction on a file that nothing else has open, and leaves it whole in itself.
fn change<T>(file: &Path, statements: impl FnOnce(Db<'_>) -> Result<T>) -> Result<T> {
    let connection: Box<dyn Connection> = Sqlite::new(file).create()?;
    connection.begin_write()?;
    let answer = statements(Db(&*connection))?;
    connection.commit(&HashSet::new())?;
    // Closing would do this too, but could not report a full disk.
    Db(&*connection).one::<i64>("PRAGMA wal_checkpoint(TRUNCATE)", &[])?;
    Ok(answer)
}

/// From PostgreSQL. It is read through cursors, since an answer is held in memory whole.
fn copy_tables(source: Db<'_>, copy: Db<'_>) -> Result<()> {
    for Table { name: table, columns, select, insert } in Table::all_in(copy)? {
        copy.execute(&format!("DELETE FROM {table}"), &[])?;
        source.execute(&format!("DECLARE all_{table} NO SCROLL CURSOR FOR {select}"), &[])?;
        let mut has_more = true;
        let fetch = format!("FETCH 500 FROM all_{table}");
        while std::mem::take(&mut has_more) {
            source.0.query(&fetch, &[], &mut |mut row: Row<'_>| {
                has_more = true;
                let values = (0..columns).map(|_| row.next_as(|value| Some(owned(value))));
                let values: Vec<_> = values.collect::<Result<_>>()?;
                copy.execute(&insert, &values.iter().map(AsRef::as_ref).collect::<Vec<_>>())
            })?;
        }
    }
    Ok(())
}

fn owned(value: Value<'_>) -> Box<dyn ToColumn> {
    match value {
        Value::Null => Box::new(None::<i64>),
        Value::Integer(number) => Box::new(number),
        Value::Text(text) => Box::new(text.into_owned()),
        Value::Blob(bytes) => Box::new(bytes.to_vec()),
    }
}
