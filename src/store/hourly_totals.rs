//! Trusted beacons by request type and by the hour in which they were signed, so that questions
//! about a long span cost by its hours and not by its beacons. Totals are kept for the records up
//! to `head.totalled_through`, and the few after it are read when asked for. So few hand-ins
//! change a total.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::{Db, Result, Tx, records::Stored};

const HOUR: i64 = SignedDuration::from_hours(1).as_micros() as i64;
const UNTOTALLED_AT_MOST: i64 = 256;

/// The SQL for [`hour_of`].
const HOUR_OF_ROW: &str = "signed_at + (3600000000 - signed_at % 3600000000) % 3600000000";
const KNOWN_FROM: &str = "CASE WHEN listed_at > seen_at THEN listed_at ELSE seen_at END";
/// Takes the last seq that is totalled, and how many follow it. The limit keeps a planner to those.
const UNTOTALLED: &str =
    "FROM (SELECT request_type, signed_at, seen_at, listed_at, trusted FROM records
    WHERE seq > ? ORDER BY seq LIMIT ?) latest WHERE request_type IS NOT NULL AND trusted = 1";
const OR_ADD: &str =
    "ON CONFLICT (request_type, hour) DO UPDATE SET total = hourly_totals.total + excluded.total,
    known_from = CASE WHEN excluded.known_from < hourly_totals.known_from
        THEN excluded.known_from ELSE hourly_totals.known_from END";

/// An hour is named by its end, which it includes.
fn hour_of(microsecond: i64) -> i64 {
    microsecond + (-microsecond).rem_euclid(HOUR)
}

/// Counts within one snapshot of the store.
pub struct TrustedCounts<'a> {
    db: Db<'a>,
    /// When the beacons that are in no total were signed, by request type.
    untotalled: HashMap<String, Vec<i64>>,
}

impl<'a> TrustedCounts<'a> {
    pub fn new(db: Db<'a>) -> Result<Self> {
        let sql = format!("SELECT request_type, signed_at {UNTOTALLED}");
        let mut untotalled = HashMap::<_, Vec<_>>::new();
        for (request_type, signed_at) in db.all(&sql, &[&db.head()?.totalled_through, &i64::MAX])? {
            untotalled.entry(request_type).or_default().push(signed_at);
        }
        Ok(Self { db, untotalled })
    }

    /// Signed after `from`, up to and including `to`. Quickest if both are on the hour.
    pub fn between(&self, request_type: &str, from: Timestamp, to: Timestamp) -> Result<u64> {
        let (from, to) = (from.as_microsecond(), to.as_microsecond());
        let (start, end) = (hour_of(from), to - to.rem_euclid(HOUR));
        if start >= end {
            return self.one_by_one(request_type, from, to);
        }
        let sql = "SELECT CAST(COALESCE(SUM(total), 0) AS BIGINT) FROM hourly_totals
                   WHERE request_type = ? AND hour > ? AND hour <= ?";
        let untotalled = self.untotalled.get(request_type).into_iter().flatten();
        Ok(self.one_by_one(request_type, from, start)?
            + self.db.one::<u64>(sql, &[&request_type, &start, &end])?
            + untotalled.filter(|time| start < **time && **time <= end).count() as u64
            + self.one_by_one(request_type, end, to)?)
    }

    /// All less the untrusted, since each of those is counted in an index alone.
    fn one_by_one(&self, request_type: &str, from: i64, to: i64) -> Result<u64> {
        let count = |condition: &str| {
            let sql = format!(
                "SELECT COUNT(*) FROM records WHERE request_type = ? AND signed_at > ? AND signed_at <= ?{condition}"
            );
            self.db.one::<u64>(&sql, &[&request_type, &from, &to])
        };
        Ok(if from < to { count("")? - count(" AND trusted = 0")? } else { 0 })
    }
}

impl Db<'_> {
    /// Signed times, in microseconds and with both ends, outside which nothing joins this beacon's
    /// pattern. Each is an hour at most.
    pub(super) fn spans_known_in_time(self, beacon: &Stored) -> Result<Vec<(i64, i64)>> {
        let Stored { request_type, decides_at, .. } = beacon;
        let window = beacon.window();
        let (from, to) = (window.pattern_from.as_microsecond(), window.closes_at.as_microsecond());
        let sql = format!(
            "SELECT hour FROM hourly_totals WHERE request_type = ? AND hour BETWEEN ? AND ? AND known_from <= ?
             UNION SELECT {HOUR_OF_ROW} {UNTOTALLED} AND request_type = ? AND seen_at <= ?"
        );
        let (last_hour, totalled) = (hour_of(to), self.head()?.totalled_through);
        let hours: Vec<i64> = self.all(
            &sql,
            &[
                request_type,
                &from,
                &last_hour,
                decides_at,
                &totalled,
                &i64::MAX,
                request_type,
                decides_at,
            ],
        )?;
        let spans = hours.into_iter().map(|end| (from.max(end - HOUR + 1), to.min(end)));
        Ok(spans.filter(|(from, to)| from <= to).collect())
    }
}

impl Tx<'_> {
    /// Adds the latest records to the totals, once they are many. Every number that was handed out
    /// must have its row by now.
    pub fn keep_hours_totalled(&mut self) -> Result<()> {
        let (from, to) = (self.head.totalled_through, self.head.last_record);
        if to - from < UNTOTALLED_AT_MOST {
            return Ok(());
        }
        self.head.totalled_through = to;
        // Queries later in this transaction read the head from its row.
        self.head.update(self)?;
        let sql = format!(
            "INSERT INTO hourly_totals SELECT request_type, {HOUR_OF_ROW}, COUNT(*), MIN({KNOWN_FROM})
             {UNTOTALLED} GROUP BY 1, 2 {OR_ADD}"
        );
        self.execute(&sql, &[&from, &(to - from)])
    }

    /// Makes a change to one stored record, or drops it, and keeps its total right.
    pub(super) fn retotalling(&self, seq: i64, change: impl FnOnce() -> Result<()>) -> Result<()> {
        if seq > self.head.totalled_through {
            return change();
        }
        let row = "FROM records WHERE seq = ? AND trusted = 1 AND +request_type IS NOT NULL";
        let add = |amount: i8| {
            let sql = format!(
                "INSERT INTO hourly_totals SELECT request_type, {HOUR_OF_ROW}, {amount}, {KNOWN_FROM} {row} {OR_ADD}"
            );
            self.execute(&sql, &[&seq])
        };
        add(-1)?;
        // Strangers name types and times at will, and their dropped records must leave nothing.
        let emptied = format!(
            "DELETE FROM hourly_totals WHERE total = 0 AND (request_type, hour) = (SELECT request_type, {HOUR_OF_ROW} {row})"
        );
        self.execute(&emptied, &[&seq])?;
        change()?;
        add(1)
    }
}
