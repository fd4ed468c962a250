//! Entries and signed checkpoints of a relay's Merkle log, in the C2SP formats.

use std::{fmt, str::FromStr};

use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use serde_json::json;
use signed_note::{Note, Signature, StandardVerifier, VerifierList};
pub use tlog_tiles::Hash;
use uuid::Uuid;

use crate::{Digest, Document, DocumentKind, Invalid, PublicKey, SecretKey, fields};

/// One leaf: `KIND BEACON_ID DIGEST DOCUMENT_SHA256 LOGGED_AT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub kind: DocumentKind,
    pub beacon_id: Uuid,
    pub digest: Digest,
    /// Of the document as stored, so that it also covers what the agent did not sign.
    pub document_hash: Digest,
    pub logged_at: Timestamp,
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, beacon_id, digest, document_hash, logged_at } = self;
        write!(formatter, "{kind} {beacon_id} {digest} {document_hash} {logged_at:.6}")
    }
}

impl FromStr for Entry {
    type Err = Invalid;

    fn from_str(line: &str) -> Result<Self, Invalid> {
        let mut words = line.split(' ');
        let mut read = || {
            Some(Self {
                kind: serde_json::from_value(words.next()?.into()).ok()?,
                beacon_id: words.next()?.parse().ok()?,
                digest: words.next()?.parse().ok()?,
                document_hash: words.next()?.parse().ok()?,
                logged_at: words.next().and_then(as_spelled)?,
            })
        };
        read().ok_or_else(|| Invalid::field("log entry", "cannot be read"))
    }
}

fn as_spelled(word: &str) -> Option<Timestamp> {
    word.parse().ok().filter(|time| crate::time::spell(*time) == word)
}

/// The state of the log after `size` entries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Checkpoint {
    pub size: u64,
    pub root: Hash,
}

const ORIGIN_PREFIX: &str = "beacon-relay/";

impl Checkpoint {
    /// The checkpoint as a signed note.
    pub fn sign(&self, node: &SecretKey) -> String {
        let key = node.public_key();
        let text = tlog_tiles::checkpoint::Checkpoint::new(&origin(&key), self.size, self.root, "")
            .expect("the origin is one line")
            .to_bytes();
        let note = Signature::new(origin(&key), key_id(&key), node.sign(&text).to_vec())
            .and_then(|signature| Note::new(&text, &[signature]))
            .expect("the name and the text are plain ASCII");
        String::from_utf8_lossy(&note.to_bytes()).into_owned()
    }

    /// Checks a signed note against the key in its origin line, and returns that key too.
    pub fn open(note: &str) -> Result<(Self, PublicKey), Invalid> {
        let unreadable = || Invalid::field("checkpoint", "is not a signed checkpoint of a relay");
        let note = Note::from_bytes(note.as_bytes()).map_err(|_| unreadable())?;
        let read = tlog_tiles::checkpoint::Checkpoint::from_bytes(note.text())
            .map_err(|_| unreadable())?;
        let key = read.origin().strip_prefix(ORIGIN_PREFIX).and_then(|key| key.parse().ok());
        let key: PublicKey = key.ok_or_else(unreadable)?;
        let verifier = StandardVerifier::new(&verifier_key(&key)).map_err(|_| unreadable())?;
        note.verify(&VerifierList::new(vec![Box::new(verifier)])).map_err(|_| {
            Invalid::signature("the checkpoint is not signed by the node key it names")
        })?;
        Ok((Self { size: read.size(), root: *read.hash() }, key))
    }

    /// A signed note as a document for a channel.
    pub fn document(note: &str) -> String {
        json!({"checkpoint": {"note": note}}).to_string()
    }

    /// The signed note in a checkpoint document.
    pub fn note_in(document: &Document) -> Result<&str, Invalid> {
        fields::text(document.body()?, "checkpoint.note")
    }

    pub fn includes(&self, index: u64, entry: &str, proof: &[Digest]) -> bool {
        let leaf = tlog_tiles::record_hash(entry.as_bytes());
        let proof = proof.iter().map(|hash| Hash(hash.0)).collect();
        // The library's tree arithmetic overflows on sizes that no log reaches.
        self.size < 1 << 62
            && tlog_tiles::check_record(&proof, self.size, self.root, index, leaf).is_ok()
    }
}

/// The node key in the form that other signed-note tools take.
pub fn verifier_key(key: &PublicKey) -> String {
    format!("{}+{:08x}+{}", origin(key), key_id(key), STANDARD.encode(typed_key(key)))
}

fn origin(key: &PublicKey) -> String {
    format!("{ORIGIN_PREFIX}{}", hex::encode(key.to_bytes()))
}

fn key_id(key: &PublicKey) -> u32 {
    signed_note::key_id(&origin(key), &typed_key(key))
}

fn typed_key(key: &PublicKey) -> Vec<u8> {
    const ED25519: u8 = 1;
    [[ED25519].as_slice(), &key.to_bytes()].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entrys_time_has_exactly_six_decimals() {
        let line = |time| format!("echo {} {1} {1} {time}", uuid::Uuid::nil(), Digest::of(""));
        let written = line("2026-05-29T20:26:40.000000Z");
        assert_eq!(written.parse::<Entry>().unwrap().to_string(), written);
        assert!(line("2026-05-29T20:26:40.0000001Z").parse::<Entry>().is_err());
    }
}
