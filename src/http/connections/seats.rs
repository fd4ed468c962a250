//! Connections that have shown a token, and those that have not, draw on separate budgets, so a
//! stranger can only ever displace another stranger.

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
};

use rustix::process::{Resource, getrlimit};
use tokio_util::sync::CancellationToken;

use super::budget::{Budget, Claim};

/// A quarter of them are for strangers.
const CONNECTIONS: u64 = 4096;
/// For the bodies and the answers that are under way.
const STRANGERS_BYTES: usize = 32 * 1024 * 1024;
const TOKEN_HOLDERS_BYTES: usize = 64 * 1024 * 1024;
/// A body or an answer of this size is not counted, so an ordinary request takes no lock.
pub const FREE_BYTES: usize = 8 * 1024;

tokio::task_local! {
    /// A handler runs in the task of its connection. Under another program's server there is none.
    static SEAT: Seat;
}

struct Class {
    connections: Arc<Budget>,
    bytes: Arc<Budget>,
}

pub struct Seats {
    strangers: Class,
    token_holders: Class,
}

pub struct Seat {
    seats: Arc<Seats>,
    claim: RefCell<Claim>,
    has_shown_token: Cell<bool>,
    close: CancellationToken,
}

impl Seats {
    pub fn new() -> Arc<Self> {
        // A quarter of the descriptors are left to the store and the channels.
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let all = CONNECTIONS.min(descriptors / 4 * 3) as usize;
        let class = |connections, bytes| Class {
            connections: Budget::new(connections),
            bytes: Budget::new(bytes),
        };
        Arc::new(Self {
            strangers: class(all / 4, STRANGERS_BYTES),
            token_holders: class(all - all / 4, TOKEN_HOLDERS_BYTES),
        })
    }

    /// Every connection begins as a stranger's.
    pub fn take(self: &Arc<Self>) -> Seat {
        let close = CancellationToken::new();
        let claim = self.strangers.connections.claim(1, &close).into();
        Seat { seats: self.clone(), claim, has_shown_token: false.into(), close }
    }
}

impl Seat {
    pub fn displaced_one(&self) -> bool {
        self.claim.borrow().displaced_others
    }

    /// Serves `connection` until it ends, or has to give way.
    pub fn occupy<F: Future>(self, connection: F) -> impl Future<Output = Option<F::Output>> {
        self.close.clone().run_until_cancelled_owned(SEAT.scope(self, connection))
    }

    fn class(&self) -> &Class {
        if self.has_shown_token.get() { &self.seats.token_holders } else { &self.seats.strangers }
    }
}

/// Notes that the present request has shown a valid token.
pub fn vouch() {
    _ = SEAT.try_with(|seat| {
        if !seat.has_shown_token.replace(true) {
            seat.claim.replace(seat.class().connections.claim(1, &seat.close));
        }
    });
}

/// Counts memory that the present request keeps for as long as its peer likes.
pub fn hold(bytes: usize) -> Option<Claim> {
    let claim = |seat: &Seat| seat.class().bytes.claim(bytes, &seat.close);
    (bytes > FREE_BYTES).then(|| SEAT.try_with(claim).ok()).flatten()
}
