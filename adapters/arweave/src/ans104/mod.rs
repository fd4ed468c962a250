//! ANS-104 data items signed with Ed25519: what a bundler takes.
//!
//! ```
//! use beacon_relay_arweave::ans104::{DataItem, Tag};
//! use beacon_relay_protocol::SecretKey;
//!
//! let item = DataItem::sign(&SecretKey::from_seed(&[1; 32]), vec![Tag::new("a", "b")], b"hi")?;
//! assert_eq!(DataItem::parse(&item.to_bytes())?.data(), b"hi");
//! # Ok::<(), beacon_relay_arweave::ans104::Error>(())
//! ```

mod avro;

use arweave_rs::crypto::hash::{DeepHashItem, deep_hash};
use beacon_relay_protocol::{PublicKey, SecretKey};

use crate::Id;

const ED25519: u16 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the data item is cut short, or a length or flag in it is wrong")]
    Malformed,
    #[error("the data item has signature type {0}; only type 2, Ed25519, is read")]
    SignatureType(u16),
    #[error("a data item takes 128 tags, 4,096 bytes in all, and none empty or too long")]
    Tags,
    #[error("the data item's signature does not match")]
    Signature,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    pub name: Vec<u8>,
    pub value: Vec<u8>,
}

impl Tag {
    pub fn new(name: impl Into<Vec<u8>>, value: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), value: value.into() }
    }
}

/// An item whose signature is good.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataItem {
    signature: [u8; 64],
    owner: [u8; 32],
    target: Option<[u8; 32]>,
    anchor: Option<[u8; 32]>,
    tags: Vec<Tag>,
    /// Avro can spell one list in several ways, and the spelling is what is signed.
    tag_bytes: Vec<u8>,
    data: Vec<u8>,
}

impl DataItem {
    /// The same key, tags and data always give the same item.
    pub fn sign(key: &SecretKey, tags: Vec<Tag>, data: &[u8]) -> Result<Self, Error> {
        let unsigned = Self {
            signature: [0; 64],
            owner: key.public_key().to_bytes(),
            target: None,
            anchor: None,
            tag_bytes: avro::write(&tags)?,
            tags,
            data: data.into(),
        };
        Ok(Self { signature: key.sign(&unsigned.signed_hash()), ..unsigned })
    }

    /// Reads an item and checks its signature.
    pub fn parse(mut bytes: &[u8]) -> Result<Self, Error> {
        let rest = &mut bytes;
        let signature_type = u16::from_le_bytes(take(rest)?);
        if signature_type != ED25519 {
            return Err(Error::SignatureType(signature_type));
        }
        let (signature, owner) = (take(rest)?, take(rest)?);
        let (target, anchor) = (take_flagged(rest)?, take_flagged(rest)?);
        let (count, length) = (u64::from_le_bytes(take(rest)?), u64::from_le_bytes(take(rest)?));
        let tag_bytes = take_slice(rest, length)?.to_vec();
        let tags = avro::read(&tag_bytes)?;
        if tags.len() as u64 != count {
            return Err(Error::Malformed);
        }
        let item = Self { signature, owner, target, anchor, tags, tag_bytes, data: rest.to_vec() };
        let key = PublicKey::from_bytes(&owner).or(Err(Error::Signature))?;
        key.verify(&item.signed_hash(), &signature).or(Err(Error::Signature))?;
        Ok(item)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let flagged =
            |field: Option<[u8; 32]>| field.map_or(vec![0], |it| [&[1], &it[..]].concat());
        [
            &ED25519.to_le_bytes()[..],
            &self.signature,
            &self.owner,
            &flagged(self.target),
            &flagged(self.anchor),
            &(self.tags.len() as u64).to_le_bytes(),
            &(self.tag_bytes.len() as u64).to_le_bytes(),
            &self.tag_bytes,
            &self.data,
        ]
        .concat()
    }

    pub fn id(&self) -> Id {
        Id::of(&self.signature)
    }

    /// The signer's Ed25519 public key.
    pub fn owner(&self) -> &[u8; 32] {
        &self.owner
    }

    pub fn tags(&self) -> &[Tag] {
        &self.tags
    }

    pub fn data(&self) -> &[u8] {
        &self.data
    }

    /// The form that deployed bundlers check. The standard's text omits the type and nests the tags.
    fn signed_hash(&self) -> [u8; 48] {
        let signature_type = ED25519.to_string();
        let fields: [&[u8]; 8] = [
            b"dataitem",
            b"1",
            signature_type.as_bytes(),
            &self.owner,
            self.target.as_slice().as_flattened(),
            self.anchor.as_slice().as_flattened(),
            &self.tag_bytes,
            &self.data,
        ];
        deep_hash(DeepHashItem::List(fields.map(DeepHashItem::from_item).into()))
    }
}

fn take_slice<'a>(rest: &mut &'a [u8], length: u64) -> Result<&'a [u8], Error> {
    usize::try_from(length).ok().and_then(|it| rest.split_off(..it)).ok_or(Error::Malformed)
}

fn take<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N], Error> {
    take_slice(rest, N as u64)?.try_into().or(Err(Error::Malformed))
}

fn take_flagged(rest: &mut &[u8]) -> Result<Option<[u8; 32]>, Error> {
    match take(rest)? {
        [0] => Ok(None),
        [1] => take(rest).map(Some),
        _ => Err(Error::Malformed),
    }
}
