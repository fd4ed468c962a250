//! The manifests that list what mirrors copied, and the checkpoints of the log.

use beacon_relay_client::api::DeliveryState;
use beacon_relay_protocol::{DocumentKind, Manifest, ManifestEntry, log::Checkpoint};
use jiff::Timestamp;

use super::Ledger;
use crate::{
    config::RELAY,
    relay::Channel,
    store::{Result, deliveries::Delivery, records::Stored},
};

/// Small enough for a GitHub comment, and for a bundler's free tier.
const MANIFEST_ENTRIES: u32 = 100;

impl Ledger<'_, '_> {
    /// Copies that have arrived, and that no manifest lists yet.
    pub fn unlisted_copies(&self, channel: &Channel, limit: u32) -> Result<Vec<Delivery>> {
        let mut copies = self.tx.mirrored(&channel.name, DeliveryState::Confirmed, limit)?;
        let room = limit - copies.len() as u32;
        copies.extend(self.tx.mirrored(&channel.name, DeliveryState::Sent, room)?);
        Ok(copies)
    }

    /// No command approves the manifests and checkpoints that were held while `channel` was off.
    pub fn release_accounts(&mut self, channel: &Channel) -> Result<()> {
        for id in self.tx.accounts(&channel.name, DeliveryState::Held)? {
            self.requeue(&mut Delivery { cleared: true, ..self.tx.delivery(id)? })?;
        }
        Ok(())
    }

    /// Queues a manifest of some unlisted copies, if there are any.
    pub fn manifest_on(&mut self, channel: &Channel) -> Result<Option<Delivery>> {
        let mut records = vec![];
        for copy in self.unlisted_copies(channel, MANIFEST_ENTRIES)? {
            let record = self.tx.record(copy.record.unwrap_or_default())?;
            records.push(self.manifest_entry(&record)?);
            Delivery { manifest_owed: false, ..copy }.update(self.tx)?;
        }
        if records.is_empty() {
            return Ok(None);
        }
        let body = Manifest { written_at: self.now, records }.seal(&self.settings.node_key);
        let blank = self.blank_delivery(channel.name.clone(), DocumentKind::Manifest);
        self.enqueue_own(Delivery {
            body: Some(body),
            urgent_until: Timestamp::UNIX_EPOCH,
            ..blank
        })
        .map(Some)
    }

    fn manifest_entry(&self, record: &Stored) -> Result<ManifestEntry> {
        let sightings = self.tx.sightings(record.seq)?;
        // Anyone can write a manifest, so what others say is not signed again as this relay's word.
        let first = self.tx.every_sighting(record)?.into_iter().find(|it| it.attested_by.is_none());
        let is_public =
            |address: &String| sightings.iter().any(|it| it.public && it.address == *address);
        Ok(ManifestEntry {
            kind: record.kind,
            beacon_id: record.beacon_id,
            copy_key: record.copy_key,
            seen_at: first.as_ref().map_or(record.recorded_at, |it| it.seen_at),
            locator: first.as_ref().and_then(|it| it.locator.clone()).filter(is_public),
            channel: first.map_or_else(|| RELAY.to_owned(), |it| it.channel),
        })
    }

    /// The delivery of a checkpoint of the log as it is now, queued unless there is one.
    pub fn checkpoint_on(&mut self, channel: &Channel) -> Result<Option<Delivery>> {
        let checkpoint = self.tx.checkpoint();
        // One that was cancelled during its send may be on the channel, and is not sent again.
        let latest = self
            .tx
            .latest_checkpoint(&channel.name)?
            .filter(|it| it.unsure || it.state != DeliveryState::Declined);
        if latest.as_ref().and_then(|it| it.covers).unwrap_or(0) == checkpoint.size {
            return Ok(latest);
        }
        let body = Checkpoint::document(&checkpoint.sign(&self.settings.node_key));
        let blank = self.blank_delivery(channel.name.clone(), DocumentKind::Checkpoint);
        self.enqueue_own(Delivery { body: Some(body), covers: Some(checkpoint.size), ..blank })
            .map(Some)
    }
}
