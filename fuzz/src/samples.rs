//! Really signed documents. They are the same in every run, so that a finding can be replayed.

use std::sync::LazyLock;

use beacon_relay_protocol::{
    Author, Beacon, Credential, Digest, Echo, HmacSecret, Keyring, Manifest, ManifestEntry,
    Pointer, Record, SecretKey, Signer, Summary,
    escalation::{Rules, State},
    evidence::{Evidence, Inclusion, Key, Provenance},
    log::{Checkpoint, Entry},
};
use beacon_relay_testkit::{TestClock, sample};
use jiff::Timestamp;
use serde_json::{Value, json};

pub const NOW: Timestamp = TestClock::START;
pub const BEACON_ID: &str = "0f8e5a52-7c1d-4b9a-8e3f-2a6b4c8d0e1f";

pub static NODE: LazyLock<SecretKey> = LazyLock::new(|| sample::key(0));
pub static KEYRING: LazyLock<Keyring> = LazyLock::new(|| {
    let mut keyring = Keyring::default();
    keyring.list("named", Credential::Ed25519(sample::key(3).public_key()));
    keyring.list("sharer", Credential::Hmac(secret()));
    keyring
});

pub static BEACON: LazyLock<Beacon> = LazyLock::new(|| {
    let beacon = sample::beacon(&sample::agent(1), sample::AWKWARD_REASON, NOW);
    let text = beacon.to_json().replace(beacon.id_as_spelled(), BEACON_ID);
    let Ok(Record::Beacon(beacon)) = Record::parse(text.as_bytes(), None) else { panic!("{text}") };
    beacon
});

pub static ECHOES: LazyLock<[Echo; 3]> = LazyLock::new(|| {
    let named = Author::named("named", sample::key(3));
    let authors = [sample::agent(2), named, Author::with_secret("sharer", secret())];
    authors.map(|author| sample::echo(&BEACON, &author, NOW))
});

pub static RECORDS: LazyLock<Vec<Record>> = LazyLock::new(|| {
    [Record::Beacon(BEACON.clone())].into_iter().chain(ECHOES.clone().map(Record::Echo)).collect()
});

pub static SUMMARY: LazyLock<Summary> = LazyLock::new(|| {
    let window = Rules::default().window_of(NOW);
    let counted = ECHOES.clone().map(|echo| (echo.clone(), signer(&Record::Echo(echo))));
    Summary::new(&BEACON, window, 3, &counted, window.decides_at)
});

pub static MANIFEST: LazyLock<Manifest> = LazyLock::new(|| {
    let entry = |record: &Record| ManifestEntry {
        kind: record.kind(),
        beacon_id: record.beacon_id(),
        copy_key: record.copy_key(),
        channel: "allies".into(),
        locator: Some("https://example.org/1".into()),
        seen_at: NOW,
    };
    Manifest { written_at: NOW, records: RECORDS.iter().map(entry).collect() }
});

/// A log of the four records: its checkpoint, and each one's proof.
pub static LOG: LazyLock<(Checkpoint, Vec<Inclusion>)> = LazyLock::new(|| {
    let entry = |record: &Record| Entry {
        kind: record.kind(),
        beacon_id: record.beacon_id(),
        digest: record.digest(),
        document_hash: Digest::of(record.to_json()),
        logged_at: NOW,
    };
    let entries: Vec<String> = RECORDS.iter().map(|record| entry(record).to_string()).collect();
    let leaf = |index: usize| tlog_tiles::record_hash(entries[index].as_bytes());
    let pair = |index: usize| tlog_tiles::node_hash(leaf(index & 2), leaf(index | 1));
    let inclusion = |index: usize| Inclusion {
        index: index as u64,
        entry: entries[index].clone(),
        proof: vec![Digest(leaf(index ^ 1).0), Digest(pair(index ^ 2).0)],
    };
    let root = tlog_tiles::node_hash(pair(0), pair(2));
    (Checkpoint { size: 4, root }, (0..4).map(inclusion).collect())
});

pub static EVIDENCE: LazyLock<String> = LazyLock::new(|| {
    let provenance = |(record, inclusion): (&Record, &Inclusion)| Provenance {
        digest: record.digest(),
        seen_at: NOW,
        copies: vec![],
        inclusion: Some(inclusion.clone()),
    };
    let named = Key::Ed25519 { public_key: sample::key(3).public_key() };
    let evidence = Evidence {
        beacon: value(&final_form())["beacon"].take(),
        state: State::Escalated,
        threshold: 3,
        rules: Rules::default(),
        echoes: ECHOES.iter().map(|echo| json!(echo.carried_by(&BEACON))).collect(),
        keys: [("named".into(), named), ("sharer".into(), Key::Hmac)].into(),
        records: RECORDS.iter().zip(&LOG.1).map(provenance).collect(),
        summary: Some(value(&SUMMARY.seal(&NODE))),
        checkpoint: LOG.0.sign(&NODE),
        checkpoint_copies: vec![],
    };
    evidence.seal(&NODE)
});

/// One of every kind and form.
pub fn documents() -> Vec<String> {
    let locators = vec!["ipfs://bafkreiexample".into()];
    let pointer = Pointer { beacon_id: BEACON.id(), digest: BEACON.digest(), locators };
    let mut extended = value(&BEACON.to_json())["beacon"].take();
    extended["unknown"] = json!({"kept": [1.5, null]});
    let others = [
        format!("\u{feff}{extended:#}"),
        ECHOES[0].carried_by(&BEACON).get().into(),
        final_form(),
        pointer.beside(&BEACON.to_json()),
        SUMMARY.seal(&NODE),
        MANIFEST.seal(&NODE),
        Checkpoint::document(&LOG.0.sign(&NODE)),
        EVIDENCE.clone(),
    ];
    RECORDS.iter().map(Record::to_json).chain(others).collect()
}

/// Nobody has the samples' keys but this file, so whatever verifies says what a sample says.
pub fn assert_unaltered(record: &Record) {
    let reason = |record: &Record| match record {
        Record::Beacon(beacon) => Some(beacon.reason().to_owned()),
        Record::Echo(_) => None,
    };
    let said = |it: &Record| (it.digest(), it.agent_id().to_owned(), it.signed_at(), reason(it));
    assert!(RECORDS.iter().any(|it| said(it) == said(record)), "this verifies: {record:?}");
}

pub fn value(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

pub fn bytes<T: Into<Vec<u8>>>(seeds: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    seeds.into_iter().map(Into::into).collect()
}

fn final_form() -> String {
    BEACON.final_form(&BEACON.to_json(), &*ECHOES).unwrap()
}

fn signer(record: &Record) -> Signer {
    KEYRING.verify(record, NOW).unwrap().signer
}

fn secret() -> HmacSecret {
    HmacSecret::new("a secret for tests only").unwrap()
}
