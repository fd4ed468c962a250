//! What the contact and the echoing agents are told, and the webhooks that carry it.
//!
//! Each recipient is a send-only channel, so notices get the outbox's retries and isolation.

use std::sync::{Arc, Weak};

use beacon_relay_channel::{
    Abilities, BroadcastChannel, ChannelError, Locator, Outgoing, Prepared, Result, async_trait,
    http,
    options::{Endpoint, Secret},
};
use beacon_relay_client::api::{DeliveryState, Publish};
use beacon_relay_protocol::Beacon;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{Channel, Relay, Shared, ledger::Count};
use crate::{
    config::Policy,
    store::{deliveries::Delivery, records::Stored},
};

pub const CONTACT: &str = "contact";
const AGENT_LANE: &str = "agent:";

pub fn agent_lane(agent_id: &str) -> String {
    [AGENT_LANE, agent_id].concat()
}

pub fn is_for_contact(lane: &str) -> bool {
    lane.split(':').next() == Some(CONTACT)
}

/// Whether a delivery's `channel` stands for a recipient of notices.
pub fn is_lane(name: &str) -> bool {
    is_for_contact(name) || name.starts_with(AGENT_LANE)
}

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

impl Relay {
    /// A channel for each recipient that the configuration and the listing name now.
    pub(super) fn notice_channels(&self) -> Vec<Arc<Channel>> {
        let listing = self.listing();
        let agents = listing.agents.iter().filter(|(_, agent)| agent.notify_url.is_some());
        let settings = self.settings();
        let lanes = settings
            .config
            .contact
            .iter()
            .map(|_| CONTACT.to_owned())
            .chain(agents.map(|(id, _)| agent_lane(id)));
        let mut known =
            self.recipients.channels.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let channel = |lane: String| {
            let webhook =
                Arc::new(Webhook { relay: Arc::downgrade(&self.shared), lane: lane.clone() });
            let new = || {
                Arc::new(Channel::new(&lane, "notices", Policy::new(Publish::Auto), Some(webhook)))
            };
            known.entry(lane.clone()).or_insert_with(new).clone()
        };
        lanes.map(channel).collect()
    }
}

#[derive(Default)]
pub struct Recipients {
    channels: std::sync::Mutex<std::collections::HashMap<String, Arc<Channel>>>,
    client: OnceCell<reqwest::Client>,
}

struct Webhook {
    relay: Weak<Shared>,
    lane: String,
}

impl Webhook {
    /// Looked up for each notice, since the listing can change.
    fn address(&self, relay: &Shared) -> Option<(Endpoint, Option<Secret>)> {
        match self.lane.strip_prefix(AGENT_LANE) {
            Some(agent_id) => {
                Some((relay.listing().agents.get(agent_id)?.notify_url.clone()?, None))
            }
            None => {
                relay.settings().config.contact.clone().map(|contact| (contact.url, contact.token))
            }
        }
    }
}

#[async_trait]
impl BroadcastChannel for Webhook {
    fn describe(&self) -> Abilities {
        Abilities { concurrency: 4, ..Abilities::default() }
    }

    async fn check(&self) -> Result<Vec<String>> {
        Ok(vec![])
    }

    async fn send(&self, outgoing: &Outgoing, _prepared: &Prepared) -> Result<Locator> {
        let relay =
            self.relay.upgrade().ok_or_else(|| ChannelError::retry("the relay is closing"))?;
        let (url, token) = self
            .address(&relay)
            .ok_or_else(|| ChannelError::misconfigured("it has no URL any more"))?;
        let client = relay
            .recipients
            .client
            .get_or_try_init(|| async { http::client_builder().build() })
            .await;
        let request = client.map_err(http::transport_error)?.post(url.expose().clone());
        http::post_document(
            http::with_token(request, token.as_ref()),
            outgoing,
            &*relay.settings().clock,
        )
        .await?;
        Ok(Locator::private(url.to_string()))
    }
}
