//! The relay: one way in, one ledger, and workers that carry documents out and listen.

pub(crate) mod audit;
mod channels;
mod checked;
mod controls;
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
mod notices;
mod outbox;
mod pointers;
pub(crate) mod views;
mod watch;
mod workers;

use std::{fs::File, ops::Deref, sync::Arc};

use anyhow::Context;
use beacon_relay_channel::{Clock, SystemClock};
use beacon_relay_client::api::Problem;
use beacon_relay_protocol::{Code, Invalid};
pub(crate) use channels::{Channel, Settings};
pub use controls::Decision;
pub(crate) use controls::Deed;
pub use intake::Receipt;
pub(crate) use intake::{Caller, Expected};
use tokio::sync::watch::Sender;
pub use workers::Stepper;

use self::{intake::RateLimit, ledger::Ledger};
use crate::{
    DataDir, Kinds,
    config::{ConfigFile, Listing},
    location,
    store::{self, Db, Store, StoreError, leases::Lease},
};

/// A handle to an open relay. Its workers run only during [`Relay::run`] or [`Relay::serve`].
#[derive(Clone)]
pub struct Relay(
    Arc<Shared>,
    /// On the handle of a worker in a shared store: the lease under which it writes.
    Option<Arc<Lease>>,
);

pub struct Shared {
    pub(crate) store: Store,
    pub(crate) settings: Arc<Settings>,
    pub(crate) data_dir: DataDir,
    config_file: ConfigFile,
    listing: Sender<Arc<Listing>>,
    rate_limit: RateLimit,
    recipients: notices::Recipients,
    // Released only after the store has closed.
    _lock: File,
}

impl Deref for Relay {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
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
        let config = config_file.config()?;
        data_dir.create()?;
        let lock = data_dir.try_lock()?.with_context(|| {
            format!(
                "another beacon-relay is using {}; stop it, or give another --data-dir",
                data_dir.path().display()
            )
        })?;
        data_dir.agent_key()?;
        let listing = config_file.listing(&data_dir)?;
        let rate_limit = RateLimit::new(config.limits.per_agent_per_minute, clock.clone());
        let settings =
            Settings::new(config, config_file.base_dir(), kinds, data_dir.node_key()?, clock);
        let settings = Arc::new(config_file.in_file(settings)?);
        let store = location::open_store(&data_dir, &config_file).await?;
        let listing = Sender::new(Arc::new(listing));
        let relay = Self(
            Arc::new(Shared {
                store,
                settings,
                data_dir,
                config_file,
                listing,
                rate_limit,
                recipients: Default::default(),
                _lock: lock,
            }),
            None,
        );
        relay.register_channels().await?;
        relay.judge_newly_listed().await?;
        Ok(relay)
    }

    pub(crate) fn listing(&self) -> Arc<Listing> {
        self.listing.borrow().clone()
    }

    pub(crate) fn clock(&self) -> &dyn Clock {
        &*self.settings.clock
    }

    /// Makes a change together with all that follows from it, in one synced transaction.
    async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut Ledger<'_, '_>) -> store::Result<T> + Send + 'static,
    ) -> store::Result<T> {
        let (settings, listing, lease) = (self.settings.clone(), self.listing(), self.1.clone());
        self.store
            .write(move |tx| {
                if let Some(lease) = lease
                    && !tx.is_live(&lease)?
                {
                    // An error here would fail the whole group.
                    return Ok(Err(StoreError::LeaseOver(lease.duty.clone())));
                }
                let mut ledger = Ledger::new(tx, &settings, &listing);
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

/// Runs CPU-bound work off the runtime's threads.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
