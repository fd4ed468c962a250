//! A mirror's dry run: what it would copy, and at what cost. Nothing is stored or sent.

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
};

use anyhow::{Context, Result};
use beacon_relay_channel::{Listen, Outgoing, Progress};
use beacon_relay_client::api::{CopyWhat, Publish, Trust};
use beacon_relay_protocol::{Code, Digest, DocumentKind};
use jiff::Timestamp;
use uuid::Uuid;

use super::{Reports, tally};
use crate::{
    relay::{
        Channel, Relay,
        checked::Checked,
        hearing::Piece,
        ledger::{self, Fate, Standing},
        lines::RECORDS_PER_WRITE,
    },
    store::{self, Db, records::Stored},
};

struct Candidate {
    outgoing: Outgoing,
    signed_at: Timestamp,
    digest: Digest,
    suspect: bool,
    /// The error is why the mirror's `copy` leaves it out.
    wanted: Result<(), &'static str>,
}

/// `None` stands for a document that cannot be read.
type Page = Vec<Option<Candidate>>;

struct Estimate<'a> {
    relay: &'a Relay,
    target: Option<&'a Arc<Channel>>,
    reports: &'a Reports,
    on_target: HashSet<Digest>,
    /// By size, since asking the price of every record would take as long as copying it.
    prices: HashMap<usize, u64>,
}

impl Relay {
    pub(super) async fn estimate_mirror(
        &self,
        what: CopyWhat,
        source: Option<&Arc<Channel>>,
        target: Option<&Arc<Channel>>,
        reports: &Reports,
    ) -> Result<()> {
        let (on_target, prices) = Default::default();
        let mut estimate = Estimate { relay: self, target, reports, on_target, prices };
        if let Some(target) = target.filter(|target| target.abilities.listens) {
            let mut history = History::new(self, target, what)?;
            while let Some(page) = history.next().await? {
                let genuine = page.into_iter().flatten().filter(|it| it.wanted.is_ok());
                estimate.on_target.extend(genuine.map(|it| it.outgoing.key));
            }
        }
        match source {
            Some(source) => {
                let mut history = History::new(self, source, what)?;
                while let Some(page) = history.next().await? {
                    estimate.add(page).await?;
                }
            }
            None => estimate.add_own_records(what).await?,
        }
        if let Some(paid) = estimate.paid_target() {
            reports.send_modify(|it| it.cost_text = Some((paid.abilities.show_cost)(it.cost)));
        }
        Ok(())
    }
}

impl<'a> Estimate<'a> {
    fn paid_target(&self) -> Option<&'a Arc<Channel>> {
        self.target.filter(|target| target.abilities.daily_budget.is_some())
    }

    async fn add_own_records(&mut self, what: CopyWhat) -> Result<()> {
        let mut after = Some(0);
        while let Some(seq) = after {
            let rows = move |db: Db<'_>| db.records_after(seq, RECORDS_PER_WRITE as u32);
            let rows = self.relay.store.read(rows).await?;
            after = rows.last().map(|row| row.seq);
            self.add(rows.into_iter().map(|row| Some(Candidate::stored(row, what))).collect())
                .await?;
        }
        Ok(())
    }

    async fn add(&mut self, page: Page) -> Result<()> {
        let unreadable = page.iter().filter(|it| it.is_none()).count() as u64;
        self.reports.send_modify(|report| tally::add_to(report, Fate::UNREADABLE, unreadable));
        let target = self.target.cloned();
        let judged = self.relay.store.read(move |db| {
            let judge = |it: Candidate| Ok((it.fate(db, target.as_deref())?, it));
            page.into_iter().flatten().map(judge).collect::<store::Result<Vec<_>>>()
        });
        for (mut fate, Candidate { outgoing, wanted, .. }) in judged.await? {
            if wanted.is_ok() && self.on_target.contains(&outgoing.key) {
                fate = Fate::ALREADY_THERE;
            }
            let (bytes, cost) = match fate {
                Fate::Skipped(_) => (0, 0),
                _ => (outgoing.document.len() as u64, self.price(&outgoing).await?),
            };
            self.reports.send_modify(|report| {
                tally::add_to(report, if fate == Fate::Queued { Fate::Copied } else { fate }, 1);
                (report.bytes, report.cost) =
                    (report.bytes + bytes, report.cost.saturating_add(cost));
            });
        }
        Ok(())
    }

    async fn price(&mut self, outgoing: &Outgoing) -> Result<u64> {
        let Some(adapter) = self.paid_target().and_then(|it| it.adapter.as_ref()) else {
            return Ok(0);
        };
        Ok(match self.prices.entry(outgoing.document.len()) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(entry) => {
                *entry.insert(adapter.prepare(outgoing).await.context("cannot ask the price")?.cost)
            }
        })
    }
}

impl Candidate {
    fn stored(row: Stored, what: CopyWhat) -> Self {
        let wanted = ledger::wanted(what, &row);
        let Stored { kind, copy_key, beacon_id, document, signed_at, digest, suspect, .. } = row;
        let outgoing = outgoing(kind, copy_key, beacon_id, document);
        Self { outgoing, signed_at, digest, suspect, wanted }
    }

    fn heard(checked: Checked, what: CopyWhat, trust: Trust) -> Self {
        let Checked { record, copy_key, document, digest, verdict, suspect, .. } = checked;
        let standing = match verdict {
            Ok(verified) => Standing::Verified {
                trusted: trust >= if verified.listed { Trust::Listed } else { Trust::Anyone },
            },
            Err(flaw) if flaw.code == Code::UnknownKey => Standing::UnknownKey,
            Err(_) => Standing::Invalid,
        };
        let outgoing = outgoing(record.kind(), copy_key, record.beacon_id(), document);
        let wanted = standing.suits(what);
        Self { outgoing, signed_at: record.signed_at(), digest, suspect, wanted }
    }

    /// What a real run would do, going by the target's mode and by the store.
    fn fate(&self, db: Db<'_>, target: Option<&Channel>) -> store::Result<Fate> {
        if let Err(cause) = self.wanted {
            return Ok(Fate::Skipped(cause));
        }
        let Outgoing { kind, key, .. } = self.outgoing;
        let mut copies = db.copies(kind, self.signed_at, self.digest)?;
        let stored = copies.iter().position(|it| it.copy_key == key).map(|at| copies.remove(at));
        let Some(target) = target else {
            return Ok(stored.map_or(Fate::Copied, |_| Fate::ALREADY_THERE));
        };
        let (deliveries, tally) = match stored {
            Some(row) => (db.deliveries_of(row.seq)?, db.tally(row.seq)?),
            None => (vec![], None),
        };
        let there = deliveries.iter().find(|it| it.channel == target.name && it.kind == kind);
        if let Some(delivery) = there {
            return ledger::fate_of(db, delivery);
        }
        let (mode, escalated) =
            (ledger::mode_for(target, kind), tally.is_some_and(|it| it.escalated_at.is_some()));
        let is_held = mode == Publish::Review
            || self.suspect
            || ledger::needs_review(db, &deliveries, &copies, target)?;
        let otherwise = if is_held { Fate::Held } else { Fate::Queued };
        Ok(ledger::mode_obstacle(mode, escalated).unwrap_or(otherwise))
    }
}

fn outgoing(kind: DocumentKind, key: Digest, beacon_id: Uuid, document: String) -> Outgoing {
    Outgoing { kind, key, beacon_id: Some(beacon_id), document, closes_at: None, parent: None }
}

/// A channel's whole history, a page at a time and each record once, with nothing stored.
struct History<'a> {
    relay: &'a Relay,
    channel: Arc<Channel>,
    what: CopyWhat,
    request: Option<Listen>,
    /// With whether it was wanted, since a forgery shares the key of the genuine record.
    met: HashSet<(Digest, bool)>,
}

impl<'a> History<'a> {
    fn new(relay: &'a Relay, channel: &Channel, what: CopyWhat) -> Result<Self> {
        let channel = relay.settings.second_instance(channel)?;
        Ok(Self { relay, channel, what, request: Some(Listen::default()), met: HashSet::new() })
    }

    async fn next(&mut self) -> Result<Option<Page>> {
        let (Some(request), Some(adapter)) = (self.request.take(), &self.channel.adapter) else {
            return Ok(None);
        };
        let mut failures = 0;
        let page = loop {
            match adapter.listen(&request).await {
                Ok(page) => break page,
                Err(error) => {
                    self.relay.pause_after_failed_read(&self.channel, error, &mut failures).await?
                }
            }
        };
        if page.progress == Progress::More {
            self.request =
                Some(Listen { cursor: page.cursor.or(request.cursor), ..Listen::default() });
        }
        let (now, trust) = (self.relay.clock().now(), self.channel.policy.trust);
        let mut chunks = self.relay.chunks_of(&self.channel, page.items, now, None).await?;
        let mut candidates = Page::new();
        while let Some(chunk) = chunks.next().await {
            candidates.extend(chunk.into_iter().filter_map(|(_, piece)| match piece {
                Piece::Record(checked) => Some(Some(Candidate::heard(checked, self.what, trust))),
                Piece::Unreadable(_) => Some(None),
                Piece::Pointer(_) | Piece::Manifest(..) => None,
            }));
        }
        candidates.retain(|it| {
            it.as_ref().is_none_or(|it| self.met.insert((it.outgoing.key, it.wanted.is_ok())))
        });
        Ok(Some(candidates))
    }
}
