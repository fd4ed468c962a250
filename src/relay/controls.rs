//! What the operator does to a running relay.

use std::sync::Arc;

use beacon_relay_client::api::{self, ChannelStatus, DeliveryState, Status};
use beacon_relay_protocol::{DocumentKind, HandIn, log};

use super::{
    Refusal, Relay, checked::Checked, compute, ledger::Arrival, lines::RECORDS_PER_WRITE, views,
};
use crate::{
    config::ConfigFile,
    store::{Result, Topic, records::Stored},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Releases what is held.
    Approve,
    /// Declines what is held.
    Reject,
    /// Queues again what failed.
    Retry,
}

impl Relay {
    /// Applies to a beacon, its replies and its notices, on one channel or all. Returns the deliveries that
    /// it applied to, as they are now.
    pub async fn decide(
        &self,
        id: &str,
        decision: Decision,
        channel: Option<String>,
    ) -> Result<Vec<api::Delivery>, Refusal> {
        let unknown = |detail: String| Refusal::new(404, "not_found", detail);
        channel
            .as_deref()
            .map(|name| self.settings.named_channel(name))
            .transpose()
            .map_err(unknown)?;
        let prefix = id.to_owned();
        let id = self.read(move |db, _| views::resolve(db, &prefix)).await?;
        let from =
            if decision == Decision::Retry { DeliveryState::Failed } else { DeliveryState::Held };
        let decided = self.write(move |ledger| {
            let mut chosen = ledger.tx.thread_deliveries(id)?;
            for beacon in ledger.tx.beacons_with_id(id)? {
                let about = ledger.tx.deliveries_of(beacon.seq)?.into_iter();
                chosen.extend(about.filter(|it| it.kind == DocumentKind::Notice));
            }
            chosen.retain(|it| {
                it.state == from && channel.as_ref().is_none_or(|name| *name == it.channel)
            });
            for listed in &chosen {
                // An earlier one may have taken this one with it.
                let mut delivery = ledger.tx.delivery(listed.id)?;
                match decision {
                    _ if delivery.state != from => {}
                    Decision::Reject => {
                        ledger.finish(&mut delivery, DeliveryState::Declined, None)?
                    }
                    Decision::Approve | Decision::Retry => ledger.release(&mut delivery)?,
                }
            }
            let now: Result<Vec<_>> =
                chosen.iter().map(|it| Ok((&ledger.tx.delivery(it.id)?).into())).collect();
            Ok((ledger.tx.knows_id(id)?, now?))
        });
        match decided.await? {
            (false, _) => Err(views::not_found()),
            (true, deliveries) => {
                tracing::info!(beacon = %id, deliveries = deliveries.len(), "the operator decided: {decision:?}");
                Ok(deliveries)
            }
        }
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

    pub async fn status(&self) -> Result<Status, Refusal> {
        let (settings, agents) = (self.settings.clone(), self.listing().agents.len());
        let channels: Vec<_> =
            settings.channels.iter().cloned().chain(self.notice_channels()).collect();
        let storage_error = self.store.check().await.err().map(|error| error.to_string());
        self.read(move |db, _| {
            let channels = channels.iter().map(|channel| {
                let health = channel.health().clone();
                let last_error = health.sending.or(health.listening);
                Ok(ChannelStatus {
                    name: channel.name.clone(),
                    kind: channel.kind.clone(),
                    publish: channel.policy.publish,
                    trust: (channel.abilities.listens || channel.is_feed())
                        .then_some(channel.policy.trust),
                    held: db.count_unfinished(&channel.name, DeliveryState::Held)?,
                    pending: db.count_unfinished(&channel.name, DeliveryState::Pending)?,
                    failed: db.count_unfinished(&channel.name, DeliveryState::Failed)?,
                    healthy: last_error.is_none(),
                    last_error,
                    caught_up_at: health.caught_up_at,
                })
            });
            let (checkpoint, node_key) = (db.checkpoint()?, settings.node_key.public_key());
            Ok(Status {
                version: env!("CARGO_PKG_VERSION").into(),
                node_key: node_key.to_string(),
                checkpoint: checkpoint.sign(&settings.node_key),
                checkpoint_key: log::verifier_key(&node_key),
                log_size: checkpoint.size,
                kept_aside: db.aside_count()? + db.reject_count()?,
                agents,
                storage_error,
                channels: channels.collect::<Result<_>>()?,
            })
        })
        .await
    }
}
