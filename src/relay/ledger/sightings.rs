//! A record's posts on channels. One that is heard may also confirm the relay's own delivery.

use beacon_relay_channel::{Locator, Replies};
use beacon_relay_client::api::DeliveryState;
use beacon_relay_protocol::{
    DocumentKind,
    time::{CLOCK_SKEW, plus},
};

use super::{Heard, Ledger};
use crate::{
    relay::Channel,
    store::{Result, records::Stored, sightings::Sighting},
};

impl Ledger<'_, '_> {
    /// Returns whether the record is new to this channel.
    pub(super) fn note_sighting(
        &mut self,
        row: &Stored,
        heard: &Heard,
        is_new: bool,
    ) -> Result<bool> {
        let channel = &*heard.channel;
        // Where a post can still be dropped, only the service's stamp shows that it will stay.
        let is_final = channel.abilities.confirm_every.is_none() || heard.stamped_at.is_some();
        let seen_at = is_final.then(|| heard.seen_at());
        let known = if is_new { None } else { self.tx.sighting(row.seq, &channel.name)? };
        match &known {
            None => Sighting { seen_at, ..self.sighting(row, channel, &heard.locator) }
                .insert(self.tx)?,
            Some(known)
                if seen_at.is_some_and(|seen| known.seen_at.is_none_or(|first| seen < first)) =>
            {
                Sighting { seen_at, ..known.clone() }.update(self.tx)?;
            }
            Some(_) => {}
        }
        if !is_new
            && channel.hears_its_posts()
            && let Some(mut delivery) = self.tx.delivery_of(row.seq, &channel.name, row.kind)?
            && is_final
            && matches!(delivery.state, DeliveryState::Held | DeliveryState::Pending | DeliveryState::Sent | DeliveryState::Failed)
            // An attempt under way is left to the outbox, which still has to flush it.
            && !delivery.unsure
        {
            if delivery.address.is_none() {
                (delivery.address, delivery.public) =
                    (Some(heard.locator.address.clone()), heard.locator.public);
                delivery.manifest_owed = false;
            }
            self.finish(&mut delivery, DeliveryState::Confirmed, None)?;
        }
        Ok(known.is_none())
    }

    pub(super) fn sighting(&self, row: &Stored, channel: &Channel, locator: &Locator) -> Sighting {
        let is_thread =
            row.kind == DocumentKind::Beacon && channel.abilities.replies == Replies::Threaded;
        Sighting {
            record: row.seq,
            channel: channel.name.clone(),
            address: locator.address.clone(),
            public: locator.public,
            seen_at: None,
            // A beacon found after its window still gets one look, and one dated ahead a window's.
            look_until: is_thread.then(|| {
                let latest = row.rules.window_of(plus(self.now, CLOCK_SKEW)).decides_at;
                row.decides_at.min(latest).max(self.now)
            }),
            removed: false,
        }
    }
}
