//! The small parsers: addresses, ids, keys, times and periods.

use std::{
    fmt::{Debug, Display},
    str::FromStr,
};

use beacon_relay_arweave::Id;
use beacon_relay_channel::{
    http,
    options::{Endpoint, Period},
};
use beacon_relay_protocol::{Digest, PublicKey, SecretKey, canonical_agent_id, parse_id, time};
use jiff::SignedDuration;

use crate::samples::{self, BEACON_ID, NODE, NOW};

pub fn seeds() -> Vec<Vec<u8>> {
    let key = NODE.public_key();
    let written = [Id::of(b"").to_string(), key.agent_id(), format!("ed25519:{key}")];
    let typed = [
        BEACON_ID,
        "2026-05-28 06:00:00.1234567+05:30",
        "1h 30m",
        "1.5",
        "Thu, 28 May 2026 00:30:00 GMT",
        "https://user:word@example.org:8443/a/b?c=d",
    ];
    samples::bytes(
        written.into_iter().chain(typed.map(String::from)).chain([Digest::of("").to_string()]),
    )
}

pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    reads_back::<Digest>(text);
    reads_back::<PublicKey>(text);
    _ = SecretKey::from_pem(text);
    if let Ok(id) = text.parse::<Id>() {
        assert_eq!(id.to_string(), text, "an Arweave id has one spelling");
        assert_eq!(Id::from_locator(&id.locator().address), Some(id));
    }
    if let Some(id) = parse_id(text) {
        assert_eq!(id.to_string(), text.to_lowercase());
    }
    let canonical = canonical_agent_id(text);
    assert_eq!(canonical_agent_id(&canonical), canonical);
    if let Ok(instant) = time::parse(text) {
        // The store keeps microseconds.
        assert_eq!(jiff::Timestamp::from_microsecond(instant.as_microsecond()).unwrap(), instant);
    }
    if let Ok(Period(duration)) = text.parse() {
        assert!(!duration.is_negative());
    }
    if let Ok(endpoint) = text.parse::<Endpoint>() {
        assert_eq!(endpoint.join(text).origin(), endpoint.expose().origin());
        assert!(!endpoint.to_string().contains(['@', '?', '#']), "a URL's secrets are shown");
    }
    if let Ok(value) = text.parse() {
        let headers = [(axum::http::header::RETRY_AFTER, value)].into_iter().collect();
        let latest = NOW + SignedDuration::from_hours(24);
        assert!(http::retry_after(&headers, NOW).is_none_or(|deadline| deadline <= latest));
    }
}

fn reads_back<T: FromStr + Display + PartialEq + Debug>(text: &str) {
    if let Ok(value) = text.parse::<T>() {
        assert_eq!(value.to_string().parse().ok(), Some(value));
    }
}
