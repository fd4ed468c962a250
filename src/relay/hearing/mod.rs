//! Stores what was heard on a channel, a chunk at a time, while `chunks` verifies the next.

mod chunks;

use std::sync::Arc;

use beacon_relay_channel::Item;
use beacon_relay_protocol::{Manifest, ManifestEntry, PublicKey};
pub use chunks::Piece;
use jiff::Timestamp;

use self::chunks::Chunk;
use super::{
    Channel, Relay,
    checked::Checked,
    ledger::{Arrival, Fate, Heard, Ledger, Outcome},
    mirror::Run,
    pointers,
};
use crate::{
    config::RELAY,
    store::{
        Result,
        sightings::{Attestation, Reject},
    },
};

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
            Piece::Pointer(pointer) => pointers::keep(ledger, &heard, pointer)?,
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
        let ManifestEntry { copy_key, channel, locator, seen_at, .. } = entry;
        ledger.tx.attest(&Attestation {
            copy_key,
            node_key: node_key.to_string(),
            channel,
            locator,
            seen_at,
        })
    })
}
