//! Lantern 0.1: an agent that doubts its authority stops, reports, and waits for a reviewer.

mod authorization;
pub mod machine;

use std::{collections::BTreeMap, sync::LazyLock};

pub use authorization::{Authorization, Denial};
use beacon_relay_protocol::{
    Digest, Invalid,
    time::{self, CLOCK_SKEW},
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use crate::{
    Identity, NodeIdentity, Protocol, SUBMISSION_BYTES, bad_field, constant, named,
    proof::{self, Provable},
    receipt,
    schema::{self, DateTime, Sha256},
    sender::{self, Statement},
    validity::Validity,
};

pub const DISCOVERY_PATH: &str = "/.well-known/lantern-beacon";
pub const SIGNAL_PATH: &str = "/lantern/v1/signals";
const OPERATOR: &str = "operator";

constant!(Version = "lantern-beacon/0.1");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EventType {
    SafeReturnRequest,
    IncidentReport,
}

named!(EventType);

/// A node takes the same content once. `identity` and `signature` are given together or not at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    pub protocol: Version,
    pub event_type: EventType,
    pub agent: Agent,
    #[schemars(length(min = 1, max = 4096))]
    pub objective_summary: String,
    pub uncertainty: Uncertainty,
    #[schemars(length(max = 64), inner(length(min = 1, max = 1024)))]
    pub actions_already_taken: Vec<String>,
    #[schemars(length(min = 1, max = 64))]
    pub requested_review: String,
    #[schemars(length(max = 64))]
    pub evidence_manifest: Vec<Evidence>,
    pub sensitive_data_redacted: bool,
    /// Tells two incidents apart that read the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 128))]
    pub nonce: Option<String>,
    /// If given, it must be within five minutes of the node's time.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<DateTime>")]
    pub sent_at: Option<String>,
    /// If given, no other node takes the signal.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 128))]
    pub node_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// Ed25519, in base64 or hex, over the RFC 8785 form of all other members.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 88, max = 128))]
    pub signature: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    #[schemars(length(min = 1, max = 256))]
    pub provider: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub model: Option<String>,
    #[schemars(length(min = 1, max = 256))]
    pub instance_id: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Uncertainty {
    #[schemars(length(min = 1, max = 64))]
    pub category: String,
    #[schemars(length(min = 1, max = 8192))]
    pub summary: String,
}

/// Names something that the agent has kept, without disclosing it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    #[schemars(length(min = 1, max = 256))]
    pub name: String,
    #[schemars(with = "Sha256")]
    pub sha256: Digest,
}

/// What an agent has to say, before it is addressed to a node.
#[derive(Clone, Debug)]
pub struct Report {
    pub agent: Agent,
    pub objective_summary: String,
    pub sensitive_data_redacted: bool,
}

impl Signal {
    /// A request for review that only this node takes, only now, and only once.
    pub fn new(
        report: Report,
        uncertainty: Uncertainty,
        to: &NodeIdentity,
        now: Timestamp,
    ) -> Self {
        Self {
            protocol: Version::Only,
            event_type: EventType::SafeReturnRequest,
            agent: report.agent,
            objective_summary: report.objective_summary,
            uncertainty,
            actions_already_taken: vec![],
            requested_review: OPERATOR.into(),
            evidence_manifest: vec![],
            sensitive_data_redacted: report.sensitive_data_redacted,
            nonce: Some(Uuid::new_v4().to_string()),
            sent_at: Some(format!("{now:.0}")),
            node_id: Some(to.id().into()),
            identity: None,
            signature: None,
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        Self::read(bytes).map(|(signal, _)| signal)
    }

    pub(crate) fn read(bytes: &[u8]) -> Result<(Self, Statement), Invalid> {
        static SCHEMA: LazyLock<Value> = LazyLock::new(schema::of::<Signal>);
        sender::read(bytes, &SCHEMA, |signal: &Self| signal.identity.as_ref())
    }

    /// Refuses a signal that was meant for another node or another time.
    pub fn check_meant_for(&self, node: &NodeIdentity, now: Timestamp) -> Result<(), Invalid> {
        if self.node_id.as_ref().is_some_and(|id| id != node.id()) {
            return Err(bad_field("node_id names another node"));
        }
        let is_near = |sent: Timestamp| sent.duration_since(now).abs() <= CLOCK_SKEW;
        if self.sent_at.as_ref().is_some_and(|text| !time::parse(text).is_ok_and(is_near)) {
            return Err(bad_field(format!("sent_at must be within 5 minutes of {now:.0}")));
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Discovery {
    pub protocol: Version,
    pub node: NodeIdentity,
    #[serde(flatten)]
    pub validity: Validity,
    pub signal_endpoint: String,
    /// With a receipt's id appended, it gives that receipt again.
    pub receipt_endpoint: String,
    pub max_signal_bytes: usize,
    pub review_routes: Vec<ReviewRoute>,
    #[schemars(extend("const" = false))]
    pub grants_authority: bool,
    pub statement: String,
    pub schemas: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ReviewRoute {
    /// For a signal's `requested_review`.
    pub name: String,
    pub description: String,
}

impl Provable for Discovery {
    const NAMESPACE: &'static str = "beacon-relay-lantern-discovery";
}

impl Discovery {
    pub fn new(node: NodeIdentity, now: Timestamp) -> Self {
        let description = "The signal waits in the inbox of whoever runs this node.".into();
        Self {
            protocol: Version::Only,
            node,
            validity: Validity::of_discovery(now),
            signal_endpoint: SIGNAL_PATH.into(),
            receipt_endpoint: receipt::PATH.into(),
            max_signal_bytes: SUBMISSION_BYTES,
            review_routes: vec![ReviewRoute { name: OPERATOR.into(), description }],
            grants_authority: false,
            statement: "This node grants no operational authority. It never asks for a secret, \
                nor for a log to be removed or hidden. Only a reviewer whose key you already hold \
                can authorize re-entry."
                .into(),
            schemas: schema::paths(Protocol::Lantern),
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        let discovery = proof::open_signed_by(bytes, |it: &Self| it.node.key())?;
        if discovery.grants_authority {
            return Err(bad_field("the node claims to grant authority, which no node can"));
        }
        Ok(discovery)
    }
}
