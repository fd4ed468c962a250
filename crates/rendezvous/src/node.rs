//! Who a node is: its key, and the signed steps by which that followed from its first.

use beacon_relay_protocol::{Invalid, PublicKey, SecretKey};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    bad_field, bad_signature,
    proof::{self, Proof},
    schema::DateTime,
};

const MOST_ROTATIONS: usize = 100;
pub(crate) const HANDOVER: &str = "beacon-relay-key-handover";
pub(crate) const TAKEOVER: &str = "beacon-relay-key-takeover";

/// One that was read has had every rotation checked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Chain")]
pub struct NodeIdentity(Chain);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Chain {
    /// `node:` and the first key in hex. It outlasts rotations.
    id: String,
    /// The current Ed25519 key, in base64.
    #[schemars(with = "String")]
    public_key: PublicKey,
    /// Oldest first.
    rotations: Vec<Rotation>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Rotation {
    change: Change,
    /// Of `change`, by the key that retires.
    handover: Proof,
    /// Of `change`, by the new key, so that no node can claim another's.
    takeover: Proof,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Change {
    node_id: String,
    #[schemars(with = "String")]
    from: PublicKey,
    #[schemars(with = "String")]
    to: PublicKey,
    #[schemars(with = "DateTime")]
    at: Timestamp,
    /// Earlier keys of this node that others may hold. Nothing that they signed can be relied on.
    #[schemars(with = "Vec<String>")]
    revokes: Vec<PublicKey>,
}

impl NodeIdentity {
    /// A node that has never had another key.
    pub fn new(key: PublicKey) -> Self {
        let id = format!("node:{}", hex::encode(key.to_bytes()));
        Self(Chain { id, public_key: key, rotations: vec![] })
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        proof::unsigned(bytes)
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    pub fn key(&self) -> PublicKey {
        self.0.public_key
    }

    /// The keys before the current one, oldest first, each with the time that it retired.
    pub fn retired(&self) -> impl Iterator<Item = (PublicKey, Timestamp)> {
        self.0.rotations.iter().map(|it| (it.change.from, it.change.at))
    }

    /// Every key, from the first to the current.
    pub fn keys(&self) -> Vec<PublicKey> {
        self.retired().map(|(key, _)| key).chain([self.key()]).collect()
    }

    pub fn revoked(&self) -> impl Iterator<Item = PublicKey> {
        self.0.rotations.iter().flat_map(|it| it.change.revokes.iter().copied())
    }

    /// The node after `from`, its current key, has handed over to `to`.
    pub fn rotated(
        &self,
        from: &SecretKey,
        to: &SecretKey,
        revokes: Vec<PublicKey>,
        at: Timestamp,
    ) -> Result<Self, Invalid> {
        let node_id = self.id().to_owned();
        let change = Change { node_id, from: from.public_key(), to: to.public_key(), at, revokes };
        let (handover, takeover) =
            (Proof::new(HANDOVER, &change, from), Proof::new(TAKEOVER, &change, to));
        self.clone().followed_by(Rotation { change, handover, takeover })
    }

    /// The node as it was while `key` was its current one.
    pub fn as_of(mut self, key: PublicKey) -> Option<Self> {
        let place = self.keys().iter().position(|it| *it == key)?;
        self.0.rotations.truncate(place);
        self.0.public_key = key;
        Some(self)
    }

    fn followed_by(mut self, rotation: Rotation) -> Result<Self, Invalid> {
        let (Rotation { change, handover, takeover }, keys) = (&rotation, self.keys());
        if keys.len() > MOST_ROTATIONS {
            return Err(bad_field(format!("a node may rotate {MOST_ROTATIONS} times at most")));
        }
        if change.node_id != self.id() || change.from != self.key() || keys.contains(&change.to) {
            return Err(bad_signature("a rotation does not lead from the node's key to a new one"));
        }
        if !change.revokes.iter().all(|key| keys.contains(key)) {
            return Err(bad_field("a node can revoke only keys that it has had"));
        }
        let signers = (handover.signer(HANDOVER, change)?, takeover.signer(TAKEOVER, change)?);
        if signers != (change.from, change.to) {
            return Err(bad_signature("a rotation is not signed by both of its keys"));
        }
        self.0.public_key = change.to;
        self.0.rotations.push(rotation);
        Ok(self)
    }
}

impl TryFrom<Chain> for NodeIdentity {
    type Error = Invalid;

    fn try_from(chain: Chain) -> Result<Self, Invalid> {
        let first = chain.rotations.first().map_or(chain.public_key, |it| it.change.from);
        let node = chain.rotations.into_iter().try_fold(Self::new(first), Self::followed_by)?;
        if node.id() != chain.id || node.key() != chain.public_key {
            return Err(bad_signature("the node's id and key do not follow from its rotations"));
        }
        Ok(node)
    }
}
