//! Drives the workers by hand, so that a test needs no task and no real time.

use std::collections::HashSet;

use super::{Next, Worker};
use crate::{Relay, store::Result};

/// A relay's workers, driven by hand instead of by [`Relay::run`]. For tests and simulations.
pub struct Stepper {
    relay: Relay,
    workers: Vec<Worker>,
    recipients: HashSet<String>,
}

impl Stepper {
    /// Reads each channel to its end and sends all that is due, without waiting for anything.
    pub async fn settle(&mut self) -> Result<()> {
        if self.relay.is_outdated() {
            *self = self.relay.stepper();
        }
        self.workers.extend(self.relay.new_notice_outboxes(&mut self.recipients));
        loop {
            let mut worked = false;
            for worker in &mut self.workers {
                let before = self.relay.store.read(|db| db.head()).await?;
                while worker.step(&self.relay, false).await? == Next::Again {}
                worked |= self.relay.store.read(|db| db.head()).await? != before;
            }
            if !worked {
                return Ok(());
            }
        }
    }
}

impl Relay {
    /// It takes no leases, so no other process may be working on the same store.
    pub fn stepper(&self) -> Stepper {
        let relay = self.current();
        Stepper { workers: relay.workers(), relay, recipients: HashSet::new() }
    }

    /// For the recipients that are not yet among `served`, which gains them.
    fn new_notice_outboxes(&self, served: &mut HashSet<String>) -> Vec<Worker> {
        let new = self.notice_channels().into_iter().filter(|it| served.insert(it.name.clone()));
        new.filter_map(|channel| self.outbox(&channel)).collect()
    }

    /// In the order that settles soonest: hearing, then judging, then sending.
    fn workers(&self) -> Vec<Worker> {
        let of_duties = self.duties(None).flat_map(|duty| self.workers_of(&duty));
        let mut workers: Vec<_> = of_duties.chain([Worker::Deadlines]).collect();
        workers.sort_by_key(|worker| match worker {
            Worker::Watcher(..) | Worker::Pointers => 0,
            Worker::Deadlines => 1,
            Worker::Checkpoints(_) => 2,
            Worker::Outbox(..) | Worker::FeedBacklog => 3,
        });
        workers
    }
}
