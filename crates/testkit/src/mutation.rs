//! Changes JSON a value at a time, towards the values at which readers go wrong.

use fastrand::Rng;
use serde_json::{Value, json};

const ODD_NUMBERS: &[i128] =
    &[0, 1, -1, 51, u32::MAX as i128, 1 << 53, 1 << 62, i64::MIN as i128, u64::MAX as i128];
const ODD_TIMES: &[&str] = &[
    "9999-12-30T22:00:00.999999999Z",
    "-009999-01-02T01:59:59Z",
    "0000-01-01T00:00:00+23:59",
    "1970-01-01T00:00:00Z",
    "1969-12-31T23:59:59.9999999Z",
    "2016-12-31T23:59:60Z",
];
const ODD_DURATIONS: &[&str] =
    &["PT0S", "-PT30M", "PT0.000000001S", "PT2562047788015215H", "-PT2562047788015215H30M8S"];
const ODD_TEXTS: &[&str] =
    &["", " ", "\0", "a\nb", "é\u{202e}😀", "```", "{\"echo\":{}}", "ed25519:", "> }", "\\"];

/// `json` with one value replaced, removed, repeated or moved. `None` if it is no object or array.
pub fn of_json(json: &[u8], seed: u64) -> Option<String> {
    let mut root: Value = serde_json::from_slice(json).ok()?;
    let (mut rng, mut places) = (Rng::with_seed(seed), vec![]);
    list_places(&root, "", &mut places);
    let (place, other) = (rng.choice(&places)?, rng.choice(&places)?);
    let (parent, name) = place.rsplit_once('/')?;
    let (other_name, other) = (other.rsplit_once('/')?.1, root.pointer(other)?.clone());
    match (rng.u8(..8), root.pointer_mut(parent)?) {
        (0, Value::Object(members)) => _ = members.remove(name),
        (0, Value::Array(elements)) => _ = elements.remove(name.parse().ok()?),
        (1, Value::Object(members)) => _ = members.insert(other_name.into(), other),
        (1, Value::Array(elements)) => elements.push(elements.last()?.clone()),
        (2, Value::Object(members)) if rng.bool() => {
            let nested = (0..rng.u8(..18)).fold(other, |inner, _| json!([inner]));
            members.insert("unknown".into(), nested);
        }
        (2, _) => *root.pointer_mut(place)? = other,
        _ => *root.pointer_mut(place)? = odd_one(root.pointer(place)?, &mut rng)?,
    }
    Some(root.to_string())
}

/// As JSON pointers.
fn list_places(value: &Value, path: &str, places: &mut Vec<String>) {
    let members = value.as_object().into_iter().flatten().map(|(name, it)| (name.clone(), it));
    let elements = value.as_array().into_iter().flatten().enumerate();
    for (name, inner) in members.chain(elements.map(|(index, it)| (index.to_string(), it))) {
        let place = format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"));
        list_places(inner, &place, places);
        places.push(place);
    }
}

/// Mostly of the same type, so that it gets past the first check.
fn odd_one(value: &Value, rng: &mut Rng) -> Option<Value> {
    let of_any_type = [json!(null), json!(1e300), json!([]), json!({}), json!(ODD_TIMES[0])];
    Some(match value {
        _ if rng.u8(..8) == 0 => rng.choice(of_any_type)?,
        Value::Bool(flag) => json!(!flag),
        Value::Number(_) => json!(rng.choice(ODD_NUMBERS)?),
        Value::String(text) if text.parse::<jiff::Timestamp>().is_ok() => {
            json!(rng.choice(ODD_TIMES)?)
        }
        Value::String(text) if text.starts_with("PT") => json!(rng.choice(ODD_DURATIONS)?),
        Value::String(text) if rng.bool() => {
            rng.choice([text.to_uppercase(), text.repeat(2)])?.into()
        }
        Value::String(_) => json!(rng.choice(ODD_TEXTS)?),
        Value::Null => json!(rng.choice(ODD_TIMES)?),
        _ => json!([value]),
    })
}
