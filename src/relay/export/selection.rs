//! Which records an export holds. They are read in short transactions, so that a slow consumer
//! never holds up the running relay.

use std::collections::BTreeSet;

use beacon_relay_client::api::BeaconQuery;
use beacon_relay_protocol::{DocumentKind, canonical_agent_id, escalation::State};
use jiff::Timestamp;

use crate::{
    relay::ledger,
    store::{Db, Reader, Result, records::Stored},
};

const ROWS_PER_READ: usize = 500;
/// With this many beacons to find, the whole store is walked instead, in flat memory.
const LOOKED_UP_AT_MOST: u32 = 50_000;

/// Chooses beacons; their echoes come with them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub state: Option<State>,
    pub agent: Option<String>,
    pub request_type: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Filter {
    fn takes(&self, db: Db<'_>, row: &Stored, now: Timestamp) -> Result<bool> {
        if row.signer.is_none() && row.log_index.is_none() {
            return Ok(false);
        }
        if *self == Self::default() {
            return Ok(true);
        }
        if row.kind == DocumentKind::Echo {
            return ledger::leader(&db.beacons_with_id(row.beacon_id)?)
                .map_or(Ok(false), |it| self.takes(db, it, now));
        }
        Ok(self.agent.as_deref().is_none_or(|agent| canonical_agent_id(agent) == row.agent_id)
            && (self.request_type.is_none() || self.request_type == row.request_type)
            && self.since.is_none_or(|since| row.signed_at >= since)
            && self.until.is_none_or(|until| row.signed_at < until)
            && (self.state.is_none()
                || self.state == Some(ledger::state_of(row, db.tally(row.seq)?.as_ref(), now))))
    }
}

pub struct Selection<'a> {
    store: &'a Reader,
    filter: &'a Filter,
    now: Timestamp,
    /// The beacons that the filter may take, if an index shows that they are few.
    candidates: Option<Vec<i64>>,
}

impl<'a> Selection<'a> {
    pub fn new(store: &'a Reader, filter: &'a Filter, now: Timestamp) -> Result<Self> {
        let mut candidates = None;
        if *filter != Filter::default() {
            let Filter { state, agent, request_type, since, until } = filter.clone();
            let all = Some(true);
            let query =
                BeaconQuery { state, agent, request_type, since, until, all, ..Default::default() };
            let mut seqs = store.read(|db| db.beacon_seqs(&query, LOOKED_UP_AT_MOST, now))?;
            seqs.sort_unstable();
            candidates = (seqs.len() < LOOKED_UP_AT_MOST as usize).then_some(seqs);
        }
        Ok(Self { store, filter, now, candidates })
    }

    /// Emits the chosen records of one kind, in the order in which they were stored.
    pub fn each<T>(
        &self,
        kind: DocumentKind,
        convert: impl Fn(Db<'_>, &Stored) -> Result<T>,
        mut emit: impl FnMut(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let taken = |db: Db<'_>, rows: Vec<Stored>| {
            let mut page = vec![];
            for row in &rows {
                if self.filter.takes(db, row, self.now)? {
                    page.push(convert(db, row)?);
                }
            }
            Ok(page)
        };
        if let Some(beacons) = &self.candidates {
            let seqs = if kind == DocumentKind::Echo { &self.echoes_of(beacons)? } else { beacons };
            for seqs in seqs.chunks(ROWS_PER_READ) {
                let page = self.store.read(|db| {
                    let kept = seqs.iter().filter_map(|seq| db.record_if_kept(*seq).transpose());
                    taken(db, kept.collect::<Result<_>>()?)
                })?;
                page.into_iter().try_for_each(&mut emit)?;
            }
            return Ok(());
        }
        let mut after = Some(0);
        while let Some(seq) = after {
            let page = self.store.read(|db| {
                let rows = db.records_of_kind_after(kind, seq, ROWS_PER_READ as u32)?;
                after = rows.last().map(|row| row.seq);
                taken(db, rows)
            })?;
            page.into_iter().try_for_each(&mut emit)?;
        }
        Ok(())
    }

    fn echoes_of(&self, beacons: &[i64]) -> Result<Vec<i64>> {
        let mut echoes = BTreeSet::new();
        for seqs in beacons.chunks(ROWS_PER_READ) {
            self.store.read(|db| {
                seqs.iter().try_for_each(|seq| db.echo_seqs(*seq).map(|it| echoes.extend(it)))
            })?;
        }
        Ok(Vec::from_iter(echoes))
    }
}
