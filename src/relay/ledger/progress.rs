//! A queued delivery changes its state, and those that waited for it move on.

use beacon_relay_channel::{Locator, Replies};
use beacon_relay_client::api::{DeliveryState, EventKind};
use beacon_relay_protocol::DocumentKind;
use jiff::Timestamp;

use super::Ledger;
use crate::store::{
    NewEvent, Result, Topic,
    deliveries::{Delivery, READY},
    records::Stored,
    sightings::Sighting,
};

impl Ledger<'_, '_> {
    /// Gives a delivery a fresh start, under the clearance that it has.
    pub fn requeue(&mut self, delivery: &mut Delivery) -> Result<()> {
        (delivery.drops, delivery.last_error) = (0, None);
        self.reschedule(delivery)
    }

    pub fn reschedule(&mut self, delivery: &mut Delivery) -> Result<()> {
        let before = delivery.state;
        self.schedule(delivery)?;
        if delivery.state == before {
            delivery.update(self.tx)
        } else {
            self.state_changed(delivery)
        }
    }

    /// The service has the post. `confirm_at` is when to ask whether it stayed.
    pub fn posted(
        &mut self,
        delivery: &mut Delivery,
        state: DeliveryState,
        post: Locator,
        confirm_at: Option<Timestamp>,
    ) -> Result<()> {
        if let (DocumentKind::Beacon, Some(seq), Some(channel)) =
            (delivery.kind, delivery.record, self.settings.channel(&delivery.channel))
            && channel.abilities.replies == Replies::Threaded
        {
            let own = self.sighting(&self.tx.record(seq)?, channel, &post);
            match self.tx.sighting(seq, &channel.name)? {
                Some(heard) => Sighting { seen_at: heard.seen_at, ..own }.update(self.tx)?,
                None => own.insert(self.tx)?,
            }
        }
        (delivery.address, delivery.public) = (Some(post.address), post.public);
        if confirm_at.is_none() {
            return self.finish(delivery, state, None);
        }
        (delivery.wake_at, delivery.waits_for, delivery.unsure, delivery.last_error) =
            (confirm_at, None, false, None);
        if std::mem::replace(&mut delivery.state, state) == state {
            delivery.update(self.tx)
        } else {
            self.state_changed(delivery)
        }
    }

    /// Leaves a delivery in a state in which the outbox has nothing more to do.
    pub fn finish(
        &mut self,
        delivery: &mut Delivery,
        state: DeliveryState,
        cause: Option<String>,
    ) -> Result<()> {
        (delivery.state, delivery.last_error) = (state, cause);
        (delivery.wake_at, delivery.waits_for, delivery.unsure) = (None, None, false);
        // An order that was refused once may still have been taken, so it is never signed twice.
        delivery.prepared = delivery.prepared.take().filter(|_| state == DeliveryState::Failed);
        self.state_changed(delivery)
    }

    /// A moderator deleted or locked a beacon's post, so nothing more goes there.
    pub fn post_removed(&mut self, post: Sighting) -> Result<()> {
        Sighting { removed: true, ..post.clone() }.update(self.tx)?;
        let beacon = self.tx.record(post.record)?;
        let thread = self.tx.thread_deliveries(beacon.beacon_id)?;
        for id in thread
            .iter()
            .filter(|it| it.channel == post.channel && it.beacon == Some(beacon.seq))
            .map(|it| it.id)
        {
            let mut delivery = self.tx.delivery(id)?;
            match (delivery.kind, delivery.state) {
                (DocumentKind::Beacon, DeliveryState::Removed | DeliveryState::Declined) => {}
                (DocumentKind::Beacon, _) => {
                    self.finish(&mut delivery, DeliveryState::Removed, None)?
                }
                (_, DeliveryState::Held | DeliveryState::Pending | DeliveryState::Failed) => {
                    self.reschedule(&mut delivery)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Gives up on all that is not yet sent of a record.
    pub(super) fn withdraw(&mut self, record: &Stored, cause: &str) -> Result<()> {
        use DeliveryState::{Failed, Held, Pending, Skipped};
        // Replies first, or skipping their beacon would let them go.
        for mut delivery in self.tx.deliveries_of(record.seq)?.into_iter().rev() {
            if delivery.kind != DocumentKind::Notice
                && matches!(delivery.state, Held | Pending | Failed)
            {
                self.finish(&mut delivery, Skipped, Some(cause.into()))?;
            }
        }
        Ok(())
    }

    /// Saves a delivery whose state is new, and moves those that waited for it.
    pub fn state_changed(&mut self, delivery: &mut Delivery) -> Result<()> {
        delivery.changed_at = self.now;
        self.tx.save_state(delivery)?;
        self.announce_state(delivery)?;
        if matches!(delivery.state, DeliveryState::Held | DeliveryState::Pending) {
            return Ok(());
        }
        self.move_those_waiting_for(delivery.id)
    }

    pub fn announce_state(&mut self, delivery: &Delivery) -> Result<()> {
        if let Some(record) = delivery.record.filter(|_| delivery.kind != DocumentKind::Notice) {
            let about = Some((delivery.channel.as_str(), delivery.kind, delivery.state));
            self.tx.emit(NewEvent {
                kind: EventKind::Delivery,
                at: self.now,
                record: &self.tx.record(record)?,
                delivery: about,
            })?;
        }
        Ok(())
    }

    pub fn move_those_waiting_for(&mut self, id: i64) -> Result<()> {
        for mut next in self.tx.waiting_for(id)? {
            if next.kind == DocumentKind::Notice {
                self.time_message(&mut next, self.now);
                next.update(self.tx)?;
                continue;
            }
            if next.wake_at.is_none() {
                self.reschedule(&mut next)?;
                continue;
            }
            // Its wait was bounded. If it has since been tried, it keeps its own time.
            (next.waits_for, next.wake_at) =
                (None, next.wake_at.filter(|_| next.attempts > 0).or(Some(READY)));
            next.update(self.tx)?;
            self.tx.signal(Topic::Outbox(next.channel));
        }
        Ok(())
    }
}
