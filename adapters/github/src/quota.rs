//! Stays below GitHub's rate limits, and obeys its signals to wait.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use beacon_relay_channel::{ChannelError, Fault, Limit, Pacer, Pacers, Result, http::retry_after};
use beacon_relay_protocol::time::plus;
use http::Method;
use jiff::{SignedDuration, Timestamp};

use crate::answer::Answer;

const SECOND: SignedDuration = SignedDuration::from_secs(1);
const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// GitHub allows 5,000 requests an hour, and 900 points a minute with a write costing 5.
const READS: &[Limit] = &[Limit::new(4_000, HOUR), Limit::new(500, MINUTE)];
/// GitHub allows 80 a minute and 500 an hour, and asks for a second between them.
const WRITES: &[Limit] = &[Limit::new(1, SECOND), Limit::new(480, HOUR)];
/// GitHub allows 60 an hour.
const ANONYMOUS_READS: &[Limit] = &[Limit::new(55, HOUR)];
/// Three quarters of the reads, so that many open windows never starve posting or an issue channel.
const GIST_WATCHING: &[Limit] = &[Limit::new(50, MINUTE)];

const THROTTLED: &[&str] = &["rate limit", "abuse detection", "submitted too quickly"];
/// A pause of unstated length doubles from a minute to about an hour.
const MOST_DOUBLINGS: u32 = 6;

pub struct Quota {
    reads: Lane,
    writes: Lane,
    pub gist_watching: Pacer,
}

struct Lane {
    pacer: Pacer,
    throttled_in_a_row: AtomicU32,
}

impl Quota {
    pub fn new(pacers: &Pacers, host: &str, token: Option<&str>) -> Self {
        let pacer = |kind, limits| pacers.get(&["github", host, token.unwrap_or(""), kind], limits);
        let lane = |pacer| Lane { pacer, throttled_in_a_row: AtomicU32::new(0) };
        Self {
            reads: lane(pacer("read", if token.is_some() { READS } else { ANONYMOUS_READS })),
            writes: lane(pacer("write", WRITES)),
            gist_watching: pacer("watch gists", GIST_WATCHING),
        }
    }

    pub async fn wait(&self, method: &Method) {
        self.lane(method).pacer.wait().await;
    }

    /// Holds back all the credential's requests for as long as the answer asks. Fails if the
    /// request itself was turned away for that reason.
    pub fn obey(&self, answer: &Answer) -> Result<()> {
        let asked =
            retry_after(&answer.headers, answer.received_at).max(reset_of_spent_quota(answer));
        let throttled = match answer.status.as_u16() {
            429 => true,
            403 => asked.is_some() || answer.says(THROTTLED),
            422 => answer.says(THROTTLED),
            _ => false,
        };
        let in_a_row = &self.lane(&answer.method).throttled_in_a_row;
        if !throttled {
            in_a_row.store(0, Relaxed);
            asked.inspect(|deadline| self.hold_until(*deadline));
            return Ok(());
        }
        let doublings = in_a_row.fetch_add(1, Relaxed).min(MOST_DOUBLINGS);
        let deadline = asked.unwrap_or(plus(answer.received_at, MINUTE * (1 << doublings)));
        self.hold_until(deadline);
        Err(ChannelError::new(Fault::WaitUntil(deadline), answer.summary()))
    }

    fn hold_until(&self, deadline: Timestamp) {
        self.reads.pacer.hold_until(deadline);
        self.writes.pacer.hold_until(deadline);
    }

    fn lane(&self, method: &Method) -> &Lane {
        if method == Method::GET { &self.reads } else { &self.writes }
    }
}

/// By the relay's clock, which may differ from GitHub's.
fn reset_of_spent_quota(answer: &Answer) -> Option<Timestamp> {
    answer.header("x-ratelimit-remaining").filter(|remaining| *remaining == "0")?;
    let reset = Timestamp::from_second(answer.header("x-ratelimit-reset")?.parse().ok()?).ok()?;
    Some(plus(answer.received_at, reset.duration_since(answer.date()).clamp(SECOND, HOUR)))
}
