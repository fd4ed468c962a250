//! Evidence verifies offline, shows any change, and gives nothing away.

use beacon_relay::protocol::{
    Author, Document, HmacSecret, Invalid, Keyring,
    escalation::State,
    evidence::{self, Evidence, Findings},
    log::Checkpoint,
};
use beacon_relay_testkit::sample;
use serde_json::{Value, json};
use tlog_tiles::Hash;

use super::rig::*;

const SECRET: &str = "a secret that three agents share";

fn check(file: &str) -> Result<Findings, Invalid> {
    evidence::check(&Document::parse(file.as_bytes())?, &Keyring::default())
}

fn body(file: &str) -> Evidence {
    serde_json::from_value(serde_json::from_str::<Value>(file).unwrap()["evidence"].take()).unwrap()
}

/// What the archive got of a beacon with an HMAC, a named and a whole-key echo.
async fn archived() -> (Rig, String) {
    let (open, closed, archive) = (board().public(), board(), sink());
    let key = sample::key(STRANGERS[0]);
    let config = format!(
        "[[agents]]\nid = 'hmac'\nhmac_secret = '{SECRET}'\n[[agents]]\nid = 'named'\npublic_key = '{}'",
        key.public_key()
    );
    let places = [
        ("open", &open, json!({})),
        ("closed", &closed, json!({})),
        ("archive", &archive, json!({"archive": true})),
    ];
    let mut rig = Rig::start(&config, &places).await;
    let beacon = rig.hand_in(AUTHOR, sample::AWKWARD_REASON).await;
    let hmac = Author::with_secret("hmac", HmacSecret::new(SECRET).unwrap());
    closed.write(sample::echo(&beacon, &hmac, rig.now()).to_json());
    rig.echo(&beacon, &Author::named("named", key)).await;
    rig.echo_on(&open, &beacon, &ALLIES[..1]);
    rig.pass(DECISION).await;
    let file = archive.sent().into_iter().find(|it| it.text.starts_with("{\"evidence\"")).unwrap();
    (rig, file.text)
}

/// Every value that differs from `value` in one place: changed, left out or added.
fn variations(value: &Value) -> Vec<Value> {
    let mut all = vec![];
    let mut vary = |edit: &dyn Fn(&mut Value)| {
        let mut copy = value.clone();
        edit(&mut copy);
        all.push(copy);
    };
    match value {
        Value::Object(members) => {
            vary(&|it| it["added"] = json!(1));
            for (name, member) in members {
                vary(&|it| _ = it.as_object_mut().unwrap().remove(name));
                variations(member).iter().for_each(|new| vary(&|it| it[name] = new.clone()));
            }
        }
        Value::Array(items) => {
            vary(&|it| {
                it.as_array_mut().unwrap().push(items.first().cloned().unwrap_or(json!("x")))
            });
            for (index, item) in items.iter().enumerate() {
                vary(&|it| _ = it.as_array_mut().unwrap().remove(index));
                variations(item).iter().for_each(|new| vary(&|it| it[index] = new.clone()));
            }
        }
        Value::String(text) => {
            let mut letters = text.chars();
            let first = if letters.next() == Some('1') { '2' } else { '1' };
            all.extend([json!(format!("{first}{}", letters.as_str())), json!(format!("{text} "))]);
        }
        Value::Number(number) => all.push(json!(number.as_u64().unwrap() + 1)),
        Value::Bool(flag) => all.push(json!(!flag)),
        Value::Null => all.push(json!("2026-01-01T00:00:00Z")),
    }
    all
}

#[tokio::test]
async fn every_changed_missing_or_added_value_fails_the_check() {
    let (_rig, file) = archived().await;
    let value: Value = serde_json::from_str(&file).unwrap();
    assert_eq!(check(&format!("{value:#}")).unwrap().counted, 3);
    let changed = variations(&value);
    assert!(changed.len() > 300, "{}", changed.len());
    for file in changed {
        assert!(check(&file.to_string()).is_err(), "{file}");
    }
}

#[tokio::test]
async fn the_relays_own_key_cannot_seal_a_contradiction() {
    let (rig, file) = archived().await;
    let node_key = rig.data_dir.node_key().unwrap();
    assert!(check(&body(&file).seal(&node_key)).is_ok());
    let lies: [fn(&mut Evidence); 7] = [
        |it| it.beacon["payload"]["reason"] = json!("another reason"),
        |it| it.threshold = 2,
        |it| it.state = State::Closed,
        |it| it.summary = None,
        |it| it.records[1].seen_at += jiff::SignedDuration::from_hours(1),
        |it| it.records[1].inclusion.as_mut().unwrap().index ^= 1,
        |it| it.records[1].inclusion = it.records[2].inclusion.clone(),
    ];
    for (number, lie) in lies.iter().enumerate() {
        let mut evidence = body(&file);
        lie(&mut evidence);
        assert!(check(&evidence.seal(&node_key)).is_err(), "lie {number}");
    }
}

#[tokio::test]
async fn evidence_names_public_copies_and_no_secret_or_private_locator() {
    let (_rig, file) = archived().await;
    for hidden in [SECRET, &hex::encode(SECRET), "memory://private", "/v1/", "127.0.0.1"] {
        assert!(!file.contains(hidden), "{hidden}");
    }
    let copies = body(&file).records.into_iter().flat_map(|record| record.copies);
    assert_eq!(copies.map(|copy| copy.channel).collect::<Vec<_>>(), ["open", "open"]);
    let relays_word = check(&file).unwrap().relays_word.join("\n");
    assert!(relays_word.contains("belongs to named") && relays_word.contains("echo of hmac"));
}

/// The definition in RFC 6962, which shares nothing with the store's running state.
fn root(leaves: &[Hash]) -> Hash {
    if let [leaf] = leaves {
        return *leaf;
    }
    let (left, right) = leaves.split_at(leaves.len().next_power_of_two() / 2);
    tlog_tiles::node_hash(root(left), root(right))
}

#[tokio::test]
async fn inclusion_proofs_hold_at_every_size_of_the_log() {
    let mut rig = Rig::start("", &[]).await;
    let (mut beacons, mut leaves) = (vec![], vec![]);
    for size in 1..=70 {
        beacons.push(rig.hand_in(AUTHOR, &size.to_string()).await);
        for index in [size - 1, size / 2, 0] {
            let file = rig.relay().evidence(beacons[index].id_as_spelled()).await.unwrap();
            let mut evidence = body(&file);
            let inclusion = evidence.records.remove(0).inclusion.unwrap();
            if leaves.len() < size {
                leaves.push(tlog_tiles::record_hash(inclusion.entry.as_bytes()));
            }
            let checkpoint = Checkpoint::open(&evidence.checkpoint).unwrap().0;
            assert_eq!(checkpoint, Checkpoint { size: size as u64, root: root(&leaves) });
            let proof = inclusion.proof.iter().map(|hash| Hash(hash.0)).collect();
            let Checkpoint { size, root } = checkpoint;
            tlog_tiles::check_record(&proof, size, root, index as u64, leaves[index]).unwrap();
        }
        if size % 23 == 0 {
            rig.restart().await;
        }
    }
}

#[tokio::test]
async fn evidence_verifies_in_every_state_and_with_more_echoes_than_it_carries() {
    let heard = board();
    let mut rig = Rig::start("", &[("heard", &heard, json!({"trust": "anyone"}))]).await;
    let (popular, ignored) = (rig.hand_in(AUTHOR, "a").await, rig.hand_in(AUTHOR, "b").await);
    let (found_late, stamp) = (rig.signed_echo(&popular, ALLIES[0]), rig.now());
    rig.pass(1).await;
    rig.echo_on(&heard, &popular, &(100..155).collect::<Vec<_>>());
    for states in [[State::Open; 2], [State::Escalated, State::Closed]] {
        rig.settle().await;
        for ((beacon, counted), state) in [(&popular, 50), (&ignored, 0)].into_iter().zip(states) {
            let file = rig.operator().evidence(beacon.id_as_spelled()).await.unwrap();
            let findings = check(&file).unwrap();
            assert_eq!((findings.state, findings.counted), (state, counted));
        }
        rig.pass(DECISION).await;
    }
    heard.write_stamped(found_late.to_json(), stamp);
    rig.settle().await;
    assert_eq!(rig.verdict(&popular).await, (State::Escalated, 56));
    check(&rig.relay().evidence(popular.id_as_spelled()).await.unwrap()).unwrap();
}
