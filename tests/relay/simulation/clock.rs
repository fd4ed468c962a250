//! The relay's clock, which also makes its jitter repeatable.

use std::sync::Arc;

use beacon_relay::channel::{Clock, async_trait};
use beacon_relay_testkit::TestClock;
use jiff::{SignedDuration, Timestamp};

use super::model::Time;

pub fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_microsecond(time).unwrap()
}

pub struct SeedingClock {
    pub wall: Arc<TestClock>,
    pub truly: Arc<TestClock>,
}

#[async_trait]
impl Clock for SeedingClock {
    /// Jitter comes from the generator of whichever thread works out a pause, and that thread has
    /// just read the clock. No other way reaches the store's own thread.
    fn now(&self) -> Timestamp {
        let now = self.wall.now();
        fastrand::seed(now.as_microsecond().cast_unsigned());
        now
    }

    fn steady(&self) -> SignedDuration {
        self.truly.steady()
    }

    async fn sleep_until(&self, deadline: Timestamp) {
        self.wall.sleep_until(deadline).await;
    }
}
