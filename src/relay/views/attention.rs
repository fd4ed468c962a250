//! What needs the operator now. Every page shows some of it, so all of it is bounded.

use std::cmp::Reverse;

use beacon_relay_client::api::Protocol;
use beacon_relay_protocol::time::plus;
use jiff::Timestamp;
use uuid::Uuid;

use crate::{
    Refusal, Relay,
    relay::controls::Pauses,
    store::{Db, Result, inbox::priorities},
};

/// The review queue reaches this many held deliveries back, on each channel.
pub const HELD_READ: u32 = 500;
/// Beacons are counted up to this.
pub const COUNTED: u32 = 1000;

pub struct Attention {
    pub now: Timestamp,
    pub last_event: i64,
    /// Beacons of which something is held: the open ones by deadline, then the others, newest first.
    pub queue: Vec<Uuid>,
    /// More is held than the queue reaches.
    pub queue_is_cut: bool,
    /// Channels and recipients of notices.
    pub failing: usize,
    pub paused: Vec<String>,
    /// Absent while no protocol is enabled and nothing ever came.
    pub inbox: Option<Waiting>,
}

/// Entries of the inbox that are not yet handled. Its quotas bound them.
pub struct Waiting {
    pub all: u64,
    pub imminent: u64,
}

impl Waiting {
    fn read(db: Db<'_>) -> Result<Self> {
        let count = |imminent| -> Result<u64> {
            Protocol::ALL
                .into_iter()
                .map(|it| db.count_waiting_letters(it, &priorities(imminent)))
                .sum()
        };
        Ok(Self { all: count(None)?, imminent: count(Some(true))? })
    }
}

pub struct Totals {
    pub open: u64,
    /// Of the beacons signed within one pattern window.
    pub escalated: u64,
}

impl Relay {
    pub(crate) async fn attention(&self) -> Result<Attention, Refusal> {
        let (channels, with_lanes) = (self.settings.channels.clone(), self.channels_and_lanes());
        let failing = with_lanes.iter().filter(|channel| {
            let health = channel.health();
            health.sending.is_some() || health.listening.is_some()
        });
        let failing = failing.count();
        let takes_letters = self.settings.config.rendezvous.served().next().is_some();
        self.read(move |db, now| {
            let (mut held, mut queue_is_cut) = (vec![], false);
            for channel in &channels {
                let threads = db.held_threads(&channel.name, HELD_READ)?;
                queue_is_cut |= threads.len() == HELD_READ as usize;
                held.extend(threads);
            }
            held.sort_by_key(|&(id, decides_at)| {
                let deadline = if decides_at > now { decides_at } else { Timestamp::MAX };
                (deadline, Reverse(decides_at), id)
            });
            let mut queue: Vec<Uuid> = held.into_iter().map(|(id, _)| id).collect();
            queue.dedup();
            let pauses = Pauses::read(db)?;
            let paused = with_lanes.iter().map(|it| it.name.clone()).filter(|it| pauses.covers(it));
            let (last_event, paused) = (db.head()?.last_event, paused.collect());
            let has_inbox = takes_letters || db.last_letter_seq()? > 0;
            let inbox = has_inbox.then(|| Waiting::read(db)).transpose()?;
            Ok(Attention { now, last_event, queue, queue_is_cut, failing, paused, inbox })
        })
        .await
    }

    pub(crate) async fn totals(&self) -> Result<Totals, Refusal> {
        let span = self.settings.config.rules.pattern_window;
        self.read(move |db, now| {
            let escalated = db.escalated_count(plus(now, -span), COUNTED)?;
            Ok(Totals { open: db.open_count(now, COUNTED)?, escalated })
        })
        .await
    }
}
