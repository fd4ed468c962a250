//! How each type is written in a column.

use beacon_relay_client::api::{
    DeliveryState, EventKind, Protocol, RavenStatus, Trust, Via, Visibility,
};
use beacon_relay_protocol::{Digest, DocumentKind, Signer, escalation::Rules};
use jiff::{SignedDuration, Timestamp};
use serde::{
    Deserialize,
    de::value::{Error, StrDeserializer},
};
use uuid::Uuid;

use super::{
    records::Rivalry,
    sql::{FromColumn, ToColumn, Value},
};

macro_rules! column {
    ($type:ty, $variant:ident, |$this:ident| $write:expr, |$value:ident| $read:expr) => {
        impl ToColumn for $type {
            fn to_column(&self) -> Value<'_> {
                let $this = self;
                Value::$variant($write)
            }
        }

        impl FromColumn for $type {
            fn from_column(value: Value<'_>) -> Option<Self> {
                let Value::$variant($value) = value else { return None };
                $read
            }
        }
    };
}

/// Enums are written by the names that they have in JSON.
macro_rules! named_columns {
    ($($type:ty),+) => {$(
        column!($type, Text, |it| it.to_string().into(), |text| {
            Self::deserialize(StrDeserializer::<Error>::new(&text)).ok()
        });
    )+};
}

column!(i64, Integer, |it| *it, |number| Some(number));
column!(u64, Integer, |it| (*it).try_into().unwrap_or(i64::MAX), |number| number.try_into().ok());
column!(u32, Integer, |it| (*it).into(), |number| number.try_into().ok());
column!(bool, Integer, |it| (*it).into(), |number| Some(number != 0));
column!(Timestamp, Integer, |it| it.as_microsecond(), |number| Self::from_microsecond(number).ok());
column!(String, Text, |it| it.into(), |text| Some(text.into_owned()));
column!(Vec<u8>, Blob, |it| it, |bytes| Some(bytes.to_vec()));
column!(Uuid, Blob, |it| it.as_bytes(), |bytes| Self::from_slice(bytes).ok());
column!(Digest, Blob, |it| &it.0, |bytes| bytes.try_into().ok().map(Self));
column!(Signer, Blob, |it| if let Self::Ed25519(key) = it { key } else { &[] }, |bytes| {
    if bytes.is_empty() { Some(Self::Hmac) } else { bytes.try_into().ok().map(Self::Ed25519) }
});
column!(Rules, Text, |it| write_rules(it).into(), |text| read_rules(&text));
named_columns!(DeliveryState, DocumentKind, EventKind, Rivalry, Trust, Via);
named_columns!(Protocol, RavenStatus, Visibility);

impl ToColumn for &str {
    fn to_column(&self) -> Value<'_> {
        Value::Text((*self).into())
    }
}

impl<T: ToColumn> ToColumn for Option<T> {
    fn to_column(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Null, T::to_column)
    }
}

impl<T: FromColumn> FromColumn for Option<T> {
    fn from_column(value: Value<'_>) -> Option<Self> {
        if let Value::Null = value { Some(None) } else { T::from_column(value).map(Some) }
    }
}

/// Every record carries its rules, so they are kept short: milliseconds and counts.
fn write_rules(rules: &Rules) -> String {
    let Rules { threshold, pattern_count, pattern_threshold, .. } = rules;
    let [window, grace, pattern_window] =
        [rules.window, rules.grace, rules.pattern_window].map(|it| it.as_millis() as i64);
    format!("{window} {grace} {threshold} {pattern_count} {pattern_window} {pattern_threshold}")
}

fn read_rules(text: &str) -> Option<Rules> {
    let mut numbers = text.split(' ').map(str::parse::<i64>);
    let mut next = || numbers.next()?.ok();
    Some(Rules {
        window: SignedDuration::from_millis(next()?),
        grace: SignedDuration::from_millis(next()?),
        threshold: next()?.try_into().ok()?,
        pattern_count: next()?.try_into().ok()?,
        pattern_window: SignedDuration::from_millis(next()?),
        pattern_threshold: next()?.try_into().ok()?,
    })
}
