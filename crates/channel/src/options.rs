//! Reading configuration values, with errors that name the key and never show a secret.

use std::fmt;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, de, de::DeserializeOwned};
use serde_json::Value;
use url::Url;

#[derive(Debug, thiserror::Error)]
#[error("{key}: {problem}")]
pub struct OptionError {
    pub key: String,
    pub problem: String,
}

impl OptionError {
    pub fn new(key: impl Into<String>, problem: impl Into<String>) -> Self {
        Self { key: key.into(), problem: problem.into() }
    }
}

/// Reads the table at `section`. `sibling_keys` are read elsewhere, but make good suggestions.
pub fn read<T: DeserializeOwned>(
    section: &str,
    table: &Value,
    sibling_keys: &[&str],
) -> Result<T, OptionError> {
    serde_path_to_error::deserialize(table).map_err(|error| {
        let key = format!("{section}.{}", error.path()).replace(".[", "[");
        OptionError::new(key.trim_matches('.'), reworded(&error.inner().to_string(), sibling_keys))
    })
}

/// Serde offers only its message, which quotes the value and makes no suggestion.
fn reworded(message: &str, sibling_keys: &[&str]) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    if message.starts_with("unknown field") {
        let key = quoted.next().unwrap_or_default();
        format!("unknown key; {}", suggestion(key, quoted.chain(sibling_keys.iter().copied())))
    } else if message.starts_with("unknown variant") {
        format!("unknown value; {}", suggestion(quoted.next().unwrap_or_default(), quoted))
    } else if message.starts_with("missing field") {
        format!("the key `{}` is required", quoted.next().unwrap_or_default())
    } else if let Some((_, expected)) = message.rsplit_once(", expected ") {
        let expected = match expected {
            "u32" | "u64" | "usize" => "a whole number, 0 or more, without quotes",
            "a boolean" => "true or false, without quotes",
            "a sequence" => "a list",
            _ if expected.starts_with("struct ") || expected == "a map" => "a table",
            _ => expected,
        };
        format!("must be {expected}")
    } else {
        message.to_owned()
    }
}

/// "did you mean ...?" if one of `known` is close to `given`, or else the whole list.
pub fn suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let scored = known.iter().map(|it| (strsim::jaro_winkler(&given.to_lowercase(), it), it));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, closest)) if score > 0.8 => format!("did you mean `{closest}`?"),
        _ => format!("use one of: {}", known.join(", ")),
    }
}

/// A token or a shared secret.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl Secret {
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).map_err(|_| {
            de::Error::custom(r#"must be a string, { env = "NAME" } or { file = "PATH" }"#)
        })?;
        if text.is_empty() || text.contains(char::is_control) {
            return Err(de::Error::custom("must be one line of text, and not empty"));
        }
        Ok(Self(text.into()))
    }
}

/// An HTTP address. Its path, query and user part may be secrets, so it shows only its origin.
#[derive(Clone)]
pub struct Endpoint(Url);

impl Endpoint {
    pub fn expose(&self) -> &Url {
        &self.0
    }

    /// This address with `path` appended to its own.
    pub fn join(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!(
            "{}/{}",
            self.0.path().trim_end_matches('/'),
            path.trim_start_matches('/')
        ));
        url
    }
}

impl std::str::FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self(url)),
            Ok(_) => Err("must start with https:// or http://".into()),
            Err(cause) => Err(format!("must be a URL such as https://example.org/path ({cause})")),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0.origin().ascii_serialization())
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl<'de> Deserialize<'de> for Endpoint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// A length of time such as `30s`, `1h 30m` or `7d`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period(pub SignedDuration);

const NOT_A_PERIOD: &str =
    r#"must be a length of time with its unit, such as "30s", "30m" or "7d""#;

impl std::str::FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let span = text.trim().parse::<Span>().ok().filter(|span| !span.is_negative());
        let duration = span.and_then(|it| it.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
        duration.map(Self).ok_or(NOT_A_PERIOD)
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text =
            String::deserialize(deserializer).map_err(|_| de::Error::custom(NOT_A_PERIOD))?;
        text.parse().map_err(de::Error::custom)
    }
}
