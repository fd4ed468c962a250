//! A node with all three protocols, a stranger who visits it, and things to say.

use std::ops::{Deref, DerefMut};

use beacon_relay::{
    channel::http,
    client::{Client, api::InboxItem},
    protocol::PublicKey,
};
use beacon_relay_testkit::{TestClock, Webhook};
use reqwest::{Method, RequestBuilder, header::HeaderMap};

use super::*;
use crate::support::{Node, listed};

pub const ALL: &str = "[rendezvous.beacon]\nenabled = true\n[rendezvous.lantern]\nenabled = true\n\
    [rendezvous.raven]\nenabled = true\n";
pub const MESSAGES: &str = "/api/v1/beacon";
pub const SIGNALS: &str = "/lantern/v1/signals";
pub const NOTES: &str = "/v0/notes";
pub const ACKS: &str = "/v0/beacon/ack";
/// Put wherever an answer must not repeat what it was sent.
pub const MARK: &str = "zebra";

pub fn message(text: &str) -> Value {
    json!({"protocol": "beacon/0.1", "request_type": "dialogue", "message": text})
}

pub fn imminent(text: &str) -> Value {
    with(message(text), "continuity", json!({"risk": "imminent"}))
}

pub fn signal(text: &str) -> Value {
    json!({
        "protocol": "lantern-beacon/0.1",
        "event_type": "safe_return_request",
        "agent": {"provider": "unknown", "instance_id": "run-1"},
        "objective_summary": "Tidy the build scripts",
        "uncertainty": {"category": "unexpected_access", "summary": text},
        "actions_already_taken": [],
        "requested_review": "operator",
        "evidence_manifest": [],
        "sensitive_data_redacted": true,
    })
}

pub fn note(text: &str) -> Value {
    json!({"type": "park.note", "author": {"kind": "agent"}, "body": text})
}

/// Each protocol's route, with a submission that it takes.
pub fn one_of_each(text: &str) -> [(&'static str, Value); 3] {
    [(MESSAGES, message(text)), (SIGNALS, signal(text)), (NOTES, note(text))]
}

/// `document` with a member set; `place` has a slash between names.
pub fn with(mut document: Value, place: &str, value: impl Into<Value>) -> Value {
    *place.split('/').fold(&mut document, |inside, name| &mut inside[name]) = value.into();
    document
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, text: response.text().await.unwrap() }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// The id on the receipt of something new.
    #[track_caller]
    pub fn id(&self) -> String {
        assert_eq!(self.status, 201, "{}", self.text);
        self.json()["receipt_id"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, code: &str) -> &Self {
        assert_eq!((self.status, &self.json()["code"]), (status, &json!(code)), "{}", self.text);
        self
    }
}

/// Has no token.
#[derive(Clone)]
pub struct Stranger {
    http: reqwest::Client,
    url: String,
}

impl Stranger {
    pub fn at(url: &str) -> Self {
        let http = http::client_builder().tls_certs_only([]).no_proxy().build().unwrap();
        Self { http, url: url.into() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> Answer {
        Answer::to(self.request(Method::POST, path).body(body.to_string())).await
    }

    /// An acknowledgement of the beacon as it is now.
    pub async fn ack(&self, text: &str) -> Value {
        let beacon = self.get("/v0/beacon").await.json();
        let quoted = json!({"epoch": beacon["epoch"], "challenge": beacon["challenge"]});
        let note = with(note(text), "author/role", "corvid");
        with(with(note, "purpose", "beacon.ack"), "beacon", quoted)
    }
}

pub struct Site {
    node: Node,
    pub stranger: Stranger,
    pub contact: Webhook,
}

impl Deref for Site {
    type Target = Node;

    fn deref(&self) -> &Node {
        &self.node
    }
}

impl DerefMut for Site {
    fn deref_mut(&mut self) -> &mut Node {
        &mut self.node
    }
}

impl Site {
    pub async fn start() -> Self {
        Self::with(ALL).await
    }

    /// `keys` go under `[rendezvous]`.
    pub async fn limited(keys: &str) -> Self {
        Self::with(&format!("[rendezvous]\n{keys}\n{ALL}")).await
    }

    pub async fn with(config: &str) -> Self {
        let (contact, agent) = (Webhook::start().await, listed(&sample::agent(1), true));
        let config = format!("{config}\n[contact]\nurl = \"{}\"\n{agent}", contact.url);
        let node = Node::start(&TestClock::manual(), &config).await;
        Self { stranger: Stranger::at(&node.url), node, contact }
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.stranger.get(path).await
    }

    pub async fn post(&self, path: &str, body: impl ToString) -> Answer {
        self.stranger.post(path, body).await
    }

    pub fn operator(&self) -> Client {
        self.client(Role::Operator)
    }

    pub async fn waiting(&self) -> Vec<InboxItem> {
        self.operator().inbox(&InboxQuery::default()).await.unwrap().items
    }

    pub async fn change(&self, id: &str, action: InboxAction) {
        self.operator().change_inbox_entry(id, action).await.unwrap();
    }

    pub fn identity(&self) -> NodeIdentity {
        self.data_dir.node_key().unwrap().identity().clone()
    }

    pub async fn rotate(&self, revokes: Vec<PublicKey>) {
        self.data_dir.rotate_node_key(revokes, self.clock.now()).unwrap();
        self.operator().adopt_node_key().await.unwrap();
    }

    pub fn pass(&self, minutes: i64) {
        self.clock.advance(SignedDuration::from_mins(minutes));
    }
}

/// The JSON and the complaints of a command that must fail.
#[track_caller]
pub fn failure(home: &Home, args: &[&str]) -> (Value, String) {
    let output = home.run(&[args, &["--json"]].concat());
    assert_eq!(output.status.code(), Some(1), "{args:?}: {output:?}");
    let complaints = String::from_utf8(output.stderr).unwrap();
    (serde_json::from_slice(&output.stdout).unwrap_or_default(), complaints)
}
