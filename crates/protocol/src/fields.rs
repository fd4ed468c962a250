//! Reading the members that beacons and echoes have in common.

use jiff::Timestamp;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde_json::Value;
use uuid::Uuid;

use crate::{Invalid, json::Object, keys, limits, time};

/// A UUID in its hyphenated form, in either case.
pub fn parse_id(text: &str) -> Option<Uuid> {
    text.parse::<uuid::fmt::Hyphenated>().ok().map(Into::into)
}

/// The member that `path` ends with. The whole path names it in errors.
pub(crate) fn member<'a, T>(
    object: &'a Object,
    path: &str,
    expected: &str,
    read: impl FnOnce(&'a Value) -> Option<T>,
) -> Result<T, Invalid> {
    let name = path.rsplit_once('.').map_or(path, |(_, name)| name);
    let value = object.get(name).ok_or_else(|| Invalid::field(path, "is missing"))?;
    read(value).ok_or_else(|| Invalid::field(path, format_args!("must be {expected}")))
}

pub(crate) fn text<'a>(object: &'a Object, path: &str) -> Result<&'a str, Invalid> {
    member(object, path, "a string", Value::as_str)
}

pub(crate) fn object<'a>(object: &'a Object, path: &str) -> Result<&'a Object, Invalid> {
    member(object, path, "an object", Value::as_object)
}

/// A member that names one variant of an enum.
pub(crate) fn choice<T: DeserializeOwned>(
    object: &Object,
    path: &str,
    choices: &str,
) -> Result<T, Invalid> {
    member(object, path, choices, |value| {
        let name: serde::de::value::StrDeserializer<'_, serde::de::value::Error> =
            value.as_str()?.into_deserializer();
        T::deserialize(name).ok()
    })
}

pub(crate) fn id(path: &str, text: &str) -> Result<Uuid, Invalid> {
    parse_id(text).ok_or_else(|| Invalid::field(path, "must be a UUID, with its hyphens"))
}

/// Who signed, when, and the signature: each as spelled, beside what the spelling means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Attestation {
    pub agent_id: String,
    pub timestamp: String,
    pub signed_at: Timestamp,
    pub signature: String,
    pub signature_bytes: Vec<u8>,
}

impl Attestation {
    pub fn read(object: &Object) -> Result<Self, Invalid> {
        let agent_id = text(object, "agent_id")?;
        if !(1..=limits::AGENT_ID_BYTES).contains(&agent_id.len()) {
            let cause = format_args!("must be 1 to {} bytes long", limits::AGENT_ID_BYTES);
            return Err(Invalid::field("agent_id", cause));
        }
        if agent_id.contains(char::is_control) {
            return Err(Invalid::field("agent_id", "holds a control character"));
        }
        let timestamp = text(object, "timestamp")?;
        let signed_at =
            time::parse(timestamp).map_err(|cause| Invalid::field("timestamp", cause))?;
        let signature = text(object, "signature")?;
        let signature_bytes = keys::decode(signature)
            .ok_or_else(|| Invalid::field("signature", "must be hex, base64 or base64url"))?;
        Ok(Self {
            agent_id: agent_id.to_owned(),
            timestamp: timestamp.to_owned(),
            signed_at,
            signature: signature.to_owned(),
            signature_bytes,
        })
    }
}
