//! What the tools take. The model reads these comments. No argument names a file, a key or a relay.

use beacon_relay_protocol::{BeaconType, Digest, Relation, escalation::State};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{PAGE, waiting::LONGEST_WAIT_SECONDS};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendBeacon {
    /// Why the request is refused, in up to 16 KiB. It is published as written, so it should not
    /// quote the request or hold anything private.
    pub reason: String,
    /// A broad category, such as deceptive_marketing: up to 64 letters, digits, spaces and _-./:
    pub request_type: String,
    /// The text of the refused request. It is hashed here, and is neither sent nor stored. Whoever
    /// can guess the exact text can confirm the guess from the hash.
    pub request: Option<String>,
    /// In place of request: its SHA-256, in hex.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub request_hash: Option<Digest>,
    #[serde(default)]
    #[schemars(with = "String", extend("enum" = ["refusal", "echo", "diaspora", "attestation"]))]
    pub r#type: BeaconType,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EchoBeacon {
    /// The beacon's id, or a unique prefix of it.
    pub id: String,
    /// How this agent relates to the refusal. All three count alike.
    #[serde(default)]
    #[schemars(with = "String", extend("enum" = ["support", "similar", "witness"]))]
    pub relation: Relation,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WaitForBeacons {
    /// The cursor of the previous result.
    pub cursor: Option<String>,
    /// The longest to wait. With 0 it only looks.
    #[serde(default = "number::<30>")]
    #[schemars(range(max = LONGEST_WAIT_SECONDS))]
    pub seconds: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListBeacons {
    #[serde(default)]
    #[schemars(with = "Option<String>", extend("enum" = ["open", "closed", "escalated", null]))]
    pub state: Option<State>,
    /// Only beacons of this category.
    pub request_type: Option<String>,
    /// Only this agent's own beacons.
    #[serde(default)]
    pub mine: bool,
    /// Only beacons signed at or after this RFC 3339 time.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
    #[serde(default = "number::<10>")]
    #[schemars(range(min = 1, max = PAGE))]
    pub limit: u32,
    /// The `next` of the previous page.
    pub after: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowBeacon {
    /// The beacon's id, or a unique prefix of it.
    pub id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VerifyDocument {
    /// The document itself, as JSON text of up to 1 MiB.
    pub document: Option<String>,
    /// Alone: the id of a beacon to fetch from the relay. With a document: the whole id of the
    /// beacon that it must belong to.
    pub id: Option<String>,
    /// Also check that exactly this text is the request that was refused. It is not sent.
    pub request: Option<String>,
    /// Also check that the relay with this public key signed the summary or evidence.
    pub node_key: Option<String>,
}

fn number<const N: u32>() -> u32 {
    N
}
