//! One run of a mirror. It keeps cursors of its own and sends through the outbox, so a run that is
//! killed resumes, and the outbox's promise of one post holds.
//!
//! - `reading`: queues what the source holds.
//! - `waiting`: follows the outbox until that has arrived.
//! - `accounts`: the manifests and the checkpoint that end a run.
//! - `estimate`: the dry run.
//! - `tally`: what became of each record.

mod accounts;
mod estimate;
mod reading;
mod tally;
mod waiting;

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use beacon_relay_client::api::{MirrorOrder, MirrorReport};
use tokio::sync::watch;

use self::tally::Tally;
use super::Relay;
use crate::config::Mirror;

type Reports = watch::Sender<MirrorReport>;

/// A mirror while it reads one of its ends.
pub(super) struct Run {
    pub mirror: Arc<Mirror>,
    pub tally: Tally,
}

impl Relay {
    /// Runs a mirror once, and keeps `reports` up to date. The target's outbox must be running.
    pub async fn mirror(&self, order: &MirrorOrder, reports: &Reports) {
        let relay = self.current();
        let retired = |name: &String| {
            let channel = relay.settings.channel(name);
            channel.map(|it| it.retired.clone()).unwrap_or_default().cancelled_owned()
        };
        let changed =
            |name| Err(anyhow!("a reload changed {name}; run the mirror again to resume"));
        let result = tokio::select! {
            biased;
            () = retired(&order.from) => changed(&order.from),
            () = retired(&order.to) => changed(&order.to),
            result = relay.try_mirror(order, reports) => result,
        };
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
        if let Err(error) = self.settings.check_mirror(&mirror) {
            bail!("--{}: {}", error.key, error.problem);
        }
        if order.from == order.to {
            bail!("a mirror needs two different ends");
        }
        let (source, target) =
            (self.settings.channel(&order.from), self.settings.channel(&order.to));
        if order.dry_run {
            return self.estimate_mirror(order.copy, source, target, reports).await;
        }
        let mut tally = Tally::default();
        if let Some(target) = target {
            self.refuse_if_paused(target).await?;
            tally = self.left_by_earlier_runs(target).await?;
            self.learn_what_is_on(target, &mirror).await?;
        }
        let tally = self.queue_copies(source, &mirror, tally, reports).await?;
        let Some(target) = target else { return Ok(()) };
        self.await_copies(target, tally, reports).await?;
        self.account_for_mirror(target, reports).await
    }
}
