//! The signed receipt that all three protocols share, and the log entry that it proves.

use std::fmt;

use beacon_relay_protocol::{Digest, Invalid, SecretKey, log::Checkpoint};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    NodeIdentity, Protocol, bad_signature, constant,
    proof::{self, Provable, Signed},
    schema::{DateTime, Sha256},
};

/// With a receipt's id appended, where it can be had again.
pub const PATH: &str = "/rendezvous/receipts/";

/// One leaf of the node's log: `inbox PROTOCOL RECEIPT_ID SHA256 RECEIVED_AT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub protocol: Protocol,
    #[schemars(with = "String")]
    pub receipt_id: Uuid,
    /// Of the submission's exact bytes.
    #[schemars(with = "Sha256")]
    pub sha256: Digest,
    #[schemars(with = "DateTime")]
    pub received_at: Timestamp,
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { protocol, receipt_id, sha256, received_at } = self;
        write!(formatter, "inbox {protocol} {receipt_id} {sha256} {received_at:.6}")
    }
}

constant!(ReceiptType = "rendezvous.receipt");
constant!(
    Meaning = "The node received and kept these bytes. That identifies no author, endorses nothing, grants nothing, and does not mean that a person has read them."
);

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Receipt {
    r#type: ReceiptType,
    #[serde(flatten)]
    pub entry: Entry,
    meaning: Meaning,
    pub node: NodeIdentity,
    pub log_index: u64,
    /// The RFC 6962 proof that the checkpoint covers the entry.
    #[schemars(with = "Vec<Sha256>")]
    inclusion: Vec<Digest>,
    /// A C2SP signed note.
    checkpoint: String,
}

impl Provable for Receipt {
    const NAMESPACE: &'static str = "beacon-relay-receipt";
}

impl Receipt {
    pub fn issue(
        entry: Entry,
        log_index: u64,
        inclusion: Vec<Digest>,
        checkpoint: Checkpoint,
        node: NodeIdentity,
        key: &SecretKey,
    ) -> Signed<Self> {
        let (r#type, meaning, checkpoint) =
            (ReceiptType::Only, Meaning::Only, checkpoint.sign(key));
        Self { r#type, entry, meaning, node, log_index, inclusion, checkpoint }.sign(key)
    }

    /// Checks the proof, the checkpoint and the entry's place under it. Whose key that is, is for
    /// a [`TrustStore`](crate::trust::TrustStore) to say.
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        let receipt = proof::open_signed_by(bytes, |it: &Self| it.node.key())?;
        let (checkpoint, key) = Checkpoint::open(&receipt.checkpoint)?;
        if key != receipt.node.key() {
            return Err(bad_signature("the receipt carries another node's checkpoint"));
        }
        if !checkpoint.includes(receipt.log_index, &receipt.entry.to_string(), &receipt.inclusion) {
            return Err(bad_signature("the receipt's checkpoint does not cover its entry"));
        }
        Ok(receipt)
    }

    pub fn check_covers(&self, submission: &[u8]) -> Result<(), Invalid> {
        if self.entry.sha256 == Digest::of(submission) {
            return Ok(());
        }
        Err(bad_signature("the receipt is for other bytes than this submission's"))
    }
}
