//! Raven 0.1: a signed, expiring word on whether a node is open, and notes left in answer.

mod beacon;
mod discovery;
mod note;

pub use beacon::{Beacon, Challenge, Epochs, Interaction, Status};
pub use discovery::{Card, Endpoints, NodeKey, Profile};
pub use note::{Author, AuthorKind, Event, FeedItem, Note, Page};

use crate::constant;

pub const CARD_PATH: &str = "/.well-known/murda.json";
pub const NODE_KEY_PATH: &str = "/.well-known/citypark-node-key.json";
pub const PROFILE_PATH: &str = "/.well-known/corvid.json";
pub const BEACON_PATH: &str = "/v0/beacon";
pub const ACK_PATH: &str = "/v0/beacon/ack";
pub const NOTES_PATH: &str = "/v0/notes";
pub const FEED_PATH: &str = "/v0/feed";
pub const EVENTS_PATH: &str = "/v0/events";

/// The role that an agent accepts by acknowledging a beacon.
pub const CORVID: &str = "corvid";

constant!(Version = "0.1");
