//! The tags that make a post findable. Anyone can set them, so they select and prove nothing.

use beacon_relay_channel::Outgoing;

use crate::ans104::Tag;

pub const APP_NAME: &str = "App-Name";
pub const APP: &str = "Refusal-Beacon";
pub const DOCUMENT_KEY: &str = "Document-Key";

pub fn of(outgoing: &Outgoing) -> Vec<Tag> {
    let mut tags = vec![
        Tag::new("Content-Type", "application/json"),
        Tag::new(APP_NAME, APP),
        Tag::new("Document-Kind", outgoing.kind.to_string()),
        Tag::new(DOCUMENT_KEY, outgoing.key.to_string()),
    ];
    tags.extend(outgoing.beacon_id.map(|id| Tag::new("Beacon-Id", id.to_string())));
    tags
}
