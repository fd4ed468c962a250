//! The listed agents, and the verdict on a record's signature.

use std::{borrow::Cow, collections::HashMap};

use jiff::Timestamp;

use crate::{
    Code, Credential, Invalid, PublicKey, Record,
    keys::{self, KEY_ID_PREFIX},
    time::{self, CLOCK_SKEW},
};

/// How a record was signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signer {
    Ed25519([u8; 32]),
    /// Anyone holding the secret could have written it, and nobody else can check it.
    Hmac,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verified {
    pub signer: Signer,
    pub listed: bool,
}

/// The credentials of listed agents. An id that is a whole key verifies without being listed.
#[derive(Clone, Debug, Default)]
pub struct Keyring(HashMap<String, Credential>);

impl Keyring {
    pub fn list(&mut self, agent_id: &str, credential: Credential) {
        self.0.insert(canonical_agent_id(agent_id).into_owned(), credential);
    }

    pub fn get(&self, agent_id: &str) -> Option<&Credential> {
        self.0.get(canonical_agent_id(agent_id).as_ref())
    }

    /// Makes every check that parsing left: the time, the reason's hash, the key, the signature.
    pub fn verify(&self, record: &Record, now: Timestamp) -> Result<Verified, Invalid> {
        if record.signed_at() > time::plus(now, CLOCK_SKEW) {
            let cause = format_args!("is more than 5 minutes ahead of {now:.0}");
            return Err(Invalid::field("timestamp", cause));
        }
        record.check_reason_hash()?;
        let listed = self.get(record.agent_id());
        let credential = match listed {
            Some(credential) => Cow::Borrowed(credential),
            None => Cow::Owned(self_certified(record.agent_id())?),
        };
        credential.verify(record.signed_text().as_bytes(), record.signature())?;
        let signer = match credential.as_ref() {
            Credential::Ed25519(key) => Signer::Ed25519(key.to_bytes()),
            Credential::Hmac(_) => Signer::Hmac,
        };
        Ok(Verified { signer, listed: listed.is_some() })
    }
}

/// One spelling for each agent: a whole key in lower-case hex, any other name as it is.
pub fn canonical_agent_id(agent_id: &str) -> Cow<'_, str> {
    let is_canonical = agent_id.strip_prefix(KEY_ID_PREFIX).is_none_or(|key| {
        key.len() == 64 && key.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    });
    match (!is_canonical).then(|| whole_key(agent_id)).flatten() {
        Some(key) => [KEY_ID_PREFIX, &hex::encode(key)].concat().into(),
        None => agent_id.into(),
    }
}

pub(crate) fn whole_key(agent_id: &str) -> Option<[u8; 32]> {
    keys::decode(agent_id.strip_prefix(KEY_ID_PREFIX)?)?.try_into().ok()
}

fn self_certified(agent_id: &str) -> Result<Credential, Invalid> {
    let bytes = whole_key(agent_id).ok_or_else(|| {
        let detail = format!("agent_id {agent_id:?} is not listed, and is not a whole Ed25519 key");
        Invalid::new(Code::UnknownKey, detail)
    })?;
    let key = PublicKey::from_bytes(&bytes);
    key.map(Credential::Ed25519).map_err(|error| Invalid::signature(format!("agent_id: {error}")))
}
