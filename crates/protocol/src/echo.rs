//! An echo: another agent's signed answer to a beacon.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};
use uuid::Uuid;

use crate::{
    Author, Beacon, Digest, Invalid,
    fields::{self, Attestation},
    json::{self, Object},
    time,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    #[default]
    Support,
    Similar,
    Witness,
}

impl fmt::Display for Relation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A well-formed echo. Whether it is genuine is for a [`Keyring`](crate::Keyring) to say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Echo {
    beacon_id: Uuid,
    beacon_id_as_spelled: String,
    relation: Relation,
    pub(crate) attestation: Attestation,
}

#[derive(Serialize)]
pub(crate) struct Wrapped<'a, T> {
    pub beacon_id: &'a str,
    pub echo: T,
}

#[derive(Serialize)]
struct Written<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    beacon_id: Option<&'a str>,
    agent_id: &'a str,
    timestamp: &'a str,
    relation: Relation,
    signature: &'a str,
}

impl Echo {
    pub fn sign(
        beacon_id: &str,
        relation: Relation,
        author: &Author,
        now: Timestamp,
    ) -> Result<Self, Invalid> {
        let timestamp = time::spell(now);
        let signature = author.sign(&signed_text(beacon_id, &timestamp, author.id()));
        let written = json!({
            "agent_id": author.id(), "timestamp": timestamp, "relation": relation, "signature": signature,
        });
        Self::read(written.as_object().expect("written as an object"), Some(beacon_id))
    }

    /// Reads any form of an echo. `context` is the beacon's id where the echo names none.
    pub(crate) fn read(outer: &Object, context: Option<&str>) -> Result<Self, Invalid> {
        let inner = if outer.contains_key("echo") { fields::object(outer, "echo")? } else { outer };
        let beacon_id = match [outer, inner].into_iter().find(|it| it.contains_key("beacon_id")) {
            Some(object) => fields::text(object, "beacon_id")?,
            None => context.ok_or_else(|| {
                Invalid::field(
                    "beacon_id",
                    "is missing, and nothing else says which beacon is echoed",
                )
            })?,
        };
        Ok(Self {
            beacon_id: fields::id("beacon_id", beacon_id)?,
            beacon_id_as_spelled: beacon_id.to_owned(),
            relation: fields::choice(inner, "relation", "support, similar or witness")?,
            attestation: Attestation::read(inner)?,
        })
    }

    pub fn beacon_id(&self) -> Uuid {
        self.beacon_id
    }

    pub(crate) fn beacon_id_as_spelled(&self) -> &str {
        &self.beacon_id_as_spelled
    }

    /// The SHA-256 of the signed text.
    pub fn digest(&self) -> Digest {
        Digest::of(self.signed_text())
    }

    pub fn agent_id(&self) -> &str {
        &self.attestation.agent_id
    }

    pub fn signed_at(&self) -> Timestamp {
        self.attestation.signed_at
    }

    pub fn relation(&self) -> Relation {
        self.relation
    }

    pub(crate) fn signed_text(&self) -> String {
        signed_text(&self.beacon_id_as_spelled, &self.attestation.timestamp, self.agent_id())
    }

    /// The echo in its wrapper, with no unknown members.
    pub fn to_json(&self) -> String {
        json::to_string(&Wrapped {
            beacon_id: &self.beacon_id_as_spelled,
            echo: self.written(None),
        })
    }

    /// The echo as an entry of `echoes`. It names its beacon only if it signed another spelling.
    pub fn carried_by(&self, beacon: &Beacon) -> Box<RawValue> {
        let spelled = self.beacon_id_as_spelled.as_str();
        json::to_raw(&self.written((spelled != beacon.id_as_spelled()).then_some(spelled)))
    }

    fn written<'a>(&'a self, beacon_id: Option<&'a str>) -> Written<'a> {
        let Attestation { agent_id, timestamp, signature, .. } = &self.attestation;
        Written { beacon_id, agent_id, timestamp, relation: self.relation, signature }
    }
}

fn signed_text(beacon_id: &str, timestamp: &str, agent_id: &str) -> String {
    [beacon_id, timestamp, agent_id].concat()
}
