//! From SQLite's spelling to PostgreSQL's, so that the schema and each query are written once.

use std::sync::LazyLock;

use regex::{Captures, Regex};

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("the pattern is valid")
}

/// Numbers the placeholders, and drops each unary plus, which is a hint to SQLite's planner.
pub fn statement(sql: &str) -> String {
    static MARKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\?|\+([a-z])"));
    let mut number = 0;
    let translate = |mark: &Captures<'_>| match mark.get(1) {
        Some(letter) => letter.as_str().to_owned(),
        None => {
            number += 1;
            format!("${number}")
        }
    };
    MARKS.replace_all(sql, translate).into_owned()
}

pub fn schema(sql: &str) -> String {
    let mut sql = sql.to_owned();
    // In SQLite every index ends in its table's integer key, and queries count on that order.
    let keyed = pattern(r"CREATE TABLE (\w+) \(\s*(\w+) INTEGER PRIMARY KEY");
    for (_, [table, key]) in keyed.captures_iter(&sql.clone()).map(|it| it.extract()) {
        let index = pattern(&format!(r"(CREATE INDEX \w+ ON {table} \([\w, ]+)\)"));
        sql = index.replace_all(&sql, format!("${{1}}, {key})")).into_owned();
    }
    sql.replace(" INTEGER", " BIGINT")
        .replace(" BLOB", " BYTEA")
        .replace(" TEXT", r#" TEXT COLLATE "C""#)
        .replace(" WITHOUT ROWID", "")
}
