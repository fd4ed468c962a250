//! Amounts of AR, held as whole winston so that no sum is rounded.

use std::fmt;

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

const DECIMALS: usize = 12;
const PER_AR: u128 = 10u128.pow(DECIMALS as u32);

/// Read and shown in AR.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Winston(pub u128);

impl Winston {
    fn from_ar(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let is_digits = |it: &str| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits(whole) || !is_digits(fraction) || fraction.len() > DECIMALS {
            return None;
        }
        format!("{whole}{fraction:0<DECIMALS$}").parse().ok().map(Self)
    }
}

impl fmt::Display for Winston {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let padded = format!("{}.{:0DECIMALS$}", self.0 / PER_AR, self.0 % PER_AR);
        formatter.pad(padded.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl<'de> Deserialize<'de> for Winston {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(deserializer)? {
            Value::String(text) => Some(text),
            // A float prints as the shortest decimal that reads back as it: the one that was typed.
            other => other.as_f64().map(|number| number.to_string()),
        };
        text.as_deref().and_then(Self::from_ar).ok_or_else(|| {
            de::Error::custom("must be an amount of AR with 12 decimals at most, such as 0.05")
        })
    }
}
