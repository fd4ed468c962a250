//! The store's integers, texts and blobs as PostgreSQL sends and takes them.

use std::{borrow::Cow, error::Error};

use bytes::BytesMut;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::store::sql::{Columns, Value};

type Conversion<T> = Result<T, Box<dyn Error + Sync + Send>>;

/// A value that outlives its caller, since statements are sent without waiting for their answers.
#[derive(Debug)]
pub enum Param {
    Null,
    Integer(i64),
    Text(String),
    Blob(Vec<u8>),
}

impl From<Value<'_>> for Param {
    fn from(value: Value<'_>) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Integer(number) => Self::Integer(number),
            Value::Text(text) => Self::Text(escape(&text)),
            Value::Blob(bytes) => Self::Blob(bytes.to_vec()),
        }
    }
}

impl ToSql for Param {
    fn to_sql(&self, column: &Type, out: &mut BytesMut) -> Conversion<IsNull> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) => number.to_sql_checked(column, out),
            Self::Text(text) => text.to_sql_checked(column, out),
            Self::Blob(bytes) => bytes.to_sql_checked(column, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(column: &Type, raw: &'a [u8]) -> Conversion<Self> {
        Ok(match *column {
            Type::INT8 => Self::Integer(i64::from_sql(column, raw)?),
            Type::INT4 => Self::Integer(i32::from_sql(column, raw)?.into()),
            Type::BYTEA => Self::Blob(raw),
            _ => Self::Text(unescape(str::from_utf8(raw)?)),
        })
    }

    fn from_sql_null(_: &Type) -> Conversion<Self> {
        Ok(Self::Null)
    }

    fn accepts(column: &Type) -> bool {
        matches!(*column, Type::INT8 | Type::INT4 | Type::BYTEA | Type::TEXT)
    }
}

impl Columns for tokio_postgres::Row {
    fn value(&self, column: usize) -> Option<Value<'_>> {
        self.try_get(column).ok()
    }

    fn name(&self, column: usize) -> &str {
        self.columns().get(column).map_or("", |it| it.name())
    }
}

/// PostgreSQL's text cannot hold NUL. This spelling keeps every text, and their order.
fn escape(text: &str) -> String {
    text.replace('\u{1}', "\u{1}\u{3}").replace('\0', "\u{1}\u{2}")
}

fn unescape(text: &str) -> Cow<'_, str> {
    match text.contains('\u{1}') {
        true => text.replace("\u{1}\u{2}", "\0").replace("\u{1}\u{3}", "\u{1}").into(),
        false => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_keeps_every_text_and_their_order() {
        let letters = ["", "\0", "\u{1}", "\u{2}", "\u{3}", "é"];
        let longer = |text: String| letters.map(|letter| text.clone() + letter);
        let mut texts: Vec<_> =
            longer(String::new()).into_iter().flat_map(longer).flat_map(longer).collect();
        texts.sort();
        let escaped: Vec<_> = texts.iter().map(|text| escape(text)).collect();
        assert!(escaped.is_sorted() && !escaped.concat().contains('\0'));
        assert_eq!(escaped.iter().map(|text| unescape(text)).collect::<Vec<_>>(), texts);
    }
}
