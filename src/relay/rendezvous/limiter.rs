//! The one rate limiter of the three protocols: for each source, and for all together.

use std::{
    hash::{BuildHasher, Hash, RandomState},
    net::IpAddr,
    num::NonZeroU32,
    sync::Arc,
    time::Duration,
};

use beacon_relay_channel::Clock;
use beacon_relay_client::api::Problem;
use beacon_relay_rendezvous::Protocol;
use governor::{
    Quota, RateLimiter, clock::Clock as _, middleware::NoOpMiddleware,
    state::keyed::HashMapStateStore,
};

use crate::relay::{Refusal, intake::GovernorClock};

/// Sources share this many allowances, so memory is bounded however many there are. The hash has a
/// random key, so nobody can aim at another's.
const SLOTS: u64 = 4096;

/// Requests that are counted together, before anything of them is read.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Traffic {
    Reading(Protocol),
    Posting(Protocol),
    Receipts,
}

type Keyed<K> = RateLimiter<K, HashMapStateStore<K>, GovernorClock, NoOpMiddleware<Duration>>;

/// Has a separate allowance for each `K`.
pub(super) struct Limiter<K: Copy + Eq + Hash> {
    per_source: Option<Keyed<(K, u64)>>,
    overall: Option<Keyed<K>>,
    hasher: RandomState,
}

impl<K: Copy + Eq + Hash> Limiter<K> {
    /// Both are per minute, and 0 is no limit.
    pub fn new(per_source: u32, overall: u32, clock: &Arc<dyn Clock>) -> Self {
        let (per_source, overall) = (keyed(per_source, clock), keyed(overall, clock));
        Self { per_source, overall, hasher: RandomState::new() }
    }

    /// The source is asked first, so that one which is over its limit uses up nothing of the others'.
    pub fn take(&self, kind: K, source: Option<IpAddr>) -> Result<(), Refusal> {
        let slot = self.hasher.hash_one(source.map(network)) % SLOTS;
        take(&self.per_source, &(kind, slot), "too much has come from this address")?;
        take(&self.overall, &kind, "this node is taking no more of these for the moment")
    }
}

/// One IPv6 subscriber has at least a /64 to choose from.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
        address => address,
    }
}

fn keyed<K: Copy + Eq + Hash>(per_minute: u32, clock: &Arc<dyn Clock>) -> Option<Keyed<K>> {
    let quota = Quota::per_minute(NonZeroU32::new(per_minute)?);
    Some(RateLimiter::new(quota, HashMapStateStore::default(), GovernorClock::new(clock.clone())))
}

fn take<K: Copy + Eq + Hash>(
    limiter: &Option<Keyed<K>>,
    key: &K,
    detail: &str,
) -> Result<(), Refusal> {
    let Some(limiter) = limiter else { return Ok(()) };
    limiter.check_key(key).map_err(|refused| {
        let retry_after = Some(refused.wait_time_from(limiter.clock().now()).as_secs() + 1);
        Refusal(Problem { retry_after, ..Problem::new(429, "rate_limited", detail) })
    })
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use beacon_relay_testkit::TestClock;

    use super::*;

    #[test]
    fn memory_is_bounded_however_many_sources_there_are() {
        let limiter = Limiter::new(1, 0, &(TestClock::manual() as Arc<dyn Clock>));
        for number in 0..20_000 {
            _ = limiter.take((), Some(Ipv4Addr::from_bits(number).into()));
        }
        assert!((1000..=SLOTS as usize).contains(&limiter.per_source.unwrap().len()));
    }
}
