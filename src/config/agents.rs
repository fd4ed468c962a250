//! The agents that the operator lists.

use std::collections::BTreeMap;

use beacon_relay_channel::options::{Endpoint, OptionError, Secret};
use beacon_relay_protocol::{
    Credential, HmacSecret, Keyring, PublicKey, canonical_agent_id, limits,
};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub id: String,
    pub public_key: Option<PublicKey>,
    pub hmac_secret: Option<Secret>,
    /// May publish through this relay.
    #[serde(default)]
    pub local: bool,
    pub notify_url: Option<Endpoint>,
}

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub keyring: Keyring,
    /// By canonical id.
    pub agents: BTreeMap<String, Agent>,
}

impl Listing {
    pub fn is_local(&self, agent_id: &str) -> bool {
        self.agents.get(canonical_agent_id(agent_id).as_ref()).is_some_and(|agent| agent.local)
    }

    fn add(&mut self, agent: Agent, credential: Credential) {
        self.keyring.list(&agent.id, credential);
        self.agents.insert(canonical_agent_id(&agent.id).into_owned(), agent);
    }
}

pub fn listing(entries: Vec<Agent>, own_key: Option<PublicKey>) -> Result<Listing, OptionError> {
    let mut listing = Listing::default();
    for (index, agent) in entries.into_iter().enumerate() {
        let error = |(key, problem): (&str, String)| {
            OptionError::new(format!("agents[{index}].{key}"), problem)
        };
        if listing.keyring.get(&agent.id).is_some() {
            return Err(error(("id", format!("{} is listed twice", agent.id))));
        }
        let credential = agent.credential().map_err(error)?;
        listing.add(agent, credential);
    }
    if let Some(key) = own_key {
        let notify_url =
            listing.agents.get(&key.agent_id()).and_then(|listed| listed.notify_url.clone());
        let own = Agent {
            id: key.agent_id(),
            public_key: None,
            hmac_secret: None,
            local: true,
            notify_url,
        };
        listing.add(own, Credential::Ed25519(key));
    }
    Ok(listing)
}

impl Agent {
    /// An error is the key at fault and its problem.
    fn credential(&self) -> Result<Credential, (&'static str, String)> {
        if !(1..=limits::AGENT_ID_BYTES).contains(&self.id.len())
            || self.id.contains(char::is_control)
        {
            return Err(("id", "must be 1 to 256 bytes of text on one line".into()));
        }
        let in_id: Option<PublicKey> =
            self.id.starts_with("ed25519:").then(|| self.id.parse().ok()).flatten();
        match (in_id, self.public_key, &self.hmac_secret) {
            (Some(own), Some(other), _) if own != other => {
                Err(("public_key", "is not the key in the id".into()))
            }
            (Some(key), _, None) | (None, Some(key), None) => Ok(Credential::Ed25519(key)),
            (None, None, Some(secret)) => HmacSecret::new(secret.expose())
                .map(Credential::Hmac)
                .map_err(|it| ("hmac_secret", it.to_string())),
            (None, None, None) => Err((
                "id",
                "is a name, not ed25519: and a whole key, so it needs public_key or hmac_secret"
                    .into(),
            )),
            (.., Some(_)) => {
                Err(("hmac_secret", "an agent has a key or a secret, not both".into()))
            }
        }
    }
}
