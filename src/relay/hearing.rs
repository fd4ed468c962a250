//! From a channel's items to stored records: found in order, verified on all cores, written in chunks.

use std::{collections::HashMap, sync::Arc};

use beacon_relay_channel::{Item, Replies, finder};
use beacon_relay_protocol::{
    Document, DocumentKind, Invalid, Keyring, Manifest, Pointer, PublicKey, Record,
};
use jiff::Timestamp;
use rayon::prelude::*;
use tokio::{sync::mpsc, task::JoinHandle};

use super::{
    Channel, Relay,
    checked::Checked,
    ledger::{Arrival, Fate, Heard, Ledger, Outcome},
    lines::RECORDS_PER_WRITE,
    mirror::Run,
};
use crate::{
    config::{Mirror, RELAY},
    store::{
        Result,
        sightings::{Attestation, Reject},
    },
};

/// One thing in an item, before or after its record is verified.
pub enum Piece<R> {
    Record(R),
    Unreadable(Invalid),
    Pointer(Pointer),
    Manifest(Manifest, PublicKey),
}

type Chunk<R> = Vec<(Heard, Piece<R>)>;

/// What some items hold, verified one chunk ahead of whoever takes it.
pub struct Chunks {
    verified: mpsc::Receiver<Chunk<Checked>>,
    reader: JoinHandle<()>,
}

impl Chunks {
    /// Not to be called again after `None`.
    pub async fn next(&mut self) -> Option<Chunk<Checked>> {
        let chunk = self.verified.recv().await;
        // A reader that died must not pass for one that came to the end.
        if chunk.is_none()
            && let Err(error) = (&mut self.reader).await
        {
            std::panic::resume_unwind(error.into_panic());
        }
        chunk
    }
}

impl Relay {
    /// Records all that `items` hold. `finish` runs in the transaction of the last of them.
    pub(super) async fn hear(
        &self,
        channel: &Arc<Channel>,
        items: Vec<Item>,
        heard_at: Timestamp,
        mut run: Option<&mut Run>,
        finish: Option<impl FnOnce(&mut Ledger<'_, '_>) -> Result<()> + Send + 'static>,
    ) -> Result<()> {
        let mut chunk = vec![];
        if !items.is_empty() {
            let mirror = run.as_ref().map(|run| run.mirror.clone());
            let mut chunks = self.chunks_of(channel, items, heard_at, mirror).await?;
            while let Some(next) = chunks.next().await {
                let full = std::mem::replace(&mut chunk, next);
                if !full.is_empty() {
                    let fates = self.write(move |ledger| record(ledger, full)).await?;
                    if let Some(run) = &mut run {
                        run.tally.add(fates);
                    }
                }
            }
        }
        if !chunk.is_empty() || finish.is_some() {
            let last = self.write(move |ledger| {
                let fates = record(ledger, chunk)?;
                finish.map_or(Ok(()), |finish| finish(ledger)).map(|()| fates)
            });
            if let (fates, Some(run)) = (last.await?, run) {
                run.tally.add(fates);
            }
        }
        Ok(())
    }

    /// Finds and verifies what `items` hold, and stores nothing.
    pub(super) async fn chunks_of(
        &self,
        channel: &Arc<Channel>,
        mut items: Vec<Item>,
        heard_at: Timestamp,
        mirror: Option<Arc<Mirror>>,
    ) -> Result<Chunks> {
        items.sort_by_key(|item| item.parent.is_some());
        let threads = self.threads_of(channel, &items).await?;
        let (channel, listing) = (channel.clone(), self.listing());
        let (sender, verified) = mpsc::channel(1);
        let reader = tokio::task::spawn_blocking(move || {
            let heard = |item: &Item| Heard {
                channel: channel.clone(),
                locator: item.locator.clone(),
                stamped_at: item.stamped_at,
                heard_at,
                mirror: mirror.clone(),
            };
            in_chunks(&items, channel.abilities.replies, threads, heard, |chunk| {
                sender.blocking_send(verify(chunk, &listing.keyring, heard_at)).is_ok()
            });
        });
        Ok(Chunks { verified, reader })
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
    replies: Replies,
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
                    && replies == Replies::Threaded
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

/// For a mirror that runs once, returns the fate of each record, and of each unreadable document.
fn record(ledger: &mut Ledger<'_, '_>, chunk: Chunk<Checked>) -> Result<Vec<(Option<i64>, Fate)>> {
    let (mut fates, mut rejects) = (vec![], vec![]);
    for (heard, piece) in chunk {
        match piece {
            Piece::Record(checked) => {
                let only_keeps = heard.mirror.as_ref().is_some_and(|mirror| mirror.to[0] == RELAY);
                let recorded = ledger.record(checked, &Arrival::Heard(heard))?;
                let was_kept = only_keeps && recorded.outcome == Outcome::Duplicate;
                let fate = match recorded.fate {
                    Some(Fate::Copied) if was_kept => Some(Fate::ALREADY_THERE),
                    fate => fate,
                };
                fates.extend(fate.map(|fate| (Some(recorded.stored.seq), fate)));
            }
            Piece::Unreadable(cause) => {
                fates.extend(heard.mirror.is_some().then_some((None, Fate::UNREADABLE)));
                let (channel, address) = (heard.channel.name.clone(), heard.locator.address);
                rejects.push(Reject {
                    channel,
                    address,
                    cause: cause.to_string(),
                    seen_at: ledger.now,
                });
            }
            Piece::Pointer(pointer) => super::pointers::keep(ledger, &heard, pointer)?,
            Piece::Manifest(manifest, node_key) => {
                keep_manifest(ledger, &heard, manifest, node_key)?
            }
        }
    }
    // A file of rubbish gives the same one many times over.
    rejects.dedup();
    rejects.iter().try_for_each(|reject| ledger.tx.keep_reject(reject))?;
    Ok(fates)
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
