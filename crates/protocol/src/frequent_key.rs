//! Ed25519's strict check for a listed key. Once the key has proved frequent, a table of its
//! multiples gives the verdict of `verify_strict` in about two thirds of the time.

use std::{
    fmt,
    sync::{
        Arc, LazyLock, OnceLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use curve25519_dalek::{Scalar, constants::ED25519_BASEPOINT_POINT};
use ed25519_dalek::{Signature, VerifyingKey};
use sha2::{Digest, Sha512};

use crate::comb::Comb;

/// By then the key has cost a few times as much as its table will.
const CHECKS_BEFORE_TABLE: u32 = 8;
/// Of 20 kB each, in the whole process. Further keys go without.
const TABLES_AT_MOST: usize = 1024;

static BASE: LazyLock<Comb> = LazyLock::new(|| Comb::new(ED25519_BASEPOINT_POINT, 10));
/// Each table holds a clone, which counts those that are alive.
static TABLES: LazyLock<Arc<()>> = LazyLock::new(Arc::default);

/// What is remembered of one key between its checks.
#[derive(Default)]
pub(crate) struct FrequentKey {
    checks: AtomicU32,
    negated: OnceLock<(Comb, Arc<()>)>,
}

impl FrequentKey {
    /// `key` must be the same in every call, and not weak.
    pub fn accepts(&self, key: &VerifyingKey, message: &[u8], signature: &Signature) -> bool {
        if self.negated.get().is_none()
            && (self.checks.fetch_add(1, Relaxed) < CHECKS_BEFORE_TABLE
                || Arc::strong_count(&TABLES) > TABLES_AT_MOST)
        {
            return key.verify_strict(message, signature).is_ok();
        }
        let (negated, _) =
            self.negated.get_or_init(|| (Comb::new(-key.to_edwards(), 5), TABLES.clone()));
        let Some(s) = Scalar::from_canonical_bytes(*signature.s_bytes()).into_option() else {
            return false;
        };
        let hash = Sha512::new().chain_update(signature.r_bytes()).chain_update(key);
        let k = Scalar::from_bytes_mod_order_wide(&hash.chain_update(message).finalize().into());
        let r = Comb::sum_of_multiples(&[(&s, &BASE), (&k, negated)]);
        !r.is_small_order() && r.compress().as_bytes() == signature.r_bytes()
    }
}

impl fmt::Debug for FrequentKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("FrequentKey(..)")
    }
}

#[cfg(test)]
mod tests {
    use curve25519_dalek::{EdwardsPoint, constants::EIGHT_TORSION};

    use super::*;

    fn scalar_of(parts: &[&[u8]]) -> Scalar {
        Scalar::from_bytes_mod_order_wide(&Sha512::digest(parts.concat()).into())
    }

    /// Keys and commitments with each small-order part are where implementations disagree.
    #[test]
    fn the_verdict_is_that_of_verify_strict() {
        let (mut accepted, mut refused_only_for_strictness) = (0, 0);
        for seed in 0..=255_u8 {
            let (secret, message) = (scalar_of(&[b"key", &[seed]]), [seed; 40]);
            let nonce = if seed < 128 { scalar_of(&[b"nonce", &[seed]]) } else { Scalar::ZERO };
            let point = |scalar, torsion: u8| {
                (EdwardsPoint::mul_base(&scalar) + EIGHT_TORSION[usize::from(torsion % 8)])
                    .compress()
            };
            let (a, r) = (point(secret, seed).0, point(nonce, seed / 8).0);
            let s = nonce + scalar_of(&[&r, &a, &message]) * secret;
            let key = VerifyingKey::from_bytes(&a).unwrap();
            let frequent = FrequentKey { checks: CHECKS_BEFORE_TABLE.into(), ..Default::default() };

            let honest = Signature::from_components(r, s.to_bytes());
            let mut flipped = honest.to_bytes();
            flipped[usize::from(seed % 64)] ^= 1 << (seed / 32);
            let unreduced = Signature::from_components(r, plus_group_order(s));
            for signature in [honest, Signature::from_bytes(&flipped), unreduced] {
                let strict = key.verify_strict(&message, &signature).is_ok();
                assert_eq!(frequent.accepts(&key, &message, &signature), strict, "seed {seed}");
                let lax = ed25519_dalek::Verifier::verify(&key, &message, &signature).is_ok();
                accepted += u32::from(strict);
                refused_only_for_strictness += u32::from(lax && !strict);
            }
            assert!(!frequent.accepts(&key, b"another message", &honest));
            assert!(frequent.negated.get().is_some());
        }
        assert!(accepted >= 8 && refused_only_for_strictness >= 8);
    }

    fn plus_group_order(scalar: Scalar) -> [u8; 32] {
        let (order_less_one, mut carry) = ((-Scalar::ONE).to_bytes(), 1);
        std::array::from_fn(|index| {
            let sum = u16::from(scalar[index]) + u16::from(order_less_one[index]) + carry;
            carry = sum >> 8;
            sum as u8
        })
    }
}
