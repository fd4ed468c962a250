//! Throwaway wallets.

use std::path::Path;

use arweave_rs::crypto::base64::Base64;
use beacon_relay_arweave::Id;
use rsa::{BigUint, PublicKeyParts, RsaPrivateKey};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

/// A new key in a JWK file, which is deleted when this is dropped.
pub struct Wallet {
    pub address: Id,
    file: NamedTempFile,
}

impl Wallet {
    /// Half the size of a real wallet's key, and many times quicker to make and to sign with.
    pub fn generate() -> Self {
        Self::with_bits(2048)
    }

    /// A real wallet has 4,096.
    pub fn with_bits(bits: usize) -> Self {
        let key = RsaPrivateKey::new(&mut rand::thread_rng(), bits).unwrap();
        let (d, p, q) = (key.d(), &key.primes()[0], &key.primes()[1]);
        let spelled = |number: &BigUint| Base64(number.to_bytes_be());
        let jwk = json!({
            "kty": "RSA",
            "n": spelled(key.n()),
            "e": spelled(key.e()),
            "d": spelled(d),
            "p": spelled(p),
            "q": spelled(q),
            "dp": spelled(&(d % (p - 1u8))),
            "dq": spelled(&(d % (q - 1u8))),
            // The inverse of q, since p is prime.
            "qi": spelled(&q.modpow(&(p - 2u8), p)),
        });
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, jwk.to_string()).unwrap();
        Self { address: Id::of(&key.n().to_bytes_be()), file }
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// The options of a channel that spends up to 1 AR a day at this gateway.
    pub fn options(&self, url: &str) -> Value {
        json!({ "url": url, "wallet": self.path(), "max_ar_per_day": "1" })
    }
}
