//! How many beacons of each request type lay within one pattern window, over time.

use std::cmp::Reverse;

use beacon_relay_protocol::{escalation::Rules, time::plus};
use jiff::{SignedDuration, Timestamp};

use crate::{
    Refusal, Relay,
    store::{Db, Result, TrustedCounts},
};

/// Agents name the types, so there may be any number of them.
const TYPES_READ: usize = 200;
pub const TYPES_DRAWN: usize = 6;
/// The points of a line within one pattern window.
const STEPS: i32 = 14;

pub struct Patterns {
    pub rules: Rules,
    /// Oldest first, up to now.
    pub times: Vec<Timestamp>,
    /// Those with beacons in the span, the most frequent first.
    pub types: Vec<Pattern>,
    /// The last type that was read, if there are more.
    pub more_after: Option<String>,
}

pub struct Pattern {
    pub request_type: String,
    /// In the window that ends now.
    pub current: u64,
    /// In the whole span.
    pub total: u64,
    /// In the window that ends at each of the times. Empty unless it is drawn.
    pub line: Vec<u64>,
}

impl Relay {
    /// Over the last `windows` pattern windows, for the types that sort after `after`.
    pub(crate) async fn patterns(&self, windows: i32, after: String) -> Result<Patterns, Refusal> {
        let rules = self.settings.config.rules;
        self.read(move |db, now| {
            let step = rules.pattern_window / STEPS;
            let steps_ago = |steps: i32| plus(now, -step.saturating_mul(steps));
            let edges = edges(now, step, windows);
            let times = [&edges[STEPS as usize..], &[now]].concat();

            let counts = TrustedCounts::new(db)?;
            let (names, more_after) = request_types(db, after)?;
            let mut types = vec![];
            for request_type in names {
                let count =
                    |from, to| counts.between(&request_type, steps_ago(from), steps_ago(to));
                let current = count(STEPS, 0)?;
                let total = current + count(windows * STEPS, STEPS)?;
                types.extend((total > 0).then_some(Pattern {
                    request_type,
                    current,
                    total,
                    line: vec![],
                }));
            }
            types.sort_by_key(|it| Reverse((it.current, it.total)));
            for pattern in types.iter_mut().take(TYPES_DRAWN) {
                pattern.line = line(&counts, &pattern.request_type, &edges)?;
                pattern.line.push(pattern.current);
            }
            Ok(Patterns { rules, times, types, more_after })
        })
        .await
    }
}

/// The times of all points but the last, after those of one window before the first. Steps of
/// whole hours end on the hour, where the store has its totals.
fn edges(now: Timestamp, step: SignedDuration, windows: i32) -> Vec<Timestamp> {
    let hour = SignedDuration::from_hours(1).as_nanos();
    let past_the_hour = if step.as_nanos() % hour == 0 { now.as_nanosecond() % hour } else { 0 };
    let end = plus(now, -SignedDuration::from_nanos(past_the_hour as i64));
    (1..=(windows + 1) * STEPS).rev().map(|steps| plus(end, -step.saturating_mul(steps))).collect()
}

fn request_types(db: Db<'_>, mut last: String) -> Result<(Vec<String>, Option<String>)> {
    let mut names = vec![];
    while let Some(next) = db.request_type_after(&last)? {
        if names.len() == TYPES_READ {
            return Ok((names, Some(last)));
        }
        names.push(next.clone());
        last = next;
    }
    Ok((names, None))
}

fn line(counts: &TrustedCounts<'_>, request_type: &str, edges: &[Timestamp]) -> Result<Vec<u64>> {
    let steps = edges.windows(2).map(|step| counts.between(request_type, step[0], step[1]));
    let steps = steps.collect::<Result<Vec<_>>>()?;
    Ok(steps.windows(STEPS as usize).map(|window| window.iter().sum()).collect())
}
