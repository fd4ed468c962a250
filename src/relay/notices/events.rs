//! Each notice, as the JSON that a webhook gets. All have `event` and `beacon_id`.

use beacon_relay_client::api::DeliveryState;
use beacon_relay_protocol::Beacon;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    config::Config,
    relay::ledger::Count,
    store::{deliveries::Delivery, records::Stored},
};

/// A digest counts every notice, and holds the latest this many.
const LISTED_IN_DIGEST: usize = 20;

pub fn escalated(beacon: &Stored, count: &Count) -> Value {
    json!({
        "event": "escalated",
        "beacon_id": beacon.beacon_id,
        "digest": beacon.digest,
        "counted": count.verdict.counted.len(),
        "threshold": count.verdict.threshold,
        "closes_at": beacon.window().closes_at,
    })
}

/// Adds what a person needs. `text` is absent for a beacon that is held or was rejected.
pub fn for_contact(mut notice: Value, text: Option<&Beacon>, queued: &[Delivery]) -> Value {
    notice["held_on"] = held_on(queued).into();
    if let Some(beacon) = text {
        notice["agent_id"] = beacon.agent_id().into();
        notice["request_type"] = beacon.request_type().into();
        notice["reason"] = beacon.reason().into();
    }
    notice
}

/// `None` if nothing is held. It never carries the record's text.
pub fn held(record: &Stored, beacon: &Stored, deliveries: &[Delivery]) -> Option<Value> {
    let channels = held_on(deliveries);
    (!channels.is_empty()).then(|| {
        json!({
            "event": "held",
            "beacon_id": record.beacon_id,
            "document": record.kind,
            "digest": record.digest,
            "held_on": channels,
            "cause": if record.suspect { "credential" } else { "review" },
            "closes_at": beacon.window().closes_at,
        })
    })
}

pub fn unfunded(channel: &str, detail: &str, now: Timestamp) -> Value {
    json!({"event": "unfunded", "beacon_id": null, "channel": channel, "detail": detail, "at": now})
}

fn held_on(deliveries: &[Delivery]) -> Vec<&str> {
    let held = deliveries.iter().filter(|delivery| delivery.state == DeliveryState::Held);
    let mut channels: Vec<&str> = held.map(|delivery| delivery.channel.as_str()).collect();
    channels.dedup();
    channels
}

/// `doing` is sending or listening.
pub fn channel_failing(channel: &str, doing: &str, detail: &str, since: Timestamp) -> Value {
    json!({
        "event": "channel_failing",
        "beacon_id": null,
        "channel": channel,
        "doing": doing,
        "detail": detail,
        "since": since,
    })
}

pub fn channel_recovered(channel: &str, now: Timestamp) -> Value {
    json!({"event": "channel_recovered", "beacon_id": null, "channel": channel, "at": now})
}

pub fn test(now: Timestamp) -> Value {
    json!({"event": "test", "beacon_id": null, "at": now})
}

/// Notices on one subject are grouped, and keep their order.
pub fn subject(notice: &Value) -> &str {
    match notice["event"].as_str().unwrap_or_default() {
        "digest" => notice["of"].as_str().unwrap_or_default(),
        "channel_failing" | "channel_recovered" | "unfunded" => "channels",
        "inbox" if notice["risk"] == "imminent" => "imminent",
        event => event,
    }
}

/// A digest of `notice` and of `earlier`, which may be a digest already.
pub fn joined(earlier: Value, notice: Value) -> Value {
    let (count, mut notices) = match earlier["notices"].as_array() {
        Some(notices) => (earlier["count"].as_u64().unwrap_or_default(), notices.clone()),
        None => (1, vec![earlier.clone()]),
    };
    notices.push(notice);
    json!({
        "event": "digest",
        "beacon_id": null,
        "of": subject(&earlier),
        "count": count + 1,
        "notices": notices[notices.len().saturating_sub(LISTED_IN_DIGEST)..],
    })
}

/// Adds the dashboard's page for it, if the relay knows its own address.
pub fn linked(mut notice: Value, config: &Config) -> Value {
    let page = match (subject(&notice), notice["beacon_id"].as_str()) {
        ("held", _) => "review".to_owned(),
        ("channels", _) => "channels".to_owned(),
        (_, Some(id)) => format!("beacons/{id}"),
        _ => String::new(),
    };
    if let Some(base) = &config.public_url {
        notice["url"] = base.join(&page).as_str().into();
    }
    notice
}
