//! What this process has done since it started, for the metrics.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use beacon_relay_channel::{ChannelError, Fault};

use super::{Receipt, Refusal};

const INTAKE_OUTCOMES: [&str; 7] =
    ["accepted", "duplicate", "conflict", "forbidden", "rate_limited", "invalid", "error"];

#[derive(Default)]
pub struct Counters {
    intake: [AtomicU64; INTAKE_OUTCOMES.len()],
    attempts: Mutex<BTreeMap<String, Attempts>>,
}

/// How one channel's attempts to post ended.
#[derive(Clone, Copy, Default)]
pub struct Attempts {
    pub sent: u64,
    /// By the service, for good.
    pub refused: u64,
    /// To be tried again.
    pub errors: u64,
}

impl Attempts {
    pub fn count(&mut self, was_sent: bool, error: Option<&ChannelError>) {
        match error {
            None => self.sent += u64::from(was_sent),
            Some(error) if error.fault == Fault::Refused => self.refused += 1,
            Some(_) => self.errors += 1,
        }
    }
}

impl Counters {
    pub fn count_intake(&self, answer: &Result<Receipt, Refusal>) {
        let outcome = match answer.as_ref().map_or_else(|it| it.0.status, Receipt::status) {
            201 => 0,
            200 => 1,
            409 => 2,
            403 => 3,
            429 => 4,
            ..500 => 5,
            _ => 6,
        };
        self.intake[outcome].fetch_add(1, Relaxed);
    }

    pub fn intake(&self) -> impl Iterator<Item = (&'static str, u64)> {
        INTAKE_OUTCOMES.into_iter().zip(self.intake.iter().map(|count| count.load(Relaxed)))
    }

    pub fn with_attempts<T>(&self, channel: &str, act: impl FnOnce(&mut Attempts) -> T) -> T {
        let mut attempts = self.attempts.lock().unwrap_or_else(PoisonError::into_inner);
        act(attempts.entry(channel.into()).or_default())
    }
}
