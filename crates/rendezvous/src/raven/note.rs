//! Notes, and the two public views of those that were accepted.

use std::sync::LazyLock;

use beacon_relay_protocol::{Invalid, PublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CORVID, Challenge};
use crate::{
    bad_field, constant,
    proof::{self, Provable},
    receipt::Entry,
    schema::{self, DateTime},
};

constant!(NoteType = "park.note");
constant!(Purpose = "beacon.ack");

/// An acknowledgement has both `purpose` and `beacon`, and an agent's has the role `corvid`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Note {
    r#type: NoteType,
    pub author: Author,
    #[schemars(length(min = 1, max = 8192))]
    pub body: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<DateTime>")]
    pub sent_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    purpose: Option<Purpose>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beacon: Option<Challenge>,
}

/// The author's own word. None of it is checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Author {
    pub kind: AuthorKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub role: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub key_id: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AuthorKind {
    Agent,
    Human,
}

impl Note {
    pub fn new(author: Author, body: impl Into<String>) -> Self {
        let (r#type, body) = (NoteType::Only, body.into());
        Self { r#type, author, body, sent_at: None, purpose: None, beacon: None }
    }

    /// This note as an acknowledgement, by which an agent accepts the role of a Corvid.
    pub fn acknowledging(mut self, challenge: Challenge) -> Self {
        if self.author.kind == AuthorKind::Agent {
            self.author.role = Some(CORVID.into());
        }
        Self { purpose: Some(Purpose::Only), beacon: Some(challenge), ..self }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        static SCHEMA: LazyLock<Value> = LazyLock::new(schema::of::<Note>);
        let (note, _): (Self, _) = schema::read(bytes, &SCHEMA)?;
        if note.purpose.is_some() != note.beacon.is_some() {
            return Err(bad_field("purpose and beacon must be given together"));
        }
        let Author { kind, role, .. } = &note.author;
        if note.beacon.is_some()
            && (*kind == AuthorKind::Agent) != (role.as_deref() == Some(CORVID))
        {
            return Err(bad_field(
                "in an acknowledgement, author.kind agent and author.role corvid go together",
            ));
        }
        Ok(note)
    }
}

/// Oldest first.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `after` that gives what follows. A page without items is the last for now.
    pub next: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FeedItem {
    #[serde(flatten)]
    pub entry: Entry,
    /// A stranger's text. It is null until the note is published.
    pub note: Option<Note>,
}

constant!(EventType = "park.note.accepted");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    r#type: EventType,
    pub tower_id: String,
    #[serde(flatten)]
    pub entry: Entry,
}

impl Provable for Event {
    const NAMESPACE: &'static str = "citypark-event";
}

impl Event {
    pub fn new(tower_id: &str, entry: Entry) -> Self {
        Self { r#type: EventType::Only, tower_id: tower_id.into(), entry }
    }

    /// The event and the key that signed it.
    pub fn parse(bytes: &[u8]) -> Result<(Self, PublicKey), Invalid> {
        proof::open(bytes)
    }
}
