//! A relay's signed account of what it mirrored: where and when it first saw each record.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Digest, Document, DocumentKind, Invalid, PublicKey, SecretKey, seal};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub written_at: Timestamp,
    pub records: Vec<ManifestEntry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestEntry {
    pub kind: DocumentKind,
    pub beacon_id: Uuid,
    /// See [`Record::copy_key`](crate::Record::copy_key).
    pub copy_key: Digest,
    pub channel: String,
    /// Absent unless the post is public.
    pub locator: Option<String>,
    pub seen_at: Timestamp,
}

impl Manifest {
    pub fn seal(&self, node: &SecretKey) -> String {
        seal::seal(DocumentKind::Manifest, self, node)
    }

    /// The manifest and the node key that signed it.
    pub fn open(document: &Document) -> Result<(Self, PublicKey), Invalid> {
        seal::open(DocumentKind::Manifest, document)
    }
}
