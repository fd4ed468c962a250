//! Which deliveries go next, and what exactly each one sends.

use beacon_relay_channel::{Outgoing, Replies};
use beacon_relay_protocol::{Digest, DocumentKind, Pointer};
use jiff::Timestamp;

use crate::{
    relay::{Channel, Settings, evidence, ledger::MIRROR_TURN},
    store::{Db, Result, deliveries::Delivery, records::Stored},
};

/// Goes round the agents that have something ready, so that none uses up another's window.
#[derive(Clone, Default)]
pub struct Turns {
    last_served: String,
    pub mirrors_wait: bool,
}

impl Turns {
    /// Replies and open windows first, and only then what is no longer urgent.
    pub fn take(
        &mut self,
        db: Db<'_>,
        channel: &str,
        size: usize,
        now: Timestamp,
    ) -> Result<Vec<Delivery>> {
        let urgent = self.one_round(db, channel, size, now)?;
        if urgent.is_empty() {
            self.one_round(db, channel, size, Timestamp::MIN)
        } else {
            Ok(urgent)
        }
    }

    fn one_round(
        &mut self,
        db: Db<'_>,
        channel: &str,
        size: usize,
        urgent_at: Timestamp,
    ) -> Result<Vec<Delivery>> {
        let start = self.last_served.clone();
        let (mut turns, mut turn, mut wrapped) = (vec![], start.clone(), false);
        while turns.len() < size {
            match db.next_turn(channel, &turn)? {
                Some(next) if !wrapped || next <= start => turn = next,
                None if !wrapped => {
                    (turn, wrapped) = (String::new(), true);
                    continue;
                }
                _ => break,
            }
            let may_go = !self.mirrors_wait || turn != MIRROR_TURN;
            if may_go && !db.ready(channel, &turn, urgent_at, 1)?.is_empty() {
                turns.push(turn.clone());
            }
        }
        let mut due = vec![];
        for turn in &turns {
            due.extend(db.ready(channel, turn, urgent_at, (size / turns.len()) as u32)?);
            self.last_served.clone_from(turn);
        }
        Ok(due)
    }
}

pub struct Job {
    pub delivery: Delivery,
    pub outgoing: Outgoing,
    /// False if the operator has chosen a stricter mode since this was queued.
    pub is_allowed: bool,
}

impl Job {
    pub fn load(
        db: Db<'_>,
        settings: &Settings,
        channel: &Channel,
        delivery: Delivery,
        now: Timestamp,
    ) -> Result<Self> {
        let record = delivery.record.map(|seq| db.record(seq)).transpose()?;
        let beacon = match delivery.beacon {
            seq if seq == delivery.record => record.clone(),
            seq => seq.map(|seq| db.record_if_kept(seq)).transpose()?.flatten(),
        };
        let mut document = match (&delivery.body, &record) {
            (Some(body), _) => body.clone(),
            (None, Some(beacon)) if delivery.kind == DocumentKind::Evidence => {
                evidence::write(db, beacon, &settings.node_key, now)?
            }
            (None, record) => record.as_ref().map(|it| it.document.clone()).unwrap_or_default(),
        };
        let key = record
            .as_ref()
            .filter(|it| it.kind == delivery.kind)
            .map_or_else(|| Digest::of(&document), |it| it.copy_key);
        let mut parent = None;
        match &beacon {
            Some(beacon) if delivery.kind == DocumentKind::Beacon => {
                document = pointer(db, channel, beacon)?
                    .map(|it| it.beside(&document))
                    .unwrap_or(document);
            }
            Some(beacon) if channel.abilities.replies == Replies::Threaded => {
                parent = db.sighting(beacon.seq, &channel.name)?.map(|post| post.address);
            }
            _ => {}
        }
        let closes_at = beacon.map(|beacon| beacon.window().closes_at);
        let outgoing = Outgoing {
            kind: delivery.kind,
            key,
            beacon_id: record.map(|it| it.beacon_id),
            document,
            closes_at,
            parent,
        };
        Ok(Self {
            is_allowed: channel.policy.objection_to(&delivery).is_none(),
            delivery,
            outgoing,
        })
    }

    /// Evidence is written when first sent, and stored so that every attempt sends the same.
    pub fn new_body(&self) -> Option<String> {
        (self.delivery.kind == DocumentKind::Evidence && self.delivery.body.is_none())
            .then(|| self.outgoing.document.clone())
    }
}

/// The beacon's public copy on the channel that this one goes after.
fn pointer(db: Db<'_>, channel: &Channel, beacon: &Stored) -> Result<Option<Pointer>> {
    let Some(after) = &channel.policy.after else { return Ok(None) };
    let copy = db
        .delivery_of(beacon.seq, after, DocumentKind::Beacon)?
        .filter(|it| it.public && it.state.is_delivered());
    let locators = copy.and_then(|it| it.address).map(|address| vec![address]);
    Ok(locators.map(|locators| Pointer {
        beacon_id: beacon.beacon_id,
        digest: beacon.digest,
        locators,
    }))
}
