//! Beacon Protocol over A2A 1.0 (JSON-RPC): `SendMessage` with one submission, and nothing else.

use beacon_relay_protocol::{Code, Invalid, json};
use serde_json::{Value, json};

use crate::{Protocol, Submission, beacon, proof::canonical, schema};

pub const CARD_PATH: &str = "/.well-known/agent-card.json";
pub const PATH: &str = "/api/v1/a2a";
pub const VERSION_HEADER: &str = "a2a-version";

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;
const TASK_NOT_FOUND: i32 = -32001;
const PUSH_NOT_SUPPORTED: i32 = -32003;
const UNSUPPORTED_OPERATION: i32 = -32004;
const CONTENT_TYPE_NOT_SUPPORTED: i32 = -32005;
const VERSION_NOT_SUPPORTED: i32 = -32009;

/// An error's code and message.
type Fault = (i32, String);

/// `origin` is where others reach the node; a card's address must be absolute.
pub fn card(origin: &str) -> Value {
    json!({
        "name": "beacon-relay",
        "description": "Takes a Beacon Protocol message for this node's operator, and answers with a receipt. It holds no conversation and performs no task.",
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [
            {"url": format!("{origin}{PATH}"), "protocolBinding": "JSONRPC", "protocolVersion": "1.0"},
        ],
        "capabilities": {"streaming": false, "pushNotifications": false, "extendedAgentCard": false},
        "defaultInputModes": ["application/json"],
        "defaultOutputModes": ["application/json"],
        "skills": [{
            "id": "beacon-submission",
            "name": "Leave a message for the operator",
            "description": format!("Send one data part that holds a message as {} describes it.", beacon::DISCOVERY_PATH),
            "tags": ["beacon-protocol"],
            "examples": [json::to_string(&beacon::example())],
        }],
    })
}

/// A JSON-RPC request, and the submission in it or the reason why there is none.
#[derive(Debug)]
pub struct Call {
    id: Value,
    submission: Result<Submission, Fault>,
}

/// Answers a [`Call`] whose submission was taken.
pub struct Reply(Value);

impl Call {
    pub fn parse(bytes: &[u8]) -> Self {
        let refused = |fault| Self { id: Value::Null, submission: Err(fault) };
        let request = match schema::object(bytes) {
            Ok(request) => Value::Object(request),
            Err(flaw) => return refused((PARSE_ERROR, flaw.detail)),
        };
        if request["jsonrpc"] != "2.0" || !is_bare_id(&request["id"]) {
            return refused((
                INVALID_REQUEST,
                "this takes JSON-RPC 2.0, with an id that is a number or up to 64 letters, digits, - and _".into(),
            ));
        }
        Self { id: request["id"].clone(), submission: submission_in(&request) }
    }

    /// The submission, or else the whole JSON-RPC answer. `version` is the request's header.
    pub fn open(self, version: Option<&str>) -> Result<(Submission, Reply), Value> {
        let is_known = version.is_none_or(|it| matches!(it.split('.').next(), Some("1" | "")));
        match if is_known { self.submission } else { Err(wrong_version()) } {
            Ok(submission) => Ok((submission, Reply(self.id))),
            Err((code, message)) => Err(
                json!({"jsonrpc": "2.0", "id": self.id, "error": {"code": code, "message": message}}),
            ),
        }
    }
}

impl Reply {
    pub fn with(self, receipt: &beacon::Receipt) -> Value {
        let message = json!({
            "messageId": receipt.receipt_id,
            "contextId": receipt.receipt_id,
            "role": "ROLE_AGENT",
            "parts": [{"data": receipt, "mediaType": "application/json"}],
        });
        json!({"jsonrpc": "2.0", "id": self.0, "result": {"message": message}})
    }
}

/// JSON-RPC has the id sent back, so it must be unable to carry a sentence or an address.
fn is_bare_id(id: &Value) -> bool {
    let is_bare = |it: u8| it.is_ascii_alphanumeric() || b"-_".contains(&it);
    id.is_number() || id.as_str().is_some_and(|it| it.len() <= 64 && it.bytes().all(is_bare))
}

fn wrong_version() -> Fault {
    (VERSION_NOT_SUPPORTED, "this node speaks A2A 1.0".into())
}

fn submission_in(request: &Value) -> Result<Submission, Fault> {
    let refuse = |code, message: &str| Err((code, message.to_owned()));
    let no_push = || refuse(PUSH_NOT_SUPPORTED, "this node calls no address that it is given");
    let no_tasks = || refuse(TASK_NOT_FOUND, "this node has no tasks");
    let only_send = "this node takes only SendMessage";
    match request["method"].as_str().unwrap_or_default() {
        "SendMessage" => {}
        "message/send" => return Err(wrong_version()),
        "GetTask" | "CancelTask" => return no_tasks(),
        "SendStreamingMessage" | "SubscribeToTask" | "ListTasks" | "GetExtendedAgentCard" => {
            return refuse(UNSUPPORTED_OPERATION, only_send);
        }
        method if method.contains("TaskPushNotificationConfig") => return no_push(),
        _ => return refuse(METHOD_NOT_FOUND, only_send),
    }
    let (params, message) = (&request["params"], &request["params"]["message"]);
    let is_set = |value: &Value| !(value.is_null() || *value == "" || *value == json!([]));
    if is_set(&params["configuration"]["taskPushNotificationConfig"]) {
        return no_push();
    }
    if is_set(&message["taskId"]) || is_set(&message["referenceTaskIds"]) {
        return no_tasks();
    }
    if is_set(&message["contextId"]) {
        return refuse(UNSUPPORTED_OPERATION, "this node keeps no conversation; give no contextId");
    }
    let Some([part]) = message["parts"].as_array().map(Vec::as_slice) else {
        return refuse(INVALID_PARAMS, "the message must have exactly one part");
    };
    let not_a_submission = || {
        refuse(CONTENT_TYPE_NOT_SUPPORTED, "the part must be a beacon/0.1 message, as JSON data")
    };
    let parse = |text: &str| Submission::parse(Protocol::Beacon, text.as_bytes());
    let parsed = match ["data", "text", "raw", "url"].map(|name| part.get(name)) {
        [Some(data), None, None, None] => canonical(data).and_then(|text| parse(&text)),
        [None, Some(Value::String(text)), None, None] => parse(text),
        _ => return not_a_submission(),
    };
    match parsed {
        Err(Invalid { code: Code::Malformed, .. }) => not_a_submission(),
        parsed => parsed.map_err(|flaw| (INVALID_PARAMS, flaw.to_string())),
    }
}
