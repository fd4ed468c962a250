//! What Beacon Protocol, Lantern and Raven share. Nothing that they bring is run, fetched or sent
//! to a channel.
//!
//! - `desk`: what strangers may do, one at a time.
//! - `limiter`: how often they may.
//! - `letters`: an entry of the inbox, its place in the log, and its receipt.
//! - `inbox`: what the operator does with the entries.
//! - `archive`: the entries in an export, an import and an audit.
//! - `rotation`: changing the node key.

pub(super) mod archive;
mod desk;
mod inbox;
mod letters;
mod limiter;
mod rotation;

pub(crate) use desk::{Allowances, Desk, Taken};
pub(crate) use limiter::Traffic;

use beacon_relay_rendezvous::{Protocol, Risk, Submission};

use super::controls::Deed;
use crate::store::{Db, Result, inbox::priorities};

/// A part of the inbox with its own quota and rate, so that a flood in one leaves the others open.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Lane {
    protocol: Protocol,
    imminent: bool,
}

impl Lane {
    const ALL: [Self; 4] = [
        Self { protocol: Protocol::Beacon, imminent: true },
        Self { protocol: Protocol::Beacon, imminent: false },
        Self { protocol: Protocol::Lantern, imminent: false },
        Self { protocol: Protocol::Raven, imminent: false },
    ];

    fn of(submission: &Submission) -> Self {
        Self { protocol: submission.protocol(), imminent: submission.risk() == Risk::Imminent }
    }

    fn waiting(self, db: Db<'_>) -> Result<u64> {
        db.count_waiting_letters(self.protocol, &priorities(Some(self.imminent)))
    }
}

fn deed(command: &'static str, detail: impl ToString) -> Deed {
    Deed { detail: Some(detail.to_string()), ..Deed::new(command) }
}
