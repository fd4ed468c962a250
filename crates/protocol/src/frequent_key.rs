//! Ed25519's strict check for a key that is used often, with the verdict of `verify_strict` in
//! about three quarters of its time.
//!
//! The check is `R == [s]B - [k]A`. With `[2^128]A` at hand, `k` splits exactly into two halves,
//! and the curve library needs half the doublings.

use curve25519_dalek::{EdwardsPoint, Scalar};
use ed25519_dalek::{Signature, VerifyingKey};
use sha2::{Digest, Sha512};

#[derive(Clone, Debug)]
pub(crate) struct FrequentKey {
    spelled: [u8; 32],
    negated: EdwardsPoint,
    negated_times_2_to_128: EdwardsPoint,
}

impl FrequentKey {
    /// `key` must not be weak.
    pub fn new(key: &VerifyingKey) -> Self {
        let negated = -key.to_edwards();
        let two_to_128 = Scalar::from(u128::MAX) + Scalar::ONE;
        Self { spelled: key.to_bytes(), negated, negated_times_2_to_128: negated * two_to_128 }
    }

    pub fn accepts(&self, message: &[u8], signature: &Signature) -> bool {
        let Some(s) = Scalar::from_canonical_bytes(*signature.s_bytes()).into_option() else {
            return false;
        };
        let hash = Sha512::new().chain_update(signature.r_bytes()).chain_update(self.spelled);
        let k = Scalar::from_bytes_mod_order_wide(&hash.chain_update(message).finalize().into());
        let half = |index: usize| u128::from_le_bytes(k.as_bytes().as_chunks().0[index]).into();
        let r = EdwardsPoint::vartime_triple_scalar_mul_basepoint(
            &half(0),
            &self.negated,
            &half(1),
            &self.negated_times_2_to_128,
            &s,
        );
        !r.is_small_order() && r.compress().as_bytes() == signature.r_bytes()
    }
}

#[cfg(test)]
mod tests {
    use curve25519_dalek::constants::EIGHT_TORSION;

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
            let frequent = FrequentKey::new(&key);

            let honest = Signature::from_components(r, s.to_bytes());
            let mut flipped = honest.to_bytes();
            flipped[usize::from(seed % 64)] ^= 1 << (seed / 32);
            let unreduced = Signature::from_components(r, plus_group_order(s));
            for signature in [honest, Signature::from_bytes(&flipped), unreduced] {
                let strict = key.verify_strict(&message, &signature).is_ok();
                assert_eq!(frequent.accepts(&message, &signature), strict, "seed {seed}");
                let lax = ed25519_dalek::Verifier::verify(&key, &message, &signature).is_ok();
                accepted += u32::from(strict);
                refused_only_for_strictness += u32::from(lax && !strict);
            }
            assert!(!frequent.accepts(b"another message", &honest));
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
