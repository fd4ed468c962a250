//! What mirrors copy.

use beacon_relay_client::api::{CopyWhat, DeliveryState, Publish, Trust};
use beacon_relay_protocol::{Code, DocumentKind};

use super::{Arrival, Count, Ledger, leader, queue::Order};
use crate::{
    config::{Mirror, RELAY},
    relay::{Channel, notices},
    store::{Db, Result, deliveries::Delivery, records::Stored, sightings::Sighting},
};

/// All mirrored copies share one turn. No agent id has a control character.
pub const MIRROR_TURN: &str = "\u{7f}mirror";

/// What a mirror did with one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fate {
    Copied,
    Queued,
    Held,
    Skipped(&'static str),
}

impl Fate {
    pub const ALREADY_THERE: Self = Self::Skipped("already there");
    pub const NOT_ESCALATED: Self = Self::Skipped("not escalated");
    pub const UNREADABLE: Self = Self::Skipped("unreadable");
}

/// The fate of a record that has this delivery to the target.
pub fn fate_of(db: Db<'_>, delivery: &Delivery) -> Result<Fate> {
    Ok(match delivery.state {
        DeliveryState::Pending => match delivery.waits_for.filter(|_| delivery.wake_at.is_none()) {
            // An echo shares the lot of the beacon that it waits for.
            Some(beacon) => fate_of(db, &db.delivery(beacon)?)?,
            None => Fate::Queued,
        },
        DeliveryState::Held => Fate::Held,
        DeliveryState::Sent | DeliveryState::Confirmed => Fate::ALREADY_THERE,
        DeliveryState::Failed => Fate::Skipped("refused by the service"),
        DeliveryState::Declined | DeliveryState::Removed | DeliveryState::Skipped => {
            Fate::Skipped("rejected or removed there")
        }
    })
}

/// A record that the operator turned down anywhere goes nowhere new by itself. Nor does a copy,
/// under another id or label, of one that is withheld from the target. `copies` are the others
/// with its digest.
pub fn needs_review(
    db: Db<'_>,
    own_deliveries: &[Delivery],
    copies: &[Stored],
    target: &Channel,
) -> Result<bool> {
    for copy in copies {
        let there = db.delivery_of(copy.seq, &target.name, copy.kind)?;
        if there.is_some_and(|it| it.state == DeliveryState::Held || it.was_turned_down()) {
            return Ok(true);
        }
    }
    Ok(own_deliveries.iter().any(Delivery::was_turned_down))
}

pub fn mode_for(target: &Channel, kind: DocumentKind) -> Publish {
    if kind == DocumentKind::Echo { target.policy.publish_echoes } else { target.policy.publish }
}

/// Why a target in this mode does not take a record.
pub fn mode_obstacle(mode: Publish, escalated: bool) -> Option<Fate> {
    match mode {
        Publish::Off => Some(Fate::Skipped("the target takes no echoes")),
        Publish::Escalated if !escalated => Some(Fate::NOT_ESCALATED),
        _ => None,
    }
}

#[derive(Clone, Copy)]
pub enum Standing {
    Invalid,
    UnknownKey,
    Verified { trusted: bool },
}

impl Standing {
    /// The error is why a mirror that copies `what` leaves such a record out.
    pub fn suits(self, what: CopyWhat) -> Result<(), &'static str> {
        match (self, what) {
            (Self::Invalid, _) => Err("invalid"),
            (Self::UnknownKey, CopyWhat::Verified | CopyWhat::Trusted) => Err("unverified"),
            (Self::Verified { trusted: false }, CopyWhat::Trusted) => Err("untrusted"),
            _ => Ok(()),
        }
    }
}

pub fn wanted(what: CopyWhat, record: &Stored) -> Result<(), &'static str> {
    let standing = match &record.flaw {
        None => Standing::Verified { trusted: record.is_vouched_for() },
        Some(flaw) if flaw.starts_with(&Code::UnknownKey.to_string()) => Standing::UnknownKey,
        Some(_) => Standing::Invalid,
    };
    standing.suits(what).and(if record.is_displaced() { Err("conflict") } else { Ok(()) })
}

impl Mirror {
    fn reads(&self, channel: Option<&str>) -> bool {
        self.from.iter().any(|source| source == RELAY || Some(source.as_str()) == channel)
    }

    fn reads_any(&self, sightings: &[Sighting]) -> bool {
        self.reads(None) || sightings.iter().any(|it| self.reads(Some(&it.channel)))
    }
}

impl Ledger<'_, '_> {
    /// A record heard on a mirror's target is kept too, so that it is never written there again.
    pub(super) fn is_mirrored(&self, record: &Stored, arrival: &Arrival) -> bool {
        let Arrival::Heard(heard) = arrival else { return false };
        let name = &heard.channel.name;
        let mut mirrors = self.settings.config.mirrors.iter().chain(heard.mirror.as_deref());
        mirrors.any(|it| {
            (it.reads(Some(name)) || it.to.contains(name)) && wanted(it.copy, record).is_ok()
        })
    }

    /// Runs the mirrors that read where the record came from.
    pub(super) fn mirror(
        &mut self,
        record: &Stored,
        beacon: Option<&Stored>,
        arrival: &Arrival,
    ) -> Result<Option<Fate>> {
        let heard = match arrival {
            Arrival::Heard(heard) => Some(heard),
            Arrival::HandIn => None,
            Arrival::Listed => return self.mirror_newly_listed(record, beacon).map(|()| None),
            Arrival::Imported(_) => return Ok(None),
        };
        let source = heard.map(|heard| heard.channel.name.as_str());
        let once = heard
            .and_then(|heard| heard.mirror.as_deref())
            .filter(|it| source.is_some_and(|name| it.from[0] == name));
        let fate =
            once.map(|mirror| self.copy(record, beacon, mirror.copy, &mirror.to[0])).transpose()?;
        let settings = self.settings;
        for mirror in settings.config.mirrors.iter().filter(|mirror| mirror.reads(source)) {
            for target in &mirror.to {
                self.copy(record, beacon, mirror.copy, target)?;
            }
        }
        Ok(fate)
    }

    /// Runs the mirrors that may have passed it over while its agent was a stranger.
    fn mirror_newly_listed(&mut self, record: &Stored, beacon: Option<&Stored>) -> Result<()> {
        let mirrors = &self.settings.config.mirrors;
        if mirrors.is_empty() {
            return Ok(());
        }
        let sightings = self.tx.sightings(record.seq)?;
        let was_observed = |it: &Sighting| {
            self.settings.channel(&it.channel).is_some_and(|it| it.policy.trust == Trust::Observe)
        };
        // What was only imported was never offered to them.
        if record.live_since.is_none() && !sightings.iter().any(was_observed) {
            return Ok(());
        }
        for mirror in mirrors.iter().filter(|mirror| mirror.reads_any(&sightings)) {
            for target in &mirror.to {
                self.copy(record, beacon, mirror.copy, target)?;
            }
        }
        Ok(())
    }

    /// Whether a configured mirror carries this beacon to `target`.
    pub(super) fn mirrors_to(
        &self,
        target: &Channel,
        beacon: &Stored,
        sightings: &[Sighting],
    ) -> bool {
        self.settings.config.mirrors.iter().any(|mirror| {
            mirror.reads_any(sightings)
                && mirror.to.contains(&target.name)
                && wanted(mirror.copy, beacon).is_ok()
        })
    }

    /// Copies a record that is already in the store, for a mirror that runs once.
    pub fn copy_stored(&mut self, mut row: Stored, mirror: &Mirror) -> Result<Fate> {
        if wanted(mirror.copy, &row).is_ok() {
            self.make_permanent(&mut row)?;
        }
        let beacons = self.tx.beacons_with_id(row.beacon_id)?;
        let beacon = if row.kind == DocumentKind::Beacon { Some(&row) } else { leader(&beacons) };
        self.copy(&row, beacon, mirror.copy, &mirror.to[0])
    }

    /// Queues a permanent record for `target`, under that channel's own mode.
    fn copy(
        &mut self,
        record: &Stored,
        beacon: Option<&Stored>,
        what: CopyWhat,
        target: &str,
    ) -> Result<Fate> {
        let settings = self.settings;
        if let Err(cause) = wanted(what, record).and(record.log_index.ok_or("too many copies")) {
            return Ok(Fate::Skipped(cause));
        }
        let Some(channel) = settings.channel(target) else { return Ok(Fate::Copied) };
        let places = self.places(record)?;
        let mode = mode_for(channel, record.kind);
        let tally = if mode == Publish::Escalated { self.tx.tally(record.seq)? } else { None };
        let escalated = tally.filter(|tally| tally.escalated_at.is_some());
        if let Some(delivery) = places.delivery(channel, record.kind) {
            return fate_of(**self.tx, delivery);
        }
        let seen = places.sighting(channel).filter(|_| !channel.is_feed());
        if let Some(fate) =
            seen.and(Some(Fate::ALREADY_THERE)).or(mode_obstacle(mode, escalated.is_some()))
        {
            return Ok(fate);
        }
        let body = escalated.map(|it| {
            Count::of_trusted(**self.tx, record, Some(&it), self.now)?
                .final_form(record, &record.document)
        });
        let beacon = beacon.filter(|beacon| beacon.log_index.is_some());
        let mut copies = self.tx.copies(record.kind, record.signed_at, record.digest)?;
        copies.retain(|copy| copy.seq != record.seq);
        let is_withheld = needs_review(**self.tx, &places.deliveries, &copies, channel)?;
        let mode = if is_withheld { Publish::Review } else { mode };
        let order = Order {
            body: body.transpose()?,
            mirrored: true,
            ..Order::new(channel, record, beacon, mode)
        };
        let delivery = self.enqueue(order)?;
        // History is held in silence, or one run would send the contact thousands of notices.
        if let Some(beacon) = beacon.filter(|beacon| self.now < beacon.decides_at)
            && let Some(notice) = notices::held(record, beacon, std::slice::from_ref(&delivery))
        {
            self.tell_contact(Some(record), &notice)?;
        }
        if delivery.feed_position.is_some() {
            Ok(Fate::Copied)
        } else {
            fate_of(**self.tx, &delivery)
        }
    }
}
