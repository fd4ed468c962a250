//! How many beacons of each request type lay within one pattern window, over time.

use std::cmp::Reverse;

use beacon_relay_protocol::{escalation::Rules, time::plus};
use jiff::Timestamp;

use crate::{
    Refusal, Relay,
    store::{Db, Result},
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
            // The first point needs the window before it.
            let edges: Vec<_> = (0..=(windows + 1) * STEPS).rev().map(steps_ago).collect();
            let times = edges[STEPS as usize..].to_vec();

            let (names, more_after) = request_types(db, after)?;
            let mut types = vec![];
            for request_type in names {
                let current = db.trusted_count(&request_type, steps_ago(STEPS), now)?;
                let total =
                    current + db.trusted_count(&request_type, times[0], steps_ago(STEPS))?;
                types.extend((total > 0).then_some(Pattern {
                    request_type,
                    current,
                    total,
                    line: vec![],
                }));
            }
            types.sort_by_key(|it| Reverse((it.current, it.total)));
            for pattern in types.iter_mut().take(TYPES_DRAWN) {
                pattern.line = line(db, &pattern.request_type, &edges)?;
            }
            Ok(Patterns { rules, times, types, more_after })
        })
        .await
    }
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

fn line(db: Db<'_>, request_type: &str, edges: &[Timestamp]) -> Result<Vec<u64>> {
    let steps = edges.windows(2).map(|step| db.trusted_count(request_type, step[0], step[1]));
    let steps = steps.collect::<Result<Vec<_>>>()?;
    Ok(steps.windows(STEPS as usize).map(|window| window.iter().sum()).collect())
}
