//! A sender's own signature on a Beacon Protocol message or a Lantern signal. It covers the
//! RFC 8785 form of all but `signature`, and so the key and the protocol's name too.

use base64::{Engine, engine::general_purpose::STANDARD};
use beacon_relay_protocol::{
    Digest, Invalid, PublicKey, SecretKey,
    json::{self, Object},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{bad_field, bad_signature, constant, proof::canonical, schema};

constant!(Algorithm = "ed25519");

/// Links one sender's submissions to each other. It says nothing of what the sender is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Identity {
    pub algorithm: Algorithm,
    /// In base64, base64url or hex.
    #[schemars(length(min = 43, max = 72))]
    pub public_key: String,
}

/// The submission with `identity` and `signature` set.
pub fn sign(submission: &[u8], key: &SecretKey) -> Result<String, Invalid> {
    let mut object = schema::object(submission)?;
    let public_key = key.public_key().to_string();
    let identity = Identity { algorithm: Algorithm::Only, public_key };
    object.insert("identity".into(), serde_json::json!(identity));
    object.remove("signature");
    let signature = STANDARD.encode(key.sign(canonical(&object)?.as_bytes()));
    object.insert("signature".into(), signature.into());
    Ok(json::to_string(&object))
}

/// What a submission says, however it is spelled, and who signed that.
pub(crate) struct Statement {
    pub digest: Digest,
    pub signer: Option<PublicKey>,
}

/// Reads a submission that `schema` describes, and checks its signature if it has one.
pub(crate) fn read<T: DeserializeOwned>(
    bytes: &[u8],
    schema: &Value,
    identity: fn(&T) -> Option<&Identity>,
) -> Result<(T, Statement), Invalid> {
    let (submission, object) = schema::read(bytes, schema)?;
    let statement = check(object, identity(&submission))?;
    Ok((submission, statement))
}

fn check(mut object: Object, identity: Option<&Identity>) -> Result<Statement, Invalid> {
    let signature = object.remove("signature");
    let signed = canonical(&object)?;
    let signer = match (identity, signature.as_ref().and_then(|it| it.as_str())) {
        (None, None) => None,
        (Some(identity), Some(signature)) => {
            let key: PublicKey = (identity.public_key.parse())
                .map_err(|cause| bad_field(format!("identity.public_key: {cause}")))?;
            let signature = hex::decode(signature)
                .or_else(|_| STANDARD.decode(signature))
                .map_err(|_| bad_field("signature must be base64 or hex"))?;
            key.verify(signed.as_bytes(), &signature).map_err(|_| {
                bad_signature("signature does not match the RFC 8785 form of the other members")
            })?;
            Some(key)
        }
        _ => return Err(bad_field("identity and signature must be given together")),
    };
    Ok(Statement { digest: Digest::of(signed), signer })
}
