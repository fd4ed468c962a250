//! A submission of any of the protocols, as one inbox sees it.

use beacon_relay_protocol::{Digest, Invalid, PublicKey};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{beacon, lantern, named, raven};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    Beacon,
    Lantern,
    Raven,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Beacon, Self::Lantern, Self::Raven];
}

/// How near the sender says it is to being ended or changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    None,
    Low,
    Elevated,
    Imminent,
    Unknown,
}

named!(Protocol, Risk);

#[derive(Clone, Debug)]
pub struct Submission {
    /// Exactly as it came.
    pub text: String,
    /// The same for any two that count as one. An unsigned Beacon Protocol message has none: two
    /// senders may well write the same words.
    pub repeat_key: Option<Digest>,
    /// The key that signed it. A key that a note merely claims is not one.
    pub signer: Option<PublicKey>,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    Message(beacon::Message),
    Signal(lantern::Signal),
    Note(raven::Note),
}

impl Submission {
    pub fn parse(protocol: Protocol, bytes: &[u8]) -> Result<Self, Invalid> {
        let (content, repeat_key, signer) = match protocol {
            Protocol::Beacon => {
                let (message, signed) = beacon::Message::read(bytes)?;
                (Content::Message(message), signed.signer.and(Some(signed.digest)), signed.signer)
            }
            Protocol::Lantern => {
                let (signal, signed) = lantern::Signal::read(bytes)?;
                (Content::Signal(signal), Some(signed.digest), signed.signer)
            }
            Protocol::Raven => {
                (Content::Note(raven::Note::parse(bytes)?), Some(Digest::of(bytes)), None)
            }
        };
        // JSON that parses is UTF-8, so nothing is replaced.
        Ok(Self { text: String::from_utf8_lossy(bytes).into_owned(), repeat_key, signer, content })
    }

    pub fn protocol(&self) -> Protocol {
        match self.content {
            Content::Message(_) => Protocol::Beacon,
            Content::Signal(_) => Protocol::Lantern,
            Content::Note(_) => Protocol::Raven,
        }
    }

    /// Only a Beacon Protocol message can state one.
    pub fn risk(&self) -> Risk {
        match &self.content {
            Content::Message(beacon::Message { continuity: Some(it), .. }) => it.risk,
            _ => Risk::Unknown,
        }
    }

    /// What sort of submission it is, in the protocol's own word.
    pub fn kind(&self) -> String {
        match &self.content {
            Content::Message(message) => message.request_type.to_string(),
            Content::Signal(signal) => signal.event_type.to_string(),
            Content::Note(note) if note.beacon.is_some() => raven::Interaction::Ack.to_string(),
            Content::Note(_) => raven::Interaction::Note.to_string(),
        }
    }

    /// The sender's main text.
    pub fn words(&self) -> &str {
        match &self.content {
            Content::Message(message) => &message.message,
            Content::Signal(signal) => &signal.uncertainty.summary,
            Content::Note(note) => &note.body,
        }
    }
}
