//! Base-layer transactions, signed with an RSA wallet and paid from it.

use std::sync::Arc;

use arweave_rs::{
    crypto::{Provider, base64::Base64, hash::ToItems, sign::Signer},
    error::Error,
    transaction::{Tx, tags::Tag},
};
use beacon_relay_channel::{ChannelError, Outgoing, Prepared, Result};
use jsonwebkey::{JsonWebKey, Key};
use rsa::{BigUint, RsaPrivateKey, pkcs8::DecodePrivateKey};

use crate::{Id, ans104, gateway::Gateway, tags, winston::Winston};

/// The network's height at signing, which the anchor is no newer than. With it, the stored bytes
/// alone say when they expire.
const SIGNED_AT_HEIGHT: &str = "Signed-At-Height";
const ANCHOR_LIFE_BLOCKS: u64 = 50;
/// Room for a fork, and for a gateway that reported an old height.
const EXPIRY_MARGIN_BLOCKS: u64 = 10;

pub struct Wallet {
    key: Arc<Provider>,
    pub address: Id,
    pub daily_budget: u64,
}

impl Wallet {
    /// `None` unless the text is a whole RSA private key. Parsers' messages could quote the key.
    pub fn from_jwk(text: &str, daily_budget: u64) -> Option<Self> {
        // Read as a bare key, since browser wallets add an `alg` that the library does not know.
        let key: Key = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
        check_key(&key)?;
        let key = Provider::new(Box::new(Signer::from_jwk(JsonWebKey::new(key))));
        Some(Self { address: Id::of(&key.keypair_modulus().0), key: key.into(), daily_budget })
    }

    pub async fn prepare(&self, gateway: &Gateway, outgoing: &Outgoing) -> Result<Prepared> {
        let data = outgoing.document.clone().into_bytes();
        let (cost, anchor) = tokio::try_join!(gateway.price(data.len()), gateway.anchor())?;
        let mut tags = tags::of(outgoing);
        tags.push(ans104::Tag::new(SIGNED_AT_HEIGHT, gateway.network().await?.height.to_string()));

        let key = self.key.clone();
        let signing = tokio::task::spawn_blocking(move || sign(&key, data, tags, cost, anchor));
        let failed = |cause: String| ChannelError::retry(format!("signing failed: {cause}"));
        let signed = signing.await.map_err(|it| failed(it.to_string()))?;
        Ok(Prepared { bytes: signed.map_err(|it| failed(it.to_string()))?, cost, binding: true })
    }

    pub async fn check(&self, gateway: &Gateway) -> Result<Vec<String>> {
        let balance = gateway.balance(self.address).await?;
        let price = Winston(gateway.price(1024).await?.into());
        let warning = if balance < price { ", too little to post" } else { "" };
        Ok(vec![
            format!("balance: {balance} AR{warning}"),
            format!("price of 1 KiB: {price} AR"),
            format!("spending limit: {} AR a day", Winston(self.daily_budget.into())),
            format!("to fund it: send AR to {} from a wallet or an exchange", self.address),
        ])
    }
}

/// arweave-rs panics on a key that it cannot load, and rsa on a prime below 2.
fn check_key(key: &Key) -> Option<()> {
    let Key::RSA { private: Some(private), .. } = key else { return None };
    for prime in [&private.p, &private.q] {
        (BigUint::from_bytes_be(prime.as_ref()?).bits() > 1).then_some(())?;
    }
    RsaPrivateKey::from_pkcs8_der(&key.try_to_der().ok()?).ok()?.validate().ok()
}

fn sign(
    key: &Provider,
    data: Vec<u8>,
    tags: Vec<ans104::Tag>,
    fee: u64,
    anchor: Base64,
) -> Result<Vec<u8>, Error> {
    let tags = tags.into_iter().map(|it| Tag { name: Base64(it.name), value: Base64(it.value) });
    let mut tx = Tx::new(key, Base64::empty(), data, 0, fee, anchor, tags.collect(), false)?;
    tx.signature = key.sign(&key.deep_hash(tx.to_deep_hash_item()?))?;
    tx.id = Base64(key.hash_sha256(&tx.signature.0).into());
    serde_json::to_vec(&tx).map_err(Error::SerdeJsonError)
}

/// What must be known of stored bytes to send them and to follow their fate.
#[derive(Clone, Copy)]
pub struct Transaction {
    pub id: Id,
    pub owner: Id,
    pub fee: Winston,
    signed_at_height: u64,
}

impl Transaction {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let tx: arweave_rs::types::Tx = serde_json::from_slice(bytes).ok()?;
        let height = tx.tags.iter().find(|tag| tag.name.0 == SIGNED_AT_HEIGHT.as_bytes())?;
        Some(Self {
            id: Id::of(&tx.signature.0),
            owner: Id::of(&tx.owner.0),
            fee: Winston(tx.reward.parse().ok()?),
            signed_at_height: str::from_utf8(&height.value.0).ok()?.parse().ok()?,
        })
    }

    /// Whether no block after this height can take the transaction.
    pub fn has_expired_by(&self, height: u64) -> bool {
        height.saturating_sub(self.signed_at_height) > ANCHOR_LIFE_BLOCKS + EXPIRY_MARGIN_BLOCKS
    }
}
