//! The time for which a signed document holds.

use beacon_relay_protocol::{
    Invalid,
    time::{CLOCK_SKEW, plus},
};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{bad_field, schema::DateTime};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Validity {
    #[schemars(with = "DateTime")]
    pub issued_at: Timestamp,
    #[schemars(with = "DateTime")]
    pub expires_at: Timestamp,
}

impl Validity {
    pub(crate) fn new(issued_at: Timestamp, expires_at: Timestamp) -> Self {
        Self {
            issued_at: whole_second(issued_at.as_second()),
            expires_at: whole_second(expires_at.as_second()),
        }
    }

    /// An hour, which is how long a recorded discovery document could hide a revocation.
    pub(crate) fn of_discovery(now: Timestamp) -> Self {
        Self::new(now, plus(now, SignedDuration::from_hours(1)))
    }

    /// For what a node says of itself, allowing for the difference between two honest clocks.
    pub fn check(&self, now: Timestamp) -> Result<(), Invalid> {
        if self.is_ahead_of(now) {
            return Err(bad_field(format!("it is dated {}, in the future", self.issued_at)));
        }
        if plus(self.expires_at, CLOCK_SKEW) <= now {
            return Err(bad_field(format!("it expired at {}", self.expires_at)));
        }
        Ok(())
    }

    pub(crate) fn is_ahead_of(&self, now: Timestamp) -> bool {
        self.issued_at > plus(now, CLOCK_SKEW)
    }
}

pub(crate) fn whole_second(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(Timestamp::MAX)
}
