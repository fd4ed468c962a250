//! One key of a listed agent, and the dates between which it is valid.

use std::str::FromStr;

use beacon_relay_channel::options::Secret;
use beacon_relay_protocol::{Credential, HmacSecret, PublicKey, Validity, time::plus};
use jiff::{SignedDuration, Timestamp, civil, tz::Offset};
use serde::{Deserialize, Deserializer, de};

/// The key at fault, and its problem.
pub(super) type Fault = (&'static str, String);

#[derive(Clone, Debug)]
pub struct Key {
    /// `None` for a shared secret.
    pub public_key: Option<PublicKey>,
    pub validity: Validity,
    pub(super) credential: Credential,
}

impl Key {
    pub(super) fn ed25519(key: PublicKey, validity: Validity) -> Self {
        Self { public_key: Some(key), validity, credential: Credential::Ed25519(key) }
    }

    pub fn algorithm(&self) -> &'static str {
        if self.public_key.is_some() { "ed25519" } else { "hmac" }
    }

    /// What would become of a record that is signed and seen at `now`.
    pub fn state(&self, now: Timestamp) -> &'static str {
        match self.validity {
            Validity { revoked_at: Some(at), .. } if at <= now => "revoked",
            Validity { until: Some(until), .. } if until <= now => "retired",
            Validity { from: Some(from), .. } if now < from => "future",
            _ => "valid",
        }
    }
}

/// A key as the file has it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct KeyEntry {
    pub public_key: Option<PublicKey>,
    pub hmac_secret: Option<Secret>,
    pub valid_from: Option<KeyDate>,
    pub valid_until: Option<KeyDate>,
    pub revoked_at: Option<KeyDate>,
}

impl KeyEntry {
    pub fn is_empty(&self) -> bool {
        self.public_key.is_none()
            && self.hmac_secret.is_none()
            && self.validity() == Validity::default()
    }

    fn validity(&self) -> Validity {
        Validity {
            from: self.valid_from.map(KeyDate::start),
            until: self.valid_until.map(KeyDate::end),
            revoked_at: self.revoked_at.map(KeyDate::start),
        }
    }

    /// `in_id` is the key that the agent's id spells, if it spells one.
    pub fn key(&self, in_id: Option<PublicKey>) -> Result<Key, Fault> {
        let validity = self.validity();
        if validity.from.zip(validity.until).is_some_and(|(from, until)| until <= from) {
            return Err(("valid_until", "must be later than valid_from".into()));
        }
        match (in_id, self.public_key, &self.hmac_secret) {
            (Some(own), Some(other), _) if own != other => {
                Err(("public_key", "is not the key in the id".into()))
            }
            (Some(key), _, None) | (None, Some(key), None) => Ok(Key::ed25519(key, validity)),
            (None, None, Some(secret)) => HmacSecret::new(secret.expose())
                .map(|it| Key { public_key: None, validity, credential: Credential::Hmac(it) })
                .map_err(|it| ("hmac_secret", it.to_string())),
            (None, None, None) => Err((
                "public_key",
                "is needed, or else hmac_secret: the id is a name, not ed25519: and a whole key"
                    .into(),
            )),
            (.., Some(_)) => Err(("hmac_secret", "give a key or a secret, not both".into())),
        }
    }
}

/// A whole day in UTC, or an instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyDate {
    start: Timestamp,
    length: SignedDuration,
}

impl KeyDate {
    pub fn start(self) -> Timestamp {
        self.start
    }

    /// "Until the 31st" includes that day.
    pub fn end(self) -> Timestamp {
        plus(self.start, self.length)
    }
}

const NOT_A_DATE: &str =
    "must be a date such as 2027-01-31, or a time such as 2027-01-31T12:00:00Z";

impl FromStr for KeyDate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().replace(" UTC", "Z");
        if let Ok(start) = text.parse() {
            return Ok(Self { start, length: SignedDuration::ZERO });
        }
        let day: civil::Date = text.parse().or(Err(NOT_A_DATE))?;
        if text.contains([':', 'T', 't', ' ']) {
            return Err("has no time zone; end it with Z or an offset such as +02:00");
        }
        let start = Offset::UTC.to_timestamp(day.into()).or(Err(NOT_A_DATE))?;
        Ok(Self { start, length: SignedDuration::from_hours(24) })
    }
}

impl<'de> Deserialize<'de> for KeyDate {
    /// TOML's own dates arrive as strings too.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).map_err(|_| de::Error::custom(NOT_A_DATE))?;
        text.parse().map_err(de::Error::custom)
    }
}
