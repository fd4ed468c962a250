//! How long to leave a failing service alone.

use beacon_relay_channel::{ChannelError, Fault};
use beacon_relay_protocol::time::plus;
use jiff::{SignedDuration, Timestamp};

const LONGEST_CHANNEL_PAUSE: SignedDuration = SignedDuration::from_secs(30);

/// Doubles from a second with each failure, with jitter so that relays do not retry in step.
pub fn pause_after(failures: u32, longest: SignedDuration) -> SignedDuration {
    SignedDuration::from_secs(1 << failures.saturating_sub(1).min(16))
        .min(longest)
        .mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// Leaves a failing service alone for a while, and logs when its health changes.
#[derive(Default)]
pub struct Backoff {
    failures: u32,
    until: Option<Timestamp>,
}

impl Backoff {
    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    pub fn until(&self, now: Timestamp) -> Option<Timestamp> {
        self.until.filter(|until| *until > now)
    }

    pub fn note(
        &mut self,
        channel: &str,
        doing: &str,
        error: Option<&ChannelError>,
        shown: &mut Option<String>,
        now: Timestamp,
    ) {
        let message = error.map(|error| error.message.clone());
        match &message {
            _ if message == *shown => {}
            Some(message) => {
                tracing::warn!(%channel, "{doing} fails, and will be tried again: {message}")
            }
            None => tracing::info!(%channel, "{doing} works again"),
        }
        *shown = message;
        self.failures = error.map_or(0, |_| self.failures + 1);
        self.until = error.map(|error| match error.fault {
            Fault::WaitUntil(deadline) if deadline > now => deadline,
            _ => plus(now, pause_after(self.failures, LONGEST_CHANNEL_PAUSE)),
        });
    }
}
