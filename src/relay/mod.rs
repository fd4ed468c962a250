//! The relay: one way in, one ledger, and workers that carry documents out and listen.

pub(crate) mod audit;
mod channels;
mod checked;
mod controls;
mod counters;
mod credentials;
mod cursors;
pub(crate) mod evidence;
pub(crate) mod export;
mod hearing;
mod import;
mod intake;
mod leases;
mod ledger;
mod lines;
mod mirror;
pub(crate) mod notices;
mod outbox;
mod pointers;
mod rate;
mod reload;
pub(crate) mod rendezvous;
mod settings;
pub(crate) mod views;
mod watch;
mod workers;

use std::{ops::Deref, sync::Arc};

use anyhow::Context;
use beacon_relay_channel::{Clock, SystemClock};
use beacon_relay_client::api::Problem;
use beacon_relay_protocol::{Code, Invalid};
pub(crate) use channels::Channel;
pub use controls::Decision;
pub(crate) use controls::Deed;
pub use intake::Receipt;
pub(crate) use intake::{Caller, Expected};
pub use reload::FileFollower;
pub(crate) use settings::Settings;
use tokio::sync::watch::Sender;
pub use workers::Stepper;

use self::{
    ledger::Ledger,
    reload::{InForce, Reloads},
};
use crate::{
    DataDir, Kinds,
    config::{ConfigFile, Listing, Tokens},
    data_dir::Lock,
    location,
    store::{self, Db, Store, StoreError, leases::Lease},
};

/// A handle to an open relay. Its workers run only during [`Relay::run`] or [`Relay::serve`].
#[derive(Clone)]
pub struct Relay {
    /// As they were when the handle was made, so that one request or step sees one configuration.
    /// The listing and every change to the store always follow the latest.
    pub(crate) settings: Arc<Settings>,
    shared: Arc<Shared>,
    /// On the handle of a worker in a shared store: the lease under which it writes.
    lease: Option<Arc<Lease>>,
}

/// What outlasts a reload.
pub struct Shared {
    pub(crate) store: Store,
    pub(crate) data_dir: DataDir,
    /// As it was when the relay opened.
    pub(crate) config_file: ConfigFile,
    in_force: Arc<Sender<Arc<InForce>>>,
    pub(crate) reloads: Reloads,
    pub(crate) counters: counters::Counters,
    recipients: notices::Recipients,
    // Released only after the store has closed.
    _lock: Lock,
}

impl Deref for Relay {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Shared {
    fn in_force(&self) -> Arc<InForce> {
        self.in_force.borrow().clone()
    }

    /// The latest.
    pub(crate) fn settings(&self) -> Arc<Settings> {
        self.in_force.borrow().settings.clone()
    }

    pub(crate) fn listing(&self) -> Arc<Listing> {
        self.in_force.borrow().listing.clone()
    }

    pub(crate) fn tokens(&self) -> Arc<Tokens> {
        self.in_force.borrow().tokens.clone()
    }
}

impl Relay {
    /// Opens the data directory, and makes it if there is none. Only one process may have it open.
    pub async fn open(
        data_dir: DataDir,
        config_file: ConfigFile,
        kinds: &Kinds,
    ) -> anyhow::Result<Self> {
        Self::open_with_clock(data_dir, config_file, kinds, Arc::new(SystemClock)).await
    }

    pub async fn open_with_clock(
        data_dir: DataDir,
        config_file: ConfigFile,
        kinds: &Kinds,
        clock: Arc<dyn Clock>,
    ) -> anyhow::Result<Self> {
        // A mistake in the file leaves no data directory behind.
        config_file.config()?;
        data_dir.create()?;
        let lock = data_dir.try_lock()?.with_context(|| {
            format!(
                "another beacon-relay is using {}; stop it, or give another --data-dir",
                data_dir.path().display()
            )
        })?;
        let in_force = InForce::read(config_file.clone(), &data_dir, |file| {
            let node_key = data_dir.node_key()?;
            file.in_file(Settings::new(file.config()?, file.base_dir(), kinds, node_key, clock))
        })?;
        let settings = in_force.settings.clone();
        let shared = Shared {
            store: location::open_store(&data_dir, &config_file).await?,
            data_dir,
            config_file,
            in_force: Arc::new(Sender::new(Arc::new(in_force))),
            reloads: Reloads::default(),
            counters: Default::default(),
            recipients: Default::default(),
            _lock: lock,
        };
        let relay = Self { settings, shared: Arc::new(shared), lease: None };
        relay.check_node_key().await?;
        relay.adopt_configuration().await?;
        Ok(relay)
    }

    /// A handle that knows the channels and settings of the latest reload.
    pub fn current(&self) -> Self {
        Self { settings: self.settings(), ..self.clone() }
    }

    pub(crate) fn is_outdated(&self) -> bool {
        self.settings.retired.is_cancelled()
    }

    pub(crate) fn clock(&self) -> &dyn Clock {
        &*self.settings.clock
    }

    /// Makes a change together with all that follows from it, in one synced transaction.
    async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Ledger<'_, '_>) -> store::Result<T> + Send + 'static,
    ) -> store::Result<T> {
        let (in_force, lease) = (self.in_force.clone(), self.lease.clone());
        self.store
            .write(move |tx| {
                if let Some(lease) = lease
                    && !tx.is_live(&lease)?
                {
                    // An error here would fail the whole group.
                    return Ok(Err(StoreError::LeaseOver(lease.duty.clone())));
                }
                // Looked up only now, so that no change slips past a reload in the queue.
                let in_force = in_force.borrow().clone();
                let mut ledger = Ledger::new(tx, &in_force.settings, &in_force.listing);
                let answer = change(&mut ledger)?;
                ledger.conclude()?;
                Ok(Ok(answer))
            })
            .await?
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(Db<'_>, jiff::Timestamp) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let now = self.clock().now();
        self.store.read(move |db| Ok(query(db, now))).await?
    }
}

/// Why the relay does not do what a caller asks.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Refusal(pub Problem);

impl Refusal {
    pub(crate) fn new(status: u16, code: &str, detail: impl Into<String>) -> Self {
        Self(Problem::new(status, code, detail))
    }
}

impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        Self::new(503, "storage", format!("{error}; it is safe to try again"))
    }
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        let status = match invalid.code {
            Code::TooLarge => 413,
            Code::Malformed => 400,
            _ => 422,
        };
        Self(Problem::new(status, invalid.code, invalid.detail))
    }
}

/// Runs CPU-bound work off the runtime's threads. It starts at once, not when it is awaited.
pub(crate) fn compute<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> {
    let running = tokio::task::spawn_blocking(work);
    async { running.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) }
}
