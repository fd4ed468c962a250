//! Time as something handed in, so that tests can move it.

use std::{sync::LazyLock, time::Instant};

use async_trait::async_trait;
use beacon_relay_protocol::time::plus;
use jiff::{SignedDuration, Timestamp};

#[async_trait]
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;

    /// The time since some fixed moment, whatever steps `now` has made. A clock that never steps
    /// need not implement it.
    fn steady(&self) -> SignedDuration {
        self.now().as_duration()
    }

    async fn sleep_until(&self, deadline: Timestamp);

    async fn sleep(&self, duration: SignedDuration) {
        self.sleep_until(self.after(duration)).await;
    }

    fn after(&self, duration: SignedDuration) -> Timestamp {
        plus(self.now(), duration)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct SystemClock;

/// Timers ignore a suspend or a step of the wall clock, so long sleeps look at it this often.
const LONGEST_NAP: SignedDuration = SignedDuration::from_secs(10);

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn steady(&self) -> SignedDuration {
        static FIRST_ASKED: LazyLock<Instant> = LazyLock::new(Instant::now);
        FIRST_ASKED.elapsed().try_into().unwrap_or_default()
    }

    async fn sleep_until(&self, deadline: Timestamp) {
        while let Ok(nap) = deadline.duration_since(self.now()).min(LONGEST_NAP).try_into() {
            tokio::time::sleep(nap).await;
        }
    }

    /// A pause is not lengthened by the wall clock stepping back.
    async fn sleep(&self, duration: SignedDuration) {
        tokio::time::sleep(duration.try_into().unwrap_or_default()).await;
    }
}
