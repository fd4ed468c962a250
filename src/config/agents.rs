//! The agents that the operator lists.

use std::collections::{BTreeMap, HashMap, HashSet};

use beacon_relay_channel::options::{Endpoint, OptionError, Secret};
use beacon_relay_protocol::{Digest, Keyring, PublicKey, Validity, canonical_agent_id, limits};
use serde::Deserialize;

use super::keys::{Fault, Key, KeyDate, KeyEntry};

/// A forged record costs one signature check for each.
const KEYS_PER_AGENT: usize = 64;

#[derive(Clone, Debug)]
pub struct Agent {
    pub id: String,
    /// One or more, in the order of the file.
    pub keys: Vec<Key>,
    /// May publish through this relay.
    pub local: bool,
    pub notify_url: Option<Endpoint>,
    /// Of a token that hands in this agent's records alone.
    pub token_sha256: Option<Digest>,
}

/// An agent as the file has it: with one key's members beside its own, or with `keys`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    id: String,
    public_key: Option<PublicKey>,
    hmac_secret: Option<Secret>,
    valid_from: Option<KeyDate>,
    valid_until: Option<KeyDate>,
    revoked_at: Option<KeyDate>,
    #[serde(default)]
    keys: Vec<KeyEntry>,
    #[serde(default)]
    local: bool,
    notify_url: Option<Endpoint>,
    token_sha256: Option<Digest>,
}

#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub keyring: Keyring,
    /// By canonical id.
    pub agents: BTreeMap<String, Agent>,
}

impl Listing {
    pub fn agent(&self, agent_id: &str) -> Option<&Agent> {
        self.agents.get(canonical_agent_id(agent_id).as_ref())
    }

    pub fn is_local(&self, agent_id: &str) -> bool {
        self.agent(agent_id).is_some_and(|agent| agent.local)
    }

    pub fn has_token(&self, agent_id: &str, token_sha256: Digest) -> bool {
        self.agent(agent_id).is_some_and(|agent| agent.token_sha256 == Some(token_sha256))
    }
}

pub fn listing(entries: Vec<Entry>, own_key: Option<PublicKey>) -> Result<Listing, OptionError> {
    let (mut agents, mut tokens) = (BTreeMap::new(), HashSet::new());
    for (index, entry) in entries.into_iter().enumerate() {
        let section = format!("agents[{index}]");
        let agent = entry.agent(&section)?;
        if agent.token_sha256.is_some_and(|token| !tokens.insert(token)) {
            return Err(fault_in(&section, ("token_sha256", "is another agent's too".into())));
        }
        if let Some(twin) = agents.insert(canonical_agent_id(&agent.id).into_owned(), agent) {
            return Err(fault_in(&section, ("id", format!("{} is listed twice", twin.id))));
        }
    }
    if let Some(key) = own_key {
        let own = agents.entry(key.agent_id()).or_insert_with(|| Agent {
            id: key.agent_id(),
            keys: vec![Key::ed25519(key, Validity::default())],
            local: true,
            notify_url: None,
            token_sha256: None,
        });
        own.local = true;
    }
    share_revocations(&mut agents);
    let mut keyring = Keyring::default();
    for agent in agents.values() {
        for key in &agent.keys {
            keyring.list_for(&agent.id, key.credential.clone(), key.validity);
        }
    }
    Ok(Listing { keyring, agents })
}

/// A stolen key is stolen under every id that it is listed with.
fn share_revocations(agents: &mut BTreeMap<String, Agent>) {
    let mut revoked: HashMap<[u8; 32], Validity> = HashMap::new();
    for key in agents.values().flat_map(|agent| &agent.keys) {
        if let (Some(public_key), revoked_at @ Some(_)) = (key.public_key, key.validity.revoked_at)
        {
            let known = revoked.entry(public_key.to_bytes()).or_default();
            *known = known.within(Validity { revoked_at, ..Validity::default() });
        }
    }
    for key in agents.values_mut().flat_map(|agent| &mut agent.keys) {
        if let Some(revocation) = key.public_key.and_then(|it| revoked.get(&it.to_bytes())) {
            key.validity = key.validity.within(*revocation);
        }
    }
}

fn fault_in(section: &str, (key, problem): Fault) -> OptionError {
    OptionError::new(format!("{section}.{key}"), problem)
}

impl Entry {
    fn agent(self, section: &str) -> Result<Agent, OptionError> {
        let Self { id, public_key, hmac_secret, valid_from, valid_until, revoked_at, .. } = self;
        let error = |key, problem: &str| Err(fault_in(section, (key, problem.into())));
        if !(1..=limits::AGENT_ID_BYTES).contains(&id.len()) || id.contains(char::is_control) {
            return error("id", "must be 1 to 256 bytes of text on one line");
        }
        let in_id = id.starts_with("ed25519:").then(|| id.parse().ok()).flatten();
        let only = KeyEntry { public_key, hmac_secret, valid_from, valid_until, revoked_at };
        let mut keys: Vec<Key> = vec![];
        match self.keys.len() {
            0 => keys.push(only.key(in_id).map_err(|fault| fault_in(section, fault))?),
            _ if !only.is_empty() => {
                return error("keys", "with this list, every key and its dates go inside it");
            }
            1..=KEYS_PER_AGENT => {}
            _ => return error("keys", "an agent has 64 keys at most"),
        }
        for (index, entry) in self.keys.iter().enumerate() {
            let in_entry = |fault| fault_in(&format!("{section}.keys[{index}]"), fault);
            let key = entry.key(in_id).map_err(in_entry)?;
            if key.public_key.is_some() && keys.iter().any(|it| it.public_key == key.public_key) {
                return Err(in_entry(("public_key", "is listed twice for this agent".into())));
            }
            keys.push(key);
        }
        let Self { local, notify_url, token_sha256, .. } = self;
        Ok(Agent { id, keys, local, notify_url, token_sha256 })
    }
}
