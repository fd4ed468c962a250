//! Really signed documents, and set-ups for channels.

use std::sync::Arc;

use beacon_relay_channel::{Clock, Outgoing, Pacers, Setup};
use beacon_relay_protocol::{
    Author, Beacon, Digest, DocumentKind, Draft, Echo, Record, Relation, SecretKey, Signer,
    Summary, escalation::Rules,
};
use jiff::Timestamp;
use serde_json::Value;

/// Everything in a reason that a careless channel would act on or mangle.
pub const AWKWARD_REASON: &str =
    "@everyone <@&1> @someone #1 ```\n\"q\" \\ <b>é</b> 拒否 😀\u{202e}\u{0}\r\n> end";

pub fn key(number: u8) -> SecretKey {
    SecretKey::from_seed(&[number; 32])
}

/// An agent whose id is its key.
pub fn agent(number: u8) -> Author {
    key(number).into()
}

pub fn beacon(author: &Author, reason: &str, now: Timestamp) -> Beacon {
    Beacon::sign(Draft::refusal(Digest::of(reason), "deceptive_marketing", reason), author, now)
        .unwrap()
}

pub fn echo(beacon: &Beacon, author: &Author, now: Timestamp) -> Echo {
    Echo::sign(beacon.id_as_spelled(), Relation::Support, author, now).unwrap()
}

pub fn outgoing_beacon(beacon: &Beacon) -> Outgoing {
    let key = Record::Beacon(beacon.clone()).copy_key();
    Outgoing { key, ..outgoing(DocumentKind::Beacon, beacon, beacon.to_json(), None) }
}

pub fn outgoing_echo(beacon: &Beacon, echo: &Echo, parent: Option<&str>) -> Outgoing {
    let key = Record::Echo(echo.clone()).copy_key();
    Outgoing { key, ..outgoing(DocumentKind::Echo, beacon, echo.to_json(), parent) }
}

pub fn outgoing_summary(beacon: &Beacon, echoes: u8, parent: Option<&str>) -> Outgoing {
    let window = Rules::default().window_of(beacon.signed_at());
    let signed = |it| {
        (
            echo(beacon, &agent(it), window.opens_at),
            Signer::Ed25519(key(it).public_key().to_bytes()),
        )
    };
    let counted: Vec<_> = (100..100 + echoes).map(signed).collect();
    let summary = Summary::new(beacon, window, 3, &counted, window.decides_at);
    outgoing(DocumentKind::Summary, beacon, summary.seal(&key(0)), parent)
}

fn outgoing(
    kind: DocumentKind,
    beacon: &Beacon,
    document: String,
    parent: Option<&str>,
) -> Outgoing {
    Outgoing {
        kind,
        key: Digest::of(&document),
        beacon_id: Some(beacon.id()),
        document,
        closes_at: Some(Rules::default().window_of(beacon.signed_at()).closes_at),
        parent: parent.map(Into::into),
    }
}

/// What relay number `relay` would hand an adapter for a channel with these options.
pub fn setup(relay: u8, options: Value, clock: Arc<dyn Clock>) -> Setup {
    let pacers = Pacers::new(clock.clone());
    Setup {
        name: "test".into(),
        options,
        publishes: true,
        base_dir: ".".into(),
        service_key: key(relay),
        clock,
        pacers,
    }
}
