//! The seam between queries and the engine: statements with integer, text and blob values.

use std::borrow::Cow;

use super::{Result, StoreError, engine::Connection};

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

/// A connection that is in use. The named queries of this folder are its methods.
#[derive(Clone, Copy)]
pub struct Db<'a>(pub(super) &'a dyn Connection);

impl Db<'_> {
    pub(super) fn execute(self, sql: &str, params: Params<'_>) -> Result<()> {
        self.0.execute(sql, params)
    }

    pub(super) fn all<T: FromRow>(self, sql: &str, params: Params<'_>) -> Result<Vec<T>> {
        let mut rows = vec![];
        self.0.query(sql, params, &mut |mut row| T::from_row(&mut row).map(|it| rows.push(it)))?;
        Ok(rows)
    }

    pub(super) fn first<T: FromRow>(self, sql: &str, params: Params<'_>) -> Result<Option<T>> {
        Ok(self.all(sql, params)?.into_iter().next())
    }

    pub(super) fn one<T: FromRow>(self, sql: &str, params: Params<'_>) -> Result<T> {
        self.first(sql, params)?
            .ok_or_else(|| StoreError::Damaged("a row that others refer to is missing".into()))
    }
}

/// A row as an engine holds it.
pub trait Columns {
    /// `None` if it is of a type that the store does not use.
    fn value(&self, column: usize) -> Option<Value<'_>>;
    fn name(&self, column: usize) -> &str;
}

/// Hands out a row's columns from left to right.
pub struct Row<'a> {
    columns: &'a dyn Columns,
    next: usize,
}

impl<'a> Row<'a> {
    pub(super) fn new(columns: &'a dyn Columns) -> Self {
        Self { columns, next: 0 }
    }

    pub(super) fn next_as<T>(&mut self, read: impl FnOnce(Value<'_>) -> Option<T>) -> Result<T> {
        let column = self.next;
        self.next += 1;
        self.columns.value(column).and_then(read).ok_or_else(|| {
            let name = self.columns.name(column);
            StoreError::Damaged(format!("column {name} holds a value that the relay never writes"))
        })
    }
}

impl<T: FromColumn> FromRow for T {
    fn from_row(row: &mut Row<'_>) -> Result<Self> {
        row.next_as(T::from_column)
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
                tx.execute(&Self::statements().insert, values)
            }

            pub fn update(&self, tx: &$crate::store::Tx<'_>) -> $crate::store::Result<()> {
                tx.execute(&Self::statements().update, &[$(&self.$changing,)* $(&self.$key,)+])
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
