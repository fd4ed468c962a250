//! Finding documents in files and in what people type, and rendering posts.

use beacon_relay_channel::{Format, Outgoing, finder, post::Post};
use beacon_relay_protocol::{Beacon, Digest, Document, Draft, HandIn, Record, json};
use beacon_relay_testkit::sample;

use crate::samples::{self, BEACON, BEACON_ID, NOW};

pub fn seeds() -> Vec<Vec<u8>> {
    let documents = samples::documents();
    let [beacon, echo] = [&documents[0], &documents[1]];
    let texts = [
        format!("Look {{here}}:\r\n```json\r\n{beacon}\r\n```\r\nand {echo}."),
        format!("> {}", format!("{:#}", samples::value(echo)).replace('\n', "\n> ")),
        format!("[{beacon}, {echo}]"),
        format!("{beacon}\n{{\"broken\n{echo}\n"),
    ];
    samples::bytes(texts.into_iter().chain(documents))
}

pub fn check(input: &[u8]) {
    for format in [Format::Json, Format::Prose] {
        for document in finder::documents(format, input).flatten() {
            let written = json::to_string(document.object());
            let found: Vec<_> = finder::documents(format, written.as_bytes()).collect();
            assert_eq!(found, [Ok(document)]);
        }
    }
    check_no_text_hides_the_next_line(input);
    if let Ok(HandIn { record, document }) = HandIn::parse(input, Some(BEACON_ID)) {
        check_rendering(&record, document);
    }
    let reason = String::from_utf8_lossy(input);
    let draft = Draft::refusal(Digest::of(""), "fraud", &reason);
    if let Ok(beacon) = Beacon::sign(draft, &sample::agent(1), NOW) {
        check_rendering(&Record::Beacon(beacon.clone()), beacon.to_json());
    }
}

/// A broken line spoils no other.
fn check_no_text_hides_the_next_line(input: &[u8]) {
    let beacon = BEACON.to_json();
    let expected = Document::parse(beacon.as_bytes());
    let text = [input, b"\n", beacon.as_bytes()].concat();
    for format in [Format::Json, Format::Prose] {
        assert_eq!(finder::documents(format, &text).last().as_ref(), Some(&expected), "{format:?}");
    }
}

/// A post holds its document and no other, and its author's text pings nobody and ends no block.
fn check_rendering(record: &Record, document: String) {
    let expected = Document::parse(document.as_bytes());
    let outgoing = Outgoing { kind: record.kind(), document, ..sample::outgoing_beacon(&BEACON) };
    let post = Post::new(&outgoing, NOW);
    assert!(post.title.chars().count() < 120 && !post.title.contains(char::is_control));
    assert!(post.prose(2000).is_some());
    let whole = post.whole(usize::MAX).unwrap();
    assert!(!whole.contains('@') && whole.matches("```").count() == 4, "{whole}");
    assert_eq!(finder::documents(Format::Prose, whole.as_bytes()).collect::<Vec<_>>(), [expected]);
    assert!(outgoing.is_in(Format::Prose, whole.as_bytes()));
}
