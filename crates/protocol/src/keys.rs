//! Ed25519 keys and HMAC secrets: how they are spelled, and how they sign and check.

use std::{fmt, str::FromStr};

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig, general_purpose::STANDARD},
};
use ed25519_dalek::{
    Signature, Signer as _, SigningKey, VerifyingKey,
    pkcs8::{DecodePrivateKey, EncodePrivateKey, KeypairBytes, spki::der::pem::LineEnding},
};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::SecretString;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::Sha256;

use crate::Invalid;

pub(crate) const KEY_ID_PREFIX: &str = "ed25519:";

/// Reads hex (tried first), base64 or base64url, padded or not.
pub(crate) fn decode(text: &str) -> Option<Vec<u8>> {
    const ANY_PADDING: GeneralPurposeConfig =
        GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    const BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, ANY_PADDING);
    const BASE64URL: GeneralPurpose = GeneralPurpose::new(&alphabet::URL_SAFE, ANY_PADDING);
    hex::decode(text).or_else(|_| BASE64.decode(text)).or_else(|_| BASE64URL.decode(text)).ok()
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    #[error("a public key is 32 bytes in hex, base64 or base64url")]
    Spelling,
    #[error("the key is weak, or not an Ed25519 key")]
    Weak,
    #[error("not an Ed25519 private key in PKCS#8 PEM; `beacon-relay keygen` makes one")]
    Pem,
    #[error("an HMAC secret must be 16 bytes or longer")]
    ShortSecret,
}

/// A usable Ed25519 public key. It is written in base64.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PublicKey(pub(crate) VerifyingKey);

impl PublicKey {
    pub fn from_bytes(bytes: &[u8; 32]) -> Result<Self, KeyError> {
        VerifyingKey::from_bytes(bytes)
            .ok()
            .filter(|key| !key.is_weak())
            .map(Self)
            .ok_or(KeyError::Weak)
    }

    pub fn to_bytes(&self) -> [u8; 32] {
        self.0.to_bytes()
    }

    /// The agent id that certifies itself with this key.
    pub fn agent_id(&self) -> String {
        [KEY_ID_PREFIX, &hex::encode(self.to_bytes())].concat()
    }

    /// Checks strictly, so that every relay reaches the same verdict.
    pub fn verify(&self, message: &[u8], signature: &[u8]) -> Result<(), Invalid> {
        check_ed25519(signature, |signature| self.0.verify_strict(message, signature).is_ok())
    }
}

pub(crate) fn check_ed25519(
    bytes: &[u8],
    matches: impl FnOnce(&Signature) -> bool,
) -> Result<(), Invalid> {
    let signature = Signature::from_slice(bytes).map_err(|_| {
        let length = bytes.len();
        Invalid::signature(format!("signature is {length} bytes; an Ed25519 signature has 64"))
    })?;
    matches(&signature).then_some(()).ok_or_else(|| {
        Invalid::signature("signature does not match the signed fields under this Ed25519 key")
    })
}

impl FromStr for PublicKey {
    type Err = KeyError;

    /// Also takes a key in the form of an agent id.
    fn from_str(text: &str) -> Result<Self, KeyError> {
        let bytes = decode(text.strip_prefix(KEY_ID_PREFIX).unwrap_or(text));
        Self::from_bytes(&bytes.and_then(|it| it.try_into().ok()).ok_or(KeyError::Spelling)?)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&STANDARD.encode(self.to_bytes()))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl Serialize for PublicKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for PublicKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// An Ed25519 private key.
#[derive(Clone, Debug)]
pub struct SecretKey(SigningKey);

impl SecretKey {
    pub fn generate() -> Self {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).expect("the operating system supplies randomness");
        Self::from_seed(&seed)
    }

    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    pub fn from_pem(pem: &str) -> Result<Self, KeyError> {
        let lines = pem.trim_start_matches('\u{feff}').trim().lines().map(str::trim);
        SigningKey::from_pkcs8_pem(&lines.collect::<Vec<_>>().join("\n"))
            .map(Self)
            .or(Err(KeyError::Pem))
    }

    pub fn to_pem(&self) -> SecretString {
        // With the public half included, OpenSSL 3.0 cannot read the file.
        let seed_only = KeypairBytes { secret_key: self.0.to_bytes(), public_key: None };
        seed_only.to_pkcs8_pem(LineEnding::LF).expect("a seed always encodes").as_str().into()
    }

    pub fn public_key(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }
}

/// A secret shared among allies. Anyone who holds it can sign as any of them.
#[derive(Clone)]
pub struct HmacSecret(Hmac<Sha256>);

impl HmacSecret {
    pub fn new(secret: &str) -> Result<Self, KeyError> {
        let keyed = Hmac::new_from_slice(secret.as_bytes()).ok().filter(|_| secret.len() >= 16);
        keyed.map(Self).ok_or(KeyError::ShortSecret)
    }

    pub(crate) fn verify(&self, message: &[u8], signature: &[u8]) -> Result<(), Invalid> {
        self.over(message).verify_slice(signature).map_err(|_| {
            Invalid::signature("signature does not match under the agent's listed HMAC secret")
        })
    }

    fn over(&self, message: &[u8]) -> Hmac<Sha256> {
        self.0.clone().chain_update(message)
    }
}

impl fmt::Debug for HmacSecret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("HmacSecret(..)")
    }
}

/// What an agent's signatures are checked against.
#[derive(Clone, Debug)]
pub enum Credential {
    Ed25519(PublicKey),
    Hmac(HmacSecret),
}

/// An agent as it signs: its id, and its private key or shared secret.
#[derive(Clone, Debug)]
pub struct Author {
    id: String,
    pen: Pen,
}

#[derive(Clone, Debug)]
enum Pen {
    Ed25519(SecretKey),
    Hmac(HmacSecret),
}

impl Author {
    /// An agent that relays must list under `id` with this key.
    pub fn named(id: impl Into<String>, key: SecretKey) -> Self {
        Self { id: id.into(), pen: Pen::Ed25519(key) }
    }

    pub fn with_secret(id: impl Into<String>, secret: HmacSecret) -> Self {
        Self { id: id.into(), pen: Pen::Hmac(secret) }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// The signature in base64.
    pub(crate) fn sign(&self, message: &str) -> String {
        match &self.pen {
            Pen::Ed25519(key) => STANDARD.encode(key.sign(message.as_bytes())),
            Pen::Hmac(secret) => {
                STANDARD.encode(secret.over(message.as_bytes()).finalize().into_bytes())
            }
        }
    }
}

impl From<SecretKey> for Author {
    /// An agent whose id is its public key.
    fn from(key: SecretKey) -> Self {
        Self::named(key.public_key().agent_id(), key)
    }
}
