//! Why a document is refused.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The stable cause of a refusal, in the order in which they are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    TooLarge,
    Malformed,
    UnsupportedVersion,
    BadField,
    ReasonHashMismatch,
    UnknownKey,
    BadSignature,
}

impl fmt::Display for Code {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// A refused document. `detail` names the field and the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {detail}")]
pub struct Invalid {
    pub code: Code,
    pub detail: String,
}

impl Invalid {
    pub fn new(code: Code, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into() }
    }

    pub(crate) fn field(name: &str, cause: impl fmt::Display) -> Self {
        Self::new(Code::BadField, format!("{name} {cause}"))
    }

    pub(crate) fn signature(detail: impl Into<String>) -> Self {
        Self::new(Code::BadSignature, detail)
    }
}
