//! JSON Schemas, made from the types. A submission is checked against the very schema that is
//! served, and each complaint is worded from the schema alone.

use std::{borrow::Cow, collections::BTreeMap};

use beacon_relay_protocol::{
    Code, Digest, Invalid,
    json::{self, Object},
    limits, time,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, json_schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Protocol, SUBMISSION_BYTES, bad_field, beacon, lantern, proof::Signed, raven, receipt::Receipt,
};

/// The schemas of a protocol, each with the path where it is served.
pub fn served(protocol: Protocol) -> impl Iterator<Item = (String, Value)> {
    named(protocol).into_iter().map(move |(name, make)| (path(protocol, name), make()))
}

/// For a discovery document: the path of each schema, by name.
pub(crate) fn paths(protocol: Protocol) -> BTreeMap<String, String> {
    named(protocol).into_iter().map(|(name, _)| (name.into(), path(protocol, name))).collect()
}

fn path(protocol: Protocol, name: &str) -> String {
    format!("/rendezvous/schemas/{protocol}/{name}.schema.json")
}

type Named = (&'static str, fn() -> Value);

fn named(protocol: Protocol) -> Vec<Named> {
    let own: &[Named] = match protocol {
        Protocol::Beacon => &[
            ("discovery", of::<Signed<beacon::Discovery>>),
            ("message", of::<beacon::Message>),
            ("receipt", of::<beacon::Receipt>),
        ],
        Protocol::Lantern => &[
            ("discovery", of::<Signed<lantern::Discovery>>),
            ("signal", of::<lantern::Signal>),
            ("authorization", of::<Signed<lantern::Authorization>>),
        ],
        Protocol::Raven => &[
            ("murda", of::<raven::Card>),
            ("node-key", of::<raven::NodeKey>),
            ("corvid", of::<raven::Profile>),
            ("beacon", of::<Signed<raven::Beacon>>),
            ("note", of::<raven::Note>),
            ("feed", of::<raven::Page<raven::FeedItem>>),
            ("events", of::<raven::Page<Signed<raven::Event>>>),
        ],
    };
    let shared: Named = ("signed-receipt", of::<Signed<Receipt>>);
    [own, &[shared]].concat()
}

pub(crate) fn of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Declares a stand-in for a type that is written as a string of some format.
macro_rules! formatted {
    ($name:ident, $schema:tt) => {
        pub(crate) struct $name;

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

formatted!(DateTime, {"type": "string", "format": "date-time", "maxLength": 64});
formatted!(Sha256, {"type": "string", "format": "sha256", "pattern": "^[0-9a-fA-F]{64}$"});

/// Reads what a stranger sent as one JSON object.
pub(crate) fn object(bytes: &[u8]) -> Result<Object, Invalid> {
    limits::check_size("the submission", bytes.len(), SUBMISSION_BYTES)?;
    json::parse_object(bytes).map_err(|flaw| {
        if flaw.code == Code::TooLarge {
            return flaw;
        }
        // The parser's own words would name a repeated member.
        let place = flaw.detail.rsplit_once(" at line ").map(|it| format!("; see line {}", it.1));
        let rule = "the submission must be one JSON object in UTF-8, with no repeated member";
        Invalid::new(Code::Malformed, rule.to_owned() + &place.unwrap_or_default())
    })
}

/// Reads a submission that `schema` describes.
pub(crate) fn read<T: DeserializeOwned>(
    bytes: &[u8],
    schema: &Value,
) -> Result<(T, Object), Invalid> {
    let object = object(bytes)?;
    // A later version may have other members, and those are not its sender's mistake.
    if let (Some(version), Some(rule)) =
        (object.get("protocol"), schema["properties"].get("protocol"))
    {
        check(version, rule, "protocol")
            .map_err(|flaw| Invalid::new(Code::UnsupportedVersion, flaw.detail))?;
    }
    check_members(&object, schema, "")?;
    let read = T::deserialize(&object).map_err(|_| bad_field("the submission cannot be read"))?;
    Ok((read, object))
}

fn check(value: &Value, schema: &Value, place: &str) -> Result<(), Invalid> {
    let fail = |rule: String| Err(bad_field(format!("{place} must {rule}")));
    let types = listed(&schema["type"]);
    if !types.contains(&type_of(value)) {
        return fail(format!("be of type {}", types.join(" or ")));
    }
    if schema["enum"].as_array().is_some_and(|values| !values.contains(value)) {
        return fail(format!("be one of: {}", listed(&schema["enum"]).join(", ")));
    }
    let bound = |keyword: &str| schema[keyword].as_u64().map(|it| it as usize);
    match value {
        Value::String(text) => {
            let (least, most) = (bound("minLength").unwrap_or(0), bound("maxLength"));
            if let Some(most) = most.filter(|most| !(least..=*most).contains(&text.chars().count()))
            {
                return fail(format!("have from {least} to {most} characters"));
            }
            let fault = match schema["format"].as_str() {
                Some("date-time") => time::parse(text).err(),
                Some("sha256") => text.parse::<Digest>().err(),
                _ => None,
            };
            fault.map_or(Ok(()), |fault| Err(bad_field(format!("{place} {fault}"))))
        }
        Value::Array(items) => match bound("maxItems") {
            Some(most) if items.len() > most => fail(format!("have {most} items at most")),
            _ => (0..).zip(items).try_for_each(|(index, item): (usize, _)| {
                check(item, &schema["items"], &format!("{place}[{index}]"))
            }),
        },
        Value::Object(object) => check_members(object, schema, place),
        _ => Ok(()),
    }
}

fn check_members(object: &Object, schema: &Value, place: &str) -> Result<(), Invalid> {
    let properties = || schema["properties"].as_object().into_iter().flatten();
    let inside = |name: &str| format!("{place}.{name}").trim_start_matches('.').to_owned();
    if object.keys().any(|name| schema["properties"].get(name).is_none()) {
        let known: Vec<&str> = properties().map(|(name, _)| name.as_str()).collect();
        return Err(bad_field(format!(
            "{} has an unknown member; it takes only: {}",
            if place.is_empty() { "the submission" } else { place },
            known.join(", ")
        )));
    }
    if let Some(name) = listed(&schema["required"]).iter().find(|it| !object.contains_key(**it)) {
        return Err(bad_field(format!("{} is missing", inside(name))));
    }
    properties().try_for_each(|(name, rule)| {
        object.get(name).map_or(Ok(()), |value| check(value, rule, &inside(name)))
    })
}

/// A keyword's string, or its strings.
fn listed(keyword: &Value) -> Vec<&str> {
    let values = keyword.as_array().map_or(std::slice::from_ref(keyword), Vec::as_slice);
    values.iter().filter_map(Value::as_str).collect()
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_enforced(schema: &Value) {
        const KNOWN: &str = "$schema title description type enum properties required format \
            additionalProperties minLength maxLength items maxItems";
        for keyword in schema.as_object().unwrap().keys() {
            let follows_from_format = keyword == "pattern" && schema["format"] == "sha256";
            assert!(KNOWN.split(' ').any(|it| it == keyword) || follows_from_format, "{schema}");
        }
        match listed(&schema["type"])[0] {
            "object" => {
                assert_eq!(schema["additionalProperties"], false, "{schema}");
                schema["properties"].as_object().unwrap().values().for_each(assert_enforced);
            }
            "array" => {
                assert!(schema["maxItems"].is_u64(), "{schema}");
                assert_enforced(&schema["items"]);
            }
            "string" => {
                let bounds = ["maxLength", "enum", "pattern"];
                assert!(bounds.iter().any(|it| schema.get(it).is_some()), "{schema}");
            }
            other => assert_eq!(other, "boolean"),
        }
    }

    #[test]
    fn submission_schemas_bound_every_member_and_use_only_keywords_that_are_enforced() {
        [of::<beacon::Message>(), of::<lantern::Signal>(), of::<raven::Note>()]
            .iter()
            .for_each(assert_enforced);
    }
}
