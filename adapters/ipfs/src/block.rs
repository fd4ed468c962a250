//! Blocks and their ids. Every document and every part of an index is one block, so one hash
//! checks it.

use std::{fmt, time::Duration};

use beacon_relay_channel::{ChannelError, Locator, Result};
use beacon_relay_protocol::Digest;
use bytes::Bytes;
use cid::{Cid, multihash::Multihash};
use serde::Deserialize;

use crate::kubo::Kubo;

pub const SCHEME: &str = "ipfs://";

const RAW: u64 = 0x55;
const DAG_JSON: u64 = 0x0129;
const SHA2_256: u64 = 0x12;

/// Kubo searches for an absent block until it is told to stop.
const SEARCH_TIME: Duration = Duration::from_secs(15);

/// A version 1 CID with a SHA-256, of a raw block or of a part of an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BlockId {
    codec: u64,
    digest: Digest,
}

impl BlockId {
    pub fn raw(bytes: &[u8]) -> Self {
        Self { codec: RAW, digest: Digest::of(bytes) }
    }

    pub fn dag_json(bytes: &[u8]) -> Self {
        Self { codec: DAG_JSON, digest: Digest::of(bytes) }
    }

    /// Takes the base32 spelling alone, so that a block has one address and no path gets through.
    pub fn parse(text: &str) -> Result<Self> {
        let read = || {
            let cid = Cid::try_from(text.get(..64).unwrap_or(text)).ok()?;
            let digest = Digest(cid.hash().digest().try_into().ok()?);
            let id = Self { codec: cid.codec(), digest };
            (matches!(id.codec, RAW | DAG_JSON) && id.to_string() == text).then_some(id)
        };
        read().ok_or_else(not_a_document)
    }

    pub fn from_address(address: &str) -> Result<Self> {
        let id = Self::parse(address.strip_prefix(SCHEME).ok_or_else(not_a_document)?)?;
        (id.codec == RAW).then_some(id).ok_or_else(not_a_document)
    }

    pub fn locator(self) -> Locator {
        Locator::public(format!("{SCHEME}{self}"))
    }
}

fn not_a_document() -> ChannelError {
    ChannelError::refused("not the CID of one raw SHA-256 block in base32 (ipfs://bafkrei...)")
}

impl fmt::Display for BlockId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hash = Multihash::wrap(SHA2_256, &self.digest.0).expect("32 bytes fit");
        Cid::new_v1(self.codec, hash).fmt(formatter)
    }
}

impl Kubo {
    /// Adds and pins a document. The options override whatever the node has configured.
    pub async fn add(&self, document: &[u8]) -> Result<BlockId> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Added {
            hash: String,
        }
        let call = self.call("add").with("pin", true).with("cid-version", 1).with("inline", false);
        let call = call.with("raw-leaves", true).with("hash", "sha2-256");
        let added: Added = call.with("chunker", "size-1048576").file(document).json().await?;
        let id = BlockId::raw(document);
        if added.hash != id.to_string() {
            return Err(ChannelError::unknown(format!("Kubo did not store the document as {id}")));
        }
        Ok(id)
    }

    /// Stores a part of an index. Its pin is direct: a recursive one would walk the history.
    pub async fn put_part(&self, part: &[u8]) -> Result<BlockId> {
        let put = self.call("block/put").with("cid-codec", "dag-json").with("mhtype", "sha2-256");
        put.file(part).bytes().await?;
        let id = BlockId::dag_json(part);
        let pin = self.call("pin/add").arg(id).with("recursive", false).with("offline", true);
        pin.unless(&["already pinned recursively"]).await?;
        Ok(id)
    }

    pub async fn is_pinned(&self, id: BlockId) -> Result<bool> {
        // With any other type, Kubo also searches below every pin that it has.
        let call = self.call("pin/ls").arg(id).with("type", "recursive");
        Ok(call.unless(&["is not pinned"]).await?.is_some())
    }

    /// The checked bytes of a block. Only an offline node can say that one is not there.
    pub async fn block(&self, id: BlockId, limit: usize) -> Result<Option<Bytes>> {
        let call = self.call("block/get").arg(id).at_most(limit);
        let call = call.with("timeout", format!("{}s", SEARCH_TIME.as_secs()));
        match call.unless(&["not found locally"]).await? {
            Some(bytes) if Digest::of(&bytes) != id.digest => {
                Err(ChannelError::unknown(format!("the bytes given for {id} do not match it")))
            }
            block => Ok(block),
        }
    }

    pub async fn required_block(&self, id: BlockId, limit: usize) -> Result<Bytes> {
        let absent = || ChannelError::unknown(format!("{id} is not on the node, which is offline"));
        self.block(id, limit).await?.ok_or_else(absent)
    }
}
