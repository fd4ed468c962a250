//! Finds what a channel's items hold, in order, and verifies it on all cores. It stores nothing.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use beacon_relay_channel::{Item, Replies, finder};
use beacon_relay_protocol::{
    Document, DocumentKind, Invalid, Keyring, Manifest, Pointer, PublicKey, Record,
};
use jiff::Timestamp;
use rayon::prelude::*;
use tokio::{sync::mpsc, task::JoinHandle};

use crate::{
    config::Mirror,
    relay::{Channel, Relay, checked::Checked, ledger::Heard, lines::RECORDS_PER_WRITE},
    store::Result,
};

/// One thing in an item, before or after its record is verified.
pub enum Piece<R> {
    Record(R),
    Unreadable(Invalid),
    Pointer(Pointer),
    Manifest(Manifest, PublicKey),
}

pub type Chunk<R> = Vec<(Heard, Piece<R>)>;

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
    pub(in crate::relay) async fn chunks_of(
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
        let parents: HashSet<String> =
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
