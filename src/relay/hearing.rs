//! From a channel's items to stored records: found in order, verified on all cores, written in chunks.

use std::{collections::HashMap, sync::Arc};

use beacon_relay_channel::{Item, finder};
use beacon_relay_protocol::{
    Document, DocumentKind, Invalid, Keyring, Manifest, Pointer, PublicKey, Record,
};
use jiff::Timestamp;
use rayon::prelude::*;
use tokio::sync::mpsc;

use super::{
    Channel, Relay,
    checked::Checked,
    compute,
    ledger::{Arrival, Fate, Heard, Ledger, Outcome},
    lines::RECORDS_PER_WRITE,
    mirror::Tally,
};
use crate::{
    config::{Mirror, RELAY},
    store::{
        Result,
        sightings::{Attestation, Reject},
    },
};

/// One thing in an item, before or after its record is verified.
enum Piece<R> {
    Record(R),
    Unreadable(Invalid),
    Pointer(Pointer),
    Manifest(Manifest, PublicKey),
}

type Chunk<R> = Vec<(Heard, Piece<R>)>;

impl Relay {
    /// Records all that `items` hold. `finish` runs in the transaction of the last of them.
    pub(super) async fn hear(
        &self,
        channel: &Arc<Channel>,
        mut items: Vec<Item>,
        mirror: Option<Arc<Mirror>>,
        finish: Option<impl FnOnce(&mut Ledger<'_, '_>) -> Result<()> + Send + 'static>,
    ) -> Result<Tally> {
        let mut tally = Tally::default();
        let mut chunk = vec![];
        if !items.is_empty() {
            items.sort_by_key(|item| item.parent.is_some());
            let threads = self.threads_of(channel, &items).await?;
            let (channel, listing, now) = (channel.clone(), self.listing(), self.clock().now());
            let (sender, mut chunks) = mpsc::channel(1);
            let reader = compute(move || {
                let heard = |item: &Item| Heard {
                    channel: channel.clone(),
                    locator: item.locator.clone(),
                    stamped_at: item.stamped_at,
                    heard_at: now,
                    mirror: mirror.clone(),
                };
                in_chunks(&items, threads, heard, |chunk| {
                    sender.blocking_send(verify(chunk, &listing.keyring, now)).is_ok()
                });
            });
            let writer = async {
                while let Some(next) = chunks.recv().await {
                    let full = std::mem::replace(&mut chunk, next);
                    if !full.is_empty() {
                        tally.add(
                            self.write(move |ledger| record(ledger, full))
                                .await
                                .inspect_err(|_| chunks.close())?,
                        );
                    }
                }
                Result::<()>::Ok(())
            };
            tokio::join!(reader, writer).1?;
        }
        if !chunk.is_empty() || finish.is_some() {
            let last = self.write(move |ledger| {
                let tally = record(ledger, chunk)?;
                finish.map_or(Ok(()), |finish| finish(ledger)).map(|()| tally)
            });
            tally.add(last.await?);
        }
        Ok(tally)
    }

    /// The id of the beacon in each post that these items reply to, where it is stored.
    async fn threads_of(
        &self,
        channel: &Arc<Channel>,
        items: &[Item],
    ) -> Result<HashMap<String, String>> {
        let parents: std::collections::HashSet<String> =
            items.iter().filter_map(|item| item.parent.clone()).collect();
        let (name, mut threads) = (channel.name.clone(), HashMap::new());
        if parents.is_empty() {
            return Ok(threads);
        }
        self.store
            .read(move |db| {
                for parent in parents {
                    if let Some(post) = db.threads_at(&name, &parent)?.first() {
                        threads.insert(
                            parent,
                            db.record(post.record)?.beacon()?.id_as_spelled().to_owned(),
                        );
                    }
                }
                Ok(threads)
            })
            .await
    }
}

/// Hands over the items' pieces a chunk at a time, until `take` returns false.
fn in_chunks(
    items: &[Item],
    mut threads: HashMap<String, String>,
    heard: impl Fn(&Item) -> Heard,
    mut take: impl FnMut(Chunk<Record>) -> bool,
) {
    let mut chunk = vec![];
    for item in items {
        for document in finder::documents(item.format, &item.bytes) {
            let context = item
                .parent
                .as_ref()
                .or(Some(&item.locator.address))
                .and_then(|post| threads.get(post));
            for piece in pieces(document, context.cloned()) {
                if let Piece::Record(Record::Beacon(beacon)) = &piece
                    && heard(item).channel.abilities.replies
                        == beacon_relay_channel::Replies::Threaded
                {
                    threads
                        .entry(item.locator.address.clone())
                        .or_insert_with(|| beacon.id_as_spelled().to_owned());
                }
                chunk.push((heard(item), piece));
                if chunk.len() == RECORDS_PER_WRITE && !take(std::mem::take(&mut chunk)) {
                    return;
                }
            }
        }
    }
    if !chunk.is_empty() {
        take(chunk);
    }
}

fn pieces(document: Result<Document, Invalid>, context: Option<String>) -> Vec<Piece<Record>> {
    let document = match document {
        Ok(document) => document,
        Err(cause) => return vec![Piece::Unreadable(cause)],
    };
    match document.kind() {
        DocumentKind::Pointer => document.pointer().map(Piece::Pointer).into_iter().collect(),
        DocumentKind::Manifest => vec![
            Manifest::open(&document)
                .map_or_else(Piece::Unreadable, |(it, key)| Piece::Manifest(it, key)),
        ],
        _ => document
            .records(context.as_deref())
            .into_iter()
            .map(|it| it.map_or_else(Piece::Unreadable, Piece::Record))
            .collect(),
    }
}

fn verify(chunk: Chunk<Record>, keyring: &Keyring, now: Timestamp) -> Chunk<Checked> {
    let check = |piece: Piece<Record>| match piece {
        Piece::Record(record) => {
            Checked::stripped(record, keyring, now).map_or_else(Piece::Unreadable, Piece::Record)
        }
        Piece::Unreadable(cause) => Piece::Unreadable(cause),
        Piece::Pointer(pointer) => Piece::Pointer(pointer),
        Piece::Manifest(manifest, key) => Piece::Manifest(manifest, key),
    };
    chunk.into_par_iter().with_min_len(8).map(|(heard, piece)| (heard, check(piece))).collect()
}

fn record(ledger: &mut Ledger<'_, '_>, chunk: Chunk<Checked>) -> Result<Tally> {
    let mut tally = Tally::default();
    for (heard, piece) in chunk {
        match piece {
            Piece::Record(checked) => {
                let only_keeps = heard.mirror.as_ref().is_some_and(|mirror| mirror.to[0] == RELAY);
                let recorded = ledger.record(checked, &Arrival::Heard(heard))?;
                let was_kept = only_keeps && recorded.outcome == Outcome::Duplicate;
                match recorded.fate {
                    Some(Fate::Copied) if was_kept => {
                        tally.count(recorded.stored.seq, Fate::ALREADY_THERE)
                    }
                    Some(fate) => tally.count(recorded.stored.seq, fate),
                    None => {}
                }
            }
            Piece::Unreadable(cause) => {
                tally.count_unreadable();
                let (channel, address) = (heard.channel.name.clone(), heard.locator.address);
                ledger.tx.keep_reject(&Reject {
                    channel,
                    address,
                    cause: cause.to_string(),
                    seen_at: ledger.now,
                })?;
            }
            Piece::Pointer(pointer) => super::pointers::keep(ledger, &heard, pointer)?,
            Piece::Manifest(manifest, node_key) => {
                keep_manifest(ledger, &heard, manifest, node_key)?
            }
        }
    }
    Ok(tally)
}

/// Anyone can write a manifest, so they are kept only from channels that are being mirrored.
fn keep_manifest(
    ledger: &mut Ledger<'_, '_>,
    heard: &Heard,
    manifest: Manifest,
    node_key: PublicKey,
) -> Result<()> {
    let mut mirrors = ledger.settings.config.mirrors.iter().chain(heard.mirror.as_deref());
    if !mirrors.any(|mirror| mirror.from.contains(&heard.channel.name)) {
        return Ok(());
    }
    manifest.records.into_iter().try_for_each(|entry| {
        let beacon_relay_protocol::ManifestEntry { copy_key, channel, locator, seen_at, .. } =
            entry;
        ledger.tx.attest(&Attestation {
            copy_key,
            node_key: node_key.to_string(),
            channel,
            locator,
            seen_at,
        })
    })
}
