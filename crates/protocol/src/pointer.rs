//! A pointer says where public copies of a beacon lie.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Digest, json};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pointer {
    pub beacon_id: Uuid,
    pub digest: Digest,
    pub locators: Vec<String>,
}

impl Pointer {
    /// `document`, a compact JSON object, with this pointer beside its wrapper.
    pub fn beside(&self, document: &str) -> String {
        json::beside(document, "pointer", self)
    }
}
