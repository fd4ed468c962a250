//! Allowances that refill by the minute, on the relay's clock.

use std::{hash::Hash, num::NonZeroU32, sync::Arc, time::Duration};

use beacon_relay_channel::Clock;
use beacon_relay_client::api::Problem;
use governor::{
    Quota, RateLimiter, clock::Clock as _, middleware::NoOpMiddleware,
    state::keyed::HashMapStateStore,
};

use super::Refusal;

/// One allowance for each key. Keys are never forgotten, so the caller bounds their number.
pub struct RateLimit<K: Clone + Eq + Hash>(Option<Limiter<K>>);

type Limiter<K> = RateLimiter<K, HashMapStateStore<K>, SteadyClock, NoOpMiddleware<Duration>>;

impl<K: Clone + Eq + Hash> RateLimit<K> {
    /// 0 is no limit.
    pub fn new(per_minute: u32, clock: Arc<dyn Clock>) -> Self {
        let quota = NonZeroU32::new(per_minute).map(Quota::per_minute);
        Self(quota.map(|it| RateLimiter::new(it, HashMapStateStore::default(), SteadyClock(clock))))
    }

    pub fn take(&self, key: &K, detail: impl ToString) -> Result<(), Refusal> {
        let Some(limiter) = &self.0 else { return Ok(()) };
        limiter.check_key(key).map_err(|refused| {
            let retry_after = Some(refused.wait_time_from(limiter.clock().now()).as_secs() + 1);
            let problem = Problem::new(429, "rate_limited", detail.to_string());
            Refusal(Problem { retry_after, ..problem })
        })
    }

    #[cfg(test)]
    pub fn key_count(&self) -> usize {
        self.0.as_ref().map_or(0, Limiter::len)
    }
}

/// A step back of the wall clock would otherwise stop everyone for its length.
struct SteadyClock(Arc<dyn Clock>);

impl governor::clock::Clock for SteadyClock {
    type Instant = Duration;

    fn now(&self) -> Duration {
        self.0.steady().unsigned_abs()
    }
}
