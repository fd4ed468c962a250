//! Keeps requests below a service's limits, across all channels that share a credential.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use beacon_relay_protocol::Digest;
use jiff::{SignedDuration, Timestamp};

use crate::Clock;

/// At most `requests` in any span of `per`.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub requests: usize,
    pub per: SignedDuration,
}

impl Limit {
    pub const fn new(requests: usize, per: SignedDuration) -> Self {
        Self { requests, per }
    }
}

#[derive(Clone)]
pub struct Pacer {
    clock: Arc<dyn Clock>,
    state: Arc<Mutex<State>>,
}

/// Its times are steady ones, so that a step of the wall clock changes no pause.
struct State {
    limits: Vec<Limit>,
    /// The latest requests, newest first; as many as the widest limit needs.
    recent: VecDeque<SignedDuration>,
    held_until: SignedDuration,
}

impl Pacer {
    /// Returns when one more request may be made, and counts it.
    pub async fn wait(&self) {
        while let Err(pause) = self.take_turn() {
            self.clock.sleep(pause).await;
        }
    }

    /// Lets no request through before `deadline`, as the service asked.
    pub fn hold_until(&self, deadline: Timestamp) {
        let pause = deadline.duration_since(self.clock.now());
        let mut state = self.state();
        state.held_until = state.held_until.max(self.clock.steady() + pause);
    }

    fn take_turn(&self) -> Result<(), SignedDuration> {
        let now = self.clock.steady();
        let mut state = self.state();
        let freed = state.limits.iter().filter_map(|limit| {
            state.recent.get(limit.requests.saturating_sub(1)).map(|made| *made + limit.per)
        });
        let turn = freed.fold(state.held_until, SignedDuration::max);
        if turn > now {
            return Err(turn - now);
        }
        let widest = state.limits.iter().map(|limit| limit.requests).max().unwrap_or(0);
        state.recent.push_front(now);
        state.recent.truncate(widest);
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A relay's pacers.
#[derive(Clone)]
pub struct Pacers {
    clock: Arc<dyn Clock>,
    by_key: Arc<Mutex<HashMap<Digest, Pacer>>>,
}

impl Pacers {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self { clock, by_key: Arc::default() }
    }

    /// The one pacer for `key`: the service, the credential and the kind of request.
    pub fn get(&self, key: &[&str], limits: &[Limit]) -> Pacer {
        let mut by_key = self.by_key.lock().unwrap_or_else(PoisonError::into_inner);
        let pacer = by_key.entry(Digest::of(key.join("\n"))).or_insert_with(|| {
            let state = State {
                limits: limits.to_vec(),
                recent: VecDeque::new(),
                held_until: SignedDuration::MIN,
            };
            Pacer { clock: self.clock.clone(), state: Arc::new(Mutex::new(state)) }
        });
        pacer.clone()
    }
}
