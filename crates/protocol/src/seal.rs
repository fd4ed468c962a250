//! A relay's signature over a whole document of its own.
//!
//! The signed bytes are `beacon-relay KIND 1`, a line feed, and the RFC 8785 form of the object
//! inside the wrapper without its `signature`. Reformatting the file therefore changes nothing.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Document, DocumentKind, Invalid, PublicKey, SecretKey, fields, json};

#[derive(Serialize)]
struct Sealed<'a, T> {
    #[serde(flatten)]
    body: &'a T,
    node_key: PublicKey,
    #[serde(skip_serializing_if = "Option::is_none")]
    signature: Option<String>,
}

pub(crate) fn seal<T: Serialize>(kind: DocumentKind, body: &T, node: &SecretKey) -> String {
    let mut sealed = Sealed { body, node_key: node.public_key(), signature: None };
    sealed.signature = Some(STANDARD.encode(node.sign(&signed_bytes(kind, &sealed))));
    json::to_string(&BTreeMap::from([(kind.to_string(), sealed)]))
}

/// Checks the seal against the key that the document names, and returns the body and that key.
pub(crate) fn open<T: DeserializeOwned>(
    kind: DocumentKind,
    document: &Document,
) -> Result<(T, PublicKey), Invalid> {
    let name = kind.to_string();
    let mut body = fields::object(document.object(), &name)?.clone();
    let node_key: PublicKey = fields::text(&body, "node_key")?
        .parse()
        .map_err(|error| Invalid::signature(format!("node_key: {error}")))?;
    let signature = STANDARD
        .decode(fields::text(&body, "signature")?)
        .map_err(|_| Invalid::field("signature", "must be base64"))?;
    body.remove("signature");
    node_key.verify(&signed_bytes(kind, &body), &signature).map_err(|_| {
        Invalid::signature(format!("the {kind} was changed after its relay signed it"))
    })?;
    let body = T::deserialize(Value::Object(body))
        .map_err(|error| Invalid::field(&name, format_args!("cannot be read: {error}")))?;
    Ok((body, node_key))
}

fn signed_bytes(kind: DocumentKind, body: &impl Serialize) -> Vec<u8> {
    let canonical = serde_json_canonicalizer::to_string(body).expect("JSON has no NaN");
    format!("beacon-relay {kind} 1\n{canonical}").into_bytes()
}
