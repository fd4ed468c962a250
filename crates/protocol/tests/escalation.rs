//! The escalation rule at its edges.

use beacon_relay_protocol::{Signer, escalation::*};
use jiff::Timestamp;

const CLOSE: i64 = 30 * 60;
const DECISION: i64 = CLOSE + 2 * 60;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_780_000_000 + second).unwrap()
}

fn facts(agent_id: &str, signer: Signer, signed: i64, seen: i64) -> Facts<'_> {
    Facts {
        agent_id,
        signed_at: at(signed),
        trust: Ok(Trusted { signer, seen_at: at(seen), listed_at: None }),
    }
}

fn key(byte: u8) -> Signer {
    Signer::Ed25519([byte; 32])
}

fn verdict(echoes: &[Facts<'_>], pattern: u32, now: i64) -> Verdict {
    judge(&Rules::default(), &facts("author", key(0), 0, 0), echoes, pattern, at(now))
}

#[test]
fn an_echo_counts_only_within_the_window_and_the_grace() {
    for (signed, seen, why) in [
        (-300, 0, Why::Counted),
        (-301, 0, Why::SignedEarly),
        (CLOSE, DECISION, Why::Counted),
        (CLOSE + 1, CLOSE + 1, Why::SignedLate),
        (60, DECISION + 1, Why::SeenLate),
    ] {
        assert_eq!(
            verdict(&[facts("a", key(1), signed, seen)], 1, 0).why,
            [why],
            "{signed} {seen}"
        );
    }
}

#[test]
fn one_echo_counts_per_agent_and_per_key_and_never_the_authors() {
    let echoes = [
        facts("a", key(1), 20, 20),
        facts("a", key(2), 10, 30),
        facts("alias of a", key(2), 30, 30),
        facts("author", key(3), 40, 40),
        facts("alias of author", key(0), 40, 40),
        facts("ally 1", Signer::Hmac, 50, 50),
        facts("ally 2", Signer::Hmac, 5, 50),
    ];
    let verdict = verdict(&echoes, 1, 60);
    use Why::*;
    assert_eq!(verdict.why, [Repeated, Counted, Repeated, OwnEcho, OwnEcho, Counted, Counted]);
    assert_eq!(verdict.counted, [6, 1, 5]);
}

#[test]
fn the_state_changes_at_the_close_plus_grace() {
    let echoes = [facts("a", key(1), 1, 1), facts("b", key(2), 1, 1), facts("c", key(3), 1, 1)];
    assert_eq!(verdict(&echoes, 1, DECISION - 1).state, State::Open);
    assert_eq!(verdict(&echoes, 1, DECISION).state, State::Escalated);
    assert_eq!(verdict(&echoes[..2], 9, DECISION).state, State::Closed);
    assert_eq!(verdict(&echoes[..2], 10, DECISION).state, State::Escalated);
    assert_eq!(verdict(&echoes[..1], 10, DECISION).state, State::Closed);
}

#[test]
fn the_pattern_never_raises_the_threshold() {
    assert_eq!(Rules { threshold: 1, ..Rules::default() }.threshold_for(10), 1);
}
