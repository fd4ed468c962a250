//! The inbox of Beacon Protocol, Lantern and Raven, as its operator sees it.

use beacon_relay_protocol::{Digest, PublicKey};
pub use beacon_relay_rendezvous::{Protocol, Risk, raven::Status as RavenStatus};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

/// How much of an entry anyone may see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Visibility {
    /// Nothing, ever: it is not a Raven note.
    Private,
    /// Raven's feed and events have its id, time and hash.
    Unpublished,
    /// The feed has its text too.
    Published,
    /// The operator took it out of the feed and the events.
    Hidden,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum InboxAction {
    /// It no longer waits, nor counts against the quota.
    Handle,
    Reopen,
    Publish,
    /// From published or hidden, back to how a note arrives.
    Unpublish,
    Hide,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct InboxItem {
    /// That of its receipt.
    #[schema(value_type = String, format = "uuid")]
    pub id: Uuid,
    /// `beacon`, `lantern` or `raven`.
    #[schema(value_type = String)]
    pub protocol: Protocol,
    /// The request type, the event type, `park.note` or `beacon.ack`.
    pub kind: String,
    /// The sender's own word, and `unknown` without one.
    #[schema(value_type = String)]
    pub risk: Risk,
    #[schema(value_type = String, format = DateTime)]
    pub received_at: Timestamp,
    #[schema(value_type = Option<String>, format = DateTime)]
    pub handled_at: Option<Timestamp>,
    pub visibility: Visibility,
    /// The key that signed it, if one did.
    #[schema(value_type = Option<String>)]
    pub signer: Option<PublicKey>,
    #[schema(value_type = String)]
    pub sha256: Digest,
    /// The start of a stranger's text.
    pub excerpt: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct InboxEntry {
    #[serde(flatten)]
    pub item: InboxItem,
    /// A stranger's JSON, exactly as it came.
    pub submission: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct InboxQuery {
    /// `beacon`, `lantern` or `raven`.
    #[param(value_type = Option<String>, pattern = "^(beacon|lantern|raven)$")]
    pub protocol: Option<Protocol>,
    /// Only those whose risk is imminent, or only the others.
    pub imminent: Option<bool>,
    /// Those that were handled too.
    #[serde(default)]
    pub all: bool,
    /// 50 unless given; 200 at most.
    #[param(minimum = 1, maximum = 200)]
    pub limit: Option<u32>,
    /// The `next` of the page before.
    pub after: Option<i64>,
}

/// Imminent entries first, and then the newest first.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct InboxPage {
    pub items: Vec<InboxItem>,
    pub next: Option<i64>,
    /// Of the whole inbox, whatever was asked for.
    pub lanes: Vec<InboxLane>,
}

/// A part of the inbox with a quota of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct InboxLane {
    #[schema(value_type = String)]
    pub protocol: Protocol,
    pub imminent: bool,
    /// Whether the relay serves the protocol now.
    pub enabled: bool,
    pub waiting: u64,
    /// With this many waiting, it takes no more.
    pub quota: u64,
}

/// Chooses the waiting entries of one lane.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct InboxSweep {
    #[param(value_type = String, pattern = "^(beacon|lantern|raven)$")]
    pub protocol: Protocol,
    #[serde(default)]
    pub imminent: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct InboxSwept {
    pub handled: u64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RavenState {
    #[schema(value_type = String, pattern = "^(open|quiet|maintenance|closed)$")]
    pub status: RavenStatus,
}

super::display_as_serialized!(InboxAction, Visibility);
