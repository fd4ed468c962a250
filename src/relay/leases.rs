//! Decides which process does what. On a shared store each duty goes with a lease, which its holder
//! renews every second. On SQLite the one process has every duty, and nothing is written.

use std::{
    collections::{HashMap, HashSet},
    fs,
    sync::Arc,
    time::Duration,
};

use tokio_util::sync::{CancellationToken, DropGuard};
use uuid::Uuid;

use super::{Channel, Relay, channels::Health};
use crate::store::{Result, leases::Lease};

/// Real time, like the leases themselves, whatever clock the relay was given.
const ROUND_EVERY: Duration = Duration::from_secs(1);
/// After this a process stops without handing its leases back, and they run out.
const RELEASE_WITHIN: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub enum Duty {
    /// Its outbox and its watcher.
    Channel(Arc<Channel>),
    /// Pointers and checkpoints.
    Upkeep,
}

impl Duty {
    fn name(&self) -> String {
        match self {
            Self::Channel(channel) => format!("channel {}", channel.name),
            Self::Upkeep => "upkeep".into(),
        }
    }
}

/// A duty that has just become this process's.
pub struct Grant {
    pub duty: Duty,
    /// Its changes commit only while the lease is live.
    pub relay: Relay,
    pub lost: CancellationToken,
}

pub struct Leases {
    relay: Relay,
    holder: String,
    /// The process that last ran in this data directory. Its lock is ours, so it has ended.
    predecessor: Option<String>,
    /// The term of each duty that is being done here, and what stops its workers.
    held: HashMap<String, (i64, DropGuard)>,
    is_failing: bool,
}

impl Leases {
    pub fn new(relay: &Relay) -> Self {
        let (holder, mut predecessor) = (Uuid::new_v4().to_string(), None);
        if relay.store.is_shared() {
            // Without this file a restart merely waits for the old leases to run out.
            let file = relay.data_dir.path().join("lease-holder");
            predecessor = fs::read_to_string(&file).ok();
            _ = fs::write(file, &holder);
        }
        Self { relay: relay.clone(), holder, predecessor, held: HashMap::new(), is_failing: false }
    }

    /// Keeps what it has, takes what is free among `duties`, and stops the work on what it lost.
    pub async fn round(&mut self, duties: Vec<Duty>) -> Vec<Grant> {
        if !self.relay.store.is_shared() {
            return duties.into_iter().filter_map(|duty| self.grant(duty, None)).collect();
        }
        let live = self.renew_and_take(&duties).await;
        if let (Err(error), false) = (&live, self.is_failing) {
            tracing::warn!("cannot renew the leases, and will try again: {error}");
        }
        self.is_failing = live.is_err();
        let Ok(mut live) = live else { return vec![] };
        self.held.retain(|name, (term, _)| {
            let is_kept = live.get(name).is_some_and(|lease| lease.term == *term);
            if !is_kept {
                tracing::warn!("lost the lease on {name}");
            }
            is_kept
        });
        let mut grants = vec![];
        for duty in duties {
            match (live.remove(&duty.name()), &duty) {
                (Some(lease), _) if lease.holder == self.holder => {
                    grants.extend(self.grant(duty, Some(lease)))
                }
                (Some(Lease { sending, listening, caught_up_at, .. }), Duty::Channel(channel)) => {
                    *channel.health() = Health { sending, listening, caught_up_at }
                }
                _ => {}
            }
        }
        grants
    }

    pub async fn until_next_round(&self) {
        match self.relay.store.is_shared() {
            true => tokio::time::sleep(ROUND_EVERY).await,
            false => std::future::pending().await,
        }
    }

    /// Lets another process take over at once. The workers must have stopped.
    pub async fn release(self) {
        if self.relay.store.is_shared() {
            let release = self.relay.store.beside(move |db| db.release_leases(&self.holder));
            _ = tokio::time::timeout(RELEASE_WITHIN, release).await;
        }
    }

    /// Returns every live lease, whoever holds it.
    async fn renew_and_take(&mut self, duties: &[Duty]) -> Result<HashMap<String, Lease>> {
        let (holder, predecessor) = (self.holder.clone(), self.predecessor.clone());
        let health = self.own_health(duties);
        let renew = self.relay.store.beside(move |db| {
            predecessor.iter().try_for_each(|ended| db.release_leases(ended))?;
            db.renew_leases(&holder)?;
            let live = db.live_leases()?;
            for lease in &live {
                let Some((term, health)) = health.get(&lease.duty).cloned() else { continue };
                let Health { sending, listening, caught_up_at } = health;
                let now = Lease { term, sending, listening, caught_up_at, ..lease.clone() };
                if now != *lease {
                    db.report_health(&now)?;
                }
            }
            Ok(live)
        });
        let mut live = renew.await?;
        self.predecessor = None;
        let taken: HashSet<&String> = live.iter().map(|lease| &lease.duty).collect();
        let free: Vec<_> = duties.iter().map(Duty::name).filter(|it| !taken.contains(it)).collect();
        if !free.is_empty() {
            let holder = self.holder.clone();
            let take = self.relay.store.write(move |tx| {
                free.iter().try_for_each(|duty| tx.take_lease(duty, &holder))?;
                tx.live_leases()
            });
            live = take.await?;
        }
        Ok(live.into_iter().map(|lease| (lease.duty.clone(), lease)).collect())
    }

    fn own_health(&self, duties: &[Duty]) -> HashMap<String, (i64, Health)> {
        let health = |duty: &Duty| {
            let Duty::Channel(channel) = duty else { return None };
            let term = self.held.get(&duty.name())?.0;
            Some((duty.name(), (term, channel.health().clone())))
        };
        duties.iter().filter_map(health).collect()
    }

    /// `None` if the duty is being done here already.
    fn grant(&mut self, mut duty: Duty, lease: Option<Lease>) -> Option<Grant> {
        let name = duty.name();
        if self.held.contains_key(&name) {
            return None;
        }
        if lease.is_some() {
            tracing::info!("took the lease on {name}");
            if let Duty::Channel(channel) = &mut duty {
                *channel = self.relay.settings.restarted(channel);
            }
        }
        let lost = CancellationToken::new();
        self.held.insert(name, (lease.as_ref().map_or(0, |it| it.term), lost.clone().drop_guard()));
        Some(Grant { duty, relay: Relay(self.relay.0.clone(), lease.map(Arc::new)), lost })
    }
}
