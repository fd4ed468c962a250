//! Runs the outboxes, watchers and timers. Each is a step that says when to call it next.

mod backoff;
mod stepper;

use std::sync::Arc;

pub use backoff::{Backoff, pause_after};
use jiff::{SignedDuration, Timestamp};
pub use stepper::Stepper;
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::{
    Channel, Relay,
    leases::{Duty, Grant, Leases},
    outbox::Outbox,
    watch::Watcher,
};
use crate::store::{Result, Topic};

/// How long a stop waits for sends that are under way.
const STOP_GRACE: std::time::Duration = std::time::Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    Again,
    /// Then, or sooner if its topic is signalled.
    At(Timestamp),
    NotBefore(Timestamp),
    /// When its topic is signalled.
    Idle,
}

enum Worker {
    Outbox(Box<Outbox>, String),
    Watcher(Box<Watcher>, String),
    Deadlines,
    Pointers,
    FeedBacklog,
    /// With the time at which they are next due, once that is known.
    Checkpoints(Option<Timestamp>),
}

impl Worker {
    fn topic(&self) -> Topic {
        match self {
            Self::Outbox(_, name) => Topic::Outbox(name.clone()),
            Self::Watcher(_, name) => Topic::Rescan(name.clone()),
            Self::Deadlines | Self::Checkpoints(_) => Topic::Deadlines,
            Self::Pointers => Topic::Pointers,
            Self::FeedBacklog => Topic::Outbox(crate::config::FEED.into()),
        }
    }

    async fn step(&mut self, relay: &Relay, may_wait: bool) -> Result<Next> {
        match self {
            Self::Outbox(outbox, _) => outbox.step().await,
            Self::Watcher(watcher, _) => watcher.step(may_wait).await,
            Self::Deadlines => relay.work_deadlines().await,
            Self::Pointers => relay.follow_pointer().await,
            Self::FeedBacklog => relay.work_feed_backlog().await,
            Self::Checkpoints(due) => {
                let mut next = match *due {
                    Some(next) => next,
                    None => relay.first_account_due().await?,
                };
                if relay.clock().now() >= next {
                    relay.account_for_log().await?;
                    next = relay.clock().after(relay.settings.config.checkpoint_every);
                }
                Ok(Next::NotBefore(*due.insert(next)))
            }
        }
    }

    /// Works at a duty until it is lost or retired, or the relay stops.
    async fn serve(self, grant: Arc<Grant>, stop: CancellationToken) {
        let Grant { relay, lost, retired, sending, .. } = &*grant;
        let work = async {
            let _turn = match self {
                Self::Outbox(..) => Some(sending.lock().await),
                _ => None,
            };
            self.run(relay.clone(), stop, retired.clone()).await
        };
        lost.run_until_cancelled(work).await;
    }

    async fn run(mut self, mut relay: Relay, stop: CancellationToken, retired: CancellationToken) {
        let ended = || async {
            tokio::select! {
                () = stop.cancelled() => {}
                () = retired.cancelled() => {}
            }
        };
        let mut signal = relay.store.signals.subscribe(self.topic());
        // Only a send is worth finishing: anything else is simply done again after a restart.
        let is_sender = matches!(self, Self::Outbox(..));
        while !stop.is_cancelled() && !retired.is_cancelled() {
            if relay.is_outdated() {
                relay = relay.current();
            }
            signal.mark_unchanged();
            let step = tokio::select! {
                biased;
                () = ended(), if !is_sender => return,
                step = self.step(&relay, true) => step,
            };
            let next = step.unwrap_or_else(|error| {
                tracing::error!("{:?} waits for the store: {error}", self.topic());
                Next::NotBefore(relay.clock().after(SignedDuration::from_secs(1)))
            });
            let wake_at = match next {
                Next::Again => continue,
                Next::At(time) | Next::NotBefore(time) => time,
                Next::Idle => Timestamp::MAX,
            };
            tokio::select! {
                () = relay.clock().sleep_until(wake_at), if next != Next::Idle => {}
                _ = signal.changed(), if !matches!(next, Next::NotBefore(_)) => {}
                () = ended() => {}
            }
        }
    }
}

impl Relay {
    /// Delivers, listens and escalates until `stop` is cancelled.
    pub async fn run(&self, stop: CancellationToken) {
        self.work(None, stop).await
    }

    /// Only sends what is queued for one channel and for the contact, until dropped.
    pub(crate) async fn run_outboxes(&self, channel: &str) {
        self.work(Some(channel), CancellationToken::new()).await
    }

    /// Runs the workers of each duty for as long as it is this process's.
    async fn work(&self, only_channel: Option<&str>, stop: CancellationToken) {
        let mut tasks = JoinSet::new();
        let (mut reloads, mut leases) = (self.in_force.subscribe(), Leases::new(self));
        let mut relay = self.clone();
        if only_channel.is_none() {
            // It needs no lease: a beacon escalates inside a transaction, whoever gets there first.
            tasks.spawn(Worker::Deadlines.run(
                self.clone(),
                stop.clone(),
                CancellationToken::new(),
            ));
        }
        // No other process listens to a channel while this one has its lease.
        let listens = only_channel.is_none() || self.store.is_shared();
        loop {
            let round = async {
                relay.catch_up().await;
                let notices = relay.notice_channels().into_iter().map(Duty::Channel);
                let duties = relay.duties(only_channel).chain(notices).collect();
                leases.round(&relay, duties).await
            };
            let Some(grants) = stop.run_until_cancelled(round).await else { break };
            for grant in grants.into_iter().map(Arc::new) {
                let workers = grant.relay.workers_of(&grant.duty).into_iter();
                for worker in workers.filter(|it| listens || matches!(it, Worker::Outbox(..))) {
                    tasks.spawn(worker.serve(grant.clone(), stop.clone()));
                }
            }
            tokio::select! {
                _ = reloads.changed() => {}
                () = leases.until_next_round() => {}
                () = stop.cancelled() => {}
                // A relay that lost a worker must not look alive.
                Some(error) = first_panic(&mut tasks) => std::panic::resume_unwind(error.into_panic()),
            }
        }
        _ = tokio::time::timeout(STOP_GRACE, async { while tasks.join_next().await.is_some() {} })
            .await;
        tasks.shutdown().await;
        leases.release().await;
    }

    /// Moves this handle to the latest reload, once the store has cursors for its channels.
    async fn catch_up(&mut self) {
        while self.is_outdated() {
            let latest = self.current();
            match latest.adopt_configuration().await {
                Ok(()) => *self = latest,
                Err(error) => {
                    tracing::error!("the reloaded channels wait for the store: {error}");
                    self.clock().sleep(SignedDuration::from_secs(1)).await;
                }
            }
        }
    }

    /// Without the recipients of notices, who also change with the listing.
    fn duties(&self, only_channel: Option<&str>) -> impl Iterator<Item = Duty> {
        let channels = self.settings.channels.iter().filter(move |channel| {
            !channel.is_feed() && only_channel.is_none_or(|name| name == channel.name)
        });
        channels.cloned().map(Duty::Channel).chain(only_channel.is_none().then_some(Duty::Upkeep))
    }

    fn workers_of(&self, duty: &Duty) -> Vec<Worker> {
        match duty {
            Duty::Channel(channel) => {
                let watcher = Watcher::new(self, channel)
                    .map(|it| Worker::Watcher(Box::new(it), channel.name.clone()));
                watcher.into_iter().chain(self.outbox(channel)).collect()
            }
            Duty::Upkeep => vec![Worker::Pointers, Worker::Checkpoints(None), Worker::FeedBacklog],
        }
    }

    fn outbox(&self, channel: &Arc<Channel>) -> Option<Worker> {
        Some(Worker::Outbox(Box::new(Outbox::new(self, channel)?), channel.name.clone()))
    }

    async fn work_deadlines(&self) -> Result<Next> {
        match self.store.read(|db| db.next_deadline()).await? {
            None => Ok(Next::Idle),
            Some(deadline) if deadline > self.clock().now() => Ok(Next::At(deadline)),
            Some(_) => {
                self.write(|ledger| {
                    ledger
                        .tx
                        .due_beacons(ledger.now, 64)?
                        .into_iter()
                        .try_for_each(|id| ledger.judge(id))
                })
                .await?;
                Ok(Next::Again)
            }
        }
    }
}

/// Passes over the workers that a reload has retired.
async fn first_panic(workers: &mut JoinSet<()>) -> Option<JoinError> {
    loop {
        if let Err(panic) = workers.join_next().await? {
            return Some(panic);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_is_noticed_after_a_worker_has_retired() {
        let mut workers = JoinSet::new();
        workers.spawn(async {});
        workers.spawn(async { panic!("a fault") });
        assert!(first_panic(&mut workers).await.unwrap().is_panic());
    }
}
