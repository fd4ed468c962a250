//! Reads the ends of a mirror, and queues what the target lacks.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use beacon_relay_channel::{ChannelError, Fault, Progress};
use beacon_relay_protocol::DocumentKind;
use jiff::SignedDuration;

use super::{Reports, Run, Tally};
use crate::{
    config::Mirror,
    relay::{
        Channel, Relay,
        ledger::{Fate, Ledger},
        lines::RECORDS_PER_WRITE,
        watch::Watcher,
        workers,
    },
    store::{self, Topic, readings::Reading, records::Stored},
};

/// Failures in a row before a run gives up reading.
const READ_TRIES: u32 = 5;
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(30);

impl Relay {
    /// Reads the target to its end, so that nothing it holds is written again.
    pub(super) async fn learn_what_is_on(
        &self,
        target: &Channel,
        mirror: &Arc<Mirror>,
    ) -> Result<()> {
        if target.abilities.listens {
            self.read_history(target, mirror, Tally::default(), &Reports::default()).await?;
            // The outbox holds copies back until the target has been read, and no watcher may run.
            target.health().caught_up_at.get_or_insert(self.clock().now());
            self.store.signals.send([&Topic::Outbox(target.name.clone())]);
        }
        Ok(())
    }

    /// Without a `source`, from the relay's own records.
    pub(super) async fn queue_copies(
        &self,
        source: Option<&Arc<Channel>>,
        mirror: &Arc<Mirror>,
        tally: Tally,
        reports: &Reports,
    ) -> Result<Tally> {
        let Some(source) = source else {
            return self.queue_own_records(mirror, tally, reports).await;
        };
        let mut tally = self.read_history(source, mirror, tally, reports).await?;
        // A beacon is read before the echoes that escalate it.
        for records in tally.records_with(Fate::NOT_ESCALATED).chunks(RECORDS_PER_WRITE) {
            let records = records.to_vec();
            let rows = move |ledger: &Ledger<'_, '_>| {
                records.into_iter().map(|seq| ledger.tx.record(seq)).collect()
            };
            tally.revise(self.queue_stored(mirror, rows).await?);
        }
        reports.send_modify(|report| tally.show_in(report));
        Ok(tally)
    }

    async fn read_history(
        &self,
        channel: &Channel,
        mirror: &Arc<Mirror>,
        tally: Tally,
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
        let mut watcher =
            watcher.ok_or_else(|| anyhow!("{} cannot be read", channel.name))?.under_cursor(reader);
        let mut run = Run { mirror: mirror.clone(), tally };
        let mut failures = 0;
        loop {
            let read = watcher.read_page(false, Some(&mut run)).await?;
            reports.send_modify(|report| run.tally.show_in(report));
            match read {
                Ok(Progress::More) => failures = 0,
                Ok(_) => return Ok(run.tally),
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
            Fault::WaitUntil(deadline) => {
                tracing::warn!(channel = %channel.name, "waiting until {deadline:.0}: {error}");
                self.clock().sleep_until(deadline).await
            }
            Fault::Retry | Fault::Unknown if *failures < READ_TRIES => {
                self.clock().sleep(workers::pause_after(*failures, LONGEST_PAUSE)).await
            }
            _ => bail!("cannot read {}: {error}", channel.name),
        }
        Ok(())
    }

    async fn queue_own_records(
        &self,
        mirror: &Arc<Mirror>,
        mut tally: Tally,
        reports: &Reports,
    ) -> Result<Tally> {
        for kind in [DocumentKind::Beacon, DocumentKind::Echo] {
            let mut after = Some(0);
            while let Some(seq) = after {
                let rows = move |ledger: &Ledger<'_, '_>| {
                    ledger.tx.records_of_kind_after(kind, seq, RECORDS_PER_WRITE as u32)
                };
                let fates = self.queue_stored(mirror, rows).await?;
                after = fates.last().map(|(seq, _)| *seq);
                fates.into_iter().for_each(|(seq, fate)| tally.count(seq, fate));
                reports.send_modify(|report| tally.show_in(report));
            }
        }
        Ok(tally)
    }

    async fn queue_stored(
        &self,
        mirror: &Arc<Mirror>,
        rows: impl FnOnce(&Ledger<'_, '_>) -> store::Result<Vec<Stored>> + Send + 'static,
    ) -> store::Result<Vec<(i64, Fate)>> {
        let mirror = mirror.clone();
        self.write(move |ledger| {
            let rows = rows(ledger)?.into_iter();
            rows.map(|row| Ok((row.seq, ledger.copy_stored(row, &mirror)?))).collect()
        })
        .await
    }
}
