//! What the operator does to a running relay.
//!
//! - `deciding`: approving, rejecting and retrying one beacon.
//! - `pausing`: stopping and resuming channels.
//! - `sweeping`: retrying and cancelling whole backlogs.
//! - `actions`: the record of who did these.
//! - `status`: what the operator sees of them.

mod actions;
mod deciding;
mod pausing;
mod status;
mod sweeping;

use std::{collections::BTreeSet, sync::Arc};

pub use actions::Deed;
use beacon_relay_channel::options;
pub use deciding::Decision;
pub use pausing::Pauses;
pub use sweeping::CANCELLED;

use super::{Channel, Refusal, Relay};
use crate::store::Topic;

impl Relay {
    /// The feed, the channels, then whoever is sent notices.
    pub(super) fn channels_and_lanes(&self) -> Vec<Arc<Channel>> {
        self.settings.channels.iter().cloned().chain(self.notice_channels()).collect()
    }

    /// The names in the configuration, with those that only the store still has. Fails if the one
    /// that the operator gave is not among them.
    fn known_channels(
        &self,
        given: Option<&str>,
        stored: impl IntoIterator<Item = String>,
    ) -> Result<BTreeSet<String>, Refusal> {
        let configured = self.channels_and_lanes().into_iter().map(|it| it.name.clone());
        let known: BTreeSet<String> = configured.chain(stored).collect();
        let Some(name) = given.filter(|name| !known.contains(*name)) else { return Ok(known) };
        let suggestion = options::suggestion(name, known.iter().map(String::as_str));
        Err(Refusal::new(404, "not_found", format!("no channel is named {name:?}; {suggestion}")))
    }

    /// Reads a channel's whole history again. What is already stored stays as it is.
    pub async fn rescan(&self, name: &str) -> Result<(), Refusal> {
        let channel = self
            .settings
            .named_channel(name)
            .map_err(|detail| Refusal::new(404, "not_found", detail))?;
        if !channel.abilities.listens {
            return Err(Refusal::new(409, "not_readable", format!("{name} cannot be read")));
        }
        let name = name.to_owned();
        let rewind = self.store.write(move |tx| {
            if let Some(mut reading) = tx.reading(&name)? {
                reading.rewind();
                reading.update(tx)?;
            }
            tx.signal(Topic::Rescan(name));
            Ok(())
        });
        Ok(rewind.await?)
    }
}
