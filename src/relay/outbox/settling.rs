//! How long a post of unknown outcome may still take to show. It goes by the steady clock: a wall
//! clock that stepped forward would end the wait early, and the post would be made twice.

use std::collections::HashMap;

use beacon_relay_channel::Clock;
use jiff::SignedDuration;

pub struct Settling {
    takes: SignedDuration,
    /// For every delivery, since an earlier process may have sent any just before this one started.
    all_settled_at: SignedDuration,
    by_delivery: HashMap<i64, SignedDuration>,
}

impl Settling {
    pub fn new(takes: SignedDuration, clock: &dyn Clock) -> Self {
        Self { takes, all_settled_at: clock.steady() + takes, by_delivery: HashMap::new() }
    }

    pub fn doubt_all(&mut self, clock: &dyn Clock) {
        *self = Self::new(self.takes, clock);
    }

    pub fn doubt(&mut self, delivery: i64, clock: &dyn Clock) {
        let now = clock.steady();
        self.by_delivery.retain(|_, settled_at| *settled_at > now);
        self.by_delivery.insert(delivery, now + self.takes);
    }

    pub fn time_left(&self, delivery: i64, clock: &dyn Clock) -> Option<SignedDuration> {
        let settled_at = self.by_delivery.get(&delivery).unwrap_or(&self.all_settled_at);
        Some(*settled_at - clock.steady()).filter(SignedDuration::is_positive)
    }
}
