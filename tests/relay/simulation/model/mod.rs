//! What a relay should conclude from what it was shown, by the rules in `docs/format.md`.
//!
//! It uses nothing of the product, and knows no queue, retry, store or restart. Records and
//! channels are numbers, and every answer is worked out afresh from the facts.

mod clearance;
mod verdict;

use std::collections::{BTreeMap, BTreeSet};

pub use clearance::{Document, Progress};

/// Microseconds.
pub type Time = i64;
pub const SECOND: Time = 1_000_000;
pub const MINUTE: Time = 60 * SECOND;
pub const CLOCK_SKEW: Time = 5 * MINUTE;
/// The number of the relay's own feed among the channels.
pub const FEED: usize = 0;

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub window: Time,
    pub grace: Time,
    pub threshold: usize,
    pub pattern_count: usize,
    pub pattern_window: Time,
    pub pattern_threshold: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Publish {
    Auto,
    Review,
    Escalated,
    Off,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trust {
    Listed,
    Anyone,
    Observe,
}

#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub publish: Publish,
    pub publish_echoes: Publish,
    pub trust: Trust,
    pub archive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Local,
    Ally,
    Stranger,
}

/// A beacon or an echo, as its agent signed it.
#[derive(Clone, Copy, Debug)]
pub struct Record {
    /// The same for two agents that share an Ed25519 key.
    pub voice: u8,
    pub standing: Standing,
    pub signed_at: Time,
    pub subject: Subject,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Beacon { request_type: &'static str, has_credential: bool },
    EchoOf(usize),
}

/// How the relay met a record.
#[derive(Default)]
struct Met {
    handed_in: bool,
    trusted: bool,
    seen_at: Option<Time>,
    seen_on: BTreeSet<usize>,
}

pub struct Model {
    pub rules: Rules,
    pub policies: Vec<Policy>,
    pub records: Vec<Record>,
    met: Vec<Met>,
    /// By the relay's clock.
    now: Time,
    /// By beacon.
    escalations: BTreeMap<usize, verdict::Escalation>,
    /// By document and channel. A summary or evidence has its beacon's until it is cancelled.
    clearances: BTreeMap<(Document, usize), clearance::Clearance>,
    /// Records, with channels, that an approval of their beacon has let go inside its reports.
    carriage_approved: BTreeSet<(usize, usize)>,
    pub paused: BTreeSet<usize>,
}

impl Model {
    pub fn new(rules: Rules, policies: Vec<Policy>, now: Time) -> Self {
        let (records, met, escalations, clearances, carriage_approved, paused) = Default::default();
        Self {
            rules,
            policies,
            records,
            met,
            now,
            escalations,
            clearances,
            carriage_approved,
            paused,
        }
    }

    /// The relay does not know of it yet.
    pub fn add(&mut self, record: Record) -> usize {
        self.records.push(record);
        self.met.push(Met::default());
        self.records.len() - 1
    }

    pub fn set_clock(&mut self, now: Time) {
        self.now = now;
        self.conclude();
    }

    /// A record comes with the agent token. Returns whether the relay takes it.
    pub fn submit(&mut self, record: usize) -> bool {
        let Record { standing, signed_at, .. } = self.records[record];
        let is_local = standing == Standing::Local;
        if signed_at > self.now + CLOCK_SKEW || (!is_local && self.beacon_of(record) == record) {
            return false;
        }
        if is_local {
            self.met[record].handed_in = true;
            self.see(record, Trust::Listed, self.now);
        } else {
            self.hear(record, FEED, None);
        }
        true
    }

    pub fn hear(&mut self, record: usize, channel: usize, stamped_at: Option<Time>) {
        self.met[record].seen_on.insert(channel);
        let seen_at = stamped_at.map_or(self.now, |stamp| stamp.min(self.now));
        self.see(record, self.policies[channel].trust, seen_at);
    }

    pub fn was_handed_in(&self, record: usize) -> bool {
        self.met[record].handed_in
    }

    pub fn beacons(&self) -> Vec<usize> {
        (0..self.records.len()).filter(|&record| self.beacon_of(record) == record).collect()
    }

    pub fn beacon_of(&self, record: usize) -> usize {
        if let Subject::EchoOf(beacon) = self.records[record].subject { beacon } else { record }
    }

    fn see(&mut self, record: usize, trust: Trust, seen_at: Time) {
        let is_listed = self.records[record].standing != Standing::Stranger;
        let met = &mut self.met[record];
        if trust != Trust::Observe {
            met.trusted |= is_listed || trust == Trust::Anyone;
            met.seen_at = Some(met.seen_at.map_or(seen_at, |first| first.min(seen_at)));
        }
        self.conclude();
    }

    fn conclude(&mut self) {
        self.escalate_what_is_due();
        self.route();
    }
}
