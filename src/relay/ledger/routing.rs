//! Which documents go where, and which of them wait for the operator.

use std::sync::Arc;

use beacon_relay_client::api::{DeliveryState, Publish};
use beacon_relay_protocol::DocumentKind;

use super::{Count, Ledger, queue::Order};
use crate::{
    relay::{Channel, Settings, credentials, notices},
    store::{Result, deliveries::Delivery, records::Stored, sightings::Sighting},
};

/// Where a record was sent and where it was seen.
#[derive(Default)]
pub(super) struct Places {
    pub deliveries: Vec<Delivery>,
    sightings: Vec<Sighting>,
}

impl Places {
    pub fn delivery(&self, channel: &Channel, kind: DocumentKind) -> Option<&Delivery> {
        self.deliveries.iter().find(|it| it.channel == channel.name && it.kind == kind)
    }

    pub fn sighting(&self, channel: &Channel) -> Option<&Sighting> {
        self.sightings.iter().find(|it| it.channel == channel.name)
    }

    pub fn has_rejection(&self) -> bool {
        self.deliveries.iter().any(Delivery::was_turned_down)
    }

    /// Whether `channel` is where replies go to some sighting of this beacon.
    fn is_answered_on(&self, channel: &Arc<Channel>, settings: &Settings) -> bool {
        self.sightings.iter().any(|it| {
            settings.reply_channel(&it.channel).is_some_and(|it| Arc::ptr_eq(it, channel))
        })
    }
}

impl Ledger<'_, '_> {
    pub(super) fn places(&self, record: &Stored) -> Result<Places> {
        Ok(Places {
            deliveries: self.tx.deliveries_of(record.seq)?,
            sightings: self.tx.sightings(record.seq)?,
        })
    }

    /// A beacon goes to every channel that publishes; an echo goes where its beacon was sent or
    /// seen. Returns all of the record's deliveries. Calling it again adds only what is missing.
    pub(super) fn route_hand_in(
        &mut self,
        record: &Stored,
        beacon: Option<&Stored>,
        is_new: bool,
    ) -> Result<Vec<Delivery>> {
        let settings = self.settings;
        let Some(beacon) = beacon else { return Ok(vec![]) };
        let mut own = if is_new { Places::default() } else { self.places(record)? };
        let of_beacon =
            if record.kind == DocumentKind::Echo { Some(self.places(beacon)?) } else { None };
        let known = own.deliveries.len();
        for channel in &settings.channels {
            let mode = match &of_beacon {
                None => channel.policy.publish,
                Some(places)
                    if places.delivery(channel, DocumentKind::Beacon).is_some()
                        || places.is_answered_on(channel, settings) =>
                {
                    channel.policy.publish_echoes
                }
                Some(_) => Publish::Off,
            };
            if matches!(mode, Publish::Auto | Publish::Review)
                && own.delivery(channel, record.kind).is_none()
            {
                let mode = if own.has_rejection() { Publish::Review } else { mode };
                let order = Order {
                    seen: own.sighting(channel),
                    ..Order::new(channel, record, Some(beacon), mode)
                };
                let delivery = self.enqueue(order)?;
                own.deliveries.push(delivery);
            }
        }
        self.tell_of_held(record, beacon, &own.deliveries[known..])?;
        own.deliveries.retain(|delivery| delivery.kind != DocumentKind::Notice);
        Ok(own.deliveries)
    }

    /// The three actions: the summary, the evidence and the notices.
    pub(super) fn route_escalation(
        &mut self,
        beacon: &Stored,
        count: &Count,
        summary: &str,
    ) -> Result<()> {
        let queued = self.publish_escalation(beacon, count, summary)?;
        if beacon.handed_in_at.is_some() || concerns_relay_anyway(beacon, count) {
            self.tell_of_escalation(beacon, count, &queued)?;
        }
        Ok(())
    }

    /// A relay that is handed a beacon which has already escalated does what it left undone then.
    pub(super) fn catch_up_as_origin(&mut self, beacon: &Stored) -> Result<()> {
        let tally = self.tx.tally(beacon.seq)?;
        let Some(summary) = tally.as_ref().and_then(|it| it.summary.as_deref()) else {
            return Ok(());
        };
        let count = Count::of_trusted(**self.tx, beacon, tally.as_ref(), self.now)?;
        let queued = self.publish_escalation(beacon, &count, summary)?;
        if !concerns_relay_anyway(beacon, &count) {
            self.tell_of_escalation(beacon, &count, &queued)?;
        }
        Ok(())
    }

    /// Queues what is missing of the final form, the summary and the evidence, and returns that.
    fn publish_escalation(
        &mut self,
        beacon: &Stored,
        count: &Count,
        summary: &str,
    ) -> Result<Vec<Delivery>> {
        let settings = self.settings;
        let handed_in = beacon.handed_in_at.is_some();
        let is_origin = handed_in || beacon.adopted;
        let final_form = count.final_form(beacon, &beacon.document)?;
        let mut places = self.places(beacon)?;
        let mut queued = vec![];
        // After a rejection, the beacon's text reaches no further channel unless a person says so.
        let rejected = places.has_rejection();
        for channel in
            settings.channels.iter().filter(|channel| channel.policy.publish != Publish::Off)
        {
            let mode = if rejected { Publish::Review } else { channel.policy.publish };
            let order = || Order::new(channel, beacon, Some(beacon), mode);
            let mirrored = !handed_in && self.mirrors_to(channel, beacon, &places.sightings);
            if channel.policy.publish == Publish::Escalated
                && (handed_in || mirrored)
                && places.delivery(channel, DocumentKind::Beacon).is_none()
            {
                let order = Order {
                    body: Some(final_form.clone()),
                    seen: places.sighting(channel),
                    mirrored,
                    ..order()
                };
                let delivery = self.enqueue(order)?;
                queued.push(delivery.clone());
                places.deliveries.push(delivery);
            }
            // What the beacon is cleared for, these are; while it is held, so are they.
            let sent = places.delivery(channel, DocumentKind::Beacon);
            let order = || Order {
                cleared: sent.map_or(order().cleared, |it| it.cleared),
                approved: sent.is_some_and(|it| it.approved),
                ..order()
            };
            let is_owed = |kind| is_origin && places.delivery(channel, kind).is_none();
            if is_owed(DocumentKind::Summary)
                && (sent.is_some() || (beacon.adopted && places.is_answered_on(channel, settings)))
            {
                queued.push(self.enqueue(Order {
                    kind: DocumentKind::Summary,
                    body: Some(summary.to_owned()),
                    ..order()
                })?);
            }
            if is_owed(DocumentKind::Evidence) && channel.policy.archive {
                // It is written later, and will hold the same echoes as the summary.
                let cleared =
                    order().cleared && (beacon.suspect || !credentials::looks_present(summary));
                queued.push(self.enqueue(Order {
                    kind: DocumentKind::Evidence,
                    cleared,
                    ..order()
                })?);
            }
        }
        Ok(queued)
    }

    fn tell_of_escalation(
        &mut self,
        beacon: &Stored,
        count: &Count,
        queued: &[Delivery],
    ) -> Result<()> {
        let notice = notices::escalated(beacon, count);
        for echo in count.counted() {
            if self
                .listing
                .agents
                .get(&echo.agent_id)
                .is_some_and(|agent| agent.notify_url.is_some())
            {
                let message =
                    self.notice(notices::agent_lane(&echo.agent_id), Some(beacon), &notice);
                self.enqueue_own(message)?;
            }
        }
        let unreleased = |it: &Delivery| it.state == DeliveryState::Held || it.was_turned_down();
        let withheld = beacon.suspect || self.tx.deliveries_of(beacon.seq)?.iter().any(unreleased);
        let text = (!withheld).then(|| beacon.beacon()).transpose()?;
        self.tell_contact(Some(beacon), &notices::for_contact(notice, text.as_ref(), queued))
    }

    fn tell_of_held(
        &mut self,
        record: &Stored,
        beacon: &Stored,
        deliveries: &[Delivery],
    ) -> Result<()> {
        notices::held(record, beacon, deliveries)
            .map_or(Ok(()), |notice| self.tell_contact(Some(record), &notice))
    }
}

/// Whether notices are due even if the beacon was not handed in here.
fn concerns_relay_anyway(beacon: &Stored, count: &Count) -> bool {
    beacon.adopted || count.counted().any(|echo| echo.handed_in_at.is_some())
}
