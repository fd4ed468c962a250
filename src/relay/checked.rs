//! A record with its verdict: all the work that is done before the writer, on any core.

use beacon_relay_protocol::{Digest, HandIn, Invalid, Keyring, Record, Verified, limits};
use jiff::Timestamp;

use super::credentials;

pub struct Checked {
    pub record: Record,
    pub document: String,
    pub digest: Digest,
    pub copy_key: Digest,
    pub verdict: Result<Verified, Invalid>,
    pub suspect: bool,
}

impl Checked {
    /// A record as its author, or an export, gave it.
    pub fn whole(HandIn { record, document }: HandIn, keyring: &Keyring, now: Timestamp) -> Self {
        let (digest, copy_key, verdict) =
            (record.digest(), record.copy_key(), keyring.verify(&record, now));
        Self {
            suspect: credentials::looks_present(&document),
            record,
            document,
            digest,
            copy_key,
            verdict,
        }
    }

    /// With the verdict of one who first saw it at this time, when its key may have been revoked.
    pub fn seen_at(self, time: Timestamp) -> Self {
        Self { verdict: self.verdict.and_then(|verified| verified.if_seen_at(time)), ..self }
    }

    pub fn verified(self) -> Result<Self, Invalid> {
        self.verdict.clone().map(|_| self)
    }

    /// A record from anyone else, without its unknown members.
    pub fn stripped(record: Record, keyring: &Keyring, now: Timestamp) -> Result<Self, Invalid> {
        let document = record.to_json();
        limits::check_size("the document", document.len(), limits::RECORD_BYTES)?;
        Ok(Self::whole(HandIn { record, document }, keyring, now))
    }
}
