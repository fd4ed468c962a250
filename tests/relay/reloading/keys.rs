//! Agents whose keys are replaced, retired and revoked.

use beacon_relay::{
    client::api::DeliveryState,
    config::ConfigFile,
    protocol::{
        Author, Beacon, Validity,
        escalation::{
            State,
            Why::{Counted, Repeated, Unverified},
        },
    },
};
use beacon_relay_testkit::sample;
use jiff::{SignedDuration, Timestamp};

use super::*;

const OLD: u8 = 50;
const NEW: u8 = 51;

fn bot(key: u8) -> Author {
    Author::named("bot", sample::key(key))
}

/// `bot`, with these further lines for its old and its new key.
fn entry(old: &str, new: &str) -> String {
    let key = |number, more| {
        format!("[[agents.keys]]\npublic_key = '{}'\n{more}\n", sample::key(number).public_key())
    };
    format!("[[agents]]\nid = 'bot'\nlocal = true\n{}{}", key(OLD, old), key(NEW, new))
}

fn echo(beacon: &Beacon, key: u8, signed_at: Timestamp) -> String {
    sample::echo(beacon, &bot(key), signed_at).to_json()
}

#[tokio::test]
async fn an_agent_with_two_keys_counts_once_and_cannot_echo_itself() {
    let rig = Rig::start(&entry("", ""), &[]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    assert!(rig.echo(&beacon, &bot(OLD)).await.counts);
    rig.clock.advance(SignedDuration::from_secs(1));
    rig.echo(&beacon, &bot(NEW)).await;
    assert_eq!(rig.whys(&beacon).await, [Counted, Repeated]);
    assert!(!rig.echo(&rig.send(&bot(OLD), "own").await, &bot(NEW)).await.counts);
}

#[tokio::test]
async fn a_key_signs_only_between_its_dates_whenever_the_record_arrives() {
    let change = beacon_relay_testkit::TestClock::START + SignedDuration::from_mins(10);
    let dates = ["valid_until", "valid_from"].map(|key| format!("{key} = {change}"));
    let mut rig = Rig::start(&entry(&dates[0], &dates[1]), &[]).await;
    rig.pass(20).await;
    let just_before = change - SignedDuration::from_secs(1);
    let client = rig.client(Role::Agent);
    let send =
        |key, signed_at| client.send_beacon(sample::beacon(&bot(key), "no", signed_at).to_json());
    for (key, signed_at) in [(OLD, change), (NEW, just_before)] {
        assert_says(&refusal(send(key, signed_at).await), &["422 unknown_key", "valid at"]);
    }
    send(OLD, just_before).await.unwrap();
    send(NEW, change).await.unwrap();
}

#[tokio::test]
async fn a_revoked_key_counts_only_for_what_was_seen_before_whatever_it_claims() {
    let heard = board();
    let mut rig = Rig::start(&entry("", ""), &[("heard", &heard, json!({}))]).await;
    let mut beacons = vec![];
    for reason in ["seen before", "stamped before", "backdated"] {
        beacons.push(rig.hand_in(AUTHOR, reason).await);
    }
    let before = rig.now();
    heard.write(echo(&beacons[0], OLD, before));
    rig.pass(5).await;
    let revoked = entry(&format!("revoked_at = {}", rig.now()), "");
    reload(&rig, |it| it.replace(&entry("", ""), &revoked)).await;
    heard.write_stamped(echo(&beacons[1], OLD, before), before);
    heard.write(echo(&beacons[2], OLD, before));
    rig.pass(1).await;
    for _ in ["running", "restarted and read again"] {
        for (beacon, why) in beacons.iter().zip([Counted, Counted, Unverified]) {
            assert_eq!(rig.whys(beacon).await, [why], "{}", beacon.reason());
        }
        rig.restart().await;
        rig.operator().rescan("heard").await.unwrap();
        rig.settle().await;
    }
    assert_says(&rig.operator().aside().await.unwrap()[0].cause, &["revoked"]);
    let backdated = sample::beacon(&bot(OLD), "no", before).to_json();
    assert_says(&refusal(rig.operator().send_beacon(backdated.clone()).await), &["422", "revoked"]);
    assert_says(
        &rig.operator().import(backdated.into()).await.unwrap().bad_lines[0].detail,
        &["revoked"],
    );
    assert!(rig.echo(&beacons[2], &bot(NEW)).await.counts);
}

#[tokio::test]
async fn a_revocation_that_is_dated_back_undoes_what_is_undecided_and_no_escalation() {
    let out = sink();
    let mut rig = Rig::start(&entry("", ""), &[("out", &out, json!({"publish": "review"}))]).await;
    let stolen_at = rig.now();
    let echoed = async |rig: &Rig, beacon: &Beacon| {
        rig.echo_by(beacon, &ALLIES[..2]).await;
        rig.echo(beacon, &bot(OLD)).await;
    };
    let escalated = rig.hand_in(AUTHOR, "escalated").await;
    rig.pass(29).await;
    echoed(&rig, &escalated).await;
    rig.pass(3).await;
    let (open, thiefs) = (rig.hand_in(AUTHOR, "open").await, rig.send(&bot(OLD), "forged").await);
    echoed(&rig, &open).await;

    let revoked = entry(&format!("revoked_at = {stolen_at}"), "");
    reload(&rig, |it| it.replace(&entry("", ""), &revoked)).await;
    assert_eq!(rig.states(&thiefs, "out").await, [DeliveryState::Skipped]);
    assert!(!rig.show(&thiefs).await.overview.trusted);
    rig.pass(DECISION).await;
    assert_eq!(rig.verdict(&open).await, (State::Closed, 2));
    assert_eq!(rig.verdict(&escalated).await, (State::Escalated, 3));
}

fn validity(config: &str) -> Result<Validity, String> {
    let directory = tempfile::TempDir::new().unwrap();
    let file = ConfigFile::parse(config, &directory.path().join("config.toml"));
    let listing = file.and_then(|it| it.listing(&beacon_relay::DataDir::new(directory.path())));
    listing.map(|it| it.agents["bot"].keys[0].validity).map_err(|error| format!("{error:#}"))
}

#[test]
fn dates_are_read_as_people_type_them() {
    let (midnight, noon) = ("2027-01-31T00:00:00Z", "2027-01-31T12:00:00Z");
    for (typed, start, end) in [
        ("2027-01-31", midnight, "2027-02-01T00:00:00Z"),
        (noon, noon, noon),
        ("2027-01-31 14:00:00+02:00", noon, noon),
        ("2027-01-31T12:00Z", noon, noon),
    ] {
        for typed in [typed.to_owned(), format!("\"{typed}\""), format!("' {typed} '")] {
            let read = |key: &str| validity(&entry(&format!("{key} = {typed}"), "")).unwrap();
            let times =
                [read("valid_from").from, read("revoked_at").revoked_at, read("valid_until").until];
            assert_eq!(times, [start, start, end].map(|it| it.parse().ok()), "{typed}");
        }
    }
}

#[test]
fn a_mistake_in_keys_or_dates_is_named() {
    let key = sample::key(OLD).public_key();
    for (config, expected) in [
        (entry("revoked_at = 2027-01-31T12:00:00", ""), "keys[0].revoked_at: has no time zone"),
        (entry("", "valid_from = '01/02/2027'"), "keys[1].valid_from: must be a date"),
        (entry("valid_until = 2027", ""), "must be a date"),
        (entry("valid_until = '2027-02-30'", ""), "must be a date"),
        (entry("valid_from = 2027-02-01\nvalid_until = 2027-01-31", ""), "must be later"),
        (entry("valid_untill = 2027-01-31", ""), "did you mean `valid_until`"),
        (entry("", &format!("[[agents.keys]]\npublic_key = '{key}'")), "listed twice"),
        (entry("", "").replace("local = true", "revoked_at = 2027-01-31"), "go inside it"),
    ] {
        assert_says(&validity(&config).unwrap_err(), &[expected]);
    }
}

#[test]
fn a_key_that_is_revoked_under_one_id_is_revoked_under_all() {
    let other =
        format!("[[agents]]\nid = '{}'\nrevoked_at = 2027-01-31\n", sample::agent(OLD).id());
    let shared = validity(&(entry("", "") + &other)).unwrap();
    assert_eq!(shared.revoked_at, "2027-01-31T00:00:00Z".parse().ok());
}
