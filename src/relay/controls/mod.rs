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
use beacon_relay_protocol::{DocumentKind, HandIn};
pub use deciding::Decision;
pub use pausing::Pauses;
pub use sweeping::CANCELLED;

use super::{
    Channel, Refusal, Relay, checked::Checked, compute, ledger::Arrival, lines::RECORDS_PER_WRITE,
};
use crate::{
    config::ConfigFile,
    store::{Result, Topic, records::Stored},
};

impl Relay {
    /// The feed, the channels, then whoever is sent notices.
    fn channels_and_lanes(&self) -> Vec<Arc<Channel>> {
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

    /// Reads the listed agents from the configuration file again. Nothing else in it is applied.
    pub async fn reload_agents(&self) -> Result<(), Refusal> {
        let listing =
            ConfigFile::load(self.config_file.path()).and_then(|file| file.listing(&self.data_dir));
        let listing = listing
            .map_err(|error| Refusal::new(409, "bad_configuration", format!("{error:#}")))?;
        self.listing.send_replace(Arc::new(listing));
        Ok(self.judge_newly_listed().await?)
    }

    /// Judges again what listed agents signed while they were strangers.
    pub(super) async fn judge_newly_listed(&self) -> Result<()> {
        let listing = self.listing();
        let agents: Vec<String> = listing.agents.keys().cloned().collect();
        let with_records = self.store.read(move |db| {
            let has_records = |agent: String| {
                db.unlisted_records(&agent, 0, 1).map(|it| it.first().and(Some(agent))).transpose()
            };
            agents.into_iter().filter_map(has_records).collect::<Result<Vec<_>>>()
        });
        for agent in with_records.await? {
            let mut after = 0;
            loop {
                let (agent, listing) = (agent.clone(), listing.clone());
                let rows = self
                    .store
                    .read(move |db| db.unlisted_records(&agent, after, RECORDS_PER_WRITE as u32))
                    .await?;
                let Some(last) = rows.last() else { break };
                after = last.seq;
                let check = move |row: Stored| {
                    let hand_in = HandIn { record: row.record().ok()?, document: row.document };
                    Some(Checked::whole(hand_in, &listing.keyring, row.recorded_at))
                        .filter(|it| it.verdict.is_ok())
                };
                let mut verified: Vec<Checked> =
                    compute(move || rows.into_iter().filter_map(check).collect()).await;
                verified.sort_by_key(|checked| checked.record.kind() == DocumentKind::Echo);
                self.write(|ledger| {
                    verified
                        .into_iter()
                        .try_for_each(|it| ledger.record(it, &Arrival::Listed).map(drop))
                })
                .await?;
            }
        }
        Ok(())
    }
}
