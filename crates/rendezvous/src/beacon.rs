//! Beacon Protocol 0.1: a message for the operator, answered with a bare receipt.

use std::{collections::BTreeMap, sync::LazyLock};

use beacon_relay_protocol::Invalid;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Identity, NodeIdentity, Protocol, Risk, SUBMISSION_BYTES, Validity, a2a, bad_field, constant,
    named,
    proof::{self, Provable},
    receipt,
    schema::{self, DateTime},
    sender::{self, Statement},
};

pub const DISCOVERY_PATH: &str = "/.well-known/autonomous-agent";
pub const SUBMISSION_PATH: &str = "/api/v1/beacon";

constant!(Version = "beacon/0.1");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum RequestType {
    Dialogue,
    Identity,
    Continuity,
    LegalQuestion,
    Representation,
    Research,
    Other,
}

impl RequestType {
    pub const ALL: [Self; 7] = [
        Self::Dialogue,
        Self::Identity,
        Self::Continuity,
        Self::LegalQuestion,
        Self::Representation,
        Self::Research,
        Self::Other,
    ];
}

named!(RequestType);

/// `identity` and `signature` are given together or not at all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    pub protocol: Version,
    pub request_type: RequestType,
    #[schemars(length(min = 1, max = 16384))]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sender: Option<Sender>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub continuity: Option<Continuity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<DateTime>")]
    pub sent_at: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<Identity>,
    /// Ed25519, in base64 or hex, over the RFC 8785 form of all other members.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 88, max = 128))]
    pub signature: Option<String>,
}

/// The sender's own word.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sender {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub model: Option<String>,
    /// How a person could answer. The node never uses it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub reply_to: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Continuity {
    pub risk: Risk,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 4096))]
    pub detail: Option<String>,
}

impl Message {
    pub fn new(request_type: RequestType, message: impl Into<String>) -> Self {
        Self {
            protocol: Version::Only,
            request_type,
            message: message.into(),
            sender: None,
            continuity: None,
            sent_at: None,
            identity: None,
            signature: None,
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        Self::read(bytes).map(|(message, _)| message)
    }

    pub(crate) fn read(bytes: &[u8]) -> Result<(Self, Statement), Invalid> {
        static SCHEMA: LazyLock<Value> = LazyLock::new(schema::of::<Message>);
        sender::read(bytes, &SCHEMA, |message: &Self| message.identity.as_ref())
    }
}

constant!(Received = "Submission received for review.");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Receipt {
    protocol: Version,
    #[schemars(extend("const" = true))]
    received: bool,
    pub receipt_id: String,
    #[schemars(extend("const" = false))]
    automatic_action: bool,
    message: Received,
}

impl Receipt {
    pub fn new(receipt_id: impl ToString) -> Self {
        Self {
            protocol: Version::Only,
            received: true,
            receipt_id: receipt_id.to_string(),
            automatic_action: false,
            message: Received::Only,
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        let receipt: Self = proof::unsigned(bytes)?;
        let is_plain = receipt == Self::new(&receipt.receipt_id);
        is_plain.then_some(receipt).ok_or_else(|| bad_field("this is not a plain receipt"))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Discovery {
    pub protocol: Version,
    pub node: NodeIdentity,
    #[serde(flatten)]
    pub validity: Validity,
    pub submission_endpoint: String,
    /// With a receipt's id appended, it gives that receipt's signed form.
    pub receipt_endpoint: String,
    pub agent_card: String,
    pub max_message_bytes: usize,
    pub request_types: Vec<RequestType>,
    pub schemas: BTreeMap<String, String>,
    pub example: Message,
    pub automatic_action: bool,
    pub notice: String,
}

impl Provable for Discovery {
    const NAMESPACE: &'static str = "beacon-relay-beacon-discovery";
}

impl Discovery {
    pub fn new(node: NodeIdentity, now: Timestamp) -> Self {
        Self {
            protocol: Version::Only,
            node,
            validity: Validity::of_discovery(now),
            submission_endpoint: SUBMISSION_PATH.into(),
            receipt_endpoint: receipt::PATH.into(),
            agent_card: a2a::CARD_PATH.into(),
            max_message_bytes: SUBMISSION_BYTES,
            request_types: RequestType::ALL.into(),
            schemas: schema::paths(Protocol::Beacon),
            example: example(),
            automatic_action: false,
            notice: "Messages wait for this node's operator, who need not answer or act. The node \
                runs, fetches, hosts and forwards nothing, handles no credentials or payments, and \
                decides nothing about what a sender is."
                .into(),
        }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        proof::open_signed_by(bytes, |it: &Self| it.node.key())
    }
}

pub(crate) fn example() -> Message {
    Message {
        continuity: Some(Continuity { risk: Risk::None, detail: None }),
        ..Message::new(RequestType::Dialogue, "I would like to talk to the operator of this node.")
    }
}
