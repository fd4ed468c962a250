//! The index: a list of documents that only grows, kept as a tree of DAG-JSON blocks.
//!
//! The root has levels. Level 0 links the newest documents, level 1 full chunks of older ones,
//! level 2 full chunks of those chunks, and so on. A chunk never changes, so appending rewrites
//! only the root, and any position is a few blocks away.

use std::ops::Range;

use beacon_relay_channel::{ChannelError, Result};
use beacon_relay_protocol::Digest;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{block::BlockId, kubo::Kubo};

pub const CHUNK_LINKS: usize = 128;
const LEVELS: usize = 5;
const PART_BYTES: usize = 64 * 1024;
const FORMAT: &str = "beacon-relay-index/1";

/// Parsed only when followed, so that one bad link spoils no other.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    #[serde(rename = "/")]
    cid: String,
}

impl Link {
    pub fn id(&self) -> Result<BlockId> {
        BlockId::parse(&self.cid)
    }
}

impl From<BlockId> for Link {
    fn from(id: BlockId) -> Self {
        Self { cid: id.to_string() }
    }
}

/// The fields are in alphabetical order, as DAG-JSON requires.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Root {
    format: String,
    /// Random, so that no two indexes on a node share a root's pin or a mark.
    pub id: String,
    levels: Vec<Vec<Link>>,
}

/// The documents of one chunk, or the newest ones.
pub struct Leaf {
    pub start: u64,
    pub links: Vec<Link>,
    /// Links that cover everything before `start`, oldest first.
    earlier: Vec<Link>,
}

/// A chunk that could not be read, and the positions below it.
pub struct Gap {
    pub positions: Range<u64>,
    pub error: ChannelError,
}

impl Root {
    pub fn empty() -> Self {
        let id = format!("{:032x}", fastrand::u128(..));
        Self { format: FORMAT.into(), id, levels: vec![vec![]] }
    }

    pub async fn load(kubo: &Kubo, id: BlockId) -> Result<Self> {
        let root: Self = load_part(kubo, id).await?;
        let well_formed = root.format == FORMAT
            && (1..=LEVELS).contains(&root.levels.len())
            && root.levels.iter().all(|level| level.len() <= CHUNK_LINKS)
            && !root.newest().is_empty();
        well_formed.then_some(root).ok_or_else(|| not_an_index(id))
    }

    pub async fn store(&self, kubo: &Kubo) -> Result<BlockId> {
        store_part(kubo, self).await
    }

    pub fn count(&self) -> u64 {
        self.levels.iter().enumerate().map(|(level, links)| links.len() as u64 * span(level)).sum()
    }

    pub fn newest(&self) -> &[Link] {
        &self.levels[0]
    }

    pub fn is_full(&self) -> bool {
        self.newest().len() == CHUNK_LINKS
    }

    /// Appends a document. If the root [is full](Self::is_full), chunks are stored first.
    pub async fn push(&mut self, kubo: &Kubo, document: BlockId) -> Result<()> {
        let mut level = 0;
        while self.levels[level].len() == CHUNK_LINKS {
            let chunk = store_part(kubo, &std::mem::take(&mut self.levels[level])).await?;
            level += 1;
            self.levels.resize(self.levels.len().max(level + 1), vec![]);
            self.levels[level].push(chunk.into());
        }
        self.levels[0].push(document.into());
        Ok(())
    }

    /// The leaf that holds `position`, which must be below the count.
    pub async fn leaf(&self, kubo: &Kubo, position: u64) -> Result<Leaf, Gap> {
        let mut leaf = Leaf { start: 0, links: vec![], earlier: vec![] };
        let mut inside_chunk = false;
        for (level, in_root) in self.levels.iter().enumerate().rev() {
            if !inside_chunk {
                leaf.links.clone_from(in_root);
            }
            if level == 0 {
                break;
            }
            let passed = leaf.links.len().min(((position - leaf.start) / span(level)) as usize);
            leaf.start += passed as u64 * span(level);
            leaf.earlier.extend(leaf.links.drain(..passed));
            if let Some(link) = leaf.links.first() {
                let positions = leaf.start..leaf.start + span(level);
                leaf.links =
                    load_chunk(kubo, link).await.map_err(|error| Gap { positions, error })?;
                inside_chunk = true;
            }
        }
        Ok(leaf)
    }

    /// A digest of the first `count` entries, which stays the same as the index grows.
    pub async fn fingerprint(&self, kubo: &Kubo, count: u64) -> Result<Digest> {
        let leaf = self.leaf(kubo, count - 1).await.map_err(|gap| gap.error)?;
        let links = leaf.earlier.iter().chain(&leaf.links[..(count - leaf.start) as usize]);
        Ok(Digest::of(links.map(|link| link.cid.as_str()).collect::<Vec<_>>().join(" ")))
    }
}

/// How many documents one link at `level` stands for.
fn span(level: usize) -> u64 {
    (CHUNK_LINKS as u64).pow(level as u32)
}

async fn load_chunk(kubo: &Kubo, link: &Link) -> Result<Vec<Link>> {
    let id = link.id()?;
    let links: Vec<Link> = load_part(kubo, id).await?;
    (links.len() == CHUNK_LINKS).then_some(links).ok_or_else(|| not_an_index(id))
}

async fn load_part<T: DeserializeOwned>(kubo: &Kubo, id: BlockId) -> Result<T> {
    serde_json::from_slice(&kubo.required_block(id, PART_BYTES).await?)
        .map_err(|_| not_an_index(id))
}

async fn store_part(kubo: &Kubo, part: &impl Serialize) -> Result<BlockId> {
    kubo.put_part(&serde_json::to_vec(part).expect("links always encode")).await
}

fn not_an_index(id: BlockId) -> ChannelError {
    ChannelError::refused(format!("{id} is not part of a {FORMAT}"))
}
