//! What is sent to a channel, and what became of it.

use beacon_relay_protocol::{Digest, Document, DocumentKind};
use jiff::Timestamp;
use uuid::Uuid;

use crate::{Format, finder};

/// Where a post lies. It is stored and shown to the operator, so it holds no credential.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Locator {
    /// The same for one post whether it was sent, found or heard.
    pub address: String,
    /// Anyone may read the post, so pointers and evidence may name it.
    pub public: bool,
}

impl Locator {
    pub fn public(address: impl Into<String>) -> Self {
        Self { address: address.into(), public: true }
    }

    pub fn private(address: impl Into<String>) -> Self {
        Self { address: address.into(), public: false }
    }
}

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub kind: DocumentKind,
    /// The same on every attempt, and for one record on every relay.
    pub key: Digest,
    /// Absent for a manifest or a checkpoint.
    pub beacon_id: Option<Uuid>,
    /// One line of JSON, to be published whole.
    pub document: String,
    /// When the beacon's window closes.
    pub closes_at: Option<Timestamp>,
    /// The address of the beacon's post, for a reply on a threaded channel. A mirrored echo may
    /// have none, and then needs a post of its own.
    pub parent: Option<String>,
}

impl Outgoing {
    /// A name that is safe as a file's, and particular to this document.
    pub fn file_name(&self) -> String {
        let beacon = self.beacon_id.map(|id| format!("{id}.")).unwrap_or_default();
        format!("{beacon}{}.{:.16}.json", self.kind, self.key)
    }

    /// Whether a post holds this document, however it was escaped or laid out.
    pub fn is_in(&self, format: Format, post: &[u8]) -> bool {
        let Ok(own) = Document::parse(self.document.as_bytes()) else { return false };
        let inner = |document: &Document| document.object().get(&self.kind.to_string()).cloned();
        finder::documents(format, post).flatten().any(|found| inner(&found) == inner(&own))
    }
}

/// One piece of a post, such as its title or an attached file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub name: String,
    pub text: String,
}

impl Part {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Prepared {
    pub bytes: Vec<u8>,
    /// In the unit of [`Abilities::daily_budget`](crate::Abilities::daily_budget).
    pub cost: u64,
    /// The bytes are a signed order: the relay stores them and sends no others until `find`
    /// answers [`Finding::Expired`]. Other bytes are prepared afresh for each attempt.
    pub binding: bool,
}

/// An earlier try at posting.
#[derive(Clone, Debug)]
pub struct Attempt {
    /// No post of the relay's is older than this, by the relay's clock.
    pub first_tried_at: Timestamp,
    /// The prepared bytes, if they were binding.
    pub bytes: Option<Vec<u8>>,
    /// What `send` answered, if it did.
    pub address: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    /// Not there: send it, with the same bytes if they are binding.
    Absent,
    /// Accepted, but it may still be dropped.
    Pending(Locator),
    Present(Locator),
    /// It was there, and a moderator deleted it. Believed only while `check` passes.
    Removed,
    /// The binding bytes were dropped and can never be accepted now: prepare new ones.
    Expired,
    CannotTell,
}
