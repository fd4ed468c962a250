//! What may go to each channel, and what must arrive there.

use super::{Model, Publish, Subject};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Document {
    Record(usize),
    SummaryOf(usize),
    EvidenceOf(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clearance {
    Held,
    Cleared,
    /// Approved when someone else had already posted it, so that it was no longer waiting.
    Needless,
    Rejected,
}

use Clearance::{Cleared, Held, Needless, Rejected};

impl Document {
    pub fn record(self) -> usize {
        let (Self::Record(record) | Self::SummaryOf(record) | Self::EvidenceOf(record)) = self;
        record
    }
}

impl Model {
    /// Returns whether anything was waiting. `channel` is `None` for all.
    pub fn approve(&mut self, beacon: usize, channel: Option<usize>) -> bool {
        self.decide(beacon, channel, Cleared, Needless)
    }

    pub fn reject(&mut self, beacon: usize, channel: Option<usize>) -> bool {
        self.decide(beacon, channel, Rejected, Held)
    }

    pub fn may_leave(&self, document: Document, channel: usize) -> bool {
        let record = document.record();
        let beacon = self.beacon_of(record);
        let of_beacon = self.clearance(beacon, channel);
        let beacon_may_leave = matches!(of_beacon, Some(Cleared | Needless));
        match document {
            Document::Record(_) if record == beacon => of_beacon == Some(Cleared),
            Document::Record(echo) => {
                let is_there = self.was_seen(beacon, channel) && of_beacon != Some(Rejected);
                self.clearance(echo, channel) == Some(Cleared) && (beacon_may_leave || is_there)
            }
            Document::SummaryOf(_) => beacon_may_leave && self.is_escalated(beacon),
            Document::EvidenceOf(_) => {
                beacon_may_leave && self.is_escalated(beacon) && self.policies[channel].archive
            }
        }
    }

    /// What must be on a channel in the end, unless a moderator deletes its beacon's post.
    pub fn owed(&self, channel: usize) -> Vec<Document> {
        // A summary or evidence could carry a rejected echo, and then waits for a person.
        let reported = self.beacons().into_iter().filter(|&beacon| {
            let mut thread = (0..self.records.len()).filter(|&it| self.beacon_of(it) == beacon);
            self.clearance(beacon, channel) == Some(Cleared)
                && thread.all(|record| self.clearance(record, channel) != Some(Rejected))
        });
        let reports = reported.flat_map(|it| [Document::SummaryOf(it), Document::EvidenceOf(it)]);
        let all = (0..self.records.len()).map(Document::Record).chain(reports);
        all.filter(|document| self.may_leave(*document, channel)).collect()
    }

    /// Gives each hand-in its clearance on the channels that it is now bound for.
    pub(super) fn route(&mut self) {
        for record in (0..self.records.len()).filter(|&record| self.met[record].handed_in) {
            for channel in 0..self.policies.len() {
                if self.clearance(record, channel).is_none()
                    && let Some(clearance) = self.first_clearance(record, channel)
                {
                    self.clearances.insert((record, channel), clearance);
                }
            }
        }
    }

    fn first_clearance(&self, record: usize, channel: usize) -> Option<Clearance> {
        let policy = self.policies[channel];
        let (mode, has_credential) = match self.records[record].subject {
            Subject::Beacon { has_credential, .. } => (policy.publish, has_credential),
            Subject::EchoOf(beacon) => {
                let follows =
                    self.clearance(beacon, channel).is_some() || self.was_seen(beacon, channel);
                (if follows { policy.publish_echoes } else { Publish::Off }, false)
            }
        };
        let needs_person = match mode {
            Publish::Auto => false,
            Publish::Review => true,
            Publish::Escalated if self.is_escalated(record) => {
                (0..self.policies.len()).any(|it| self.clearance(record, it) == Some(Rejected))
            }
            Publish::Escalated | Publish::Off => return None,
        };
        Some(if needs_person || has_credential { Held } else { Cleared })
    }

    fn decide(
        &mut self,
        beacon: usize,
        only: Option<usize>,
        if_waiting: Clearance,
        if_already_there: Clearance,
    ) -> bool {
        let mut was_waiting = false;
        for ((record, channel), clearance) in self.clearances.clone() {
            let is_meant = self.beacon_of(record) == beacon && only.is_none_or(|it| it == channel);
            if is_meant && clearance == Held {
                let is_there = self.was_seen(record, channel);
                was_waiting |= !is_there;
                let decided = if is_there { if_already_there } else { if_waiting };
                self.clearances.insert((record, channel), decided);
            }
        }
        was_waiting
    }

    fn clearance(&self, record: usize, channel: usize) -> Option<Clearance> {
        self.clearances.get(&(record, channel)).copied()
    }

    fn was_seen(&self, record: usize, channel: usize) -> bool {
        self.met[record].seen_on.contains(&channel)
    }
}
