//! What became of each record in one run. A channel may show a record twice; it counts once.

use std::collections::{BTreeMap, btree_map::Entry};

use beacon_relay_client::api::MirrorReport;

use crate::relay::ledger::Fate;

#[derive(Debug, Default)]
pub struct Tally {
    /// By the record's number in the store.
    fates: BTreeMap<i64, Fate>,
    counts: BTreeMap<Fate, u64>,
}

impl Tally {
    /// Keeps the first fate of a record.
    pub fn count(&mut self, record: i64, fate: Fate) {
        if let Entry::Vacant(entry) = self.fates.entry(record) {
            *self.counts.entry(*entry.insert(fate)).or_default() += 1;
        }
    }

    /// What is no record has no number, and counts each time.
    pub fn add(&mut self, fates: Vec<(Option<i64>, Fate)>) {
        for (record, fate) in fates {
            match record {
                Some(record) => self.count(record, fate),
                None => *self.counts.entry(fate).or_default() += 1,
            }
        }
    }

    pub(super) fn revise(&mut self, fates: Vec<(i64, Fate)>) {
        for (record, fate) in fates {
            if let Some(earlier) = self.fates.remove(&record) {
                self.counts.entry(earlier).and_modify(|count| *count -= 1);
            }
            self.count(record, fate);
        }
    }

    pub(super) fn records_with(&self, fate: Fate) -> Vec<i64> {
        self.fates.iter().filter(|(_, it)| **it == fate).map(|(record, _)| *record).collect()
    }

    pub(super) fn show_in(&self, report: &mut MirrorReport) {
        *report = MirrorReport::default();
        self.counts.iter().for_each(|(fate, count)| add_to(report, *fate, *count));
    }
}

pub(super) fn add_to(report: &mut MirrorReport, fate: Fate, count: u64) {
    report.read += count;
    match fate {
        _ if count == 0 => {}
        Fate::Copied => report.copied += count,
        Fate::Queued => report.waiting += count,
        Fate::Held => report.held += count,
        Fate::Skipped(cause) => *report.skipped.entry(cause.into()).or_default() += count,
    }
}
