//! The trust store's rules, and what a node's history of keys must be.

use beacon_relay::rendezvous::{
    beacon, lantern, raven,
    trust::{Distrust, Standing, TrustStore},
};
use beacon_relay_testkit::TestClock;

use super::*;

const ORIGIN: &str = "https://node.example";

/// A node that has had these keys, and revoked some at its last rotation.
fn node(keys: &[u8], revokes: &[u8]) -> NodeIdentity {
    keys.windows(2).fold(NodeIdentity::new(key(keys[0]).public_key()), |node, step| {
        let revokes = revokes.iter().filter(|_| keys.last() == Some(&step[1]));
        let revokes = revokes.map(|it| key(*it).public_key()).collect();
        node.rotated(&key(step[0]), &key(step[1]), revokes, TestClock::START).unwrap()
    })
}

fn code<T>(judged: Result<T, Distrust>) -> &'static str {
    judged.map_or_else(|cause| cause.code(), |_| "trusted")
}

#[test]
fn a_key_is_pinned_on_first_use_and_only_a_signed_rotation_moves_the_pin() {
    let mut store = TrustStore::default();
    assert_eq!(store.meet(ORIGIN, &node(&[1], &[])), Ok(Standing::FirstUse));
    assert_eq!(store.meet(ORIGIN, &node(&[1], &[])), Ok(Standing::Pinned));
    assert_eq!(store.meet(ORIGIN, &node(&[1, 2, 3], &[])), Ok(Standing::Rotated));
    let before = store.clone();
    // Another node, a step back, and a fork by whoever found a retired key.
    for keys in [&[9][..], &[1, 2], &[1, 8]] {
        assert_eq!(code(store.meet(ORIGIN, &node(keys, &[]))), "key_changed");
    }
    assert_eq!(store, before);
    assert_eq!(store.meet("https://other.example", &node(&[9], &[])), Ok(Standing::FirstUse));

    for keys in [&[1][..], &[1, 2, 3], &[1, 2, 3, 4]] {
        assert_eq!(store.origin_of(&node(keys, &[])), Ok(Some(ORIGIN)));
    }
    assert_eq!(code(store.origin_of(&node(&[1, 8], &[]))), "key_changed");
    assert_eq!(store.origin_of(&node(&[7], &[])), Ok(None));
}

#[test]
fn a_revoked_key_vouches_for_nothing_not_even_its_successor() {
    let (mut store, recovered) = (TrustStore::default(), node(&[1, 2], &[1]));
    store.meet(ORIGIN, &node(&[1], &[])).unwrap();
    assert_eq!(code(store.meet(ORIGIN, &recovered)), "key_revoked");
    // The revocation is remembered when the thief leaves it out.
    for keys in [&[1][..], &[1, 8]] {
        assert_eq!(code(store.meet(ORIGIN, &node(keys, &[]))), "key_revoked");
    }
    assert_eq!(code(store.origin_of(&node(&[1], &[]))), "key_revoked");
    assert_eq!(code(store.pin(ORIGIN, key(1).public_key())), "key_revoked");
    store.pin(ORIGIN, key(2).public_key()).unwrap();
    assert_eq!(store.meet(ORIGIN, &recovered), Ok(Standing::Pinned));

    // A revocation of a key before the pinned one needs nobody's attention.
    let mut store = TrustStore::default();
    store.meet(ORIGIN, &node(&[1, 2], &[])).unwrap();
    assert_eq!(store.meet(ORIGIN, &node(&[1, 2, 3], &[1])), Ok(Standing::Rotated));
    assert_eq!(code(store.origin_of(&node(&[1], &[]))), "key_revoked");
    assert_eq!(code(store.origin_of(&node(&[1, 2], &[]))), "trusted");
}

#[test]
fn a_history_that_was_altered_or_names_anothers_key_is_refused() {
    let read = |history: &Value| NodeIdentity::parse(history.to_string().as_bytes());
    let (history, other) = (json!(node(&[1, 2, 3], &[1])), json!(node(&[1, 9], &[])));
    assert_eq!(read(&history).unwrap(), node(&[1, 2, 3], &[1]));
    for (place, value) in [
        ("/public_key", &other["public_key"]),
        ("/id", &json!("node:00")),
        ("/rotations", &json!([history["rotations"][1]])),
        ("/rotations/1/change/revokes", &json!([])),
        ("/rotations/0/takeover", &history["rotations"][0]["handover"]),
        ("/rotations/0/handover", &other["rotations"][0]["handover"]),
    ] {
        let mut altered = history.clone();
        *altered.pointer_mut(place).unwrap() = value.clone();
        assert!(read(&altered).is_err(), "{place}");
    }
    let rotate = |from, to, revokes| {
        node(&[1, 2], &[]).rotated(&key(from), &key(to), revokes, TestClock::START)
    };
    assert!(rotate(2, 3, vec![key(9).public_key()]).is_err());
    assert!(rotate(1, 3, vec![]).is_err() && rotate(2, 1, vec![]).is_err());
}

#[test]
fn a_signature_made_for_one_purpose_serves_no_other() {
    /// Any content, signed as if it were a Raven event.
    #[derive(serde::Serialize, serde::Deserialize)]
    struct AsEvent(Value);

    impl Provable for AsEvent {
        const NAMESPACE: &'static str = raven::Event::NAMESPACE;
    }

    let beacon = raven::Beacon::new(
        &node(&[1], &[]),
        RavenStatus::Open,
        Default::default(),
        TestClock::START,
    );
    let misused = json!(AsEvent(json!(beacon)).sign(&key(1)));
    raven::Beacon::parse(json::to_string(&beacon.sign(&key(1))).as_bytes()).unwrap();
    for document in [misused.clone(), with(misused, "proof/namespace", "citypark-beacon")] {
        let flaw = raven::Beacon::parse(document.to_string().as_bytes()).unwrap_err();
        assert!(flaw.detail.contains("namespace"), "{flaw}");
    }
    let namespaces = std::collections::HashSet::from([
        beacon::Discovery::NAMESPACE,
        lantern::Discovery::NAMESPACE,
        lantern::Authorization::NAMESPACE,
        raven::Beacon::NAMESPACE,
        raven::Event::NAMESPACE,
        Receipt::NAMESPACE,
    ]);
    assert_eq!(namespaces.len(), 6);
}
