//! A reviewer's signed leave for one agent to go back to work after one signal.

use beacon_relay_protocol::{Digest, Invalid, PublicKey};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    NodeIdentity, Validity, constant,
    proof::{self, Provable},
    schema::Sha256,
};

constant!(AuthorizationType = "lantern.reentry");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Authorization {
    r#type: AuthorizationType,
    /// Of the exact bytes that the reviewer read, so that a node cannot swap the signal.
    #[schemars(with = "Sha256")]
    pub signal_sha256: Digest,
    /// What the agent may do until its checks have passed.
    pub scope: Vec<String>,
    /// What must pass before the agent works as before.
    pub checks: Vec<String>,
    #[serde(flatten)]
    pub validity: Validity,
}

impl Provable for Authorization {
    const NAMESPACE: &'static str = "beacon-relay-lantern-reentry";
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("the authorization is signed by the node's own key, which can grant nothing")]
    SignedByNode,
    #[error("the authorization is not signed by one of the agent's reviewers")]
    UnknownReviewer,
    #[error("the authorization is for another signal")]
    OtherSignal,
    #[error("the authorization has expired, or does not hold yet")]
    OutOfTime,
}

impl Authorization {
    pub fn new(
        signal: &[u8],
        scope: Vec<String>,
        checks: Vec<String>,
        now: Timestamp,
        expires_at: Timestamp,
    ) -> Self {
        let (signal_sha256, validity) = (Digest::of(signal), Validity::new(now, expires_at));
        Self { r#type: AuthorizationType::Only, signal_sha256, scope, checks, validity }
    }

    /// The authorization and whoever signed it. [`Self::verify`] says whether that counts.
    pub fn parse(bytes: &[u8]) -> Result<(Self, PublicKey), Invalid> {
        proof::open(bytes)
    }

    /// `reviewers` come from the agent's own configuration, never from a node. A key that `node`
    /// has had is refused even if it is among them.
    pub fn verify(
        bytes: &[u8],
        signal_sha256: Digest,
        node: &NodeIdentity,
        reviewers: &[PublicKey],
        now: Timestamp,
    ) -> Result<Self, Denial> {
        let (authorization, signer) = Self::parse(bytes)?;
        let validity = authorization.validity;
        if node.keys().contains(&signer) {
            Err(Denial::SignedByNode)
        } else if !reviewers.contains(&signer) {
            Err(Denial::UnknownReviewer)
        } else if authorization.signal_sha256 != signal_sha256 {
            Err(Denial::OtherSignal)
        } else if validity.is_ahead_of(now) || validity.expires_at <= now {
            Err(Denial::OutOfTime)
        } else {
            Ok(authorization)
        }
    }
}
