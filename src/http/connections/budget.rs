//! An amount that connections share. A new claim always succeeds, and the oldest make room for it:
//! if newcomers waited instead, whoever came first could shut everyone out by doing nothing.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio_util::sync::CancellationToken;

pub struct Budget {
    limit: usize,
    claims: Mutex<Claims>,
}

#[derive(Default)]
struct Claims {
    last_number: u64,
    total: usize,
    /// Oldest first: the amount, and what closes the connection that holds it.
    by_number: BTreeMap<u64, (usize, CancellationToken)>,
}

/// Is given back when dropped.
pub struct Claim {
    budget: Arc<Budget>,
    number: u64,
    pub displaced_others: bool,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, claims: Mutex::default() })
    }

    pub fn claim(self: &Arc<Self>, amount: usize, close: &CancellationToken) -> Claim {
        let (mut claims, mut displaced_others) = (self.claims(), false);
        while claims.total + amount > self.limit
            && let Some((_, (freed, close_oldest))) = claims.by_number.pop_first()
        {
            claims.total -= freed;
            close_oldest.cancel();
            displaced_others = true;
        }
        claims.last_number += 1;
        claims.total += amount;
        let number = claims.last_number;
        claims.by_number.insert(number, (amount, close.clone()));
        Claim { budget: self.clone(), number, displaced_others }
    }

    fn claims(&self) -> MutexGuard<'_, Claims> {
        self.claims.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut claims = self.budget.claims();
        if let Some((amount, _)) = claims.by_number.remove(&self.number) {
            claims.total -= amount;
        }
    }
}
