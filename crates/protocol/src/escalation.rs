//! Which echoes count, and whether a beacon escalates.

use std::{collections::HashSet, fmt};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{
    Signer,
    limits::CARRIED_ECHOES,
    time::{CLOCK_SKEW, plus},
};

const LONGEST_OPEN: SignedDuration = SignedDuration::from_hours(48);

/// The settings that a beacon is judged under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rules {
    pub window: SignedDuration,
    /// How long after the close a timely echo may still be seen.
    pub grace: SignedDuration,
    pub threshold: u32,
    /// This many beacons of one request type within `pattern_window` lower the threshold.
    pub pattern_count: u32,
    pub pattern_window: SignedDuration,
    pub pattern_threshold: u32,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            window: SignedDuration::from_mins(30),
            grace: SignedDuration::from_mins(2),
            threshold: 3,
            pattern_count: 10,
            pattern_window: SignedDuration::from_hours(7 * 24),
            pattern_threshold: 2,
        }
    }
}

/// The instants that matter to one beacon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub opens_at: Timestamp,
    pub closes_at: Timestamp,
    /// The close plus the grace.
    pub decides_at: Timestamp,
    /// Beacons signed from here to the close make up the pattern.
    pub pattern_from: Timestamp,
}

impl Rules {
    /// The first setting that is out of its range, and what it must be.
    pub fn flaw(&self) -> Option<(&'static str, &'static str)> {
        let thresholds = 1..=CARRIED_ECHOES as u32;
        let checks = [
            (self.window.as_millis() > 0, "window", "must be longer than 0"),
            (!self.grace.is_negative(), "grace", "must not be negative"),
            (
                self.window.saturating_add(self.grace) <= LONGEST_OPEN,
                "window",
                "and grace must add up to 48h at most",
            ),
            (thresholds.contains(&self.threshold), "threshold", "must be from 1 to 50"),
            (
                thresholds.contains(&self.pattern_threshold),
                "pattern_threshold",
                "must be from 1 to 50",
            ),
            (
                (1..=10_000).contains(&self.pattern_count),
                "pattern_count",
                "must be from 1 to 10000",
            ),
            (
                self.pattern_window >= self.window,
                "pattern_window",
                "must be at least as long as the window",
            ),
        ];
        checks.into_iter().find(|(holds, ..)| !holds).map(|(_, key, problem)| (key, problem))
    }

    /// For `deserialize_with`: rules from outside keep to what an operator could configure.
    pub fn without_flaw<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let rules = Self::deserialize(deserializer)?;
        match rules.flaw() {
            Some((key, problem)) => Err(de::Error::custom(format_args!("rules.{key} {problem}"))),
            None => Ok(rules),
        }
    }

    pub fn window_of(&self, signed_at: Timestamp) -> Window {
        let closes_at = plus(signed_at, self.window);
        Window {
            opens_at: signed_at,
            closes_at,
            decides_at: plus(closes_at, self.grace),
            pattern_from: plus(closes_at, -self.pattern_window),
        }
    }

    /// `pattern` is the number of beacons in the pattern, the judged one included.
    pub fn threshold_for(&self, pattern: u32) -> u32 {
        if pattern >= self.pattern_count { self.lowest_threshold() } else { self.threshold }
    }

    pub fn lowest_threshold(&self) -> u32 {
        self.threshold.min(self.pattern_threshold)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    Closed,
    Escalated,
}

impl fmt::Display for State {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// Why an echo does or does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Why {
    Counted,
    Unverified,
    Unlisted,
    Observed,
    ListedLate,
    BeaconUnknown,
    BeaconUntrusted,
    BeaconDisputed,
    OwnEcho,
    SignedEarly,
    SignedLate,
    SeenLate,
    Repeated,
}

impl fmt::Display for Why {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Counted => "trusted and in time",
            Self::Unverified => "its signature could not be verified",
            Self::Unlisted => "its agent is not listed",
            Self::Observed => "it was seen only on channels that are set to observe",
            Self::ListedLate => "its agent was listed only after the beacon was decided",
            Self::BeaconUnknown => "its beacon has not arrived yet",
            Self::BeaconUntrusted => "its beacon was not trusted in time",
            Self::BeaconDisputed => "two different beacons claim this id",
            Self::OwnEcho => "it is the author's own",
            Self::SignedEarly => "it was signed before the beacon",
            Self::SignedLate => "it was signed after the window closed",
            Self::SeenLate => "it was first seen after the window and its grace",
            Self::Repeated => "this agent or key is already counted",
        })
    }
}

/// What is known of a beacon or an echo.
#[derive(Clone, Copy, Debug)]
pub struct Facts<'a> {
    /// In its [canonical](crate::canonical_agent_id) spelling.
    pub agent_id: &'a str,
    pub signed_at: Timestamp,
    /// For a record that may not count, the reason.
    pub trust: Result<Trusted, Why>,
}

#[derive(Clone, Copy, Debug)]
pub struct Trusted {
    pub signer: Signer,
    pub seen_at: Timestamp,
    /// When its agent was listed, if only that made it trusted.
    pub listed_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub state: State,
    pub threshold: u32,
    /// Indexes of the echoes that count, in order of signed time.
    pub counted: Vec<usize>,
    /// One entry for each echo.
    pub why: Vec<Why>,
}

impl Verdict {
    pub fn threshold_met(&self) -> bool {
        self.counted.len() >= self.threshold as usize
    }
}

/// The one rule of escalation. `pattern` counts the trusted beacons of this request type that
/// were signed in the pattern's span and seen by the decision, this one included.
pub fn judge(
    rules: &Rules,
    beacon: &Facts<'_>,
    echoes: &[Facts<'_>],
    pattern: u32,
    now: Timestamp,
) -> Verdict {
    let window = rules.window_of(beacon.signed_at);
    let mut by_signed_time: Vec<usize> = (0..echoes.len()).collect();
    by_signed_time.sort_by_key(|&index| echoes[index].signed_at);

    let threshold = rules.threshold_for(pattern);
    let mut verdict = Verdict {
        state: State::Open,
        threshold,
        counted: vec![],
        why: vec![Why::Counted; echoes.len()],
    };
    let (mut agents, mut keys) = (HashSet::new(), HashSet::new());
    for index in by_signed_time {
        let echo = &echoes[index];
        match eligibility(&window, beacon, echo) {
            Err(why) => verdict.why[index] = why,
            Ok(signer) if agents.contains(echo.agent_id) || keys.contains(&signer) => {
                verdict.why[index] = Why::Repeated;
            }
            Ok(signer) => {
                agents.insert(echo.agent_id);
                keys.extend((signer != Signer::Hmac).then_some(signer));
                verdict.counted.push(index);
            }
        }
    }
    if now >= window.decides_at {
        verdict.state = if verdict.threshold_met() { State::Escalated } else { State::Closed };
    }
    verdict
}

/// The echo's signer if it would count as the only echo.
fn eligibility(window: &Window, beacon: &Facts<'_>, echo: &Facts<'_>) -> Result<Signer, Why> {
    let (answer, author) = (echo.trust?, beacon.trust?);
    let listed_late = |trusted: Trusted| trusted.listed_at.is_some_and(|at| at > window.decides_at);
    let same_key = answer.signer == author.signer && answer.signer != Signer::Hmac;
    let objections = [
        (listed_late(author), Why::BeaconUntrusted),
        (echo.agent_id == beacon.agent_id || same_key, Why::OwnEcho),
        (echo.signed_at < plus(window.opens_at, -CLOCK_SKEW), Why::SignedEarly),
        (echo.signed_at > window.closes_at, Why::SignedLate),
        (answer.seen_at > window.decides_at, Why::SeenLate),
        (listed_late(answer), Why::ListedLate),
    ];
    objections.into_iter().find(|(holds, _)| *holds).map_or(Ok(answer.signer), |(_, why)| Err(why))
}
