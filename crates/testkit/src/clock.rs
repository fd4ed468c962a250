//! A clock that tests move.

use std::sync::{Arc, Mutex};

use beacon_relay_channel::{Clock, async_trait};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;

pub struct TestClock {
    now: watch::Sender<Timestamp>,
    /// The sum of its steps back, which steady time does not make.
    set_back: Mutex<SignedDuration>,
    sleeping_skips_ahead: bool,
}

impl TestClock {
    pub const START: Timestamp = Timestamp::constant(1_780_000_000, 0);

    /// A sleep lasts until the test has moved the clock far enough. For code with tasks of its own.
    pub fn manual() -> Arc<Self> {
        Self::new(false)
    }

    /// A sleep moves the clock and returns at once. For code that the test drives step by step.
    pub fn skipping() -> Arc<Self> {
        Self::new(true)
    }

    fn new(sleeping_skips_ahead: bool) -> Arc<Self> {
        let (now, set_back) = (watch::Sender::new(Self::START), Mutex::default());
        Arc::new(Self { now, set_back, sleeping_skips_ahead })
    }

    pub fn advance(&self, duration: SignedDuration) {
        self.change(|now| now + duration);
    }

    pub fn set(&self, time: Timestamp) {
        self.change(|_| time);
    }

    fn change(&self, to: impl FnOnce(Timestamp) -> Timestamp) {
        let mut set_back = self.set_back.lock().unwrap();
        self.now.send_modify(|now| {
            let before = std::mem::replace(now, to(*now));
            *set_back += before.duration_since(*now).max(SignedDuration::ZERO);
        });
    }
}

#[async_trait]
impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        *self.now.borrow()
    }

    fn steady(&self) -> SignedDuration {
        let set_back = self.set_back.lock().unwrap();
        self.now().as_duration() + *set_back
    }

    async fn sleep_until(&self, deadline: Timestamp) {
        if self.sleeping_skips_ahead {
            self.now.send_modify(|now| *now = deadline.max(*now));
            return tokio::task::yield_now().await;
        }
        self.now.subscribe().wait_for(|now| *now >= deadline).await.unwrap();
    }
}
