//! The tokens that a relay accepts, and what each allows.

use std::collections::HashSet;

use beacon_relay_protocol::Digest;
use subtle::ConstantTimeEq;

use super::{Config, Listing};
use crate::{DataDir, Role};

/// Hashed, so that comparing takes the same time whatever the length of a guess.
pub struct Tokens {
    roles: Vec<(Digest, Role)>,
    agents: HashSet<Digest>,
    metrics: Option<Digest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    Role(Role),
    /// As the agent token, but it hands in only for the agent whose `token_sha256` this is.
    OneAgent(Digest),
    Metrics,
}

impl Tokens {
    pub fn read(data_dir: &DataDir, config: &Config, listing: &Listing) -> anyhow::Result<Self> {
        let roles = Role::ALL.into_iter().map(|role| Ok((Digest::of(data_dir.token(role)?), role)));
        Ok(Self {
            roles: roles.collect::<anyhow::Result<_>>()?,
            agents: listing.agents.values().filter_map(|agent| agent.token_sha256).collect(),
            metrics: config.metrics.token.as_ref().map(|token| Digest::of(token.expose())),
        })
    }

    pub fn grant_of(&self, token: &str) -> Option<Grant> {
        let given = Digest::of(token);
        let is_given = |known: &Digest| known.0.ct_eq(&given.0).into();
        let role = self.roles.iter().find(|(known, _)| is_given(known));
        role.map(|(_, role)| Grant::Role(*role))
            .or_else(|| self.agents.contains(&given).then_some(Grant::OneAgent(given)))
            .or_else(|| self.metrics.filter(is_given).map(|_| Grant::Metrics))
    }

    /// Each token file's name, and the hash of its token.
    pub fn files(&self) -> impl Iterator<Item = (&'static str, Digest)> {
        self.roles.iter().map(|(hash, role)| (role.token_file(), *hash))
    }

    pub fn hash_of(&self, role: Role) -> Option<Digest> {
        self.roles.iter().find(|(_, it)| *it == role).map(|(hash, _)| *hash)
    }
}
