//! Decides which process does what. On a shared store each duty goes with a lease, which its holder
//! renews every second. On SQLite the one process has every duty, and nothing is written.

use std::{
    collections::{HashMap, HashSet},
    fs,
    sync::Arc,
    time::Duration,
};

use tokio::sync::Mutex;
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
    /// Its workers must stop at once.
    pub lost: CancellationToken,
    /// A reload changed or removed it. Its outbox may finish the batch that is under way.
    pub retired: CancellationToken,
    /// Held by its outbox, so that a successor cannot repeat a post that is under way.
    pub sending: Arc<Mutex<()>>,
}

struct Held {
    term: i64,
    /// As it is being worked.
    duty: Duty,
    lost: DropGuard,
    retired: CancellationToken,
    sending: Arc<Mutex<()>>,
}

impl Held {
    /// Older handles may keep an adapter alive, so it is told to let go of its connection.
    fn hang_up(&self) {
        if let Duty::Channel(channel) = &self.duty
            && let Some(adapter) = channel.adapter.clone()
        {
            tokio::spawn(async move { adapter.stop_listening().await });
        }
    }
}

pub struct Leases {
    relay: Relay,
    holder: String,
    /// The process that last ran in this data directory. Its lock is ours, so it has ended.
    predecessor: Option<String>,
    /// The duties that are being done here.
    held: HashMap<String, Held>,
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
    pub async fn round(&mut self, relay: &Relay, duties: Vec<Duty>) -> Vec<Grant> {
        self.relay = relay.clone();
        self.give_up_all_but(&duties);
        if !self.relay.store.is_shared() {
            return duties.into_iter().filter_map(|duty| self.grant(duty, None)).collect();
        }
        let live = self.renew_and_take(&duties).await;
        if let (Err(error), false) = (&live, self.is_failing) {
            tracing::warn!("cannot renew the leases, and will try again: {error}");
        }
        self.is_failing = live.is_err();
        let Ok(mut live) = live else { return vec![] };
        self.held.retain(|name, held| {
            let is_kept = live.get(name).is_some_and(|lease| lease.term == held.term);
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
        let wanted: HashSet<_> =
            duties.iter().map(Duty::name).chain(self.held.keys().cloned()).collect();
        let renew = self.relay.store.beside(move |db| {
            predecessor.iter().try_for_each(|ended| db.release_leases(ended))?;
            db.renew_leases(&holder)?;
            let live = db.live_leases()?;
            for lease in &live {
                if lease.holder == holder && !wanted.contains(&lease.duty) {
                    db.release_lease(&lease.duty, &holder)?;
                }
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
            let term = self.held.get(&duty.name())?.term;
            Some((duty.name(), (term, channel.health().clone())))
        };
        duties.iter().filter_map(health).collect()
    }

    /// A duty that a reload removed is held until its last batch is recorded.
    fn give_up_all_but(&mut self, duties: &[Duty]) {
        let wanted: HashSet<String> = duties.iter().map(Duty::name).collect();
        self.held.retain(|name, held| {
            if wanted.contains(name) {
                return true;
            }
            held.retired.cancel();
            held.hang_up();
            held.sending.try_lock().is_err()
        });
    }

    /// `None` if the duty is being done here already, as it is configured now.
    fn grant(&mut self, mut duty: Duty, lease: Option<Lease>) -> Option<Grant> {
        let name = duty.name();
        if self.held.get(&name).is_some_and(|held| !held.retired.is_cancelled()) {
            return None;
        }
        let earlier = self.held.remove(&name);
        if lease.is_some() && earlier.is_none() {
            tracing::info!("took the lease on {name}");
        }
        let retired = match &mut duty {
            Duty::Upkeep => self.relay.settings.retired.child_token(),
            Duty::Channel(channel) => {
                *channel = self.to_work(channel, earlier.as_ref());
                channel.retired.child_token()
            }
        };
        let (lost, sending) = earlier.map(|it| (it.lost.disarm(), it.sending)).unwrap_or_default();
        let held = Held {
            term: lease.as_ref().map_or(0, |it| it.term),
            duty: duty.clone(),
            lost: lost.clone().drop_guard(),
            retired: retired.clone(),
            sending: sending.clone(),
        };
        self.held.insert(name, held);
        let relay = Relay { lease: lease.map(Arc::new), ..self.relay.clone() };
        Some(Grant { duty, relay, lost, retired, sending })
    }

    /// The channel with the adapter that its workers are to use.
    fn to_work(&self, channel: &Arc<Channel>, earlier: Option<&Held>) -> Arc<Channel> {
        if let Some(Held { duty: Duty::Channel(worked), .. }) = earlier
            && worked.is_built_like(channel)
        {
            let mut channel = Channel::clone(channel);
            channel.adapter = worked.adapter.clone();
            return Arc::new(channel);
        }
        earlier.into_iter().for_each(Held::hang_up);
        match self.relay.store.is_shared() {
            true => self.relay.settings.restarted(channel),
            false => channel.clone(),
        }
    }
}
