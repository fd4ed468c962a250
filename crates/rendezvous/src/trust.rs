//! What a client remembers of the nodes that it has met.

use std::collections::BTreeMap;

use beacon_relay_protocol::{Invalid, PublicKey, json};
use serde::{Deserialize, Serialize};

use crate::{NodeIdentity, bad_field};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrustStore {
    /// By origin, such as `https://example.org`.
    pub nodes: BTreeMap<String, Pin>,
    /// For good, and wherever they turn up.
    pub revoked: Vec<PublicKey>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    pub key: PublicKey,
    /// The keys that came before it, whose receipts still hold unless they are revoked.
    pub retired: Vec<PublicKey>,
}

/// Why a node is trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    FirstUse,
    Pinned,
    Rotated,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    #[error("the key {0} does not follow, by signed rotations, from the one that is pinned")]
    KeyChanged(String),
    #[error("the key {0} is revoked, so nothing that it signed is relied on, not even a rotation")]
    Revoked(String),
}

impl Distrust {
    pub fn code(&self) -> &'static str {
        match self {
            Self::KeyChanged(_) => "key_changed",
            Self::Revoked(_) => "key_revoked",
        }
    }
}

impl TrustStore {
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        Self::deserialize(&json::parse_object(bytes)?).map_err(|it| bad_field(it.to_string()))
    }

    /// Judges what `origin` says it is, in a document signed by that key. Keep the store even
    /// after an error: it may have learnt of a revocation.
    pub fn meet(&mut self, origin: &str, node: &NodeIdentity) -> Result<Standing, Distrust> {
        let pin = self.nodes.get(origin).cloned();
        // A node can revoke only keys that signed its history, so this never harms another node.
        if pin.as_ref().is_none_or(|pin| pin.shares_a_key_with(node)) {
            node.revoked().for_each(|key| self.revoke(key));
        }
        let standing = match &pin {
            None => Standing::FirstUse,
            Some(pin) if pin.key == node.key() => Standing::Pinned,
            Some(_) => Standing::Rotated,
        };
        self.check_descent(pin.map_or(node.key(), |pin| pin.key), node)?;
        let retired = node.retired().map(|(key, _)| key).collect();
        self.nodes.insert(origin.to_owned(), Pin { key: node.key(), retired });
        Ok(standing)
    }

    /// The origin, if one is pinned, whose node signed a document that was kept, such as a receipt.
    pub fn origin_of(&self, signer: &NodeIdentity) -> Result<Option<&str>, Distrust> {
        self.check_descent(signer.key(), signer)?;
        let mut answer = Ok(None);
        for (origin, pin) in self.nodes.iter().filter(|(_, pin)| pin.shares_a_key_with(signer)) {
            match self.check_descent(pin.key, signer) {
                Err(cause) if !pin.retired.contains(&signer.key()) => answer = Err(cause),
                _ => return Ok(Some(origin)),
            }
        }
        answer
    }

    /// Whether `node`'s key is `trusted`, or follows from it through keys that are not revoked.
    pub fn check_descent(&self, trusted: PublicKey, node: &NodeIdentity) -> Result<(), Distrust> {
        let keys = node.keys();
        let start = keys.iter().position(|key| *key == trusted);
        let start = start.ok_or_else(|| Distrust::KeyChanged(node.key().to_string()))?;
        let is_revoked =
            |key: &&PublicKey| self.revoked.contains(key) || node.revoked().any(|it| it == **key);
        let revoked = keys[start..].iter().find(is_revoked);
        revoked.map_or(Ok(()), |key| Err(Distrust::Revoked(key.to_string())))
    }

    /// Trusts a key that was learnt some other way, in place of whatever was pinned.
    pub fn pin(&mut self, origin: &str, key: PublicKey) -> Result<(), Distrust> {
        self.check_descent(key, &NodeIdentity::new(key))?;
        self.nodes.insert(origin.to_owned(), Pin { key, retired: vec![] });
        Ok(())
    }

    pub fn revoke(&mut self, key: PublicKey) {
        if !self.revoked.contains(&key) {
            self.revoked.push(key);
        }
    }
}

impl Pin {
    pub fn has_had(&self, key: &PublicKey) -> bool {
        self.key == *key || self.retired.contains(key)
    }

    fn shares_a_key_with(&self, node: &NodeIdentity) -> bool {
        node.keys().iter().any(|key| self.has_had(key))
    }
}
