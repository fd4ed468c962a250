//! A clock that tests move.

use std::sync::Arc;

use beacon_relay_channel::{Clock, async_trait};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;

pub struct TestClock {
    now: watch::Sender<Timestamp>,
    sleeping_skips_ahead: bool,
}

impl TestClock {
    pub const START: Timestamp = Timestamp::constant(1_780_000_000, 0);

    /// A sleep lasts until the test has moved the clock far enough. For code with tasks of its own.
    pub fn manual() -> Arc<Self> {
        Arc::new(Self { now: watch::Sender::new(Self::START), sleeping_skips_ahead: false })
    }

    /// A sleep moves the clock and returns at once. For code that the test drives step by step.
    pub fn skipping() -> Arc<Self> {
        Arc::new(Self { now: watch::Sender::new(Self::START), sleeping_skips_ahead: true })
    }

    pub fn advance(&self, duration: SignedDuration) {
        self.now.send_modify(|now| *now += duration);
    }

    pub fn set(&self, time: Timestamp) {
        self.now.send_replace(time);
    }
}

#[async_trait]
impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        *self.now.borrow()
    }

    async fn sleep_until(&self, deadline: Timestamp) {
        if self.sleeping_skips_ahead {
            self.now.send_modify(|now| *now = deadline.max(*now));
            return tokio::task::yield_now().await;
        }
        self.now.subscribe().wait_for(|now| *now >= deadline).await.unwrap();
    }
}
