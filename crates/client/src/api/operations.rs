//! What operators see and control.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

/// What may go out on a channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Publish {
    Auto,
    /// A person approves first.
    Review,
    /// Only beacons that escalated.
    Escalated,
    Off,
}

/// Whose records count when they are heard on a channel, from fewest to most.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Trust {
    Observe,
    #[default]
    Listed,
    Anyone,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Scope {
    /// Only this channel.
    pub channel: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub version: String,
    pub node_key: String,
    /// The log's size, root and signature, as a signed note.
    pub checkpoint: String,
    /// The node key as other signed-note tools take it.
    pub checkpoint_key: String,
    pub log_size: u64,
    pub kept_aside: u64,
    pub agents: usize,
    #[serde(default)]
    pub reload: super::ReloadStatus,
    /// A channel that is configured later starts paused.
    pub all_paused: bool,
    /// Why the store takes no writes now. Every hand-in is refused meanwhile.
    pub storage_error: Option<String>,
    /// The feed, the channels, then whoever is sent notices.
    pub channels: Vec<ChannelStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ChannelStatus {
    pub name: String,
    pub kind: String,
    pub publish: Publish,
    /// Null if it is not read.
    pub trust: Option<Trust>,
    /// Nothing is sent to it until the operator resumes it.
    pub paused: bool,
    pub held: u64,
    pub pending: u64,
    pub failed: u64,
    /// When the oldest pending delivery was queued or released. A reply that waits for its beacon
    /// does not count.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub oldest_pending_at: Option<Timestamp>,
    pub healthy: bool,
    /// Why sending or listening fails now.
    pub last_error: Option<String>,
    /// When it was last read to its end.
    #[schema(value_type = Option<String>, format = DateTime)]
    pub caught_up_at: Option<Timestamp>,
}

/// The result of trying a channel, or one way to the contact.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Checked {
    pub name: String,
    pub ok: bool,
    pub details: Vec<String>,
}

/// A backup that was written or restored.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Backup {
    /// The archive, or the data directory that it was restored into, on the relay's machine.
    pub path: String,
    #[schema(value_type = String, format = DateTime)]
    pub taken_at: Timestamp,
    pub log_size: u64,
    pub from_postgresql: bool,
    pub files: Vec<String>,
    /// Files and `$VARIABLES` that the configuration needs, and that the backup does not hold.
    pub left_out: Vec<String>,
}
