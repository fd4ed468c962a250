//! One run of a mirror. It keeps cursors of its own and sends through the outbox, so a run that is
//! killed resumes, and the outbox's promise of one post holds.

use std::{collections::HashSet, sync::Arc};

use anyhow::{Result, anyhow, bail};
use beacon_relay_channel::{ChannelError, Fault, Progress};
use beacon_relay_client::api::{DeliveryState, MirrorOrder, MirrorReport};
use beacon_relay_protocol::DocumentKind;
use jiff::SignedDuration;
use tokio::sync::watch;

use super::{
    Channel, Relay,
    hearing::Tally,
    ledger::{self, Fate},
    lines::RECORDS_PER_WRITE,
    watch::Watcher,
    workers,
};
use crate::{
    config::{Mirror, RELAY},
    store::{self, Topic, readers::Reading},
};

/// Failures in a row before a run gives up reading.
const READ_TRIES: u32 = 5;
/// A run gives up when its target has been failing this long. What is queued stays queued.
const PATIENCE: SignedDuration = SignedDuration::from_mins(2);

pub(super) type Reports = watch::Sender<MirrorReport>;

impl Relay {
    /// Runs a mirror once, and keeps `reports` up to date. The target's outbox must be running.
    pub async fn mirror(&self, order: &MirrorOrder, reports: &Reports) {
        let result = self.try_mirror(order, reports).await;
        reports.send_modify(|report| {
            (report.done, report.error) = (result.is_ok(), result.err().map(|it| format!("{it:#}")))
        });
    }

    async fn try_mirror(&self, order: &MirrorOrder, reports: &Reports) -> Result<()> {
        let mirror = Arc::new(Mirror {
            from: vec![order.from.clone()],
            to: vec![order.to.clone()],
            copy: order.copy,
        });
        self.settings.check_mirror(&mirror)?;
        if order.from == order.to {
            bail!("a mirror needs two different ends");
        }
        let (source, target) =
            (self.settings.channel(&order.from), self.settings.channel(&order.to));
        if order.dry_run {
            return self.estimate_mirror(order.copy, source, target, reports).await;
        }
        if let Some(target) = target.filter(|target| target.abilities.listens) {
            self.read_for_mirror(target, &mirror, &Reports::default()).await?;
        }
        let backlog =
            |target: Arc<Channel>| self.store.read(move |db| mirrored_counts(db, &target.name));
        let before = match target {
            Some(target) => backlog(target.clone()).await?,
            None => Counts::default(),
        };
        let tally = match source {
            Some(source) => self.read_for_mirror(source, &mirror, reports).await?,
            None => self.copy_own_records(&mirror, reports).await?,
        };
        let Some(target) = target else {
            reports.send_modify(|report| (report.copied, report.waiting) = (tally.queued, 0));
            return Ok(());
        };
        self.await_outbox(
            target,
            move |db, name| {
                let now = mirrored_counts(db, name)?;
                Ok((now.pending == 0, Some(now.since(before))))
            },
            reports,
        )
        .await?;
        self.account_for_mirror(target, reports).await
    }

    async fn read_for_mirror(
        &self,
        channel: &Channel,
        mirror: &Arc<Mirror>,
        reports: &Reports,
    ) -> Result<Tally> {
        let reader =
            format!("{} for {} to {}, {}", channel.name, mirror.from[0], mirror.to[0], mirror.copy);
        let (name, channel_name) = (reader.clone(), channel.name.clone());
        let begin = self.write(move |ledger| {
            let place = ledger.tx.reading(&channel_name)?.map(|it| it.place).unwrap_or_default();
            let fresh = Reading { place, ..Reading::new(&name, ledger.now) };
            match ledger.tx.reading(&name)? {
                // Only an unfinished run is resumed; what a finished one skipped may be wanted now.
                Some(known) if known.caught_up_at.is_none() && known.place == fresh.place => Ok(()),
                Some(_) => fresh.update(ledger.tx),
                None => fresh.insert(ledger.tx),
            }
        });
        begin.await?;
        let watcher = Watcher::new(self, &self.settings.second_instance(channel)?);
        let mut watcher = watcher
            .ok_or_else(|| anyhow!("{} cannot be read", channel.name))?
            .for_mirror(reader, mirror.clone());
        let mut failures = 0;
        loop {
            let read = watcher.read_page(false).await?;
            reports.send_modify(|report| watcher.tally.show_in(report));
            match read {
                Ok(Progress::More) => failures = 0,
                Ok(_) => return Ok(watcher.tally),
                Err(error) => self.pause_after_failed_read(channel, error, &mut failures).await?,
            }
        }
    }

    pub(super) async fn pause_after_failed_read(
        &self,
        channel: &Channel,
        error: ChannelError,
        failures: &mut u32,
    ) -> Result<()> {
        *failures += 1;
        match error.fault {
            Fault::WaitUntil(deadline) => self.clock().sleep_until(deadline).await,
            Fault::Retry | Fault::Unknown if *failures < READ_TRIES => {
                self.clock().sleep(workers::pause_after(*failures, PATIENCE)).await
            }
            _ => bail!("cannot read {}: {error}", channel.name),
        }
        Ok(())
    }

    async fn copy_own_records(&self, mirror: &Arc<Mirror>, reports: &Reports) -> Result<Tally> {
        let mut tally = Tally::default();
        for kind in [DocumentKind::Beacon, DocumentKind::Echo] {
            let mut after = Some(0);
            while let Some(seq) = after {
                let mirror = mirror.clone();
                let fates: Vec<(i64, Fate)> = self
                    .write(move |ledger| {
                        let rows =
                            ledger.tx.records_of_kind_after(kind, seq, RECORDS_PER_WRITE as u32)?;
                        rows.into_iter()
                            .map(|row| Ok((row.seq, ledger.copy_stored(row, &mirror)?)))
                            .collect()
                    })
                    .await?;
                after = fates.last().map(|(seq, _)| *seq);
                fates.into_iter().for_each(|(_, fate)| tally.count(fate));
                reports.send_modify(|report| tally.show_in(report));
            }
        }
        Ok(tally)
    }

    /// Waits until `look` says that the outbox is done, or the target has failed for too long.
    async fn await_outbox(
        &self,
        target: &Arc<Channel>,
        look: impl Fn(store::Db<'_>, &str) -> store::Result<(bool, Option<Counts>)>
        + Clone
        + Send
        + 'static,
        reports: &Reports,
    ) -> Result<()> {
        let mut changes = self.store.signals.subscribe(Topic::Sent(target.name.clone()));
        let mut healthy_at = self.clock().now();
        loop {
            let (look, name) = (look.clone(), target.name.clone());
            let (is_done, counts) = self.store.read(move |db| look(db, &name)).await?;
            if let Some(counts) = counts {
                reports.send_modify(|report| counts.show_in(report));
            }
            if is_done {
                return Ok(());
            }
            let (now, failure) = (self.clock().now(), target.health().sending.clone());
            match failure {
                Some(error) if now.duration_since(healthy_at) > PATIENCE => {
                    bail!("cannot write to {}: {error}", target.name)
                }
                Some(_) => {}
                None => healthy_at = now,
            }
            tokio::select! {
                _ = changes.changed() => {}
                () = self.clock().sleep(SignedDuration::from_secs(1)) => {}
            }
        }
    }

    /// Ends a run with the manifests of what it copied, and a checkpoint.
    async fn account_for_mirror(&self, target: &Arc<Channel>, reports: &Reports) -> Result<()> {
        let mut accounts: HashSet<i64> =
            self.queue_accounts(target, false).await?.into_iter().collect();
        let name = target.name.clone();
        // A run that was killed may have left some unsent.
        accounts.extend(self.store.read(move |db| db.pending_accounts(&name)).await?);
        let mut accounts: Vec<i64> = accounts.into_iter().collect();
        accounts.sort_unstable();
        for id in accounts {
            self.await_outbox(
                target,
                move |db, _| Ok((db.delivery(id)?.state != DeliveryState::Pending, None)),
                reports,
            )
            .await?;
            let delivery = self.store.read(move |db| db.delivery(id)).await?;
            let Some(address) = delivery.address else {
                bail!(
                    "{} refused the {}: {}",
                    target.name,
                    delivery.kind,
                    delivery.last_error.unwrap_or_default()
                );
            };
            reports.send_modify(|report| report.accounts.push(address));
        }
        Ok(())
    }

    /// Queues the manifests that are owed, then a checkpoint if there were any or `always` is set.
    async fn queue_accounts(&self, target: &Arc<Channel>, always: bool) -> store::Result<Vec<i64>> {
        let mut queued = vec![];
        loop {
            let (channel, had_manifest) = (target.clone(), !queued.is_empty());
            let next = self.write(move |ledger| match ledger.manifest_on(&channel)? {
                Some(manifest) => Ok((Some(manifest), false)),
                None if had_manifest || always => Ok((ledger.checkpoint_on(&channel)?, true)),
                None => Ok((None, true)),
            });
            let (delivery, is_last) = next.await?;
            queued.extend(delivery.map(|delivery| delivery.id));
            if is_last {
                return Ok(queued);
            }
        }
    }

    /// At intervals: a checkpoint to each archive, and manifests to each running mirror's target.
    pub(super) async fn account_for_log(&self) -> store::Result<()> {
        for channel in &self.settings.channels {
            if channel.is_archive()
                || self.settings.config.mirrors.iter().any(|it| it.to.contains(&channel.name))
            {
                self.queue_accounts(channel, channel.is_archive()).await?;
            }
        }
        Ok(())
    }
}

impl ledger::Ledger<'_, '_> {
    fn copy_stored(
        &mut self,
        mut row: store::records::Stored,
        mirror: &Mirror,
    ) -> store::Result<Fate> {
        if mirror.to[0] != RELAY && ledger::wanted(mirror.copy, &row).is_ok() {
            self.make_permanent(&mut row)?;
        }
        let beacons = self.tx.beacons_with_id(row.beacon_id)?;
        let beacon =
            if row.kind == DocumentKind::Beacon { Some(&row) } else { ledger::leader(&beacons) };
        self.copy(&row, beacon, mirror.copy, &mirror.to[0])
    }
}

/// Mirrored copies for one target that no manifest lists yet.
#[derive(Clone, Copy, Default)]
struct Counts {
    pending: u64,
    arrived: u64,
    refused: u64,
}

fn mirrored_counts(db: store::Db<'_>, target: &str) -> store::Result<Counts> {
    let count = |state: DeliveryState| db.count_mirrored(target, state);
    let arrived = count(DeliveryState::Sent)? + count(DeliveryState::Confirmed)?;
    Ok(Counts {
        pending: db.count_mirrored_under_way(target)?,
        arrived,
        refused: count(DeliveryState::Failed)?,
    })
}

impl Counts {
    fn since(self, before: Self) -> Self {
        Self {
            arrived: self.arrived.saturating_sub(before.arrived),
            refused: self.refused.saturating_sub(before.refused),
            ..self
        }
    }

    fn show_in(self, report: &mut MirrorReport) {
        (report.waiting, report.copied) = (self.pending, self.arrived);
        if self.refused > 0 {
            report.skipped.insert("refused by the service in this run".into(), self.refused);
        }
    }
}

impl Tally {
    pub(super) fn show_in(&self, report: &mut MirrorReport) {
        (report.read, report.waiting, report.held) = (self.read, self.queued, self.held);
        report.skipped =
            self.skipped.iter().map(|(cause, count)| ((*cause).to_owned(), *count)).collect();
    }
}
