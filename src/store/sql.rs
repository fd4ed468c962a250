//! The seam between queries and the engine: statements with integer, text and blob values.

use std::borrow::Cow;

use rusqlite::types::{Assign, ToSql, ValueRef};

use super::{Result, StoreError};

pub enum Value<'a> {
    Null,
    Integer(i64),
    Text(Cow<'a, str>),
    Blob(&'a [u8]),
}

pub trait ToColumn {
    fn to_column(&self) -> Value<'_>;
}

pub trait FromColumn: Sized {
    fn from_column(value: Value<'_>) -> Option<Self>;
}

pub trait FromRow: Sized {
    fn from_row(row: &mut Row<'_>) -> Result<Self>;
}

pub type Params<'a> = &'a [&'a dyn ToColumn];

/// A connection inside a transaction. The named queries of this folder are its methods.
#[derive(Clone, Copy)]
pub struct Db<'a>(pub(super) &'a rusqlite::Connection);

impl Db<'_> {
    /// Returns the number of rows changed.
    pub(super) fn execute(self, sql: &str, params: Params<'_>) -> Result<usize> {
        Ok(self.0.prepare_cached(sql)?.execute(bind(params))?)
    }

    pub(super) fn all<T: FromRow>(self, sql: &str, params: Params<'_>) -> Result<Vec<T>> {
        let mut statement = self.0.prepare_cached(sql)?;
        let rows = statement
            .query_and_then(bind(params), |row| T::from_row(&mut Row { row, column: 0 }))?;
        rows.collect()
    }

    pub(super) fn first<T: FromRow>(self, sql: &str, params: Params<'_>) -> Result<Option<T>> {
        Ok(self.all(sql, params)?.into_iter().next())
    }

    pub(super) fn one<T: FromRow>(self, sql: &str, params: Params<'_>) -> Result<T> {
        self.first(sql, params)?
            .ok_or_else(|| StoreError::Damaged("a row that others refer to is missing".into()))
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

/// Hands out a row's columns from left to right.
pub struct Row<'a> {
    row: &'a rusqlite::Row<'a>,
    column: usize,
}

impl<T: FromColumn> FromRow for T {
    fn from_row(row: &mut Row<'_>) -> Result<Self> {
        let value = match row.row.get_ref(row.column)? {
            ValueRef::Null => Some(Value::Null),
            ValueRef::Integer(number) => Some(Value::Integer(number)),
            ValueRef::Text(text) => str::from_utf8(text).ok().map(|text| Value::Text(text.into())),
            ValueRef::Blob(bytes) => Some(Value::Blob(bytes)),
            ValueRef::Real(_) => None,
        };
        row.column += 1;
        value.and_then(T::from_column).ok_or_else(|| {
            let name = row.row.as_ref().column_name(row.column - 1).unwrap_or_default();
            StoreError::Damaged(format!("column {name} holds a value that the relay never writes"))
        })
    }
}

impl<A: FromRow, B: FromRow> FromRow for (A, B) {
    fn from_row(row: &mut Row<'_>) -> Result<Self> {
        Ok((A::from_row(row)?, B::from_row(row)?))
    }
}

/// Declares a struct whose fields are a table's columns, with the statements that follow from
/// that. Only the `changing` columns are updated, so that indexes on the others are left alone.
macro_rules! table {
    (
        $(#[$meta:meta])* $name:ident in $table:literal
        key { $($(#[$key_meta:meta])* $key:ident: $key_type:ty,)+ }
        fixed { $($(#[$fixed_meta:meta])* $fixed:ident: $fixed_type:ty,)* }
        changing { $($(#[$changing_meta:meta])* $changing:ident: $changing_type:ty,)* }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name {
            $($(#[$key_meta])* pub $key: $key_type,)+
            $($(#[$fixed_meta])* pub $fixed: $fixed_type,)*
            $($(#[$changing_meta])* pub $changing: $changing_type,)*
        }

        impl $crate::store::sql::FromRow for $name {
            fn from_row(row: &mut $crate::store::sql::Row<'_>) -> $crate::store::Result<Self> {
                Ok(Self {
                    $($key: <$key_type>::from_row(row)?,)+
                    $($fixed: <$fixed_type>::from_row(row)?,)*
                    $($changing: <$changing_type>::from_row(row)?,)*
                })
            }
        }

        #[allow(dead_code, reason = "not every table is both inserted into and updated")]
        impl $name {
            fn statements() -> &'static $crate::store::sql::Statements {
                static STATEMENTS: std::sync::LazyLock<$crate::store::sql::Statements> = std::sync::LazyLock::new(|| {
                    let (key, fixed) = (&[$(stringify!($key)),+], &[$(stringify!($fixed)),*]);
                    $crate::store::sql::Statements::new($table, key, fixed, &[$(stringify!($changing)),*])
                });
                &STATEMENTS
            }

            /// `SELECT` of every column, then `rest`.
            pub(in crate::store) fn select(rest: &str) -> String {
                [&Self::statements().select, rest].concat()
            }

            pub fn insert(&self, tx: &$crate::store::Tx<'_>) -> $crate::store::Result<()> {
                let values: $crate::store::sql::Params<'_> = &[$(&self.$key,)+ $(&self.$fixed,)* $(&self.$changing,)*];
                tx.execute(&Self::statements().insert, values).map(drop)
            }

            pub fn update(&self, tx: &$crate::store::Tx<'_>) -> $crate::store::Result<()> {
                tx.execute(&Self::statements().update, &[$(&self.$changing,)* $(&self.$key,)+]).map(drop)
            }
        }
    };
}
pub(super) use table;

pub struct Statements {
    pub select: String,
    pub insert: String,
    pub update: String,
}

impl Statements {
    pub fn new(table: &str, key: &[&str], fixed: &[&str], changing: &[&str]) -> Self {
        let columns = [key, fixed, changing].concat();
        let qualified: Vec<String> =
            columns.iter().map(|column| format!("{table}.{column}")).collect();
        let assigned =
            |columns: &[&str], separator: &str| columns.join(&format!(" = ?{separator}")) + " = ?";
        Self {
            select: format!("SELECT {} FROM {table} ", qualified.join(", ")),
            insert: format!(
                "INSERT INTO {table} ({}) VALUES ({})",
                columns.join(", "),
                vec!["?"; columns.len()].join(", ")
            ),
            update: format!(
                "UPDATE {table} SET {} WHERE {}",
                assigned(changing, ", "),
                assigned(key, " AND ")
            ),
        }
    }
}
