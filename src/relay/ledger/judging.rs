//! Applies the escalation rule to what is stored, and escalates.

use beacon_relay_client::api::{EventKind, Trust};
use beacon_relay_protocol::{
    Echo, Summary,
    escalation::{self, Facts, State, Trusted, Verdict, Why},
    limits::CARRIED_ECHOES,
};
use jiff::Timestamp;
use uuid::Uuid;

use super::Ledger;
use crate::store::{
    Db, NewEvent, Result, Topic,
    records::{Rivalry, Stored},
    tallies::Tally,
};

/// A beacon stays open until its deadline is worked, so that it is never shown closed on its way
/// to escalated.
pub fn state_of(beacon: &Stored, tally: Option<&Tally>, now: Timestamp) -> State {
    match tally {
        Some(Tally { escalated_at: Some(_), .. }) => State::Escalated,
        Some(Tally { due_at: Some(_), .. }) => State::Open,
        _ if now < beacon.decides_at => State::Open,
        _ => State::Closed,
    }
}

/// A beacon's echoes, and the verdict on them.
pub struct Count {
    pub echoes: Vec<Stored>,
    pub verdict: Verdict,
}

impl Count {
    pub fn new(
        db: Db<'_>,
        beacon: &Stored,
        tally: Option<&Tally>,
        echoes: Vec<Stored>,
        now: Timestamp,
    ) -> Result<Self> {
        let escalated = tally.filter(|tally| tally.escalated_at.is_some());
        let mut own = facts(beacon);
        // An escalation is final, whatever rival turns up later.
        own.trust = match (own.trust, beacon.rivalry.filter(|_| escalated.is_none())) {
            (Ok(_), Some(Rivalry::Disputed)) => Err(Why::BeaconDisputed),
            (Ok(trusted), None) => Ok(trusted),
            _ => Err(Why::BeaconUntrusted),
        };
        let pattern = db.pattern_size(beacon)?;
        let all: Vec<Facts<'_>> = echoes.iter().map(facts).collect();
        let mut verdict = escalation::judge(&beacon.rules, &own, &all, pattern, now);
        verdict.threshold = escalated.map_or(verdict.threshold, |tally| tally.threshold);
        Ok(Self { echoes, verdict })
    }

    /// Leaves out the echoes that could not count anyway.
    pub fn of_trusted(
        db: Db<'_>,
        beacon: &Stored,
        tally: Option<&Tally>,
        now: Timestamp,
    ) -> Result<Self> {
        Self::new(db, beacon, tally, db.trusted_echoes(beacon.beacon_id)?, now)
    }

    /// In order of signed time.
    pub fn counted(&self) -> impl Iterator<Item = &Stored> {
        self.verdict.counted.iter().map(|&index| &self.echoes[index])
    }

    /// Those of the counted echoes that a final form or evidence carries.
    pub fn carried(&self) -> Result<Vec<Echo>> {
        self.counted().take(CARRIED_ECHOES).map(Stored::echo).collect()
    }

    /// `published`, a form of `beacon`, as escalated.
    pub fn final_form(&self, beacon: &Stored, published: &str) -> Result<String> {
        beacon
            .beacon()?
            .final_form(published, &self.carried()?)
            .map_err(|cause| beacon.damaged(cause))
    }

    /// Why one stored echo does or does not count.
    pub fn why(count: Option<&Self>, echo: &Stored) -> Why {
        let judged = count.and_then(|it| {
            Some(it.verdict.why[it.echoes.iter().position(|it| it.seq == echo.seq)?])
        });
        judged.or(facts(echo).trust.err()).unwrap_or(Why::BeaconUnknown)
    }
}

fn facts(record: &Stored) -> Facts<'_> {
    let trust = match (record.signer, record.seen_at) {
        (Some(signer), Some(seen_at)) if record.is_vouched_for() => {
            Ok(Trusted { signer, seen_at, listed_at: record.listed_at })
        }
        (None, _) => Err(Why::Unverified),
        _ if record.exposure == Trust::Observe => Err(Why::Observed),
        _ => Err(Why::Unlisted),
    };
    Facts { agent_id: &record.agent_id, signed_at: record.signed_at, trust }
}

impl Ledger<'_, '_> {
    pub fn judge(&mut self, id: Uuid) -> Result<()> {
        for beacon in self.tx.beacons_with_id(id)? {
            let tally = self.tx.tally(beacon.seq)?;
            if beacon.trusted || tally.is_some() {
                self.judge_beacon(beacon, tally)?;
            }
        }
        Ok(())
    }

    fn judge_beacon(&mut self, mut beacon: Stored, before: Option<Tally>) -> Result<()> {
        let echoes = self.tx.trusted_echoes(beacon.beacon_id)?;
        if echoes.is_empty() && before.is_none() {
            return Ok(());
        }
        let count = Count::new(**self.tx, &beacon, before.as_ref(), echoes, self.now)?;
        let (counted, met) = (count.verdict.counted.len() as u32, count.verdict.threshold_met());
        if counted == 0 && before.is_none() {
            return Ok(());
        }
        let mut tally = before.clone().unwrap_or_else(|| Tally::new(&beacon));
        (tally.counted, tally.threshold) = (counted, count.verdict.threshold);
        if met && !std::mem::replace(&mut tally.announced, true) {
            self.announce(EventKind::ThresholdMet, &beacon)?;
        }
        if count.verdict.state == State::Escalated && tally.escalated_at.is_none() {
            self.escalate(&mut beacon, &count, &mut tally)?;
        }
        let undecided = tally.escalated_at.is_none();
        if !undecided {
            count
                .counted()
                .take(CARRIED_ECHOES)
                .try_for_each(|echo| self.make_permanent(&mut echo.clone()))?;
        }
        let is_near = undecided && !met && counted >= beacon.rules.lowest_threshold();
        tally.awaits_pattern = beacon.request_type.clone().filter(|_| is_near);
        tally.due_at = (undecided && met).then_some(beacon.decides_at);
        if tally.due_at.is_some() {
            self.tx.signal(Topic::Deadlines);
        }
        match before {
            Some(before) if before == tally => Ok(()),
            Some(_) => tally.update(self.tx),
            None => tally.insert(self.tx),
        }
    }

    fn escalate(&mut self, beacon: &mut Stored, count: &Count, tally: &mut Tally) -> Result<()> {
        self.make_permanent(beacon)?;
        count.counted().try_for_each(|echo| self.make_permanent(&mut echo.clone()))?;
        if tally.threshold < beacon.rules.threshold {
            self.tx
                .pattern_aside(beacon)?
                .iter_mut()
                .try_for_each(|other| self.make_permanent(other))?;
        }
        let signed = count.counted().filter_map(|echo| Some((echo, echo.signer?)));
        let counted: Vec<_> =
            signed.map(|(echo, signer)| Ok((echo.echo()?, signer))).collect::<Result<_>>()?;
        let summary =
            Summary::new(&beacon.beacon()?, beacon.window(), tally.threshold, &counted, self.now);
        let summary = summary.seal(&self.settings.node_key);
        self.announce(EventKind::Escalated, beacon)?;

        // History that a new channel or an import brings in is recorded, and wakes nobody.
        let came_live =
            |record: &&Stored| record.live_since.is_some_and(|since| since <= beacon.decides_at);
        if came_live(&&*beacon)
            && count.counted().filter(came_live).count() >= tally.threshold as usize
        {
            self.route_escalation(beacon, count, &summary)?;
        }
        (tally.escalated_at, tally.summary) = (Some(self.now), Some(summary));
        Ok(())
    }

    fn announce(&mut self, kind: EventKind, beacon: &Stored) -> Result<()> {
        self.tx.emit(NewEvent { kind, at: self.now, record: beacon, delivery: None })
    }
}

impl Tally {
    pub fn new(beacon: &Stored) -> Self {
        Self {
            beacon: beacon.seq,
            signed_at: beacon.signed_at,
            decides_at: beacon.decides_at,
            counted: 0,
            threshold: beacon.rules.threshold,
            announced: false,
            awaits_pattern: None,
            due_at: None,
            escalated_at: None,
            summary: None,
        }
    }
}
