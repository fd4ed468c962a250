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
    Declined,
    /// The operator spoke when it was, or may have been, on the channel already. Whether it and
    /// its replies go is then up to the relay.
    Moot,
}

use Clearance::{Cleared, Declined, Held, Moot};

/// How far a document had got when the operator cancelled.
pub enum Progress {
    Unsent,
    Unknown,
    Delivered,
}

impl Document {
    pub fn record(self) -> usize {
        let (Self::Record(record) | Self::SummaryOf(record) | Self::EvidenceOf(record)) = self;
        record
    }
}

impl Model {
    /// Returns whether anything was waiting. `channel` is `None` for all.
    pub fn approve(&mut self, beacon: usize, channel: Option<usize>) -> bool {
        self.carriage_approved.extend(self.in_thread(beacon, channel));
        self.decide(beacon, channel, Cleared)
    }

    pub fn reject(&mut self, beacon: usize, channel: Option<usize>) -> bool {
        self.decide(beacon, channel, Declined)
    }

    /// The records and reports that are bound for a channel now.
    pub fn bound_for(&self, channel: usize) -> Vec<Document> {
        let records = (0..self.records.len()).filter(|&it| self.clearance(it, channel).is_some());
        let escalated = records.clone().filter(|&record| self.is_escalated(record));
        let reports = escalated.flat_map(|it| [Document::SummaryOf(it), Document::EvidenceOf(it)]);
        records.map(Document::Record).chain(reports).collect()
    }

    pub fn cancel(&mut self, document: Document, channel: usize, progress: Progress) {
        let is_there = document == Document::Record(document.record())
            && self.was_seen(document.record(), channel);
        let clearance = self.clearances.entry((document, channel)).or_insert(Cleared);
        *clearance = match (*clearance, progress) {
            (Declined, _) | (_, Progress::Delivered) => return,
            (_, Progress::Unsent) if !is_there => Declined,
            _ => Moot,
        };
    }

    pub fn may_leave(&self, document: Document, channel: usize) -> bool {
        self.lets_go(document, channel, &[Cleared, Moot]) && !self.paused.contains(&channel)
    }

    /// What is withheld from a channel does not reach it inside another document.
    pub fn may_be_carried(&self, record: usize, channel: usize) -> bool {
        !matches!(self.clearance(record, channel), Some(Held | Declined))
            || self.was_seen(record, channel)
            || self.carriage_approved.contains(&(record, channel))
    }

    /// What must be on a channel in the end, unless a moderator deletes its beacon's post.
    pub fn owed(&self, channel: usize) -> Vec<Document> {
        // A report could carry a withheld echo, and then waits for a person.
        let is_all_cleared = |beacon: usize| {
            let mut thread = self.in_thread(beacon, Some(channel)).into_iter();
            thread.all(|(record, _)| self.clearance(record, channel) == Some(Cleared))
        };
        let mut owed = self.bound_for(channel);
        owed.retain(|&document| {
            let beacon = self.beacon_of(document.record());
            self.lets_go(document, channel, &[Cleared])
                && self.clearance(beacon, channel) != Some(Moot)
                && (matches!(document, Document::Record(_)) || is_all_cleared(beacon))
        });
        owed
    }

    /// Gives each hand-in its clearance on the channels that it is now bound for.
    pub(super) fn route(&mut self) {
        for record in (0..self.records.len()).filter(|&record| self.met[record].handed_in) {
            for channel in 0..self.policies.len() {
                if self.clearance(record, channel).is_none()
                    && let Some(clearance) = self.first_clearance(record, channel)
                {
                    self.clearances.insert((Document::Record(record), channel), clearance);
                }
            }
        }
    }

    fn lets_go(&self, document: Document, channel: usize, enough: &[Clearance]) -> bool {
        let beacon = self.beacon_of(document.record());
        let of_beacon = self.clearance(beacon, channel);
        let beacon_goes = of_beacon.is_some_and(|it| enough.contains(&it));
        let own = self.clearances.get(&(document, channel)).map(|it| enough.contains(it));
        let report_goes = beacon_goes && self.is_escalated(beacon) && own != Some(false);
        match document {
            Document::Record(_) => {
                let is_there = self.was_seen(beacon, channel) && of_beacon != Some(Declined);
                own == Some(true) && (beacon_goes || is_there)
            }
            Document::SummaryOf(_) => report_goes,
            Document::EvidenceOf(_) => report_goes && self.policies[channel].archive,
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
        let is_anywhere = |clearance| {
            (0..self.policies.len()).any(|it| self.clearance(record, it) == Some(clearance))
        };
        Some(match mode {
            Publish::Off => return None,
            Publish::Escalated if !self.is_escalated(record) => return None,
            _ if has_credential => Held,
            Publish::Review => Held,
            _ if is_anywhere(Declined) => Held,
            _ if is_anywhere(Moot) => Moot,
            Publish::Escalated | Publish::Auto => Cleared,
        })
    }

    fn decide(&mut self, beacon: usize, only: Option<usize>, decided: Clearance) -> bool {
        let mut was_waiting = false;
        for (record, channel) in self.in_thread(beacon, only) {
            if self.clearance(record, channel) == Some(Held) {
                let clearance = match (self.was_seen(record, channel), decided) {
                    (true, Declined) => Held,
                    (true, _) => Moot,
                    (false, _) => decided,
                };
                was_waiting |= clearance == decided;
                self.clearances.insert((Document::Record(record), channel), clearance);
            }
        }
        was_waiting
    }

    /// The beacon and its echoes, each with a channel that it is bound for.
    fn in_thread(&self, beacon: usize, only: Option<usize>) -> Vec<(usize, usize)> {
        let bound = self.clearances.keys().filter_map(|&(document, channel)| match document {
            Document::Record(record) if self.beacon_of(record) == beacon => Some((record, channel)),
            _ => None,
        });
        bound.filter(|(_, channel)| only.is_none_or(|only| only == *channel)).collect()
    }

    fn clearance(&self, record: usize, channel: usize) -> Option<Clearance> {
        self.clearances.get(&(Document::Record(record), channel)).copied()
    }

    fn was_seen(&self, record: usize, channel: usize) -> bool {
        self.met[record].seen_on.contains(&channel)
    }
}
