//! SSHSIG proofs over RFC 8785 JSON, which `ssh-keygen -Y verify` checks too.
//!
//! Each purpose has a namespace, and what SSHSIG signs starts with `SSHSIG`, as nothing else that
//! a node key signs does. So no signature serves for anything but what it was made for.

use beacon_relay_protocol::{
    Invalid, PublicKey, SecretKey,
    json::{self, Object},
    limits,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use ssh_key::{
    Algorithm, HashAlg, LineEnding, Signature, SshSig,
    public::{Ed25519PublicKey, KeyData},
};

use crate::{bad_field, bad_signature, constant};

/// A document that carries a proof of all its other members.
pub trait Provable: Serialize + DeserializeOwned {
    const NAMESPACE: &'static str;

    fn sign(self, key: &SecretKey) -> Signed<Self> {
        Signed { proof: Proof::new(Self::NAMESPACE, &self, key), body: self }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Signed<T> {
    #[serde(flatten)]
    pub body: T,
    pub proof: Proof,
}

constant!(ProofType = "sshsig");

/// Covers the RFC 8785 form of every other member of the object that it is in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proof {
    r#type: ProofType,
    namespace: String,
    /// Armoured, as `ssh-keygen -Y sign` writes it.
    signature: String,
}

impl Proof {
    pub(crate) fn new(namespace: &str, body: &impl Serialize, key: &SecretKey) -> Self {
        let message = canonical(body).expect("this crate's documents are plain JSON");
        let armoured = || -> ssh_key::Result<String> {
            let signed = SshSig::signed_data(namespace, HashAlg::Sha512, message.as_bytes())?;
            let signature = Signature::new(Algorithm::Ed25519, key.sign(&signed))?;
            SshSig::new(key_data(&key.public_key()), namespace, HashAlg::Sha512, signature)?
                .to_pem(LineEnding::LF)
        };
        let signature = armoured().expect("the namespace is not empty");
        Self { r#type: ProofType::Only, namespace: namespace.into(), signature }
    }

    /// The key that signed `body` for this purpose.
    pub(crate) fn signer(
        &self,
        namespace: &str,
        body: &impl Serialize,
    ) -> Result<PublicKey, Invalid> {
        let unreadable = || bad_signature("the proof is not an Ed25519 SSHSIG signature");
        let proof = SshSig::from_pem(&self.signature).map_err(|_| unreadable())?;
        if self.namespace != namespace || proof.namespace() != namespace {
            return Err(bad_signature(format!("the proof is not in the namespace {namespace}")));
        }
        let key = ed25519(proof.public_key()).ok_or_else(unreadable)?;
        let signed = SshSig::signed_data(namespace, proof.hash_alg(), canonical(body)?.as_bytes());
        key.verify(&signed.map_err(|_| unreadable())?, proof.signature_bytes())
            .map_err(|_| bad_signature("the document was changed after it was signed"))?;
        Ok(key)
    }
}

/// Checks a document's proof, and returns the document and who signed it.
pub(crate) fn open<T: Provable>(bytes: &[u8]) -> Result<(T, PublicKey), Invalid> {
    let mut object = document(bytes)?;
    let proof = object.remove("proof").and_then(|it| Proof::deserialize(it).ok());
    let proof = proof.ok_or_else(|| bad_signature("the document has no readable proof"))?;
    let signer = proof.signer(T::NAMESPACE, &object)?;
    Ok((typed(&object)?, signer))
}

/// Like [`open`], for a document that must be signed by the key that it names.
pub(crate) fn open_signed_by<T: Provable>(
    bytes: &[u8],
    key: impl FnOnce(&T) -> PublicKey,
) -> Result<T, Invalid> {
    match open(bytes)? {
        (body, signer) if signer == key(&body) => Ok(body),
        _ => Err(bad_signature("the document is not signed by its node's key")),
    }
}

/// Reads a document of a node's that has no proof of its own.
pub(crate) fn unsigned<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Invalid> {
    typed(&document(bytes)?)
}

fn document(bytes: &[u8]) -> Result<Object, Invalid> {
    limits::check_size("the document", bytes.len(), limits::DOCUMENT_BYTES)?;
    json::parse_object(bytes)
}

fn typed<T: DeserializeOwned>(object: &Object) -> Result<T, Invalid> {
    T::deserialize(object).map_err(|error| {
        bad_field(format!("the document cannot be read: {:.200}", error.to_string()))
    })
}

/// The RFC 8785 form.
pub(crate) fn canonical(value: &impl Serialize) -> Result<String, Invalid> {
    serde_json_canonicalizer::to_string(value)
        .map_err(|_| bad_field("the document has no RFC 8785 form"))
}

/// A key as a line of `authorized_keys` has it.
pub fn openssh(key: &PublicKey) -> String {
    ssh_key::PublicKey::from(key_data(key)).to_openssh().expect("an Ed25519 key always encodes")
}

fn key_data(key: &PublicKey) -> KeyData {
    KeyData::Ed25519(Ed25519PublicKey(key.to_bytes()))
}

fn ed25519(key: &KeyData) -> Option<PublicKey> {
    PublicKey::from_bytes(key.ed25519()?.as_ref()).ok()
}
