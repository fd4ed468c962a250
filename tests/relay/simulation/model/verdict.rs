//! Which echoes count, which beacons escalate, and who is told.

use std::collections::BTreeSet;

use super::{CLOCK_SKEW, Model, Subject, Time};

#[derive(Debug, PartialEq, Eq)]
pub struct Verdict {
    pub state: &'static str,
    pub counted: usize,
    /// `None` once escalated: it then stays as it was, at a moment that the relay chooses.
    pub threshold: Option<usize>,
}

/// How things stood at the earliest moment at which the relay could have escalated.
pub struct Escalation {
    voices: BTreeSet<u8>,
    handed_in: BTreeSet<usize>,
}

impl Model {
    pub fn closes_at(&self, beacon: usize) -> Time {
        self.records[beacon].signed_at + self.rules.window
    }

    pub fn decides_at(&self, beacon: usize) -> Time {
        self.closes_at(beacon) + self.rules.grace
    }

    /// `None` unless the beacon is trusted.
    pub fn verdict(&self, beacon: usize) -> Option<Verdict> {
        let is_escalated = self.is_escalated(beacon);
        self.met[beacon].trusted.then(|| Verdict {
            state: match (is_escalated, self.now < self.decides_at(beacon)) {
                (true, _) => "escalated",
                (false, true) => "open",
                (false, false) => "closed",
            },
            counted: self.voices(beacon).len(),
            threshold: (!is_escalated).then(|| self.threshold(beacon)),
        })
    }

    pub fn is_escalated(&self, beacon: usize) -> bool {
        self.escalations.contains_key(&beacon)
    }

    pub fn meets_threshold(&self, beacon: usize) -> bool {
        self.met[beacon].trusted && self.voices(beacon).len() >= self.threshold(beacon)
    }

    /// The voices that count.
    pub fn voices(&self, beacon: usize) -> BTreeSet<u8> {
        self.timely_echoes(beacon).map(|echo| self.records[echo].voice).collect()
    }

    /// Whether the contact, and this counted voice if one is given, may be told of an escalation.
    pub fn may_tell(&self, beacon: usize, voice: Option<u8>) -> bool {
        let mut involved = self.timely_echoes(beacon).chain([beacon]);
        self.is_escalated(beacon)
            && involved.any(|record| self.met[record].handed_in)
            && voice.is_none_or(|voice| self.voices(beacon).contains(&voice))
    }

    /// Narrower than [`Self::may_tell`] where the rules leave a choice: which of one voice's
    /// echoes counts, and whether an echo that is found late is still in time for the notices.
    pub fn must_tell(&self, beacon: usize, voice: Option<u8>) -> bool {
        let Some(then) = self.escalations.get(&beacon) else { return false };
        let spoke_only_here = |voice: &u8| {
            let mut own = self.timely_echoes(beacon).filter(|&it| self.records[it].voice == *voice);
            own.all(|echo| then.handed_in.contains(&echo))
        };
        (self.met[beacon].handed_in || then.voices.iter().any(spoke_only_here))
            && voice.is_none_or(|voice| then.voices.contains(&voice))
    }

    pub(super) fn escalate_what_is_due(&mut self) {
        for beacon in self.beacons() {
            let is_due = !self.is_escalated(beacon) && self.now >= self.decides_at(beacon);
            if is_due && self.meets_threshold(beacon) {
                let handed_in = self.timely_echoes(beacon).filter(|&it| self.met[it].handed_in);
                let then =
                    Escalation { voices: self.voices(beacon), handed_in: handed_in.collect() };
                self.escalations.insert(beacon, then);
            }
        }
    }

    fn timely_echoes(&self, beacon: usize) -> impl Iterator<Item = usize> {
        let author = self.records[beacon];
        let window = author.signed_at - CLOCK_SKEW..=self.closes_at(beacon);
        (0..self.records.len()).filter(move |&echo| {
            let record = &self.records[echo];
            record.subject == Subject::EchoOf(beacon)
                && record.voice != author.voice
                && window.contains(&record.signed_at)
                && self.is_trusted_by(echo, self.decides_at(beacon))
        })
    }

    fn threshold(&self, beacon: usize) -> usize {
        let request_type = |record: usize| match self.records[record].subject {
            Subject::Beacon { request_type, .. } => Some(request_type),
            Subject::EchoOf(_) => None,
        };
        let span = self.closes_at(beacon) - self.rules.pattern_window..=self.closes_at(beacon);
        let pattern = (0..self.records.len()).filter(|&other| {
            other == beacon
                || (request_type(other) == request_type(beacon)
                    && span.contains(&self.records[other].signed_at)
                    && self.is_trusted_by(other, self.decides_at(beacon)))
        });
        match pattern.count() >= self.rules.pattern_count {
            true => self.rules.pattern_threshold,
            false => self.rules.threshold,
        }
    }

    fn is_trusted_by(&self, record: usize, deadline: Time) -> bool {
        self.met[record].trusted && self.met[record].seen_at.is_some_and(|seen| seen <= deadline)
    }
}
