//! The listed agents, and the verdict on a record's signature.

use std::{borrow::Cow, collections::HashMap, sync::Arc};

use jiff::Timestamp;

use crate::{
    Code, Credential, Invalid, PublicKey, Record,
    frequent_key::FrequentKey,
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

/// When a listed key speaks for its agent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Validity {
    /// This and `until` bound the time that a record says it was signed at.
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// A thief can sign any time, so this bounds the time at which a record is first seen.
    pub revoked_at: Option<Timestamp>,
}

impl Validity {
    pub fn covers(&self, signed_at: Timestamp) -> bool {
        self.from.is_none_or(|from| from <= signed_at)
            && self.until.is_none_or(|until| signed_at < until)
    }

    /// What both allow.
    pub fn within(self, other: Self) -> Self {
        let earlier = |a: Option<Timestamp>, b| a.into_iter().chain(b).min();
        Self {
            from: self.from.max(other.from),
            until: earlier(self.until, other.until),
            revoked_at: earlier(self.revoked_at, other.revoked_at),
        }
    }
}

/// The signature is genuine. Whoever counts the record must also ask [`Verified::if_seen_at`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verified {
    pub signer: Signer,
    pub listed: bool,
    pub revoked_at: Option<Timestamp>,
}

impl Verified {
    /// Refuses a record that was first seen after its key was revoked.
    pub fn if_seen_at(self, seen_at: Timestamp) -> Result<Self, Invalid> {
        match self.revoked_at.filter(|revoked_at| *revoked_at <= seen_at) {
            None => Ok(self),
            Some(revoked_at) => Err(Invalid::new(
                Code::UnknownKey,
                format!("its key was revoked at {revoked_at:.0}, before the record was first seen"),
            )),
        }
    }
}

/// The credentials of listed agents. An id that is a whole key verifies without being listed.
#[derive(Clone, Debug, Default)]
pub struct Keyring(HashMap<String, Vec<ListedKey>>);

#[derive(Clone, Debug)]
struct ListedKey {
    credential: Credential,
    validity: Validity,
    frequent: Arc<FrequentKey>,
}

impl ListedKey {
    fn signer_of(&self, text: &[u8], signature: &[u8]) -> Result<Signer, Invalid> {
        match &self.credential {
            Credential::Ed25519(key) => {
                keys::check_ed25519(signature, |it| self.frequent.accepts(&key.0, text, it))?;
                Ok(Signer::Ed25519(key.to_bytes()))
            }
            Credential::Hmac(secret) => secret.verify(text, signature).map(|()| Signer::Hmac),
        }
    }
}

impl Keyring {
    /// Gives the agent one more key, which is always valid.
    pub fn list(&mut self, agent_id: &str, credential: Credential) {
        self.list_for(agent_id, credential, Validity::default());
    }

    pub fn list_for(&mut self, agent_id: &str, credential: Credential, validity: Validity) {
        let keys = self.0.entry(canonical_agent_id(agent_id).into_owned()).or_default();
        keys.push(ListedKey { credential, validity, frequent: Arc::default() });
    }

    pub fn lists(&self, agent_id: &str) -> bool {
        self.0.contains_key(canonical_agent_id(agent_id).as_ref())
    }

    /// The agents that have a revoked key, each with its earliest revocation.
    pub fn revocations(&self) -> impl Iterator<Item = (&str, Timestamp)> {
        self.0.iter().filter_map(|(agent_id, keys)| {
            Some((agent_id.as_str(), keys.iter().filter_map(|it| it.validity.revoked_at).min()?))
        })
    }

    /// Makes every check that parsing left: the time, the reason's hash, the key, the signature.
    pub fn verify(&self, record: &Record, now: Timestamp) -> Result<Verified, Invalid> {
        if record.signed_at() > time::plus(now, CLOCK_SKEW) {
            let cause = format_args!("is more than 5 minutes ahead of {now:.0}");
            return Err(Invalid::field("timestamp", cause));
        }
        record.check_reason_hash()?;
        let text = record.signed_text();
        let (text, signature) = (text.as_bytes(), record.signature());
        let Some(keys) = self.0.get(canonical_agent_id(record.agent_id()).as_ref()) else {
            let key = self_certified(record.agent_id())?;
            key.verify(text, signature)?;
            let signer = Signer::Ed25519(key.to_bytes());
            return Ok(Verified { signer, listed: false, revoked_at: None });
        };
        let (mut mismatch, mut some_do_not_cover) = (None, false);
        // The newest key is the likeliest.
        for key @ ListedKey { validity, .. } in keys.iter().rev() {
            match validity.covers(record.signed_at()).then(|| key.signer_of(text, signature)) {
                Some(Ok(signer)) => {
                    return Ok(Verified { signer, listed: true, revoked_at: validity.revoked_at });
                }
                Some(Err(cause)) => mismatch = Some(cause),
                None => some_do_not_cover = true,
            }
        }
        Err(mismatch.filter(|_| !some_do_not_cover).unwrap_or_else(|| {
            let (agent_id, signed_at) = (record.agent_id(), record.signed_at());
            let detail =
                format!("no key of {agent_id:?} that is valid at {signed_at:.0} signed it");
            Invalid::new(Code::UnknownKey, detail)
        }))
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

fn self_certified(agent_id: &str) -> Result<PublicKey, Invalid> {
    let bytes = whole_key(agent_id).ok_or_else(|| {
        let detail = format!("agent_id {agent_id:?} is not listed, and is not a whole Ed25519 key");
        Invalid::new(Code::UnknownKey, detail)
    })?;
    PublicKey::from_bytes(&bytes).map_err(|error| Invalid::signature(format!("agent_id: {error}")))
}
