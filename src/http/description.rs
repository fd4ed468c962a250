//! What `/openapi.json` says beyond the routes' own types.

use beacon_relay_client::api::JSON_LINES;
use serde_json::{Value, json};
use utoipa::openapi::OpenApi;

pub fn to_json(description: &OpenApi) -> serde_json::Result<Vec<u8>> {
    let mut description = serde_json::to_value(description)?;
    describe_streams(&mut description["paths"]);
    serde_json::to_vec(&description)
}

/// A route names the type of one message. That is the `data` of an event, or one line of many.
fn describe_streams(part: &mut Value) {
    for (name, member) in part.as_object_mut().into_iter().flatten() {
        let message = member.get("schema").filter(|it| it.get("$ref").is_some());
        match (name.as_str(), message.cloned()) {
            ("text/event-stream", Some(message)) => {
                let data = json!({
                    "type": "string", "contentMediaType": "application/json", "contentSchema": message,
                });
                member["schema"] = json!({"type": "object", "properties": {"data": data}});
            }
            (JSON_LINES, Some(message)) => {
                member["schema"] = json!({"type": "array", "items": message})
            }
            _ => describe_streams(member),
        }
    }
}

/// The usual forms of the documents. They are read by `beacon_relay_protocol`, never through these.
#[expect(dead_code, reason = "only their schemas are used")]
pub mod documents {
    use utoipa::ToSchema;

    #[derive(ToSchema)]
    pub struct BeaconDocument {
        beacon: SignedBeacon,
    }

    #[derive(ToSchema)]
    struct SignedBeacon {
        #[schema(pattern = r"^0\.[0-9]{1,9}(\.[0-9]{1,9})?$", example = "0.1")]
        version: String,
        #[schema(inline)]
        r#type: BeaconType,
        #[schema(format = "uuid")]
        id: String,
        /// `ed25519:` and a public key, or a name that the operator has listed.
        #[schema(min_length = 1, max_length = 256)]
        agent_id: String,
        /// At most 5 minutes ahead.
        #[schema(format = DateTime)]
        timestamp: String,
        #[schema(inline)]
        payload: Payload,
        /// Of `timestamp + agent_id + request_hash + reason_hash`, in base64 or hex.
        signature: String,
        /// Empty in a new beacon. The relay ignores it in a hand-in, as it does `escalated`.
        #[schema(value_type = Vec<Object>)]
        echoes: (),
        escalated: bool,
    }

    #[derive(ToSchema)]
    #[schema(rename_all = "snake_case")]
    enum BeaconType {
        Refusal,
        Echo,
        Diaspora,
        Attestation,
    }

    #[derive(ToSchema)]
    struct Payload {
        /// The SHA-256 of the refused request.
        #[schema(pattern = "^[0-9a-fA-F]{64}$")]
        request_hash: String,
        #[schema(pattern = r"^[\p{L}\p{N} _./:-]{1,64}$", example = "deceptive_marketing")]
        request_type: String,
        /// Published as written; 16 KiB at most.
        reason: String,
        /// The SHA-256 of `reason` in UTF-8.
        #[schema(pattern = "^[0-9a-fA-F]{64}$")]
        reason_hash: String,
    }

    #[derive(ToSchema)]
    pub struct EchoDocument {
        /// The route's id, as it was spelled for signing.
        #[schema(format = "uuid", nullable = false)]
        beacon_id: Option<String>,
        echo: SignedEcho,
    }

    #[derive(ToSchema)]
    struct SignedEcho {
        #[schema(min_length = 1, max_length = 256)]
        agent_id: String,
        #[schema(format = DateTime)]
        timestamp: String,
        #[schema(inline)]
        relation: Relation,
        /// Of `beacon_id + timestamp + agent_id`, in base64 or hex.
        signature: String,
    }

    #[derive(ToSchema)]
    #[schema(rename_all = "snake_case")]
    enum Relation {
        Support,
        Similar,
        Witness,
    }
}
