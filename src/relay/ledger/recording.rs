//! The one way in. Hand-ins, sightings and imports differ only in their [`Arrival`].

use std::sync::Arc;

use beacon_relay_channel::Locator;
use beacon_relay_client::api::{EventKind, Trust};
use beacon_relay_protocol::{Code, Digest, DocumentKind, Record, canonical_agent_id, log::Entry};
use jiff::Timestamp;

use super::{Fate, Ledger, rivals};
use crate::{
    config::Mirror,
    relay::{Channel, checked::Checked, export::History},
    store::{
        NewEvent, Result,
        deliveries::Delivery,
        records::{Rivalry, Stored},
    },
};

/// Anyone can copy a beacon under a new id, so only this many copies of one are permanent.
const PERMANENT_COPIES: usize = 16;

pub enum Arrival {
    HandIn,
    Heard(Heard),
    /// With what an export says of it, if it comes from one.
    Imported(Option<Box<History>>),
    /// It is already stored, and its agent is now listed.
    Listed,
}

#[derive(Clone)]
pub struct Heard {
    pub channel: Arc<Channel>,
    pub locator: Locator,
    /// The service's time for it, if that can be believed.
    pub stamped_at: Option<Timestamp>,
    pub heard_at: Timestamp,
    /// A mirror that runs once, beside those in the configuration.
    pub mirror: Option<Arc<Mirror>>,
}

impl Heard {
    pub fn seen_at(&self) -> Timestamp {
        self.stamped_at.map_or(self.heard_at, |stamp| stamp.min(self.heard_at))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    New,
    Duplicate,
    /// A hand-in that differs from an earlier one.
    Conflict,
}

pub struct Recorded {
    pub stored: Stored,
    pub outcome: Outcome,
    /// What a hand-in's routing left in the outbox.
    pub deliveries: Vec<Delivery>,
    /// What the mirror that runs once did with it.
    pub fate: Option<Fate>,
}

impl Stored {
    /// Whether it would be trusted if it had no rival.
    pub fn is_vouched_for(&self) -> bool {
        let needed = if self.listed { Trust::Listed } else { Trust::Anyone };
        self.signer.is_some() && self.seen_at.is_some() && self.exposure >= needed
    }

    pub fn is_displaced(&self) -> bool {
        matches!(self.rivalry, Some(Rivalry::Conflict | Rivalry::Outranked))
    }
}

impl Ledger<'_, '_> {
    pub fn record(&mut self, checked: Checked, arrival: &Arrival) -> Result<Recorded> {
        let kind = checked.record.kind();
        let (id_is_known, has_copies) =
            self.tx.knows_id_and_digest(&checked.record, checked.digest)?;
        let mut copies = match has_copies {
            true => self.tx.copies(kind, checked.record.signed_at(), checked.digest)?,
            false => vec![],
        };
        let before = take_same_copy(&mut copies, &checked);
        let mut row = before.clone().unwrap_or_else(|| self.new_row(&checked, arrival));
        let mut beacons =
            if id_is_known { self.tx.beacons_with_id(row.beacon_id)? } else { vec![] };
        beacons.retain(|beacon| beacon.seq != row.seq);

        let is_beacon = kind == DocumentKind::Beacon;
        let bound =
            is_beacon && beacons.iter().chain(&copies).any(|rival| rival.handed_in_at.is_some());
        let outcome = match (arrival, &before) {
            (Arrival::HandIn, _) if bound => Outcome::Conflict,
            (Arrival::HandIn, Some(known)) if known.handed_in_at.is_none() => Outcome::New,
            (_, Some(_)) => Outcome::Duplicate,
            (_, None) => Outcome::New,
        };
        let handed_in = matches!(arrival, Arrival::HandIn) && outcome == Outcome::New;
        let checked = checked.seen_at(super::revoking::first_sight(&row, arrival));
        self.absorb(&mut row, checked, arrival, handed_in)?;
        if is_beacon {
            self.rank_against_rivals(&mut row, bound, &mut beacons, &copies)?;
        }
        let crowded =
            copies.iter().filter(|copy| copy.log_index.is_some()).count() >= PERMANENT_COPIES;
        let has_beacon = is_beacon || beacons.iter().any(|beacon| beacon.signer.is_some());
        let permanent = row.handed_in_at.is_some()
            || matches!(arrival, Arrival::Imported(history) if history.as_ref().is_none_or(|it| it.permanent))
            || (!crowded && row.listed && has_beacon && !row.is_displaced())
            || (!crowded && self.is_mirrored(&row, arrival));
        self.save(before.as_ref(), &mut row, permanent)?;

        let mut recorded = Recorded { stored: row, outcome, deliveries: vec![], fate: None };
        let row = &recorded.stored;
        let beacon = if is_beacon { Some(row) } else { rivals::leader(&beacons) };
        let newly_placed = match arrival {
            Arrival::Heard(heard) => self.note_sighting(row, heard, before.is_none())?,
            Arrival::Imported(Some(history)) => self.restore(row, history).map(|()| false)?,
            _ => handed_in,
        };
        if handed_in {
            recorded.deliveries = self.route_hand_in(row, beacon, before.is_none())?;
            if before.is_some() && is_beacon {
                // An echo that is to be held must be so before a summary can carry it.
                self.gather_echoes(row, true)?;
                self.catch_up_as_origin(row)?;
            }
        }
        recorded.fate = self.mirror(row, beacon, arrival)?;
        if id_is_known && (newly_placed || before.as_ref() != Some(row)) {
            self.to_judge.insert(row.beacon_id);
            if is_beacon && row.signer.is_some() && !row.is_displaced() {
                self.gather_echoes(row, !matches!(arrival, Arrival::Imported(_)))?;
            }
        }
        Ok(recorded)
    }

    fn new_row(&mut self, checked: &Checked, arrival: &Arrival) -> Stored {
        let history =
            if let Arrival::Imported(history) = arrival { history.as_deref() } else { None };
        let (record, rules) =
            (&checked.record, history.map_or(self.settings.config.rules, |it| it.rules));
        Stored {
            seq: self.tx.head.next_record(&rules),
            kind: record.kind(),
            beacon_id: record.beacon_id(),
            digest: checked.digest,
            copy_key: checked.copy_key,
            agent_id: canonical_agent_id(record.agent_id()).into_owned(),
            signed_at: record.signed_at(),
            request_type: if let Record::Beacon(it) = record {
                Some(it.request_type().to_owned())
            } else {
                None
            },
            rules,
            decides_at: rules.window_of(record.signed_at()).decides_at,
            recorded_at: history.map_or(self.now, |it| it.recorded_at),
            signer: None,
            flaw: None,
            listed: false,
            listed_at: history.and_then(|it| it.listed_at),
            exposure: Trust::Observe,
            handed_in_at: None,
            seen_at: None,
            live_since: None,
            adopted: false,
            suspect: false,
            rivalry: None,
            trusted: false,
            log_index: None,
            aside_rank: None,
            document: String::new(),
        }
    }

    /// Adds what this arrival shows to what was known. A record never loses by being met again.
    fn absorb(
        &self,
        row: &mut Stored,
        checked: Checked,
        arrival: &Arrival,
        handed_in: bool,
    ) -> Result<()> {
        let could_not_count = !row.document.is_empty() && !row.is_vouched_for();
        if handed_in || row.document.is_empty() {
            (row.document, row.suspect) = (checked.document, checked.suspect);
        }
        let signed_ahead = matches!(&checked.verdict, Err(flaw) if flaw.code == Code::BadField);
        match checked.verdict {
            Ok(verified) if !row.is_vouched_for() => {
                if verified.listed && !row.listed && row.seen_at.is_some() {
                    row.listed_at = Some(self.now);
                }
                (row.signer, row.flaw, row.listed) = (Some(verified.signer), None, verified.listed);
            }
            Ok(verified) => row.listed |= verified.listed,
            Err(flaw) if row.signer.is_none() => row.flaw = Some(flaw.to_string()),
            Err(_) => {}
        }
        let (trust, seen_at, live_since) = match arrival {
            Arrival::HandIn if handed_in => {
                row.handed_in_at = Some(self.now);
                (Trust::Listed, Some(self.now), Some(Timestamp::UNIX_EPOCH))
            }
            Arrival::Heard(heard) => {
                let Channel { policy, first_configured_at, .. } = &*heard.channel;
                row.adopted |= policy.adopt && policy.trust != Trust::Observe;
                (policy.trust, Some(heard.seen_at()), first_configured_at.get().copied())
            }
            Arrival::Imported(Some(history)) => {
                row.handed_in_at = row.handed_in_at.or(history.handed_in_at);
                (history.trust, history.seen_at, None)
            }
            Arrival::Imported(None) => (Trust::Listed, Some(self.now), None),
            Arrival::HandIn | Arrival::Listed => return Ok(()),
        };
        if trust != Trust::Observe && !signed_ahead {
            let earliest = |known: Option<Timestamp>, new| known.into_iter().chain(new).min();
            row.exposure = row.exposure.max(trust);
            row.seen_at = earliest(row.seen_at, seen_at);
            row.live_since = earliest(row.live_since, live_since);
        }
        if let Arrival::Heard(heard) = arrival
            && could_not_count
            && row.is_vouched_for()
            && self.tx.sighting(row.seq, &heard.channel.name)?.is_some()
        {
            // This channel showed it before, so only a change of settings made it trusted.
            row.listed_at = Some(self.now);
        }
        Ok(())
    }

    /// Writes the row, with its log entry and its event if it has earned them.
    pub(super) fn save(
        &mut self,
        before: Option<&Stored>,
        row: &mut Stored,
        permanent: bool,
    ) -> Result<()> {
        row.trusted = row.is_vouched_for() && !row.is_displaced();
        let is_logged =
            row.log_index.is_some() && before.is_some_and(|it| it.document == row.document);
        if !is_logged && (permanent || row.log_index.is_some()) {
            let Stored { kind, beacon_id, digest, .. } = *row;
            let entry = Entry {
                kind,
                beacon_id,
                digest,
                document_hash: Digest::of(&row.document),
                logged_at: self.now,
            };
            row.log_index = Some(self.tx.append_to_log(row.seq, entry.to_string())?);
        }
        row.aside_rank = row.log_index.is_none().then(|| aside_rank(row));
        match before {
            Some(before) if before == row => return Ok(()),
            Some(_) => self.tx.save_record(row)?,
            None => row.insert(self.tx)?,
        }
        self.kept_more_aside |= row.aside_rank.is_some();
        if row.trusted && !before.is_some_and(|it| it.trusted) {
            let kind =
                if row.kind == DocumentKind::Beacon { EventKind::Beacon } else { EventKind::Echo };
            self.tx.emit(NewEvent { kind, at: self.now, record: row, delivery: None })?;
        }
        if let (true, Some(request_type), Some(seen_at)) =
            (row.trusted, &row.request_type, row.seen_at)
        {
            let earliest = self.grown_patterns.entry(request_type.clone()).or_insert(seen_at);
            *earliest = seen_at.min(*earliest);
        }
        Ok(())
    }

    pub fn make_permanent(&mut self, row: &mut Stored) -> Result<()> {
        self.save(Some(&row.clone()), row, true)
    }

    /// Echoes that came before their beacon become permanent, and handed-in ones follow it.
    fn gather_echoes(&mut self, beacon: &Stored, route: bool) -> Result<()> {
        for mut echo in self.tx.listed_echoes(beacon.beacon_id)? {
            self.make_permanent(&mut echo)?;
            if route && echo.handed_in_at.is_some() && echo.live_since.is_some() {
                self.route_hand_in(&echo, Some(beacon), false)?;
            }
        }
        Ok(())
    }
}

/// A forgery shares a digest with the genuine record, so only a verified copy may stand for another.
fn take_same_copy(copies: &mut Vec<Stored>, checked: &Checked) -> Option<Stored> {
    let verified_twin = |copy: &Stored| {
        checked.verdict.is_ok() && copy.signer.is_some() && copy.copy_key == checked.copy_key
    };
    let index = copies
        .iter()
        .position(verified_twin)
        .or_else(|| copies.iter().position(|it| it.document == checked.document));
    index.map(|index| copies.remove(index))
}

/// What a stranger can mint at will goes first, and a listed agent's own record last.
fn aside_rank(row: &Stored) -> i64 {
    match row {
        _ if row.signer.is_none() || row.is_displaced() => 0,
        Stored { listed: true, kind: DocumentKind::Echo, .. } => 3,
        Stored { trusted: true, .. } => 2,
        _ => 1,
    }
}
