//! Follows a run's deliveries through the outbox. When a run gives up, they stay queued.

use std::{sync::Arc, time::Duration};

use anyhow::{Result, bail};
use beacon_relay_client::api::DeliveryState;
use beacon_relay_protocol::{DocumentKind, time::plus};
use jiff::{SignedDuration, Timestamp};

use super::{Reports, Tally};
use crate::{
    relay::{
        Channel, Relay,
        controls::Pauses,
        ledger::{self, Fate},
        lines::RECORDS_PER_WRITE,
        notices::CONTACT_LANES,
    },
    store::{self, Db, deliveries::Delivery},
};

/// A run gives up when its target has been failing this long, or will not be tried for longer.
const PATIENCE: SignedDuration = SignedDuration::from_mins(3);
/// Only paces the looks at the store, so it is not on the relay's clock.
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);
const NOTICE_GRACE: Duration = Duration::from_secs(5);

impl Relay {
    /// The copies that are still queued for `target`. This run finishes them, so it counts them.
    pub(super) async fn left_by_earlier_runs(&self, target: &Channel) -> store::Result<Tally> {
        let name = target.name.clone();
        let records = self.store.read(move |db| db.mirrored_under_way(&name)).await?;
        let mut tally = Tally::default();
        records.into_iter().for_each(|record| tally.count(record, Fate::Queued));
        Ok(tally)
    }

    pub(super) async fn await_copies(
        &self,
        target: &Arc<Channel>,
        mut tally: Tally,
        reports: &Reports,
    ) -> Result<()> {
        let mut result = Ok(());
        for records in tally.records_with(Fate::Queued).chunks(RECORDS_PER_WRITE) {
            let (mut queued, mut healthy_at) = (records.to_vec(), self.clock().now());
            loop {
                let name = target.name.clone();
                let (fates, pending) = self.store.read(move |db| look(db, &name, queued)).await?;
                tally.revise(fates);
                reports.send_modify(|report| tally.show_in(report));
                if pending.is_empty() || result.is_err() {
                    break;
                }
                result = self.bear_with(target, &pending, &mut healthy_at).await;
                queued = pending.iter().filter_map(|delivery| delivery.record).collect();
            }
        }
        result
    }

    /// Returns the delivery once it is no longer pending.
    pub(super) async fn await_delivery(&self, target: &Channel, id: i64) -> Result<Delivery> {
        let mut healthy_at = self.clock().now();
        loop {
            let delivery = self.store.read(move |db| db.delivery(id)).await?;
            if delivery.state != DeliveryState::Pending {
                return Ok(delivery);
            }
            self.bear_with(target, &[delivery], &mut healthy_at).await?;
        }
    }

    /// Pauses before the next look, or says why `pending` is not worth waiting for.
    async fn bear_with(
        &self,
        target: &Channel,
        pending: &[Delivery],
        healthy_at: &mut Timestamp,
    ) -> Result<()> {
        self.refuse_if_paused(target).await?;
        let (now, failure) = (self.clock().now(), target.health().sending.clone());
        if failure.is_none() {
            *healthy_at = now;
        }
        let failing = failure.filter(|_| now.duration_since(*healthy_at) > PATIENCE);
        let put_off = pending.iter().find_map(|it| {
            let wake_at = it.wake_at.filter(|time| *time > plus(now, PATIENCE))?;
            Some(format!("{}; the next try is due at {wake_at:.0}", it.last_error.as_ref()?))
        });
        if let Some(cause) = put_off.or(failing) {
            _ = tokio::time::timeout(NOTICE_GRACE, self.await_notices()).await;
            bail!("cannot write to {}: {cause}; run the mirror again to resume", target.name);
        }
        tokio::time::sleep(BETWEEN_LOOKS).await;
        Ok(())
    }

    pub(super) async fn refuse_if_paused(&self, target: &Channel) -> Result<()> {
        let name = &target.name;
        if self.store.read(Pauses::read).await?.covers(name) {
            bail!("{name} is paused; `beacon-relay resume {name}`, then run the mirror again");
        }
        Ok(())
    }

    /// The process may end with the run, and the contact should hear of missing funds first.
    async fn await_notices(&self) -> store::Result<()> {
        for lane in CONTACT_LANES {
            while self.store.read(|db| db.oldest_pending(lane)).await?.is_some() {
                tokio::time::sleep(BETWEEN_LOOKS).await;
            }
        }
        Ok(())
    }
}

type Settled = Vec<(i64, Fate)>;

/// The fates of those `records` that have one by now, and the deliveries of the others.
fn look(db: Db<'_>, target: &str, records: Vec<i64>) -> store::Result<(Settled, Vec<Delivery>)> {
    let (mut settled, mut pending) = (vec![], vec![]);
    for record in records {
        let copy = match db.delivery_of(record, target, DocumentKind::Beacon)? {
            None => db.delivery_of(record, target, DocumentKind::Echo)?,
            beacon => beacon,
        };
        let Some(copy) = copy else { continue };
        match ledger::fate_of(db, &copy)? {
            Fate::Queued => pending.push(copy),
            Fate::ALREADY_THERE if copy.attempts > 0 || copy.feed_position.is_some() => {
                settled.push((record, Fate::Copied))
            }
            fate => settled.push((record, fate)),
        }
    }
    Ok((settled, pending))
}
