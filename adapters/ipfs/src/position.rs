//! How far one index has been read. The cursor holds one of these for each name.

use std::ops::Range;

use beacon_relay_protocol::Digest;
use serde::{Deserialize, Serialize};

/// Keeps the cursor small. Beyond it ranges are joined, and some documents are read twice.
const MISSED_RANGES: usize = 64;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    /// The length of the index when it was last seen, and its fingerprint then.
    pub count: u64,
    pub fingerprint: Option<Digest>,
    /// The first entry that was never tried.
    pub next: u64,
    /// Entries that were tried and could not be had, in order.
    missed: Vec<Range<u64>>,
    /// Where retrying goes on, so that lost entries do not starve those behind them.
    retry_from: u64,
}

impl Position {
    /// What to read now: new entries first, and then the missed ones.
    pub fn wanted(&self) -> Option<Range<u64>> {
        if self.next < self.count {
            return Some(self.next..self.count);
        }
        let missed = self.missed.iter().find(|range| range.end > self.retry_from)?;
        Some(missed.start.max(self.retry_from)..missed.end)
    }

    /// Notes what came of the start of [`Self::wanted`].
    pub fn record(&mut self, tried: Range<u64>, was_read: bool) {
        if tried.start < self.next {
            self.retry_from = tried.end;
        }
        self.next = self.next.max(tried.end);
        let around =
            |it: &Range<u64>| [it.start..it.end.min(tried.start), it.start.max(tried.end)..it.end];
        self.missed = self.missed.iter().flat_map(around).filter(|it| !it.is_empty()).collect();
        if !was_read {
            self.missed.push(tried);
            self.missed.sort_by_key(|range| range.start);
        }
        self.join_ranges();
    }

    /// Once retrying has reached the end, the next round starts it again.
    pub fn begin_round(&mut self) {
        if self.missed.last().is_none_or(|last| last.end <= self.retry_from) {
            self.retry_from = 0;
        }
    }

    fn join_ranges(&mut self) {
        loop {
            let gaps = self.missed.windows(2).map(|pair| pair[1].start - pair[0].end);
            match gaps.zip(0..).min() {
                Some((gap, at)) if gap == 0 || self.missed.len() > MISSED_RANGES => {
                    self.missed[at].end = self.missed.remove(at + 1).end;
                }
                _ => return,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scattered_misses_stay_few_ranges_and_none_is_forgotten() {
        let mut position = Position { count: 3000, ..Position::default() };
        (0..3000).for_each(|entry| position.record(entry..entry + 1, entry % 3 != 0));
        assert_eq!(position.missed.len(), MISSED_RANGES);

        let mut retried = vec![];
        while let Some(Range { start, .. }) = position.wanted() {
            retried.push(start);
            position.record(start..start + 1, true);
        }
        assert!((0..3000).step_by(3).all(|entry| retried.contains(&entry)));
    }
}
