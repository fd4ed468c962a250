//! The ids of transactions and data items, and addresses, which have the same form.

use std::{fmt, str::FromStr};

use arweave_rs::crypto::{base64::Base64, hash::sha256};
use beacon_relay_channel::Locator;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub(crate) const SCHEME: &str = "ar://";

/// 32 bytes, in their one spelling: 43 characters of base64url. Safe as part of a URL's path.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Id([u8; 32]);

impl Id {
    /// The id that a signature gives its post, or the address of a public key.
    pub fn of(signature_or_key: &[u8]) -> Self {
        Self(sha256(signature_or_key))
    }

    pub fn from_locator(address: &str) -> Option<Self> {
        address.strip_prefix(SCHEME)?.parse().ok()
    }

    pub fn locator(&self) -> Locator {
        Locator::public(format!("{SCHEME}{self}"))
    }
}

impl FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let decoded = text.parse::<Base64>().ok().filter(|_| text.len() == 43);
        let bytes = decoded.and_then(|it| it.0.try_into().ok());
        bytes.map(Self).ok_or("must be an Arweave address: 43 letters, digits, `-` and `_`")
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Base64(self.0.into()).fmt(formatter)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
