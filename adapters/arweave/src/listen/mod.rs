//! Hears posts by their tags: while they are pending, and again with a time once they are mined.

mod cursor;
mod memory;

use std::sync::{Arc, Mutex, PoisonError};

use beacon_relay_channel::{
    ChannelError, Clock, Fault, Format, Item, Listen, Page, Progress, Result,
};
use beacon_relay_protocol::limits;
use bytes::Bytes;
use futures_util::{StreamExt, stream};

use self::{
    cursor::{Cursor, PASS_LIFE, Pass},
    memory::{Heard, Memory, Note},
};
use crate::{
    Id,
    gateway::Gateway,
    index::{Index, Order, PAGE_SIZE, Post},
};

const DOWNLOADS_AT_ONCE: usize = 8;
const LISTINGS_PER_CALL: usize = 20;

pub struct Listener {
    gateway: Gateway,
    index: Index,
    /// Empty for everyone.
    owners: Vec<Id>,
    clock: Arc<dyn Clock>,
    memory: Mutex<Memory>,
}

impl Listener {
    pub fn new(gateway: Gateway, index: Index, owners: Vec<Id>, clock: Arc<dyn Clock>) -> Self {
        Self { gateway, index, owners, clock, memory: Mutex::default() }
    }

    pub async fn check(&self) -> Result<String> {
        let tip = self.index.tip().await?;
        self.index.posts(&self.owners, Order::NewestFirst, None).await?;
        let owners: Vec<_> = self.owners.iter().map(Id::to_string).collect();
        let owners = if owners.is_empty() { "everyone".into() } else { owners.join(", ") };
        Ok(format!("index: at height {}; hearing {owners}", tip.height))
    }

    pub async fn listen(&self, request: &Listen) -> Result<Page> {
        let given = request.cursor.as_deref();
        let saved: Option<Cursor> = request.cursor_as();
        let (height, page) = saved.as_ref().map(|it| (it.height, it.page)).unzip();
        let unfinished = saved.and_then(|it| it.pass);
        let pass = match unfinished.filter(|pass| self.clock.now() < pass.usable_until) {
            Some(pass) => pass,
            None => Pass::start(self.index.tip().await?, height, request.since),
        };
        let reached = height.unwrap_or(0);
        let mut call = Call { listener: self, given, pass, reached, items: vec![], notes: vec![] };
        let progress = match call.read().await {
            Err(error) if call.items.is_empty() => return Err(error.passing()),
            // What was read is kept. A failure that lasts is met again by the next call.
            outcome => outcome.unwrap_or(Progress::More),
        };

        let Call { pass, reached, items, notes, .. } = call;
        let height = pass.restart_height(reached);
        let usable_until = self.clock.after(PASS_LIFE);
        let cursor = serde_json::json!(Cursor {
            height,
            pass: (progress == Progress::More).then_some(Pass { usable_until, ..pass }),
            page: page.filter(|_| items.is_empty()).unwrap_or_else(|| fastrand::u32(..)),
        })
        .to_string();
        self.remember(given, |memory| memory.record(&cursor, height, notes));
        Ok(Page { items, cursor: Some(cursor), progress, ..Page::default() })
    }

    fn remember<T>(&self, cursor: Option<&str>, act: impl FnOnce(&mut Memory) -> T) -> T {
        act(self.memory.lock().unwrap_or_else(PoisonError::into_inner).resume_from(cursor))
    }
}

/// One call of `listen`. `pass` and `reached` move only past posts that have been dealt with.
struct Call<'a> {
    listener: &'a Listener,
    given: Option<&'a str>,
    pass: Pass,
    reached: u64,
    items: Vec<Item>,
    notes: Vec<Note>,
}

impl Call<'_> {
    async fn read(&mut self) -> Result<Progress> {
        for _ in 0..LISTINGS_PER_CALL {
            if self.is_full() {
                break;
            }
            if self.read_listing().await? == Progress::More {
                continue;
            }
            if self.pass.is_past_tip {
                return Ok(Progress::CaughtUp);
            }
            (self.pass.is_past_tip, self.pass.after, self.reached) = (true, None, self.pass.tip);
        }
        Ok(Progress::More)
    }

    /// Reads one page of the index, and says whether this half of the pass has more.
    async fn read_listing(&mut self) -> Result<Progress> {
        let Listener { index, owners, gateway, .. } = self.listener;
        let listing = index.posts(owners, self.pass.order(), self.pass.after.as_deref()).await?;
        let mut has_more = listing.has_more();
        let mut steps = vec![];
        for edge in listing.edges {
            let post = edge.post();
            let height = post.and_then(|it| it.block).map(|block| block.height);
            if self.pass.is_past_tip && height.is_some_and(|height| height <= self.pass.tip) {
                has_more = false;
                break;
            }
            steps.push((edge.cursor, height, post.filter(|post| self.is_news(post))));
        }

        let wanted: Vec<Post> = steps.iter().filter_map(|(_, _, post)| *post).collect();
        let mut downloads =
            stream::iter(wanted).map(|post| download(gateway, post)).buffered(DOWNLOADS_AT_ONCE);
        for (cursor, height, post) in steps {
            if let Some(post) = post {
                if self.is_full() {
                    return Ok(Progress::More);
                }
                self.take(post, downloads.next().await.expect("one for each wanted post"))?;
            }
            self.pass.after = Some(cursor);
            self.reached = height.unwrap_or(self.reached);
        }
        Ok(if has_more { Progress::More } else { Progress::CaughtUp })
    }

    fn is_full(&self) -> bool {
        let bytes: usize = self.items.iter().map(|item| item.bytes.len()).sum();
        self.items.len() >= PAGE_SIZE || bytes >= Page::FULL_BYTES
    }

    fn heard(&self, post: &Post) -> Option<Heard> {
        let in_this_call = self.notes.iter().rfind(|note| note.id == post.id).map(|it| it.heard);
        in_this_call.or_else(|| self.listener.remember(self.given, |memory| memory.heard(post.id)))
    }

    fn is_news(&self, post: &Post) -> bool {
        self.heard(post) < Some(as_listed(post))
    }

    /// An error stops the reading before this post.
    fn take(&mut self, post: Post, download: Result<Download>) -> Result<()> {
        // A pending post's data often comes later, and an unavailable one was reported already.
        let may_wait = post.block.is_none() || self.heard(&post) == Some(Heard::Unavailable);
        let (format, bytes, heard) = match download {
            Ok(Download::Data(bytes)) => (Format::Json, bytes, as_listed(&post)),
            Ok(Download::TooLarge) => {
                (Format::Unreadable, "the post is over the limit of 1 MiB".into(), Heard::Mined)
            }
            // The gateway is unreachable or wants a pause or payment, which is no fault of this post.
            Err(
                error @ ChannelError {
                    fault: Fault::Retry | Fault::WaitUntil(_) | Fault::Unfunded,
                    ..
                },
            ) => return Err(error),
            _ if may_wait => return Ok(()),
            Ok(Download::Missing) => {
                let cause = "the gateway lists the post but does not serve its data";
                (Format::Unreadable, cause.into(), Heard::Unavailable)
            }
            Err(error) if self.listener.remember(self.given, |it| it.gives_up_on(&post)) => {
                (Format::Unreadable, error.message.into(), Heard::Unavailable)
            }
            Err(error) => return Err(error),
        };
        let stamped_at = post.block.and_then(|block| block.time());
        self.items.push(Item { stamped_at, ..Item::new(format, bytes, post.id.locator()) });
        let height = post.block.map_or(self.pass.tip, |block| block.height);
        self.notes.push(Note { id: post.id, heard, height });
        Ok(())
    }
}

fn as_listed(post: &Post) -> Heard {
    if post.block.is_some() { Heard::Mined } else { Heard::Pending }
}

enum Download {
    Data(Bytes),
    TooLarge,
    Missing,
}

async fn download(gateway: &Gateway, post: Post) -> Result<Download> {
    if post.size.is_some_and(|size| size > limits::DOCUMENT_BYTES as u64) {
        return Ok(Download::TooLarge);
    }
    Ok(gateway.data(post.id).await?.map_or(Download::Missing, Download::Data))
}
