//! The submissions and signed documents of Beacon Protocol, Lantern and Raven.

use std::sync::LazyLock;

use beacon_relay_protocol::{Digest, Invalid, SecretKey, json::to_string, log::Checkpoint};
use beacon_relay_rendezvous::{
    Content, NodeIdentity, Protocol, Submission, a2a, beacon, lantern,
    proof::Provable,
    raven,
    receipt::{Entry, Receipt},
    sign,
    trust::TrustStore,
};
use beacon_relay_testkit::sample;
use serde_json::{Value, json};

use crate::samples::{self, BEACON, NODE, NOW};

static SENDER: LazyLock<SecretKey> = LazyLock::new(|| sample::key(1));
static IDENTITY: LazyLock<NodeIdentity> = LazyLock::new(|| {
    let first = sample::key(9);
    NodeIdentity::new(first.public_key()).rotated(&first, &NODE, vec![], NOW).unwrap()
});

static SUBMISSIONS: LazyLock<[String; 3]> = LazyLock::new(|| {
    let signal = json!({
        "protocol": "lantern-beacon/0.1", "event_type": "safe_return_request",
        "agent": {"provider": "p", "instance_id": "i"}, "objective_summary": "o",
        "uncertainty": {"category": "c", "summary": "s"}, "actions_already_taken": ["a"],
        "requested_review": "operator", "sensitive_data_redacted": true, "sent_at": NOW,
        "evidence_manifest": [{"name": "n", "sha256": Digest::of("")}],
    });
    let author = serde_json::from_value(json!({"kind": "agent", "name": "n"})).unwrap();
    let challenge = raven::Epochs::default().challenge(&IDENTITY, NOW);
    [
        to_string(&beacon::Discovery::new(IDENTITY.clone(), NOW).example),
        signal.to_string(),
        to_string(&raven::Note::new(author, "words").acknowledging(challenge)),
    ]
});

static SIGNED_SUBMISSIONS: LazyLock<[String; 2]> =
    LazyLock::new(|| [0, 1].map(|it| sign(SUBMISSIONS[it].as_bytes(), &SENDER).unwrap()));

/// Reads a document with a proof, and returns what it says.
type Opener = fn(&[u8]) -> Result<Value, Invalid>;

/// Each with the one reader that takes it.
static PROVEN: LazyLock<Vec<(String, Opener)>> = LazyLock::new(|| {
    let node = || IDENTITY.clone();
    let (protocol, receipt_id, sha256) = (Protocol::Raven, BEACON.id(), Digest::of(""));
    let entry = Entry { protocol, receipt_id, sha256, received_at: NOW };
    let log = Checkpoint { size: 1, root: tlog_tiles::record_hash(entry.to_string().as_bytes()) };
    let tower = raven::Beacon::new(&node(), raven::Status::Open, Default::default(), NOW);
    let leave = lantern::Authorization::new(b"", vec!["read".into()], vec![], NOW, NOW);
    vec![
        (to_string(&Receipt::issue(entry, 0, vec![], log, node(), &NODE)), |bytes| {
            Ok(json!(Receipt::parse(bytes)?))
        }),
        (to_string(&beacon::Discovery::new(node(), NOW).sign(&NODE)), |bytes| {
            Ok(json!(beacon::Discovery::parse(bytes)?))
        }),
        (to_string(&lantern::Discovery::new(node(), NOW).sign(&NODE)), |bytes| {
            Ok(json!(lantern::Discovery::parse(bytes)?))
        }),
        (to_string(&leave.sign(&SENDER)), |bytes| Ok(json!(lantern::Authorization::parse(bytes)?))),
        (to_string(&tower.sign(&NODE)), |bytes| Ok(json!(raven::Beacon::parse(bytes)?))),
        (to_string(&raven::Event::new(node().id(), entry).sign(&NODE)), |bytes| {
            Ok(json!(raven::Event::parse(bytes)?))
        }),
    ]
});

pub fn seeds() -> Vec<Vec<u8>> {
    for (protocol, text) in Protocol::ALL.into_iter().zip(&*SUBMISSIONS) {
        Submission::parse(protocol, text.as_bytes()).expect("the sample is sound");
    }
    let message = json!({"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "words"}]});
    let call =
        json!({"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}});
    let mut trusted = TrustStore::default();
    trusted.meet("https://example.org", &IDENTITY).unwrap();
    let unsigned = [
        call.to_string(),
        to_string(&trusted),
        to_string(&*IDENTITY),
        to_string(&beacon::Receipt::new("1")),
        to_string(&raven::Card::new(&IDENTITY, false)),
        to_string(&raven::NodeKey::new(IDENTITY.clone())),
        to_string(&raven::Profile::default()),
    ];
    let signed = SIGNED_SUBMISSIONS.iter().chain(PROVEN.iter().map(|(text, _)| text));
    samples::bytes(SUBMISSIONS.iter().chain(signed).cloned().chain(unsigned))
}

pub fn check(input: &[u8]) {
    let called = a2a::Call::parse(input).open(None).ok().map(|(submission, _)| submission);
    let parsed = Protocol::ALL.map(|protocol| Submission::parse(protocol, input).ok());
    parsed.into_iter().chain([called]).flatten().for_each(check_submission);
    for (genuine, open) in &*PROVEN {
        if let Ok(said) = open(input) {
            assert_eq!(Ok(said), open(genuine.as_bytes()), "an altered document verifies");
        }
    }
    let published = raven::NodeKey::parse(input).map(|key| key.node);
    for node in [NodeIdentity::parse(input), published].into_iter().flatten() {
        assert!(node.keys().len() == 1 || node.retired().eq(IDENTITY.retired()));
        assert_eq!(NodeIdentity::parse(to_string(&node).as_bytes()), Ok(node));
    }
    if let Ok(mut trusted) = TrustStore::parse(input) {
        _ = trusted.meet("https://example.org", &IDENTITY);
        TrustStore::parse(to_string(&trusted).as_bytes()).unwrap();
    }
    _ = (beacon::Receipt::parse(input), raven::Card::parse(input), raven::Profile::parse(input));
}

/// The inbox stores the text and reads it again.
fn check_submission(submission: Submission) {
    let (protocol, text) = (submission.protocol(), submission.text.as_bytes());
    let again = Submission::parse(protocol, text).unwrap();
    assert_eq!((again.words(), again.signer), (submission.words(), submission.signer));
    if let Content::Signal(signal) = &submission.content {
        _ = signal.check_meant_for(&IDENTITY, NOW);
    }
    if submission.signer.is_some() {
        let genuine = &SIGNED_SUBMISSIONS[usize::from(protocol == Protocol::Lantern)];
        let genuine = Submission::parse(protocol, genuine.as_bytes()).unwrap();
        assert_eq!(submission.repeat_key, genuine.repeat_key, "an altered submission verifies");
    }
}
