//! Records, hand-ins, and the documents that carry them.

use beacon_relay_protocol::{Document, HandIn, Manifest, Record, Summary, json, limits};
use jiff::Timestamp;

use crate::samples::{self, BEACON_ID, ECHOES, KEYRING, MANIFEST, SUMMARY};

pub fn seeds() -> Vec<Vec<u8>> {
    samples::bytes(samples::documents())
}

pub fn check(input: &[u8]) {
    if let Ok(hand_in) = HandIn::parse(input, Some(BEACON_ID)) {
        check_hand_in(hand_in);
    }
    let Ok(document) = Document::parse(input) else { return };
    assert_eq!(
        Document::parse(json::to_string(document.object()).as_bytes()).as_ref(),
        Ok(&document)
    );
    // Stored documents are also read as plain JSON, which has member names of its own.
    let plain: serde_json::Value =
        serde_json::from_slice(json::skip_byte_order_mark(input)).unwrap();
    assert_eq!(plain.as_object(), Some(document.object()));
    for record in document.records(Some(BEACON_ID)).into_iter().flatten() {
        let written = record.to_json();
        if written.len() <= limits::RECORD_BYTES {
            assert_eq!(Record::parse(written.as_bytes(), None).as_ref(), Ok(&record));
        }
        if KEYRING.verify(&record, Timestamp::MAX).is_ok() {
            samples::assert_unaltered(&record);
        }
    }
    if let Ok((summary, _)) = Summary::open(&document) {
        assert_eq!(summary, *SUMMARY);
    }
    if let Ok((manifest, _)) = Manifest::open(&document) {
        assert_eq!(manifest, *MANIFEST);
    }
    if let Some(pointer) = document.pointer() {
        let beside = Document::parse(pointer.beside(&ECHOES[0].to_json()).as_bytes());
        assert_eq!(beside.unwrap().pointer(), Some(pointer));
    }
}

/// What the relay acknowledges, it stores and publishes; so that must read as the same record.
fn check_hand_in(HandIn { record, document }: HandIn) {
    assert!(!document.contains(['\n', '\r']), "{document}");
    let again = HandIn::parse(document.as_bytes(), None).expect(&document);
    assert_eq!((&again.record, &again.document), (&record, &document));
    let records_in = |text: &str| Document::parse(text.as_bytes()).expect(text).records(None);
    assert_eq!(records_in(&document), [Ok(record.clone())]);
    if let Record::Beacon(beacon) = &record {
        let final_form = beacon.final_form(&document, &*ECHOES).unwrap();
        assert_eq!(records_in(&final_form)[0], Ok(record.clone()));
    }
}
