//! When manifests and checkpoints are written: at the end of a run, and at intervals.

use std::sync::Arc;

use anyhow::{Result, bail};
use beacon_relay_client::api::{DeliveryState, Publish};

use super::Reports;
use crate::{
    relay::{Channel, Relay},
    store,
};

impl Relay {
    /// Ends a run with the manifests of what it copied, and a checkpoint.
    pub(super) async fn account_for_mirror(
        &self,
        target: &Arc<Channel>,
        reports: &Reports,
    ) -> Result<()> {
        let name = target.name.clone();
        // A run that was killed may have left some unsent.
        let mut accounts =
            self.store.read(move |db| db.accounts(&name, DeliveryState::Pending)).await?;
        accounts.extend(self.queue_manifests(target).await?);
        accounts.sort_unstable();
        accounts.dedup();
        for id in accounts {
            let delivery = self.await_delivery(target, id).await?;
            let Some(address) = delivery.address else {
                let cause = delivery.last_error.unwrap_or_default();
                bail!("{} refused the {}: {cause}", target.name, delivery.kind);
            };
            reports.send_modify(|report| report.accounts.push(address));
        }
        Ok(())
    }

    /// At intervals: the manifests that any channel is owed, and a checkpoint to each archive.
    pub(in crate::relay) async fn account_for_log(&self) -> store::Result<()> {
        for channel in self.settings.channels.iter().filter(|it| it.policy.publish != Publish::Off)
        {
            let publishing = channel.clone();
            self.write(move |ledger| ledger.release_accounts(&publishing)).await?;
            self.queue_manifests(channel).await?;
            if channel.is_archive() {
                let channel = channel.clone();
                self.write(move |ledger| ledger.checkpoint_on(&channel)).await?;
            }
        }
        Ok(())
    }

    /// Goes by the last checkpoint that was queued, so that restarts do not put the next one off.
    pub(in crate::relay) async fn first_account_due(&self) -> store::Result<jiff::Timestamp> {
        let (settings, now) = (self.settings.clone(), self.clock().now());
        let read = self.store.read(move |db| {
            let mut oldest = now;
            for channel in settings.channels.iter().filter(|channel| channel.is_archive()) {
                let latest = db.latest_checkpoint(&channel.name)?.map(|it| it.changed_at);
                oldest = latest
                    .or(channel.first_configured_at.get().copied())
                    .map_or(oldest, |it| it.min(oldest));
            }
            Ok(beacon_relay_protocol::time::plus(oldest, settings.config.checkpoint_every))
        });
        read.await
    }

    /// The last manifest and the checkpoint share a transaction, so no kill comes between them.
    async fn queue_manifests(&self, target: &Arc<Channel>) -> store::Result<Vec<i64>> {
        let mut queued = vec![];
        loop {
            let channel = target.clone();
            let next = self.write(move |ledger| {
                let Some(manifest) = ledger.manifest_on(&channel)? else { return Ok(vec![]) };
                let is_last = ledger.unlisted_copies(&channel, 1)?.is_empty();
                let checkpoint = if is_last { ledger.checkpoint_on(&channel)? } else { None };
                Ok([manifest].into_iter().chain(checkpoint).map(|it| it.id).collect())
            });
            match next.await? {
                ids if ids.is_empty() => return Ok(queued),
                ids => queued.extend(ids),
            }
        }
    }
}
