//! The statements that copy each table from one engine to the other.

use super::{Db, Result};

pub struct Table {
    pub name: String,
    pub columns: usize,
    pub select: String,
    pub insert: String,
}

impl Table {
    pub fn all_in(sqlite: Db<'_>) -> Result<Vec<Self>> {
        let describe = |name: String| {
            let columns: Vec<String> =
                sqlite.all("SELECT name FROM pragma_table_info(?)", &[&name])?;
            let (list, places) = (columns.join(", "), vec!["?"; columns.len()].join(", "));
            Ok(Self {
                columns: columns.len(),
                select: format!("SELECT {list} FROM {name}"),
                insert: format!("INSERT INTO {name} ({list}) VALUES ({places})"),
                name,
            })
        };
        let sql = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'";
        sqlite.all(sql, &[])?.into_iter().map(describe).collect()
    }
}
