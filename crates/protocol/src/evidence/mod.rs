//! Evidence: all that a relay knows of one beacon, in one signed file that verifies offline.

mod check;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use check::{Findings, check};

use crate::{
    Digest, DocumentKind, PublicKey, SecretKey,
    escalation::{Rules, State},
    seal,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    /// In its final form if it escalated, and without unknown members.
    pub beacon: Value,
    pub state: State,
    pub threshold: u32,
    #[serde(deserialize_with = "Rules::without_flaw")]
    pub rules: Rules,
    /// The echoes that count, 50 at most, as entries of a beacon's `echoes`.
    pub echoes: Vec<Value>,
    /// By agent id.
    pub keys: BTreeMap<String, Key>,
    /// One for the beacon, then one for each of `echoes`.
    pub records: Vec<Provenance>,
    /// The summary document, if it escalated.
    pub summary: Option<Value>,
    /// A signed note.
    pub checkpoint: String,
    /// Public locators of that checkpoint on archive channels.
    pub checkpoint_copies: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(tag = "algorithm", rename_all = "snake_case")]
pub enum Key {
    Ed25519 {
        public_key: PublicKey,
    },
    /// The secret is never given.
    Hmac,
}

/// Where and when a relay met a record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Provenance {
    pub digest: Digest,
    pub seen_at: Timestamp,
    pub copies: Vec<PublicCopy>,
    /// Absent for a stranger's echo of a beacon that has not escalated.
    pub inclusion: Option<Inclusion>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PublicCopy {
    pub channel: String,
    pub locator: String,
    /// Absent for a post that was sent and not yet read back.
    pub seen_at: Option<Timestamp>,
}

/// The proof that the checkpoint covers a record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inclusion {
    pub index: u64,
    pub entry: String,
    pub proof: Vec<Digest>,
}

impl Evidence {
    pub fn seal(&self, node: &SecretKey) -> String {
        seal::seal(DocumentKind::Evidence, self, node)
    }
}
