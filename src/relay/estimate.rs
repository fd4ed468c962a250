//! A mirror's dry run: what it would copy, and at what cost. Nothing is stored or sent.

use std::{collections::HashSet, sync::Arc};

use anyhow::{Context, Result};
use beacon_relay_channel::{Listen, Outgoing, Progress, finder};
use beacon_relay_client::api::{CopyWhat, Trust};
use beacon_relay_protocol::{Code, Digest, DocumentKind, Invalid};
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    Channel, Relay, checked::Checked, compute, ledger, lines::RECORDS_PER_WRITE, mirror::Reports,
};
use crate::store::{self, Db, records::Stored};

/// A record that the mirror wants, or why it does not.
type Candidate = Result<(Outgoing, jiff::Timestamp, Digest), &'static str>;

impl Relay {
    pub(super) async fn estimate_mirror(
        &self,
        what: CopyWhat,
        source: Option<&Arc<Channel>>,
        target: Option<&Arc<Channel>>,
        reports: &Reports,
    ) -> Result<()> {
        let mut there = HashSet::new();
        if let Some(target) = target.filter(|target| target.abilities.listens) {
            let mut history = History::new(self, target, CopyWhat::All)?;
            while let Some(page) = history.next().await? {
                there.extend(page.into_iter().flatten().map(|(outgoing, ..)| outgoing.key));
            }
        }
        if let Some(source) = source {
            let mut history = History::new(self, source, what)?;
            while let Some(page) = history.next().await? {
                self.price(page, target, &mut there, reports).await?;
            }
            return Ok(());
        }
        let mut after = 0;
        loop {
            let rows = self
                .store
                .read(move |db| db.records_after(after, RECORDS_PER_WRITE as u32))
                .await?;
            let Some(last) = rows.last() else { return Ok(()) };
            after = last.seq;
            let candidate = |row: Stored| {
                ledger::wanted(what, &row)?;
                Ok((
                    outgoing(row.kind, row.copy_key, row.beacon_id, row.document),
                    row.signed_at,
                    row.digest,
                ))
            };
            self.price(rows.into_iter().map(candidate).collect(), target, &mut there, reports)
                .await?;
        }
    }

    async fn price(
        &self,
        page: Vec<Candidate>,
        target: Option<&Arc<Channel>>,
        there: &mut HashSet<Digest>,
        reports: &Reports,
    ) -> Result<()> {
        let channel = target.cloned();
        let judged = self.store.read(move |db| {
            let judge = |candidate: Candidate| match candidate {
                Ok((outgoing, signed_at, digest)) => {
                    let stored = db
                        .copies(outgoing.kind, signed_at, digest)?
                        .into_iter()
                        .find(|it| it.copy_key == outgoing.key);
                    Ok(obstacle(db, outgoing.kind, stored, channel.as_deref())?
                        .map_or(Ok(outgoing), Err))
                }
                Err(cause) => Ok(Err(cause)),
            };
            page.into_iter().map(judge).collect::<store::Result<Vec<_>>>()
        });
        let mut to_copy = vec![];
        let judged = judged.await?;
        reports.send_modify(|report| {
            for candidate in judged {
                report.read += 1;
                match candidate
                    .and_then(|it| if there.insert(it.key) { Ok(it) } else { Err("already there") })
                {
                    Ok(outgoing) => {
                        (report.copied, report.bytes) =
                            (report.copied + 1, report.bytes + outgoing.document.len() as u64);
                        to_copy.push(outgoing);
                    }
                    Err(cause) => *report.skipped.entry(cause.into()).or_default() += 1,
                }
            }
        });
        let paid = target.filter(|target| target.abilities.daily_budget.is_some());
        let Some(adapter) = paid.and_then(|target| target.adapter.clone()) else { return Ok(()) };
        let prices = stream::iter(to_copy).map(|outgoing| {
            let adapter = adapter.clone();
            async move { adapter.prepare(&outgoing).await.map(|prepared| prepared.cost) }
        });
        let cost: Vec<u64> =
            prices.buffer_unordered(4).try_collect().await.context("cannot ask the price")?;
        reports.send_modify(|report| report.cost += cost.iter().sum::<u64>());
        Ok(())
    }
}

/// Why a real run would not write the record, going by the target's mode and by the store.
fn obstacle(
    db: Db<'_>,
    kind: DocumentKind,
    stored: Option<Stored>,
    target: Option<&Channel>,
) -> store::Result<Option<&'static str>> {
    let Some(target) = target else { return Ok(stored.and(Some("already there"))) };
    let (delivery, tally) = match &stored {
        Some(row) => (db.delivery_of(row.seq, &target.name, kind)?, db.tally(row.seq)?),
        None => (None, None),
    };
    let mode = if kind == DocumentKind::Echo {
        target.policy.publish_echoes
    } else {
        target.policy.publish
    };
    Ok(match delivery {
        Some(delivery) => ledger::fate_of(delivery.state).skipped(),
        None => ledger::mode_obstacle(mode, tally.is_some_and(|it| it.escalated_at.is_some())),
    })
}

fn outgoing(kind: DocumentKind, key: Digest, beacon_id: uuid::Uuid, document: String) -> Outgoing {
    Outgoing { kind, key, beacon_id: Some(beacon_id), document, closes_at: None, parent: None }
}

/// A channel's whole history, a page at a time, with the cursor held in memory.
struct History<'a> {
    relay: &'a Relay,
    channel: Arc<Channel>,
    what: CopyWhat,
    request: Option<Listen>,
}

impl<'a> History<'a> {
    fn new(relay: &'a Relay, channel: &Channel, what: CopyWhat) -> Result<Self> {
        Ok(Self {
            relay,
            channel: relay.settings.second_instance(channel)?,
            what,
            request: Some(Listen::default()),
        })
    }

    async fn next(&mut self) -> Result<Option<Vec<Candidate>>> {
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
        let (listing, now, what, trust) =
            (self.relay.listing(), self.relay.clock().now(), self.what, self.channel.policy.trust);
        Ok(Some(
            compute(move || {
                let documents =
                    page.items.iter().flat_map(|item| finder::documents(item.format, &item.bytes));
                let records = documents
                    .flat_map(|it| it.map_or_else(|cause| vec![Err(cause)], |it| it.records(None)));
                records
                    .map(|record| {
                        candidate(
                            record.and_then(|it| Checked::stripped(it, &listing.keyring, now)),
                            what,
                            trust,
                        )
                    })
                    .collect()
            })
            .await,
        ))
    }
}

fn candidate(checked: Result<Checked, Invalid>, what: CopyWhat, trust: Trust) -> Candidate {
    let checked = checked.or(Err("unreadable"))?;
    let standing = match &checked.verdict {
        Ok(verified) => ledger::Standing::Verified {
            trusted: trust >= if verified.listed { Trust::Listed } else { Trust::Anyone },
        },
        Err(flaw) if flaw.code == Code::UnknownKey => ledger::Standing::UnknownKey,
        Err(_) => ledger::Standing::Invalid,
    };
    standing.suits(what)?;
    let Checked { record, copy_key, document, digest, .. } = checked;
    Ok((
        outgoing(record.kind(), copy_key, record.beacon_id(), document),
        record.signed_at(),
        digest,
    ))
}
