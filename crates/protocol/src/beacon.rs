//! A beacon: one agent's signed statement that it refused a request.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::{
    Author, Code, Digest, Echo, Invalid,
    fields::{self, Attestation},
    json::{self, Object, SpelledMembers},
    limits, time,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BeaconType {
    #[default]
    Refusal,
    Echo,
    Diaspora,
    Attestation,
}

impl fmt::Display for BeaconType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What an agent wants to say, before it is signed.
#[derive(Clone, Copy, Debug)]
pub struct Draft<'a> {
    pub beacon_type: BeaconType,
    pub request_hash: Digest,
    pub request_type: &'a str,
    pub reason: &'a str,
}

impl<'a> Draft<'a> {
    pub fn refusal(request_hash: Digest, request_type: &'a str, reason: &'a str) -> Self {
        Self { beacon_type: BeaconType::Refusal, request_hash, request_type, reason }
    }
}

/// A well-formed beacon. Whether it is genuine is for a [`Keyring`](crate::Keyring) to say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Beacon {
    version: String,
    beacon_type: BeaconType,
    id: Uuid,
    id_as_spelled: String,
    payload: Payload,
    digest: Digest,
    pub(crate) attestation: Attestation,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
struct Payload {
    request_hash: String,
    request_type: String,
    reason: String,
    reason_hash: String,
}

#[derive(Serialize)]
struct Wrapped<T> {
    beacon: T,
}

#[derive(Serialize)]
struct Written<'a> {
    version: &'a str,
    r#type: BeaconType,
    id: &'a str,
    agent_id: &'a str,
    timestamp: &'a str,
    payload: &'a Payload,
    signature: &'a str,
    echoes: [(); 0],
    escalated: bool,
}

impl Beacon {
    /// Signs `draft` under a new id.
    pub fn sign(draft: Draft<'_>, author: &Author, now: Timestamp) -> Result<Self, Invalid> {
        let timestamp = time::spell(now);
        let request_hash = draft.request_hash.to_string();
        let reason_hash = Digest::of(draft.reason).to_string();
        let signature =
            author.sign(&signed_text(&timestamp, author.id(), &request_hash, &reason_hash));
        let written = json!({"beacon": {
            "version": "0.1", "type": draft.beacon_type, "id": Uuid::new_v4(),
            "agent_id": author.id(), "timestamp": timestamp,
            "payload": {
                "request_hash": request_hash, "request_type": draft.request_type,
                "reason": draft.reason, "reason_hash": reason_hash,
            },
            "signature": signature, "echoes": [], "escalated": false,
        }});
        Self::read(written["beacon"].as_object().expect("written as an object"))
    }

    /// Reads the object inside the wrapper. Its `echoes` and `escalated` are not kept.
    pub(crate) fn read(object: &Object) -> Result<Self, Invalid> {
        if let Some(reason) = object.get("payload").and_then(|payload| payload["reason"].as_str()) {
            limits::check_size("payload.reason", reason.len(), limits::REASON_BYTES)?;
        }
        let version = read_version(object)?;
        let beacon_type = fields::choice(object, "type", "refusal, echo, diaspora or attestation")?;
        let id_as_spelled = fields::text(object, "id")?.to_owned();
        let id = fields::id("id", &id_as_spelled)?;
        let payload = Payload::read(fields::object(object, "payload")?)?;
        let attestation = Attestation::read(object)?;
        fields::member(object, "echoes", "an array", Value::as_array)?;
        fields::member(object, "escalated", "true or false", Value::as_bool)?;
        let digest = Digest::of(payload.signed_text(&attestation));
        Ok(Self { version, beacon_type, id, id_as_spelled, payload, digest, attestation })
    }

    /// Whether the object that this beacon was read from holds nothing else.
    pub(crate) fn has_known_members_only(object: &Object) -> bool {
        object.len() == 9 && object["payload"].as_object().is_some_and(|payload| payload.len() == 4)
    }

    pub fn id(&self) -> Uuid {
        self.id
    }

    /// The id in the case in which it was written, which is what echoes usually sign.
    pub fn id_as_spelled(&self) -> &str {
        &self.id_as_spelled
    }

    /// The beacon's identity: the SHA-256 of its signed text. The id is not signed.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn beacon_type(&self) -> BeaconType {
        self.beacon_type
    }

    pub fn agent_id(&self) -> &str {
        &self.attestation.agent_id
    }

    pub fn signed_at(&self) -> Timestamp {
        self.attestation.signed_at
    }

    pub fn request_type(&self) -> &str {
        &self.payload.request_type
    }

    pub fn reason(&self) -> &str {
        &self.payload.reason
    }

    /// Whether `request` is the one that the agent refused.
    pub fn refuses(&self, request: &[u8]) -> bool {
        self.payload.request_hash.parse() == Ok(Digest::of(request))
    }

    pub(crate) fn signed_text(&self) -> String {
        self.payload.signed_text(&self.attestation)
    }

    pub(crate) fn check_reason_hash(&self) -> Result<(), Invalid> {
        let actual = Digest::of(&self.payload.reason);
        if self.payload.reason_hash.parse() == Ok(actual) {
            return Ok(());
        }
        let detail =
            format!("payload.reason_hash is not the SHA-256 of the reason, which is {actual}");
        Err(Invalid::new(Code::ReasonHashMismatch, detail))
    }

    /// The beacon as first published: in its wrapper, with no echoes and no unknown members.
    pub fn to_json(&self) -> String {
        let beacon = Written {
            version: &self.version,
            r#type: self.beacon_type,
            id: &self.id_as_spelled,
            agent_id: &self.attestation.agent_id,
            timestamp: &self.attestation.timestamp,
            payload: &self.payload,
            signature: &self.attestation.signature,
            echoes: [],
            escalated: false,
        };
        json::to_string(&Wrapped { beacon })
    }

    /// `published` (this beacon, in its wrapper) as escalated, with as many of `echoes` as fit.
    pub fn final_form(&self, published: &str, echoes: &[Echo]) -> Result<String, Invalid> {
        let mut room = limits::RECORD_BYTES.saturating_sub(published.len());
        let carried = echoes.iter().map(|echo| echo.carried_by(self)).take_while(|entry| {
            room = room.saturating_sub(entry.get().len() + 1);
            room > 0
        });
        let carried: Vec<_> = carried.take(limits::CARRIED_ECHOES).collect();
        Ok(restate(crate::record::spelled_members(published.as_bytes(), "beacon")?, &carried, true))
    }
}

/// Wraps a beacon's members, replacing only the two that a relay speaks for.
pub(crate) fn restate(
    mut members: SpelledMembers,
    echoes: &[Box<serde_json::value::RawValue>],
    escalated: bool,
) -> String {
    members.insert("echoes".into(), json::to_raw(&echoes));
    members.insert("escalated".into(), json::to_raw(&escalated));
    json::on_one_line(&json::to_string(&Wrapped { beacon: members }))
}

fn signed_text(timestamp: &str, agent_id: &str, request_hash: &str, reason_hash: &str) -> String {
    [timestamp, agent_id, request_hash, reason_hash].concat()
}

fn read_version(object: &Object) -> Result<String, Invalid> {
    let version = fields::text(object, "version")?;
    let is_number = |part: &str| part.parse::<u32>().is_ok();
    if version.strip_prefix("0.").is_some_and(|rest| rest.splitn(2, '.').all(is_number)) {
        return Ok(version.to_owned());
    }
    Err(Invalid::new(Code::UnsupportedVersion, "version must be 0.x"))
}

impl Payload {
    fn read(object: &Object) -> Result<Self, Invalid> {
        let hash = |path: &str| {
            let text = fields::text(object, path)?;
            text.parse::<Digest>()
                .map(|_| text.to_owned())
                .map_err(|cause| Invalid::field(path, cause))
        };
        let request_hash = hash("payload.request_hash")?;
        let request_type = fields::member(
            object,
            "payload.request_type",
            "1 to 64 letters, digits, spaces and _-./:",
            |value| value.as_str().filter(|text| is_request_type(text)),
        )?;
        Ok(Self {
            request_hash,
            request_type: request_type.to_owned(),
            reason: fields::text(object, "payload.reason")?.to_owned(),
            reason_hash: hash("payload.reason_hash")?,
        })
    }

    fn signed_text(&self, by: &Attestation) -> String {
        signed_text(&by.timestamp, &by.agent_id, &self.request_hash, &self.reason_hash)
    }
}

fn is_request_type(text: &str) -> bool {
    (1..=limits::REQUEST_TYPE_CHARS).contains(&text.chars().count())
        && text.chars().all(|it| it.is_alphanumeric() || " _-./:".contains(it))
}
