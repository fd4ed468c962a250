//! Reads one version of one index, a page at a time and oldest first.

use std::ops::Range;

use beacon_relay_channel::{ChannelError, Format, Item, Locator, Page, Result};
use beacon_relay_protocol::limits::DOCUMENT_BYTES;
use futures_util::{StreamExt, stream};

use crate::{
    index::{Gap, Link, Root},
    kubo::{self, Kubo},
    name::Name,
    position::Position,
};

/// Each miss can cost a whole search, so a page ends after this many.
const MISSES_PER_PAGE: usize = kubo::CONCURRENCY;
/// After this many pages without a document, an index rests until the next round.
const FRUITLESS_PAGES: usize = 3;

pub struct Reading {
    pub name: Name,
    pub position: Position,
    root: Root,
    fruitless_pages: usize,
}

impl Reading {
    /// Goes on from `position` if the index still begins with what was seen. Otherwise it was
    /// replaced, and is read from its start.
    pub async fn resume(kubo: &Kubo, name: Name, root: Root, old: Position) -> Result<Self> {
        let count = root.count();
        let continues = (1..=count).contains(&old.count)
            && root.fingerprint(kubo, old.count).await.ok() == old.fingerprint;
        let mut position = if continues { old } else { Position::default() };
        position.count = count;
        position.fingerprint = Some(root.fingerprint(kubo, count).await?);
        position.begin_round();
        Ok(Self { name, position, root, fruitless_pages: 0 })
    }

    pub fn has_more(&self) -> bool {
        self.fruitless_pages < FRUITLESS_PAGES && self.position.wanted().is_some()
    }

    pub async fn page(&mut self, kubo: &Kubo) -> Result<Vec<Item>> {
        let Some(wanted) = self.position.wanted() else { return Ok(vec![]) };
        let items = match self.root.leaf(kubo, wanted.start).await {
            Ok(leaf) => {
                let entries = (leaf.start..).zip(leaf.links).filter(|(at, _)| wanted.contains(at));
                self.documents(kubo, entries.collect()).await?
            }
            Err(Gap { positions, error }) => {
                Vec::from_iter(self.miss(wanted.start..wanted.end.min(positions.end), error)?)
            }
        };
        self.fruitless_pages += usize::from(items.iter().all(|it| it.format == Format::Unreadable));
        Ok(items)
    }

    async fn documents(&mut self, kubo: &Kubo, entries: Vec<(u64, Link)>) -> Result<Vec<Item>> {
        let fetches = entries
            .into_iter()
            .map(|(at, link)| async move { (at..at + 1, document(kubo, &link).await) });
        let mut fetched = stream::iter(fetches).buffered(kubo::CONCURRENCY);
        let (mut items, mut bytes, mut misses) = (vec![], 0, 0);
        while bytes < Page::FULL_BYTES && misses < MISSES_PER_PAGE {
            match fetched.next().await {
                Some((entry, Ok(item))) => {
                    self.position.record(entry, true);
                    bytes += item.bytes.len();
                    items.push(item);
                }
                Some((entry, Err(error))) => {
                    misses += 1;
                    items.extend(self.miss(entry, error)?);
                }
                None => break,
            }
        }
        Ok(items)
    }

    /// Keeps the entries for another try, and reports them the first time only.
    fn miss(&mut self, entries: Range<u64>, error: ChannelError) -> Result<Option<Item>> {
        if kubo::stops_everything(&error) {
            return Err(error);
        }
        let report = (entries.start >= self.position.next).then(|| {
            let (first, last) = (entries.start, entries.end - 1);
            let cause = format!("entries {first} to {last} will be tried again: {error}");
            let locator = Locator::public(format!("ipns://{}#{first}", self.name));
            Item::new(Format::Unreadable, cause, locator)
        });
        self.position.record(entries, false);
        Ok(report)
    }
}

async fn document(kubo: &Kubo, link: &Link) -> Result<Item> {
    let id = link.id()?;
    Ok(Item::new(Format::Json, kubo.required_block(id, DOCUMENT_BYTES).await?, id.locator()))
}
