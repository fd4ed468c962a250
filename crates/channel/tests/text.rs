//! The renderer and the finder, alone and against each other.

use beacon_relay_channel::{Format, Outgoing, finder, post::Post};
use beacon_relay_protocol::*;
use jiff::Timestamp;
use proptest::prelude::*;

fn now() -> Timestamp {
    "2026-05-28T00:30:00Z".parse().unwrap()
}

fn outgoing(agent: &str, reason: &str) -> Outgoing {
    let author = Author::named(agent, SecretKey::from_seed(&[1; 32]));
    let beacon =
        Beacon::sign(Draft::refusal(Digest::of(""), "spam", reason), &author, now()).unwrap();
    Outgoing {
        kind: DocumentKind::Beacon,
        key: beacon.digest(),
        beacon_id: Some(beacon.id()),
        document: beacon.to_json(),
        closes_at: Some("2026-05-28T01:00:00Z".parse().unwrap()),
        parent: None,
    }
}

fn found(format: Format, text: &str) -> Vec<Result<DocumentKind, Code>> {
    finder::documents(format, text.as_bytes())
        .map(|it| it.map(|it| it.kind()).map_err(|it| it.code))
        .collect()
}

const ECHO: &str =
    r#"{"agent_id": "a", "timestamp": "t", "relation": "support", "signature": "s"}"#;

#[test]
fn documents_are_found_however_a_person_pastes_them() {
    let pretty = ECHO.replace(", ", ",\r\n  ");
    let quoted = format!("> ```\r\n> {}\r\n> ```\r\nI agree", pretty.replace("\r\n", "\r\n> "));
    for text in [
        format!("Me too {{ honestly }}: {ECHO} thanks"),
        format!("Here:\r\n```json\r\n{pretty}\r\n```\r\n"),
        format!("```{ECHO}```"),
        format!(r#"{{"note": "wrapped", "inner": {ECHO}}}"#),
        quoted,
    ] {
        assert_eq!(found(Format::Prose, &text), [Ok(DocumentKind::Echo)], "{text}");
    }
    assert_eq!(found(Format::Prose, &format!("{ECHO} and {ECHO}")).len(), 2);
}

#[test]
fn chatter_is_ignored() {
    let chatter = r#"fn main() { } {"summary": "a bug", "echo": true} {"payload": {}} {"a":"#;
    assert_eq!(found(Format::Prose, &chatter.repeat(50)), []);
}

#[test]
fn a_file_holds_one_document_an_array_or_lines_and_a_broken_line_spoils_no_other() {
    let echo = Ok(DocumentKind::Echo);
    assert_eq!(found(Format::Json, &format!("\u{feff}{}\n", ECHO.replace(", ", ",\n"))), [echo]);
    assert_eq!(
        found(Format::Json, &format!("[{ECHO}, 3, {ECHO}]")),
        [echo, Err(Code::Malformed), echo]
    );
    let lines = format!("{ECHO}\r\n\r\n{{\"echo\":\n{ECHO}\n{ECHO}");
    assert_eq!(found(Format::Json, &lines), [echo, Err(Code::Malformed), echo, echo]);
    assert_eq!(found(Format::Json, " \n"), []);
}

#[test]
fn a_late_post_says_that_the_window_closed() {
    let text = |at: &str| Post::new(&outgoing("a", "no"), at.parse().unwrap()).whole(2000).unwrap();
    assert!(text("2026-05-28T00:59:59Z").contains("signed echo by 2026-05-28 01:00:00 UTC"));
    assert!(text("2026-05-28T01:00:00Z").contains("closed at 2026-05-28 01:00:00 UTC"));
}

#[test]
fn the_prose_shrinks_but_the_document_is_never_cut() {
    let post = Post::new(&outgoing(&"😀".repeat(64), &"😀".repeat(3000)), now());
    assert_eq!(post.whole(2000), None);
    assert!(post.prose(2000).unwrap().contains('…'));
    assert!(post.whole(65_536).unwrap().contains(post.document()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_reason_escapes_its_block_or_changes_on_the_way(
        pieces in prop::collection::vec(prop::sample::select(vec!["```", "\n", "\r", "@everyone", "<@&1>", "#1", "> ", "\u{202e}", "é", "\"", "\\", ECHO]), 0..12),
    ) {
        let outgoing = outgoing("`a` @b", &pieces.concat());
        let text = Post::new(&outgoing, now()).whole(65_536).unwrap();
        let parts: Vec<&str> = text.split("```").collect();
        prop_assert_eq!(parts.len(), 5);
        prop_assert!(!text.contains('@') && !parts[0].contains('#') && !parts[2].contains('#'));
        prop_assert_eq!(found(Format::Prose, &text), [Ok(DocumentKind::Beacon)]);
        prop_assert!(outgoing.is_in(Format::Prose, text.as_bytes()));
    }
}
