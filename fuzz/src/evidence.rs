//! Evidence, both as it comes and as a dishonest relay would sign it.

use beacon_relay_protocol::{
    Document, Keyring, Record,
    escalation::State,
    evidence::{self, Evidence},
};

use crate::samples::{self, EVIDENCE, KEYRING, NODE};

pub fn seeds() -> Vec<Vec<u8>> {
    let document = Document::parse(EVIDENCE.as_bytes()).unwrap();
    evidence::check(&document, &KEYRING).expect("the sample is sound");
    samples::bytes([EVIDENCE.clone()])
}

pub fn check(input: &[u8]) {
    let Ok(document) = Document::parse(input) else { return };
    if evidence::check(&document, &KEYRING).is_ok() {
        // RFC 8785 has one spelling for a number, so the typed values are compared.
        let (genuine, body) = (samples::value(&EVIDENCE), &document.object()["evidence"]);
        assert_eq!(resealed(body), resealed(&genuine["evidence"]), "altered evidence verifies");
    }
    let Some(text) = document.object().get("evidence").and_then(resealed) else { return };
    let Ok(document) = Document::parse(text.as_bytes()) else { return };
    _ = evidence::check(&document, &Keyring::default());
    // The relay's own signature makes no agent's, and no echo count twice.
    if let Ok(findings) = evidence::check(&document, &KEYRING) {
        let records: Vec<Record> = document.records(None).into_iter().map(Result::unwrap).collect();
        records.iter().for_each(samples::assert_unaltered);
        let mut agents: Vec<&str> = records.iter().map(Record::agent_id).collect();
        agents.sort_unstable();
        agents.dedup();
        assert_eq!(findings.counted, agents.len() - 1);
        assert!(
            findings.state != State::Escalated || findings.counted >= findings.threshold as usize
        );
    }
}

fn resealed(body: &serde_json::Value) -> Option<String> {
    Some(serde_json::from_value::<Evidence>(body.clone()).ok()?.seal(&NODE))
}
