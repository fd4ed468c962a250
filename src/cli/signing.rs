//! Signing on the agent's side, so that neither the key nor the request reaches the relay.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use beacon_relay_protocol::{Author, Beacon, Draft, Echo, HmacSecret, Relation, parse_id};
use jiff::Timestamp;

use super::Context;
use crate::{Refusal, Role, files};

#[derive(clap::Args)]
pub struct Signing {
    /// The agent's private key [default: agent.key in the data directory]
    #[arg(long, value_name = "FILE", env = "BEACON_RELAY_KEY")]
    key: Option<PathBuf>,
    /// The name under which the agent is listed [default: its key]
    #[arg(long, value_name = "ID", env = "BEACON_RELAY_AGENT_ID")]
    agent_id: Option<String>,
    /// Sign with the shared secret in this file instead of a key
    #[arg(long, value_name = "FILE", requires = "agent_id", conflicts_with = "key")]
    hmac_secret_file: Option<PathBuf>,
}

impl Signing {
    pub fn beacon(&self, context: &Context, draft: Draft<'_>) -> Result<Beacon> {
        if draft.reason.trim().is_empty() {
            bail!("the reason is empty; say why the request is refused");
        }
        Ok(Beacon::sign(draft, &self.author(context)?, Timestamp::now()).map_err(Refusal::from)?)
    }

    /// The relay is asked only if `id` is shortened.
    pub async fn echo(&self, context: &Context, id: &str, relation: Relation) -> Result<Echo> {
        let author = self.author(context)?;
        let id = match parse_id(id) {
            Some(_) => id.to_owned(),
            None => context.client(Role::Agent)?.beacon(id).await?.overview.id.to_string(),
        };
        Ok(Echo::sign(&id, relation, &author, Timestamp::now())?)
    }

    pub fn author(&self, context: &Context) -> Result<Author> {
        if let (Some(file), Some(id)) = (&self.hmac_secret_file, &self.agent_id) {
            let secret = files::read_line(file)
                .with_context(|| format!("cannot read {}", file.display()))?;
            return Ok(Author::with_secret(id, HmacSecret::new(&secret)?));
        }
        let key = match &self.key {
            Some(file) => files::read_key(file)?,
            None if context.data_dir.agent_key_file().exists() => context.data_dir.agent_key()?,
            None => bail!(
                "there is no agent.key in {}; give --key, or run `beacon-relay serve` or `init` first",
                context.data_dir.path().display()
            ),
        };
        if let Some(id) = &self.agent_id {
            return Ok(Author::named(id, key));
        }
        // A key that is listed here only under a name signs under that name.
        let listing = context
            .config_file()
            .and_then(|file| file.listing(&context.data_dir))
            .unwrap_or_default();
        let own = key.public_key();
        let name = listing.agents.values().find(|it| {
            it.keys.iter().any(|key| key.public_key == Some(own))
                && !listing.keyring.lists(&own.agent_id())
        });
        Ok(Author::named(name.map_or_else(|| own.agent_id(), |agent| agent.id.clone()), key))
    }
}
