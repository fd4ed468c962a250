//! The one rate limiter of the three protocols: for each source, and for all together.

use std::{
    hash::{BuildHasher, Hash, RandomState},
    net::IpAddr,
    sync::Arc,
};

use beacon_relay_channel::Clock;
use beacon_relay_rendezvous::Protocol;

use crate::relay::{Refusal, rate::RateLimit};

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

/// Has a separate allowance for each `K`.
pub(super) struct Limiter<K: Copy + Eq + Hash> {
    per_source: RateLimit<(K, u64)>,
    overall: RateLimit<K>,
    hasher: RandomState,
}

impl<K: Copy + Eq + Hash> Limiter<K> {
    /// Both are per minute, and 0 is no limit.
    pub fn new(per_source: u32, overall: u32, clock: &Arc<dyn Clock>) -> Self {
        Self {
            per_source: RateLimit::new(per_source, clock.clone()),
            overall: RateLimit::new(overall, clock.clone()),
            hasher: RandomState::new(),
        }
    }

    /// The source is asked first, so that one which is over its limit uses up nothing of the others'.
    pub fn take(&self, kind: K, source: Option<IpAddr>) -> Result<(), Refusal> {
        let slot = self.hasher.hash_one(source.map(network)) % SLOTS;
        self.per_source.take(&(kind, slot), "too much has come from this address")?;
        self.overall.take(&kind, "this node is taking no more of these for the moment")
    }
}

/// One IPv6 subscriber has at least a /64 to choose from.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
        address => address,
    }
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
        assert!((1000..=SLOTS as usize).contains(&limiter.per_source.key_count()));
    }
}
