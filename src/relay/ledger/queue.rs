//! A delivery is queued: held or cleared, waiting for another, or ready to go.

use beacon_relay_client::api::{DeliveryState, Publish};
use beacon_relay_protocol::{DocumentKind, time::plus};
use jiff::Timestamp;

use super::{Ledger, MIRROR_TURN};
use crate::{
    config::Policy,
    relay::{Channel, credentials},
    store::{
        Result, Topic,
        deliveries::{Delivery, READY},
        records::Stored,
        sightings::Sighting,
    },
};

/// What a record, or a document about it, should be sent as.
pub(super) struct Order<'a> {
    pub channel: &'a Channel,
    pub kind: DocumentKind,
    pub record: &'a Stored,
    pub beacon: Option<&'a Stored>,
    pub body: Option<String>,
    pub cleared: bool,
    pub approved: bool,
    /// The record's sighting on this channel.
    pub seen: Option<&'a Sighting>,
    pub mirrored: bool,
}

impl<'a> Order<'a> {
    pub fn new(
        channel: &'a Channel,
        record: &'a Stored,
        beacon: Option<&'a Stored>,
        mode: Publish,
    ) -> Self {
        let cleared = mode != Publish::Review && !record.suspect;
        Self {
            channel,
            kind: record.kind,
            record,
            beacon,
            body: None,
            cleared,
            approved: false,
            seen: None,
            mirrored: false,
        }
    }
}

const SUSPECT: &str = "it looks like it holds a credential";
const CARRIES_WITHHELD: &str = "it carries an echo that is held or declined on this channel";

impl Policy {
    /// Why a delivery that was cleared under an earlier configuration may not go now.
    pub(crate) fn objection_to(&self, delivery: &Delivery) -> Option<&'static str> {
        let Delivery { kind, record, body, approved, .. } = delivery;
        match if *kind == DocumentKind::Echo { self.publish_echoes } else { self.publish } {
            Publish::Off => Some("the channel was turned off"),
            _ if *approved || record.is_none() => None,
            Publish::Review => Some("the channel was set to review"),
            Publish::Escalated if *kind == DocumentKind::Beacon && body.is_none() => {
                Some("the channel was set to escalated")
            }
            _ => None,
        }
    }
}

impl Ledger<'_, '_> {
    pub(super) fn enqueue(&mut self, order: Order<'_>) -> Result<Delivery> {
        let Order { channel, kind, record, beacon, body, seen, mirrored, .. } = order;
        // A summary or a final form carries other agents' text too.
        let suspect_body =
            !record.suspect && body.as_deref().is_some_and(credentials::looks_present);
        let mut delivery = Delivery {
            record: Some(record.seq),
            beacon: beacon.map(|beacon| beacon.seq),
            cleared: order.cleared && !suspect_body,
            approved: order.approved,
            manifest_owed: mirrored,
            body,
            ..self.blank_delivery(channel.name.clone(), kind)
        };
        // Agents take turns, and an agent's replies do not wait behind its own beacons.
        (delivery.turn, delivery.urgent_until) = match kind {
            _ if mirrored => (MIRROR_TURN.to_owned(), Timestamp::UNIX_EPOCH),
            DocumentKind::Beacon => (record.agent_id.clone(), record.decides_at),
            DocumentKind::Echo => (format!("reply {}", record.agent_id), Timestamp::MAX),
            _ => (delivery.turn, Timestamp::MAX),
        };
        if let Some(seen) = seen.filter(|_| channel.hears_its_posts()) {
            (delivery.address, delivery.public) = (Some(seen.address.clone()), seen.public);
            delivery.state = match seen {
                Sighting { removed: true, .. } => DeliveryState::Removed,
                Sighting { seen_at: None, .. } => DeliveryState::Sent,
                _ => DeliveryState::Confirmed,
            };
        } else {
            self.schedule(&mut delivery)?;
            if delivery.state == DeliveryState::Held && (record.suspect || suspect_body) {
                delivery.last_error = Some(SUSPECT.into());
            }
        }
        delivery.insert(self.tx)?;
        Ok(delivery)
    }

    /// Not yet queued.
    pub fn notice(
        &mut self,
        lane: String,
        about: Option<&Stored>,
        notice: &serde_json::Value,
    ) -> Delivery {
        let blank = self.blank_delivery(lane, DocumentKind::Notice);
        Delivery { record: about.map(|it| it.seq), body: Some(notice.to_string()), ..blank }
    }

    /// Queues what the relay says in its own name and no operator need review.
    pub fn enqueue_own(&mut self, mut delivery: Delivery) -> Result<Delivery> {
        self.schedule(&mut delivery)?;
        delivery.insert(self.tx)?;
        Ok(delivery)
    }

    pub(super) fn blank_delivery(&mut self, channel: String, kind: DocumentKind) -> Delivery {
        self.tx.head.last_delivery += 1;
        Delivery {
            id: self.tx.head.last_delivery,
            channel,
            kind,
            record: None,
            beacon: None,
            turn: "relay".into(),
            urgent_until: Timestamp::MAX,
            covers: None,
            state: DeliveryState::Pending,
            cleared: true,
            approved: false,
            manifest_owed: false,
            waits_for: None,
            wake_at: None,
            feed_position: None,
            attempts: 0,
            drops: 0,
            first_tried_at: None,
            unsure: false,
            changed_at: self.now,
            address: None,
            public: false,
            last_error: None,
            prepared: None,
            body: None,
        }
    }

    /// Decides what an unsent delivery does next. The caller saves it.
    pub(super) fn schedule(&mut self, delivery: &mut Delivery) -> Result<()> {
        use DeliveryState::{Declined, Failed, Held, Pending, Removed, Skipped};
        let settings = self.settings;
        let channel = settings.channel(&delivery.channel);
        if delivery.cleared
            && let Some(cause) = channel.and_then(|it| it.policy.objection_to(delivery))
        {
            (delivery.cleared, delivery.last_error) = (false, Some(cause.into()));
        }
        if delivery.cleared && !self.withheld_echoes_in(delivery)?.is_empty() {
            (delivery.cleared, delivery.last_error) = (false, Some(CARRIES_WITHHELD.into()));
        }
        (delivery.waits_for, delivery.wake_at) = (None, None);
        delivery.state = if delivery.cleared { Pending } else { Held };
        if let Some(beacon) = delivery.beacon.filter(|_| delivery.kind != DocumentKind::Beacon) {
            let parent = self.beacon_delivery_for(delivery)?;
            let removed =
                self.tx.sighting(beacon, &delivery.channel)?.is_some_and(|post| post.removed);
            let obstacle = match parent.as_ref().map(|parent| parent.state) {
                Some(Declined) => Some("its beacon was rejected or cancelled for this channel"),
                state if removed || state == Some(Removed) => {
                    Some("its beacon's post was deleted or locked")
                }
                _ => None,
            };
            if let Some(cause) = obstacle {
                (delivery.state, delivery.last_error) = (Skipped, Some(cause.into()));
                return Ok(());
            }
            if parent.as_ref().is_some_and(|it| it.state == Skipped) && !delivery.approved {
                (delivery.state, delivery.cleared) = (Held, false);
                delivery.last_error = Some("its beacon was withdrawn".into());
            }
            delivery.waits_for =
                parent.filter(|it| matches!(it.state, Held | Pending | Failed)).map(|it| it.id);
        }
        if delivery.state == Held || delivery.waits_for.is_some() {
            return Ok(());
        }
        if channel.is_some_and(|channel| channel.is_feed()) && !self.tx.head.feed_paused {
            self.put_on_feed(delivery);
            return Ok(());
        }
        delivery.wake_at = Some(READY);
        if let Some(channel) = channel
            && let Some(first) = self.goes_first(delivery, channel)?
        {
            (delivery.waits_for, delivery.wake_at) =
                (Some(first), Some(plus(self.now, channel.policy.after_wait)));
        }
        self.tx.signal(Topic::Outbox(delivery.channel.clone()));
        Ok(())
    }

    /// An unsent delivery whose locator this one would name, and so waits a bounded time for.
    fn goes_first(&mut self, delivery: &Delivery, channel: &Channel) -> Result<Option<i64>> {
        let first = match (delivery.kind, &channel.policy.after, delivery.record) {
            (DocumentKind::Beacon, Some(after), Some(record)) => {
                self.tx.delivery_of(record, after, delivery.kind)?
            }
            (DocumentKind::Evidence, ..) if channel.abilities.content_scheme.is_some() => {
                self.checkpoint_on(channel)?
            }
            _ => None,
        };
        Ok(first
            .filter(|it| matches!(it.state, DeliveryState::Pending | DeliveryState::Held))
            .map(|it| it.id))
    }

    fn put_on_feed(&mut self, delivery: &mut Delivery) {
        self.tx.head.last_feed += 1;
        self.tx.signal(Topic::Feed);
        let (position, config) = (self.tx.head.last_feed, &self.settings.config);
        let path = format!("/v1/feed?after={}&limit=1", position - 1);
        let public_url = config.public_url.as_ref().filter(|_| config.feed_is_public);
        let base = public_url.map_or("", |url| url.expose().as_str().trim_end_matches('/'));
        (delivery.address, delivery.public) = (Some([base, &path].concat()), public_url.is_some());
        (delivery.state, delivery.feed_position, delivery.changed_at) =
            (DeliveryState::Sent, Some(position), self.now);
    }
}
