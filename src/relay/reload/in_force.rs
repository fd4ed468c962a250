//! One reading of the configuration, its secrets and the tokens.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Result, bail};
use beacon_relay_protocol::Digest;
use jiff::Timestamp;

use crate::{
    DataDir,
    config::{ConfigFile, Listing, Tokens},
    relay::Settings,
};

const RESTART_KEYS: [&str; 3] = ["listen", "data_dir", "database_url"];

pub struct InForce {
    pub settings: Arc<Settings>,
    pub listing: Arc<Listing>,
    pub tokens: Arc<Tokens>,
    pub file: ConfigFile,
    pub loaded_at: Timestamp,
    /// The keys that the file has changed since the start, and that only a start reads.
    pub needs_restart: Vec<String>,
    /// Of each section, channel, token file and key file, as far as it is in force.
    fingerprints: BTreeMap<String, Digest>,
}

impl InForce {
    /// `settings` are given the file with its secrets filled in, so that each is read only once.
    pub fn read(
        file: ConfigFile,
        data_dir: &DataDir,
        settings: impl FnOnce(&ConfigFile) -> Result<Settings>,
    ) -> Result<Self> {
        let resolved = file.with_secrets();
        let own_key = data_dir.agent_key()?.public_key();
        let (listing, settings) = (resolved.listing(data_dir)?, settings(&resolved)?);
        let tokens = Tokens::read(data_dir, &settings.config, &listing)?;
        let mut fingerprints = resolved.fingerprints();
        fingerprints.extend(tokens.files().map(|(name, hash)| (name.to_owned(), hash)));
        fingerprints.insert("agent.key".into(), Digest(own_key.to_bytes()));
        fingerprints.insert("node.key".into(), Digest(settings.node_key.public_key().to_bytes()));
        Ok(Self {
            loaded_at: settings.clock.now(),
            settings: Arc::new(settings),
            listing: Arc::new(listing),
            tokens: Arc::new(tokens),
            file,
            needs_restart: vec![],
            fingerprints,
        })
    }

    pub fn successor(&self, file: ConfigFile, data_dir: &DataDir) -> Result<Self> {
        let node_key = data_dir.node_key()?;
        if !node_key.follows(&self.settings.node_key) {
            bail!("node.key was replaced, and the log is signed with the old one; restore it");
        }
        // A token that was deleted is replaced, as at a start.
        data_dir.create()?;
        let mut new = Self::read(file, data_dir, |file| {
            let mut settings = file.in_file(self.settings.successor(file.config()?))?;
            settings.node_key = node_key;
            Ok(settings)
        })?;
        for key in RESTART_KEYS {
            let running = self.fingerprints.get(key).copied();
            if new.fingerprints.remove(key) != running {
                new.needs_restart.push(key.into());
            }
            new.fingerprints.extend(running.map(|it| (key.into(), it)));
        }
        Ok(new)
    }

    /// The names of what was added, changed or removed.
    pub fn changes_since(&self, old: &Self) -> Vec<String> {
        let (new, old) = (&self.fingerprints, &old.fingerprints);
        let names: BTreeSet<_> = new.keys().chain(old.keys()).collect();
        names.into_iter().filter(|name| new.get(*name) != old.get(*name)).cloned().collect()
    }
}
