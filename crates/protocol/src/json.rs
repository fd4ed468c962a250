//! JSON as the format wants it: no repeated member, bounded nesting, values kept as spelled.

use std::{cell::Cell, fmt};

use indexmap::IndexMap;
use serde::{Serialize, de};
use serde_json::{Map, Value, value::RawValue};

use crate::{Code, Invalid, limits};

pub type Object = Map<String, Value>;

/// An object's members in their order, each value as it was spelled.
pub(crate) type SpelledMembers = IndexMap<String, Box<RawValue>>;

pub fn skip_byte_order_mark(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Reads exactly one JSON object.
pub fn parse_object(bytes: &[u8]) -> Result<Object, Invalid> {
    let size = Size::default();
    let mut reader = serde_json::Deserializer::from_slice(skip_byte_order_mark(bytes));
    let parsed = de::DeserializeSeed::deserialize(Strict::new(&size), &mut reader);
    match parsed.and_then(|value| reader.end().map(|()| value)) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err(Invalid::new(Code::Malformed, "the document must be one JSON object")),
        Err(error) if size.is_over_a_limit.get() => {
            Err(Invalid::new(Code::TooLarge, error.to_string()))
        }
        Err(error) => Err(Invalid::new(Code::Malformed, format!("not one JSON object: {error}"))),
    }
}

/// The object that `text` starts with, and its length in bytes.
pub fn leading_object(text: impl AsRef<[u8]>) -> Option<(Object, usize)> {
    let mut reader = serde_json::Deserializer::from_slice(text.as_ref());
    let size = Size::default();
    let Ok(Value::Object(object)) =
        de::DeserializeSeed::deserialize(Strict::new(&size), &mut reader)
    else {
        return None;
    };
    Some((object, reader.into_iter::<de::IgnoredAny>().byte_offset()))
}

/// Compact JSON of a value that has string keys only, as every type in this project does.
pub fn to_string(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("string keys always serialise")
}

/// `object`, which is compact and not empty, with one more member.
pub fn beside(object: &str, name: &str, value: &impl Serialize) -> String {
    let members = object.strip_suffix('}').unwrap_or(object);
    format!("{members},{}:{}}}", to_string(&name), to_string(value))
}

pub fn to_raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("string keys always serialise")
}

/// Valid JSON on one line. A raw line break can only be white space between tokens.
pub(crate) fn on_one_line(json: &str) -> String {
    json.split(['\n', '\r']).map(str::trim_ascii).collect()
}

#[derive(Default)]
struct Size {
    values: Cell<usize>,
    is_over_a_limit: Cell<bool>,
}

#[derive(Clone, Copy)]
struct Strict<'a> {
    depth: usize,
    size: &'a Size,
}

impl<'a> Strict<'a> {
    fn new(size: &'a Size) -> Self {
        Self { depth: 0, size }
    }

    fn nested<E: de::Error>(self) -> Result<Self, E> {
        if self.depth == limits::DEPTH {
            self.size.is_over_a_limit.set(true);
            return Err(E::custom(format_args!("nested more than {} deep", limits::DEPTH)));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl<'de> de::DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if self.size.values.replace(self.size.values.get() + 1) == limits::VALUES {
            self.size.is_over_a_limit.set(true);
            return Err(de::Error::custom(format_args!("more than {} values", limits::VALUES)));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> de::Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut elements: A) -> Result<Value, A::Error> {
        let nested = self.nested()?;
        let mut array = Vec::new();
        while let Some(element) = elements.next_element_seed(nested)? {
            array.push(element);
        }
        Ok(array.into())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut members: A) -> Result<Value, A::Error> {
        let nested = self.nested()?;
        let mut object = Object::new();
        while let Some(name) = members.next_key::<String>()? {
            match object.entry(name) {
                serde_json::map::Entry::Vacant(slot) => {
                    slot.insert(members.next_value_seed(nested)?)
                }
                serde_json::map::Entry::Occupied(slot) => {
                    let name: String = slot.key().chars().take(64).collect();
                    return Err(de::Error::custom(format_args!("member {name:?} is repeated")));
                }
            };
        }
        Ok(object.into())
    }
}
