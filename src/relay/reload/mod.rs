//! Replaces the configuration of a running relay.
//!
//! - `in_force`: all that was read from the files, which is replaced in one step.
//! - `relisting`: judges again what newly listed agents signed.
//! - `following`: reloads when the files change.
//! - `writers`: whether a program is still writing the file.

mod following;
mod in_force;
mod relisting;
mod writers;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use beacon_relay_client::api::{ReloadStatus, Reloaded};
pub use following::FileFollower;
pub(super) use in_force::InForce;

use super::{Refusal, Relay, compute};
use crate::{config::ConfigFile, location, store::Topic};

#[derive(Default)]
pub struct Reloads {
    /// Held during a reload. It has the changes that a failure kept from the store.
    turn: tokio::sync::Mutex<BTreeSet<String>>,
    history: Mutex<History>,
}

/// Since this process started.
#[derive(Clone, Default)]
pub struct History {
    pub applied: u64,
    pub refused: u64,
    last_error: Option<String>,
}

impl Reloads {
    pub fn history(&self) -> History {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Relay {
    /// Reads the configuration, its secrets and the tokens again. Once this returns they are in
    /// force, also for open streams. If they cannot be read, nothing changes.
    pub async fn reload(&self) -> Result<Reloaded, Refusal> {
        let reloaded = self.reload_from(ConfigFile::reread).await?;
        if reloaded.changed.is_empty() {
            tracing::info!("reloaded the configuration; nothing changed");
        }
        Ok(reloaded)
    }

    pub fn reload_status(&self) -> ReloadStatus {
        let in_force = self.in_force();
        ReloadStatus {
            loaded_at: in_force.loaded_at,
            error: self.reloads.history().last_error,
            needs_restart: in_force.needs_restart.clone(),
        }
    }

    /// `read` is given the file that is in force.
    async fn reload_from(
        &self,
        read: impl FnOnce(&ConfigFile) -> anyhow::Result<ConfigFile> + Send + 'static,
    ) -> Result<Reloaded, Refusal> {
        // On a task of its own, so that a caller who hangs up leaves no reload half done.
        let relay = self.clone();
        let reload = tokio::spawn(async move {
            let mut unstored = relay.reloads.turn.lock().await;
            let (old, data_dir) = (relay.in_force(), relay.data_dir.clone());
            match compute(move || old.successor(read(&old.file)?, &data_dir)).await {
                Ok(new) => relay.apply(new, &mut unstored).await,
                Err(error) => Err(relay.refuse(format!("{error:#}"))),
            }
        });
        reload.await.unwrap_or_else(|error| match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => Err(Refusal::new(503, "stopping", "the relay is stopping")),
        })
    }

    fn refuse(&self, cause: String) -> Refusal {
        tracing::error!("not reloaded, so the old configuration stays in force: {cause}");
        let mut history = self.reloads.lock();
        history.refused += 1;
        history.last_error = Some(cause.clone());
        Refusal::new(409, "bad_configuration", cause)
    }

    /// The switch needs nothing of the store, so a token can be withdrawn while that is down.
    async fn apply(
        &self,
        mut new: InForce,
        unstored: &mut BTreeSet<String>,
    ) -> Result<Reloaded, Refusal> {
        let old = self.in_force();
        let (changed, needs_restart) = (new.changes_since(&old), new.needs_restart.clone());
        if changed.is_empty() {
            new.settings = old.settings.clone();
        }
        self.in_force.send_modify(|in_force| {
            old.settings.retire_for(&new.settings);
            *in_force = Arc::new(new);
        });
        if self.reloads.lock().last_error.take().is_some() && changed.is_empty() {
            tracing::info!("the configuration can be read again");
        }
        if !changed.is_empty() {
            self.reloads.lock().applied += 1;
            tracing::info!("reloaded the configuration; changed: {}", changed.join(", "));
        }
        if !needs_restart.is_empty() {
            tracing::warn!("only a restart applies the change of {}", needs_restart.join(", "));
        }
        // Waiting requests wake, and find out whether they are still allowed.
        self.store.signals.send([&Topic::Feed, &Topic::Events]);
        unstored.extend(changed.iter().cloned());
        // This write also comes after every one that was made under the old configuration.
        self.current().adopt_configuration().await?;
        location::replace_tokens(&self.store, &self.data_dir, unstored).await?;
        unstored.clear();
        Ok(Reloaded { changed, needs_restart })
    }

    /// Brings the store in line with the configuration. Doing so twice is harmless.
    pub(super) async fn adopt_configuration(&self) -> crate::store::Result<()> {
        self.register_channels().await?;
        self.write(|ledger| ledger.apply_revocations()).await?;
        self.judge_newly_listed().await
    }
}
