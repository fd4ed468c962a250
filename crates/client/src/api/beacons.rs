//! Beacons, their echoes and their deliveries.

use beacon_relay_protocol::{
    Digest, DocumentKind,
    escalation::{State, Why},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    /// Waits for the operator's approval.
    Held,
    /// The operator rejected or cancelled it.
    Declined,
    Pending,
    /// The service accepted it.
    Sent,
    /// Read back from the channel, or mined.
    Confirmed,
    /// The service refused it.
    Failed,
    /// A moderator deleted or locked it.
    Removed,
    /// A reply whose beacon was declined or removed.
    Skipped,
}

impl DeliveryState {
    pub fn is_delivered(self) -> bool {
        matches!(self, Self::Sent | Self::Confirmed)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Delivery {
    pub channel: String,
    /// `beacon`, `echo`, `summary`, `evidence` or `notice`.
    #[schema(value_type = String)]
    pub document: DocumentKind,
    pub state: DeliveryState,
    pub locator: Option<String>,
    pub attempts: u32,
    /// The last error, or why it is held or skipped.
    pub last_error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BeaconReceipt {
    #[schema(value_type = String, format = "uuid")]
    pub id: Uuid,
    #[schema(value_type = String)]
    pub digest: Digest,
    pub duplicate: bool,
    /// `open`, `closed` or `escalated`.
    #[schema(value_type = String)]
    pub state: State,
    #[schema(value_type = String, format = DateTime)]
    pub closes_at: Timestamp,
    pub deliveries: Vec<Delivery>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EchoReceipt {
    #[schema(value_type = String, format = "uuid")]
    pub beacon_id: Uuid,
    pub duplicate: bool,
    pub counts: bool,
    #[schema(value_type = String)]
    pub why: Why,
    pub deliveries: Vec<Delivery>,
    /// Says so when a handed-in echo has no route yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// The answer to one line of a JSON Lines request.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LineResult {
    /// Counted from 1.
    pub line: usize,
    /// What the line would have got as a request of its own.
    pub status: u16,
    /// The members of the receipt or of the problem.
    #[serde(flatten)]
    #[schema(value_type = Object)]
    pub body: Map<String, Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BeaconOverview {
    #[schema(value_type = String, format = "uuid")]
    pub id: Uuid,
    #[schema(value_type = String)]
    pub digest: Digest,
    /// The object inside the wrapper; in its final form once escalated.
    #[schema(value_type = Object)]
    pub beacon: Value,
    /// `open`, `closed` or `escalated`.
    #[schema(value_type = String)]
    pub state: State,
    /// It was handed to this relay.
    pub origin: bool,
    pub trusted: bool,
    pub disputed: bool,
    /// Why it is not trusted.
    pub cause: Option<String>,
    /// `ed25519`, `hmac`, or null if unverified.
    pub signed_with: Option<String>,
    pub counted: usize,
    pub threshold: u32,
    #[schema(value_type = String, format = DateTime)]
    pub closes_at: Timestamp,
    /// The close plus the grace.
    #[schema(value_type = String, format = DateTime)]
    pub decides_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BeaconDetail {
    #[serde(flatten)]
    pub overview: BeaconOverview,
    pub sightings: Vec<Sighting>,
    pub echoes: Vec<EchoDetail>,
    /// Of the beacon first, then of its summary and evidence.
    pub deliveries: Vec<Delivery>,
    pub notices: Vec<Delivery>,
    /// Other documents that claim this id or this digest.
    pub conflicts: Vec<AsideItem>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EchoDetail {
    #[schema(value_type = Object)]
    pub echo: Value,
    pub counts: bool,
    #[schema(value_type = String)]
    pub why: Why,
    /// `ed25519`, `hmac`, or null if unverified.
    pub signed_with: Option<String>,
    pub sightings: Vec<Sighting>,
    pub deliveries: Vec<Delivery>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Sighting {
    /// A channel's name, `hand-in` or `import`.
    pub channel: String,
    pub locator: Option<String>,
    #[schema(value_type = String, format = DateTime)]
    pub seen_at: Timestamp,
    /// The node key of another relay, if this is only what its manifest says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attested_by: Option<String>,
}

/// A document that is kept, and takes no part.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct AsideItem {
    pub cause: String,
    pub agent_id: Option<String>,
    #[schema(value_type = Option<String>, format = "uuid")]
    pub beacon_id: Option<Uuid>,
    pub sightings: Vec<Sighting>,
    #[schema(value_type = Option<Object>)]
    pub document: Option<Value>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct BeaconQuery {
    /// `open`, `closed` or `escalated`.
    #[param(value_type = Option<String>, pattern = "^(open|closed|escalated)$")]
    pub state: Option<State>,
    pub agent: Option<String>,
    pub request_type: Option<String>,
    /// Signed at or after this time.
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// Signed before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    /// Only beacons whose window is open, and that this agent neither wrote nor echoed.
    pub echoable_by: Option<String>,
    /// Only beacons of which something waits for approval.
    pub held: Option<bool>,
    /// Include those that are not trusted.
    pub all: Option<bool>,
    /// Only beacons that came after an earlier answer's `latest`.
    pub newer_than: Option<i64>,
    /// An earlier answer's `next`.
    pub after: Option<String>,
    /// 50 by default, 1,000 at most.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
    /// Seconds to hold an empty answer, 60 at most.
    #[param(minimum = 0)]
    pub wait: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BeaconPage {
    /// Newest first, by signed time.
    pub items: Vec<BeaconOverview>,
    /// Null on the last page.
    pub next: Option<String>,
    /// The number of the latest event.
    pub latest: i64,
}
