//! The log, and each channel's health and backlog.

use beacon_relay_client::api::{ChannelStatus, DeliveryState, Status};
use beacon_relay_protocol::log;

use super::Pauses;
use crate::{
    relay::{Channel, Refusal, Relay},
    store::{Db, Result},
};

impl Relay {
    pub async fn status(&self) -> Result<Status, Refusal> {
        let (settings, agents) = (self.settings(), self.listing().agents.len());
        let reload = self.reload_status();
        let channels = self.current().channels_and_lanes();
        let storage_error = self.store.check().await.err().map(|error| error.to_string());
        self.read(move |db, _| {
            let pauses = Pauses::read(db)?;
            let channels = channels.iter().map(|channel| of_channel(db, channel, &pauses));
            let (checkpoint, node_key) = (db.checkpoint()?, settings.node_key.public_key());
            Ok(Status {
                version: env!("CARGO_PKG_VERSION").into(),
                node_key: node_key.to_string(),
                checkpoint: checkpoint.sign(&settings.node_key),
                checkpoint_key: log::verifier_key(&node_key),
                log_size: checkpoint.size,
                kept_aside: db.aside_count()? + db.reject_count()?,
                agents,
                reload,
                storage_error,
                all_paused: pauses.covers_all(),
                channels: channels.collect::<Result<_>>()?,
            })
        })
        .await
    }
}

fn of_channel(db: Db<'_>, channel: &Channel, pauses: &Pauses) -> Result<ChannelStatus> {
    let health = channel.health().clone();
    let last_error = health.sending.or(health.listening);
    Ok(ChannelStatus {
        name: channel.name.clone(),
        kind: channel.kind.clone(),
        publish: channel.policy.publish,
        trust: (channel.abilities.listens || channel.is_feed()).then_some(channel.policy.trust),
        paused: pauses.covers(&channel.name),
        held: db.count_unfinished(&channel.name, DeliveryState::Held)?,
        pending: db.count_unfinished(&channel.name, DeliveryState::Pending)?,
        failed: db.count_unfinished(&channel.name, DeliveryState::Failed)?,
        oldest_pending_at: db.oldest_pending(&channel.name)?,
        healthy: last_error.is_none(),
        last_error,
        caught_up_at: health.caught_up_at,
    })
}
