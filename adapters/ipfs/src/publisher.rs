//! Appends to the relay's own index, so that a kill at any point loses and repeats nothing.
//!
//! The node keeps the state, and no lookup on the network is needed to read it:
//!
//! - The **head** is an empty folder in the node's files (MFS), named after the current root.
//!   Renaming it is the commit, and fails if another writer got there first.
//! - A **mark** is a small pinned block which says that a document is listed. The newest
//!   documents are in the root, and get their marks before they move out of it into a chunk.

use std::collections::HashSet;

use beacon_relay_channel::{ChannelError, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::{
    block::BlockId,
    index::{Link, Root},
    kubo::{self, Kubo, Reach},
    name::{Name, NameKey},
};

pub struct Publisher {
    kubo: Kubo,
    key: NameKey,
    writing: Mutex<()>,
}

impl Publisher {
    pub fn new(kubo: Kubo, key: NameKey) -> Self {
        Self { kubo, key, writing: Mutex::default() }
    }

    pub fn name(&self) -> &Name {
        &self.key.name
    }

    /// The current root, if this node has ever held the index.
    pub async fn head(&self) -> Result<Option<(BlockId, Root)>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Folder {
            entries: Option<Vec<Entry>>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Entry {
            name: String,
        }
        let listing = self.kubo.call("files/ls").arg(self.folder());
        let listing = listing.unless(&["does not exist"]).await.map_err(ChannelError::passing)?;
        let Some(listing) = listing else { return Ok(None) };
        let mut heads = vec![];
        for entry in kubo::parse::<Folder>(&listing)?.entries.unwrap_or_default() {
            if let Ok(id) = BlockId::parse(&entry.name) {
                heads.push((id, Root::load(&self.kubo, id).await?));
            }
        }
        // A node that dies halfway through a rename can keep both names.
        Ok(heads.into_iter().max_by_key(|(_, root)| root.count()))
    }

    /// Appends the documents that are not listed yet, and points the name at the result.
    pub async fn list(&self, documents: &[BlockId]) -> Result<()> {
        if documents.is_empty() {
            return Ok(());
        }
        let _writing = self.writing.lock().await;
        let (mut head, mut root) = match self.head().await? {
            Some((id, root)) => (Some(id), root),
            None => self.take_over().await?,
        };
        let mut unlisted = self.unlisted(&root, documents).await?.into_iter().peekable();
        while let Some(document) = unlisted.next() {
            if root.is_full() {
                self.mark(&root, root.newest()).await?;
            }
            root.push(&self.kubo, document).await?;
            // A full root is committed at once, so that only listed documents are ever marked.
            if root.is_full() || unlisted.peek().is_none() {
                head = Some(self.commit(head, &root).await?);
            }
        }
        // Also when nothing was new: the last try may have ended between commit and publish.
        match head {
            Some(head) => self.key.publish(&self.kubo, head).await,
            None => Ok(()),
        }
    }

    /// On a node without a head, continues the index that the name points to, if there is one.
    async fn take_over(&self) -> Result<(Option<BlockId>, Root)> {
        let mut root = Root::empty();
        if self.kubo.reach().await? == Reach::Peers(0) {
            return Err(ChannelError::retry(
                "Kubo has no peers, so it cannot tell whether this relay has an index already; \
                 connect it, or run `ipfs daemon --offline`",
            ));
        }
        let Some(published) = self.name().look_up(&self.kubo).await? else {
            return Ok((None, root));
        };
        // Building it again yields the same chunks, now pinned and marked on this node.
        let old = Root::load(&self.kubo, published).await?;
        while root.count() < old.count() {
            let leaf = old.leaf(&self.kubo, root.count()).await.map_err(|gap| gap.error)?;
            self.mark(&root, &leaf.links).await?;
            for link in &leaf.links {
                root.push(&self.kubo, link.id()?).await?;
            }
        }
        Ok((Some(self.commit(None, &root).await?), root))
    }

    async fn unlisted(&self, root: &Root, documents: &[BlockId]) -> Result<Vec<BlockId>> {
        let mut seen: HashSet<_> = root.newest().iter().flat_map(Link::id).collect();
        let candidates: Vec<_> = documents.iter().copied().filter(|id| seen.insert(*id)).collect();
        let unmarked = stream::iter(candidates).map(|id| async move {
            let marked = self.kubo.is_pinned(BlockId::raw(&mark_of(root, id))).await?;
            Ok((!marked).then_some(id))
        });
        let unmarked: Result<Vec<_>> = unmarked.buffered(kubo::CONCURRENCY).try_collect().await;
        Ok(unmarked?.into_iter().flatten().collect())
    }

    async fn mark(&self, root: &Root, links: &[Link]) -> Result<()> {
        let marks: Vec<_> = links.iter().flat_map(Link::id).map(|id| mark_of(root, id)).collect();
        let Some(last) = marks.last().map(|mark| BlockId::raw(mark)) else { return Ok(()) };
        let put = self.kubo.call("block/put").with("cid-codec", "raw").with("mhtype", "sha2-256");
        put.with("pin", true).files(marks).bytes().await?;
        // Kubo works in order, and once its answer has begun the status no longer shows a failure.
        match self.kubo.is_pinned(last).await? {
            true => Ok(()),
            false => Err(ChannelError::retry("Kubo stopped partway through storing the index")),
        }
    }

    async fn commit(&self, old: Option<BlockId>, root: &Root) -> Result<BlockId> {
        let new = root.store(&self.kubo).await?;
        let path = |id| format!("{}/{id}", self.folder());
        match old {
            None => {
                self.kubo.call("files/mkdir").arg(path(new)).with("parents", true).bytes().await?;
            }
            Some(old) => {
                self.kubo.call("files/mv").arg(path(old)).arg(path(new)).bytes().await?;
                // The operator may have pinned the old root recursively, and that pin stays.
                let unpin = self.kubo.call("pin/rm").arg(old).with("recursive", false);
                unpin.unless(&["not pinned", "pinned recursively"]).await?;
            }
        }
        Ok(new)
    }

    fn folder(&self) -> String {
        format!("/beacon-relay/{}", self.name())
    }
}

fn mark_of(root: &Root, document: BlockId) -> Vec<u8> {
    format!("beacon-relay index {} lists {document}\n", root.id).into_bytes()
}
