//! A configured channel: its adapter, the operator's policy for it, and its health.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use beacon_relay_channel::{Abilities, BroadcastChannel, Replies};
use beacon_relay_client::api::Publish;
use beacon_relay_protocol::Digest;
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use crate::config::Policy;

#[derive(Clone)]
pub struct Channel {
    pub name: String,
    pub kind: String,
    pub policy: Policy,
    pub abilities: Abilities,
    /// The feed has none: a document is on it as soon as it is released.
    pub adapter: Option<Arc<dyn BroadcastChannel>>,
    pub first_configured_at: OnceLock<Timestamp>,
    /// Cancelled once a reload has changed or removed it.
    pub retired: CancellationToken,
    /// A fingerprint of all that its adapter was built from.
    pub(super) built_from: Option<Digest>,
    pub(super) health: Arc<Mutex<Health>>,
}

#[derive(Clone, Default)]
pub struct Health {
    pub sending: Option<String>,
    pub listening: Option<String>,
    /// Since this process started.
    pub caught_up_at: Option<Timestamp>,
}

impl Channel {
    pub fn new(
        name: &str,
        kind: &str,
        policy: Policy,
        adapter: Option<Arc<dyn BroadcastChannel>>,
    ) -> Self {
        let abilities = adapter.as_ref().map(|adapter| adapter.describe()).unwrap_or_default();
        let (first_configured_at, health) = Default::default();
        Self {
            name: name.into(),
            kind: kind.into(),
            policy,
            abilities,
            adapter,
            first_configured_at,
            retired: CancellationToken::new(),
            built_from: None,
            health,
        }
    }

    pub fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether one adapter can serve both.
    pub fn is_built_like(&self, other: &Self) -> bool {
        self.built_from.is_some() && self.built_from == other.built_from
    }

    pub fn is_feed(&self) -> bool {
        self.adapter.is_none()
    }

    /// What is heard here is what was posted here, so hearing a document is as good as sending it.
    pub fn hears_its_posts(&self) -> bool {
        self.abilities.listens && self.abilities.replies != Replies::OnOwnFeed
    }

    pub fn is_archive(&self) -> bool {
        self.policy.archive && self.policy.publish != Publish::Off
    }
}
