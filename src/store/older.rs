//! Lets `export`, `evidence` and `audit` read an SQLite store that no relay has migrated yet,
//! without changing it.

use rusqlite::{Connection, Result};

use super::engine::MIGRATIONS;

/// Gives this connection a view in place of each table that a later format adds or widens. That is
/// enough for as long as formats only add.
pub fn view_as_current(store: &Connection) -> Result<()> {
    let current = Connection::open_in_memory()?;
    MIGRATIONS.iter().try_for_each(|step| current.execute_batch(step))?;
    let mut tables = current.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
    for table in tables.query_map([], |row| row.get::<_, String>(0))? {
        let table = table?;
        let (wanted, present) = (columns(&current, &table)?, columns(store, &table)?);
        if wanted.len() == present.len() {
            continue;
        }
        let select = |column: &(String, String)| match (present.contains(column), column) {
            (true, (name, _)) => name.clone(),
            (false, (name, default)) => format!("{default} AS {name}"),
        };
        let list = wanted.iter().map(select).collect::<Vec<_>>().join(", ");
        let rows = if present.is_empty() { "WHERE 0".into() } else { format!("FROM main.{table}") };
        store.execute_batch(&format!("CREATE TEMP VIEW {table} AS SELECT {list} {rows}"))?;
    }
    Ok(())
}

/// Each name with its default.
fn columns(connection: &Connection, table: &str) -> Result<Vec<(String, String)>> {
    let sql = "SELECT '\"' || name || '\"', COALESCE(dflt_value, 'NULL') FROM pragma_table_info(?)";
    connection.prepare(sql)?.query_map([table], |row| row.try_into())?.collect()
}
