//! Retrying and cancelling a whole backlog, in transactions so short that intake goes on.

use std::ops::Range;

use beacon_relay_channel::options::Period;
use beacon_relay_client::api::{
    Actor, CancelOrder, Changed, ChangedCount,
    DeliveryState::{self, Failed, Held, Pending},
};
use beacon_relay_protocol::{canonical_agent_id, time::plus};

use super::Deed;
use crate::{
    relay::{Refusal, Relay, ledger::Ledger, notices},
    store::{
        Db, Result,
        backlog::{Backlog, Brief, Filter},
        controls::StoredAction,
    },
};

pub const CANCELLED: &str = "cancelled by the operator";
const CANCELLED_TOO_LATE: &str =
    "cancelled by the operator after an attempt that may have been posted";

const RETRIED_PER_WRITE: u32 = 256;
/// Of each channel and state.
const CANCELLED_PER_WRITE: u32 = 1000;
const BEACONS_NAMED: usize = 100;
/// More would only push everything else out of the events that subscribers can resume from.
const CANCELLATIONS_ANNOUNCED: u64 = 1000;

impl Relay {
    /// Queues again all that failed, on one channel or on all.
    pub async fn retry(&self, channel: Option<String>, actor: &Actor) -> Result<Changed, Refusal> {
        let backlogs = self.backlogs(&[Failed], channel.as_deref()).await?;
        let mut sweep = Sweep::new(actor, Deed { channel, ..Deed::new("retry") });
        for backlog in backlogs {
            let mut after = Some(0);
            while let Some(id) = after {
                let backlog = backlog.clone();
                let batch = self.write(move |ledger| {
                    let last = sweep.retry_after(ledger, &backlog, id)?;
                    Ok((sweep, last))
                });
                (sweep, after) = batch.await?;
            }
        }
        Ok(sweep.changed)
    }

    /// Declines what is held, pending or failed now. Notices are left unless their lane is named.
    pub async fn cancel(&self, order: &CancelOrder, actor: &Actor) -> Result<Changed, Refusal> {
        let (filter, channel, dry_run) =
            (self.filter(order)?, order.channel.clone(), order.dry_run);
        let mut backlogs = self.backlogs(&[Held, Pending, Failed], channel.as_deref()).await?;
        backlogs.retain(|backlog| channel.is_some() || !notices::is_lane(&backlog.channel));
        let deed = Deed { channel, detail: described(order), ..Deed::new("cancel") };
        let mut sweep = Sweep::new(actor, deed);
        // Newest first, since what waits for a delivery would be let go when that is cancelled.
        let mut end = self.store.read(|db| db.head()).await?.last_delivery + 1;
        while end > 0 {
            let (backlogs, filter) = (backlogs.clone(), filter.clone());
            (sweep, end) = if dry_run {
                let count = self.store.read(move |db| {
                    let ids = batch_below(db, &backlogs, end)?;
                    for backlog in &backlogs {
                        sweep.count(db, backlog, &db.matching(backlog, &ids, &filter)?)?;
                    }
                    Ok((sweep, ids.start))
                });
                count.await?
            } else {
                let cancel = self.write(move |ledger| {
                    let ids = batch_below(**ledger.tx, &backlogs, end)?;
                    sweep.cancel(ledger, &backlogs, &ids, &filter)?;
                    Ok((sweep, ids.start))
                });
                cancel.await?
            };
        }
        Ok(sweep.changed)
    }

    fn filter(&self, order: &CancelOrder) -> Result<Filter, Refusal> {
        let refuse = |detail: String| Refusal::new(400, "bad_query", detail);
        let CancelOrder { agent, channel, older_than, all, .. } = order;
        match (*all, agent.is_some() || channel.is_some() || older_than.is_some()) {
            (false, false) => Err("give agent, channel or older_than, or else all"),
            (true, true) => Err("all goes with no other filter"),
            _ => Ok(()),
        }
        .map_err(|detail| refuse(detail.into()))?;
        let age = older_than.as_deref().map(str::parse::<Period>).transpose();
        let age = age.map_err(|cause| refuse(format!("older_than {cause}")))?;
        Ok(Filter {
            agent_id: agent.as_deref().map(|id| canonical_agent_id(id.trim()).into_owned()),
            received_by: age.map(|age| plus(self.clock().now(), -age.0)),
        })
    }

    async fn backlogs(
        &self,
        states: &'static [DeliveryState],
        only: Option<&str>,
    ) -> Result<Vec<Backlog>, Refusal> {
        let each = move |db: Db<'_>| states.iter().map(|it| db.backlogs(*it)).collect();
        let by_state: Vec<Vec<Backlog>> = self.store.read(each).await?;
        let known =
            self.known_channels(only, by_state.concat().into_iter().map(|it| it.channel))?;
        // A backlog that is empty now may fill from another state while the sweep runs.
        let chosen = known.iter().filter(|name| only.is_none_or(|only| only == name.as_str()));
        let in_states = |channel: &String| -> Vec<Backlog> {
            states.iter().map(|&state| Backlog { channel: channel.clone(), state }).collect()
        };
        Ok(chosen.flat_map(in_states).collect())
    }
}

fn described(order: &CancelOrder) -> Option<String> {
    let agent = order.agent.as_ref().map(|id| format!("agent {id}"));
    let age = order.older_than.as_ref().map(|age| format!("older than {age}"));
    let parts: Vec<String> = agent.into_iter().chain(age).collect();
    (!parts.is_empty()).then(|| parts.join(", "))
}

/// The ids just below `end`, as far down as no backlog has more than a batch among them.
fn batch_below(db: Db<'_>, backlogs: &[Backlog], end: i64) -> Result<Range<i64>> {
    let mut start = 0;
    for backlog in backlogs {
        start = start.max(db.start_of_last(backlog, CANCELLED_PER_WRITE, end)?.unwrap_or(0));
    }
    Ok(start..end)
}

/// What one action has changed so far, across its transactions.
struct Sweep {
    actor: Actor,
    deed: Deed,
    recorded: Option<StoredAction>,
    changed: Changed,
}

impl Sweep {
    fn new(actor: &Actor, deed: Deed) -> Self {
        Self { actor: actor.clone(), deed, recorded: None, changed: Changed::default() }
    }

    /// Returns the last id that it retried.
    fn retry_after(
        &mut self,
        ledger: &mut Ledger<'_, '_>,
        backlog: &Backlog,
        id: i64,
    ) -> Result<Option<i64>> {
        let mut failed = ledger.tx.backlog_after(backlog, id, RETRIED_PER_WRITE)?;
        failed.iter_mut().try_for_each(|delivery| ledger.requeue(delivery))?;
        self.count(**ledger.tx, backlog, &failed.iter().map(Brief::from).collect::<Vec<_>>())?;
        self.record(ledger)?;
        Ok(failed.last().map(|last| last.id))
    }

    fn cancel(
        &mut self,
        ledger: &mut Ledger<'_, '_>,
        backlogs: &[Backlog],
        ids: &Range<i64>,
        filter: &Filter,
    ) -> Result<()> {
        for backlog in backlogs {
            let causes = [CANCELLED, CANCELLED_TOO_LATE];
            let cancelled = ledger.tx.decline_matching(backlog, ids, filter, causes, ledger.now)?;
            let room = CANCELLATIONS_ANNOUNCED.saturating_sub(self.changed.total);
            for brief in cancelled.iter().take(room as usize) {
                let delivery = ledger.tx.delivery(brief.id)?;
                ledger.announce_state(&delivery)?;
            }
            self.count(**ledger.tx, backlog, &cancelled)?;
        }
        for id in ledger.tx.declined_and_awaited(ids)? {
            ledger.move_those_waiting_for(id)?;
        }
        self.record(ledger)
    }

    fn count(&mut self, db: Db<'_>, backlog: &Backlog, deliveries: &[Brief]) -> Result<()> {
        let Changed { total, counts, beacon_ids, maybe_posted } = &mut self.changed;
        for delivery in deliveries {
            *total += 1;
            *maybe_posted += u64::from(delivery.unsure);
            let is_its = |it: &&mut ChangedCount| {
                it.document == delivery.kind && it.channel == backlog.channel
            };
            match counts.iter_mut().find(is_its) {
                Some(known) => known.count += 1,
                None => counts.push(ChangedCount {
                    channel: backlog.channel.clone(),
                    document: delivery.kind,
                    count: 1,
                }),
            }
            if let Some(seq) = delivery.record.filter(|_| beacon_ids.len() < BEACONS_NAMED) {
                let id = db.record(seq)?.beacon_id;
                if !beacon_ids.contains(&id) {
                    beacon_ids.push(id);
                }
            }
        }
        Ok(())
    }

    /// Keeps the record true, should the sweep end after this transaction.
    fn record(&mut self, ledger: &mut Ledger<'_, '_>) -> Result<()> {
        let deliveries = self.changed.total;
        match &mut self.recorded {
            Some(row) if row.deliveries < deliveries => {
                row.deliveries = deliveries;
                row.update(ledger.tx)?;
            }
            None if deliveries > 0 => {
                let deed = Deed { deliveries, ..self.deed.clone() };
                self.recorded = Some(ledger.note_action(&self.actor, deed)?);
            }
            _ => {}
        }
        Ok(())
    }
}
