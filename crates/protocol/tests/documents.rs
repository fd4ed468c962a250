//! Reading and verifying documents, including those of an independent implementation.

use beacon_relay_protocol::*;
use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::{Value, json};

fn now() -> Timestamp {
    "2026-05-28T01:00:00Z".parse().unwrap()
}

fn author(seed: u8) -> Author {
    SecretKey::from_seed(&[seed; 32]).into()
}

fn beacon(reason: &str) -> Beacon {
    Beacon::sign(Draft::refusal(Digest::of("request"), "spam", reason), &author(1), now()).unwrap()
}

fn verdict(text: &str, keyring: &Keyring) -> Result<Verified, Invalid> {
    keyring.verify(&Record::parse(text.as_bytes(), None)?, now())
}

#[test]
fn every_vector_gets_its_verdict() {
    let vectors: Value = serde_json::from_str(include_str!("vectors.json")).unwrap();
    let mut keyring = Keyring::default();
    for agent in vectors["agents"].as_array().unwrap() {
        let credential = match agent["public_key"].as_str() {
            Some(key) => Credential::Ed25519(key.parse().unwrap()),
            None => {
                Credential::Hmac(HmacSecret::new(agent["hmac_secret"].as_str().unwrap()).unwrap())
            }
        };
        keyring.list(agent["id"].as_str().unwrap(), credential);
    }
    let cases = vectors["cases"].as_array().unwrap();
    assert_eq!(cases.len(), 48);
    for case in cases {
        let got = verdict(case["text"].as_str().unwrap(), &keyring);
        assert_eq!(
            got.map_or_else(|it| it.code.to_string(), |_| "valid".into()),
            case["expect"],
            "{}",
            case["name"]
        );
    }
}

#[test]
fn a_hand_in_keeps_unknown_members_as_spelled_and_drops_claims_of_escalation() {
    let text = beacon("no").to_json().replace(
        r#""echoes":[],"escalated":false"#,
        "\"echoes\":[1],\r\n \"escalated\":true,\"n\":{\"big\":\n 123456789012345678901234567890, \"s\":\"a  b\"}",
    );
    let published = HandIn::parse(text.as_bytes(), None).unwrap().document;
    assert!(published.ends_with(r#""echoes":[],"escalated":false,"n":{"big":123456789012345678901234567890, "s":"a  b"}}}"#), "{published}");
    assert!(!Record::parse(text.as_bytes(), None).unwrap().to_json().contains("big"));
}

#[test]
fn limits_are_exact() {
    let code = |text: &str| verdict(text, &Keyring::default()).err().map(|it| it.code);
    let text = beacon(&"x".repeat(limits::REASON_BYTES)).to_json();
    assert_eq!(code(&text), None);
    assert_eq!(code(&text.replacen("xx", "xxx", 1)), Some(Code::TooLarge));

    let padded = |size: usize| text.clone() + &" ".repeat(size - text.len());
    assert_eq!(code(&padded(limits::RECORD_BYTES)), None);
    assert_eq!(code(&padded(limits::RECORD_BYTES + 1)), Some(Code::TooLarge));

    let nested = |depth: usize| {
        let arrays = "[".repeat(depth - 2) + &"]".repeat(depth - 2);
        text.replace(r#""echoes""#, &format!(r#""deep":{arrays},"echoes""#))
    };
    assert_eq!(code(&nested(16)), None);
    assert_eq!(code(&nested(17)), Some(Code::TooLarge));
}

#[test]
fn a_timestamp_may_be_five_minutes_ahead_and_no_more() {
    let record = Record::Beacon(beacon("no"));
    let at = |time: &str| Keyring::default().verify(&record, time.parse().unwrap());
    assert!(at("2026-05-28T00:55:00Z").is_ok());
    assert_eq!(at("2026-05-28T00:54:59Z").unwrap_err().code, Code::BadField);
}

#[test]
fn the_final_form_fits_the_limit_and_each_echo_in_it_verifies() {
    let beacon = beacon(&"\u{1}".repeat(10_000));
    let upper = beacon.id_as_spelled().to_uppercase();
    let echoes: Vec<_> = (2..62)
        .map(|seed| Echo::sign(&upper, Relation::Support, &author(seed), now()).unwrap())
        .collect();
    let text = beacon.final_form(&beacon.to_json(), &echoes).unwrap();
    assert!(text.len() <= limits::RECORD_BYTES);
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["beacon"]["escalated"], json!(true));
    let records = Document::parse(text.as_bytes()).unwrap().records(None);
    assert!((10..50).contains(&records.len()), "{}", records.len());
    for record in records {
        Keyring::default().verify(&record.unwrap(), now()).unwrap();
    }
}

#[test]
fn a_private_key_survives_a_windows_editor() {
    use secrecy::ExposeSecret;
    let key = SecretKey::generate();
    let saved = format!("\u{feff}{}\r\n", key.to_pem().expose_secret().replace('\n', "\r\n"));
    assert_eq!(SecretKey::from_pem(&saved).unwrap().public_key(), key.public_key());
}

#[test]
fn a_checkpoint_opens_only_unchanged() {
    let node = SecretKey::generate();
    let checkpoint = log::Checkpoint { size: 7, root: log::Hash([3; 32]) };
    let note = checkpoint.sign(&node);
    assert_eq!(log::Checkpoint::open(&note), Ok((checkpoint, node.public_key())));
    assert_eq!(
        log::Checkpoint::open(&note.replace("\n7\n", "\n8\n")).unwrap_err().code,
        Code::BadSignature
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_reason_survives_signing_and_reading(reason in any::<String>()) {
        let signed = beacon(&reason);
        let read = Record::parse(signed.to_json().as_bytes(), None).unwrap();
        prop_assert!(Keyring::default().verify(&read, now()).is_ok());
        prop_assert_eq!(read, Record::Beacon(signed));
    }

    #[test]
    fn a_changed_byte_never_verifies_as_other_signed_content(index in any::<prop::sample::Index>(), byte in any::<u8>()) {
        let signed = beacon("a reason");
        let mut bytes = signed.to_json().into_bytes();
        *index.get_mut(&mut bytes) = byte;
        if let Ok(record @ Record::Beacon(read)) = &Record::parse(&bytes, None)
            && Keyring::default().verify(record, now()).is_ok()
        {
            prop_assert_eq!((read.digest(), read.reason()), (signed.digest(), signed.reason()));
        }
    }
}

#[test]
fn a_bare_record_is_refused_if_its_wrapper_would_nest_it_too_deep() {
    let beacon = beacon("reason");
    let echo = Echo::sign(beacon.id_as_spelled(), Relation::Support, &author(2), now()).unwrap();
    for (wrapper, text) in [("beacon", beacon.to_json()), ("echo", echo.to_json())] {
        let hand_in = |depth: usize| {
            let mut bare = serde_json::from_str::<Value>(&text).unwrap()[wrapper].take();
            bare["unknown"] = (1..depth).fold(json!(0), |inner, _| json!([inner]));
            HandIn::parse(bare.to_string().as_bytes(), Some(beacon.id_as_spelled()))
        };
        Record::parse(hand_in(limits::DEPTH - 1).unwrap().document.as_bytes(), None).unwrap();
        assert_eq!(hand_in(limits::DEPTH).unwrap_err().code, Code::TooLarge);
    }
}
