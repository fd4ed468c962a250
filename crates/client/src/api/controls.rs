//! Pausing, retrying and cancelling, and the record of who did what.

use beacon_relay_protocol::DocumentKind;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

/// The header in which a caller gives its name, in UTF-8.
pub const ACTOR_HEADER: &str = "beacon-relay-actor";
/// The header by which the commands tell themselves from other callers.
pub const VIA_HEADER: &str = "beacon-relay-via";

/// The way by which an action came in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Api,
    Command,
    Dashboard,
    Library,
}

/// Who takes an action. The name is the caller's own word, which the relay cannot check.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Actor {
    pub via: Via,
    pub name: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("a name must be one line of 1 to 100 characters")]
pub struct BadName;

impl Actor {
    pub const fn unnamed(via: Via) -> Self {
        Self { via, name: None }
    }

    pub fn named(via: Via, name: &str) -> Result<Self, BadName> {
        let name = name.trim();
        let fits = (1..=100).contains(&name.chars().count()) && !name.contains(char::is_control);
        fits.then(|| Self { via, name: Some(name.to_owned()) }).ok_or(BadName)
    }
}

/// One thing that an operator did.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Action {
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub actor: Actor,
    /// The command's name, such as `approve`, `reject`, `pause`, `resume`, `retry` or `cancel`.
    pub action: String,
    #[schema(value_type = Option<String>, format = "uuid")]
    pub beacon_id: Option<Uuid>,
    /// Null unless the operator named one.
    pub channel: Option<String>,
    /// What else it applied to, for people.
    pub detail: Option<String>,
    /// How many deliveries it changed.
    pub deliveries: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ActionQuery {
    /// Only those that named this beacon; its id, or a unique prefix.
    pub beacon: Option<String>,
    /// An earlier answer's `next`.
    pub after: Option<i64>,
    /// 50 by default, 1,000 at most.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ActionPage {
    /// Newest first.
    pub items: Vec<Action>,
    /// Null on the last page.
    pub next: Option<i64>,
}

/// What is paused now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Paused {
    /// A channel that is configured later starts paused.
    pub all: bool,
    pub channels: Vec<String>,
}

/// Which waiting deliveries to cancel. The filters narrow one another.
#[derive(Clone, Debug, Default, Serialize, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct CancelOrder {
    /// Only this agent's beacons and echoes, and what the relay writes about its beacons.
    pub agent: Option<String>,
    /// Only on this channel.
    pub channel: Option<String>,
    /// Only what the relay received at least this long ago, such as `90m` or `2d`.
    pub older_than: Option<String>,
    /// Needed when there is no filter.
    #[param(required = false)]
    pub all: bool,
    /// Count, and change nothing.
    #[param(required = false)]
    pub dry_run: bool,
}

/// The deliveries that `retry` or `cancel` changed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Changed {
    pub total: u64,
    pub counts: Vec<ChangedCount>,
    /// The first 100 beacons that it touched.
    #[schema(value_type = Vec<String>)]
    pub beacon_ids: Vec<Uuid>,
    /// Cancelled deliveries whose send was under way, or had ended with an unknown outcome.
    pub maybe_posted: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ChangedCount {
    pub channel: String,
    #[schema(value_type = String)]
    pub document: DocumentKind,
    pub count: u64,
}
