//! What the operator withheld from a channel does not reach it inside another document.

use beacon_relay_client::api::DeliveryState::{Declined, Failed, Held, Pending, Removed};
use beacon_relay_protocol::DocumentKind;

use super::{Count, Ledger};
use crate::store::{Result, deliveries::Delivery};

impl Delivery {
    /// A summary, evidence and a beacon's final form each hold the echoes that counted.
    fn carries_echoes(&self) -> bool {
        matches!(self.kind, DocumentKind::Summary | DocumentKind::Evidence)
            || (self.kind == DocumentKind::Beacon && self.body.is_some())
    }

    /// The operator rejected or cancelled it, even if a send that was under way then succeeded.
    pub(super) fn was_turned_down(&self) -> bool {
        let was_posted = self.state.is_delivered() || self.state == Removed;
        let too_late = was_posted && self.attempts > 0 && !self.cleared;
        (self.state == Declined || too_late) && self.kind != DocumentKind::Notice
    }
}

impl Ledger<'_, '_> {
    /// Lets a held delivery go, with the echoes that it carries.
    pub fn approve(&mut self, delivery: &mut Delivery) -> Result<()> {
        for echo in self.withheld_echoes_in(delivery)? {
            Delivery { approved: true, ..echo }.update(self.tx)?;
        }
        (delivery.cleared, delivery.approved) = (true, true);
        self.requeue(delivery)
    }

    pub fn reject(&mut self, delivery: &mut Delivery) -> Result<()> {
        delivery.approved = false;
        self.finish(delivery, Declined, None)
    }

    /// The deliveries, to the same channel, of carried echoes that the operator has not let go.
    pub(super) fn withheld_echoes_in(&self, delivery: &Delivery) -> Result<Vec<Delivery>> {
        let Some(beacon) = delivery.beacon.filter(|_| delivery.carries_echoes()) else {
            return Ok(vec![]);
        };
        let beacon = self.tx.record(beacon)?;
        let policy = self.settings.channel(&delivery.channel).map(|channel| &channel.policy);
        let is_withheld = |echo: &Delivery| match echo.state {
            Held | Declined => true,
            Pending | Failed => policy.is_some_and(|policy| policy.objection_to(echo).is_some()),
            _ => false,
        };
        let mut echoes = self.tx.thread_deliveries(beacon.beacon_id)?;
        echoes.retain(|it| {
            (it.kind == DocumentKind::Echo && it.channel == delivery.channel)
                && (!it.approved && is_withheld(it))
        });
        if !echoes.is_empty() {
            let tally = self.tx.tally(beacon.seq)?;
            let count = Count::of_trusted(**self.tx, &beacon, tally.as_ref(), self.now)?;
            echoes.retain(|it| count.counted().any(|echo| it.record == Some(echo.seq)));
        }
        Ok(echoes)
    }

    /// Whether its beacon, or an echo in it, was withheld after it had been cleared to go.
    pub fn has_lost_clearance(&self, delivery: &Delivery) -> Result<bool> {
        if delivery.state != Pending {
            return Ok(false);
        }
        let beacon = self.beacon_delivery_for(delivery)?;
        Ok(beacon.is_some_and(|it| matches!(it.state, Held | Declined))
            || !self.withheld_echoes_in(delivery)?.is_empty())
    }

    /// For a reply, the delivery of its beacon to the same channel.
    pub(super) fn beacon_delivery_for(&self, reply: &Delivery) -> Result<Option<Delivery>> {
        match reply.beacon.filter(|_| reply.kind != DocumentKind::Beacon) {
            Some(beacon) => self.tx.delivery_of(beacon, &reply.channel, DocumentKind::Beacon),
            None => Ok(None),
        }
    }
}
