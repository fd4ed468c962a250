//! The node's key, with the files that a rotation leaves beside it.
//!
//! `node.key` alone says which key is in use, and a rotation replaces it last. So one that is cut
//! short has not happened.

use std::{fs, io, ops::Deref};

use anyhow::{Context, Result, anyhow, ensure};
use beacon_relay_protocol::{PublicKey, SecretKey};
use beacon_relay_rendezvous::NodeIdentity;
use jiff::Timestamp;
use secrecy::ExposeSecret;

use crate::{DataDir, files};

const CURRENT_FILE: &str = "node.key";
pub(crate) const FIRST_KEY_FILE: &str = "first-node.key";
pub(crate) const ROTATIONS_FILE: &str = "node-rotations.json";

/// Signs as the current key.
#[derive(Clone, Debug)]
pub struct NodeKey {
    current: SecretKey,
    first: SecretKey,
    identity: NodeIdentity,
}

impl Deref for NodeKey {
    type Target = SecretKey;

    fn deref(&self) -> &SecretKey {
        &self.current
    }
}

impl NodeKey {
    /// For deriving what must outlast rotations, such as the channels' service keys.
    pub(crate) fn first(&self) -> &SecretKey {
        &self.first
    }

    /// Whether this is `earlier`, or has come of it by rotations.
    pub(crate) fn follows(&self, earlier: &Self) -> bool {
        self.identity.keys().starts_with(&earlier.identity.keys())
    }

    pub fn identity(&self) -> &NodeIdentity {
        &self.identity
    }
}

impl DataDir {
    pub fn node_key(&self) -> Result<NodeKey> {
        let [current_file, first_file, rotations_file] =
            [CURRENT_FILE, FIRST_KEY_FILE, ROTATIONS_FILE].map(|name| self.path().join(name));
        let current = files::read_key(&current_file)?;
        let rotations = rotations_file.display();
        let identity = match fs::read(&rotations_file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                NodeIdentity::new(current.public_key())
            }
            read => (|| anyhow::Ok(NodeIdentity::parse(&read?)?))()
                .with_context(|| format!("cannot read {rotations}"))?
                .as_of(current.public_key())
                .ok_or_else(|| anyhow!("{CURRENT_FILE} is none of the keys in {rotations}"))?,
        };
        let has_rotated = identity.retired().next().is_some() || first_file.exists();
        let first = if has_rotated { files::read_key(&first_file)? } else { current.clone() };
        ensure!(
            identity.keys()[0] == first.public_key(),
            "{rotations} is missing, or does not lead from {FIRST_KEY_FILE} to {CURRENT_FILE}; restore it"
        );
        Ok(NodeKey { current, first, identity })
    }

    /// Hands over to a new key; [`Relay::adopt_node_key`](crate::Relay::adopt_node_key) then has an
    /// open relay use it. `revokes` are keys of this node, the present one too, that others may hold.
    pub fn rotate_node_key(&self, revokes: Vec<PublicKey>, now: Timestamp) -> Result<NodeKey> {
        // Two at once could leave the key of one beside the rotations of the other.
        let _turn = self.take_turn()?;
        let (old, new) = (self.node_key()?, SecretKey::generate());
        let identity = old.identity.rotated(&old, &new, revokes, now)?;
        let (current_file, first) = (self.path().join(CURRENT_FILE), old.first.to_pem());
        let rotations = serde_json::to_string_pretty(&identity)? + "\n";
        for (name, text) in [(FIRST_KEY_FILE, first.expose_secret()), (ROTATIONS_FILE, &rotations)]
        {
            files::write_like(&current_file, &self.path().join(name), text)?;
        }
        files::replace(&current_file, new.to_pem().expose_secret())?;
        self.node_key()
    }
}
