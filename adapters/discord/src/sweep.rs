//! Reads what is new in a channel and its threads by REST.
//!
//! Discord lists messages by id alone. To see edits and deletions, a sweep starts at the oldest
//! post that is owed a look, and hands over only what changed since the last one.

use beacon_relay_channel::{ChannelError, Listen, Page, Progress, Result};
use beacon_relay_protocol::time::plus;
use jiff::{SignedDuration, Timestamp};
use serenity::model::id::ChannelId;

use crate::{
    address::{self, Address},
    api::Api,
    check,
    cursor::{Archive, Cursor, Sweep},
    hearing,
    wire::{Channel, History, Message, Threads},
};

/// A message gets its id a little before a list shows it.
const OVERLAP: SignedDuration = SignedDuration::from_secs(5);
const LISTS_PER_PAGE: usize = 20;

/// Starts a sweep, or continues the one in the cursor.
pub async fn advance(api: &Api, request: &Listen) -> Result<Page> {
    let mut cursor = Cursor::of(request);
    let owed = request.owed.iter().filter_map(|it| Address::parse(it).ok()).collect();
    let mut reader =
        Reader { api, mark: cursor.mark, owed, page: Page::default(), may_be_blind: false };
    let mut sweep = match cursor.sweep.take() {
        Some(sweep) => sweep,
        None => reader.start().await?,
    };
    for _ in 0..LISTS_PER_PAGE {
        match (sweep.unread.last(), sweep.archive) {
            _ if hearing::is_full(&reader.page) => break,
            (Some(&(channel, after)), _) => reader.read(&mut sweep, channel, after).await?,
            (None, Archive::Before(time)) => reader.list_archived(&mut sweep, time).await?,
            (None, Archive::Done) => break,
        }
    }
    if reader.may_be_blind {
        check::can_read_history(api).await?;
    }
    let progress = if sweep.unread.is_empty() && matches!(sweep.archive, Archive::Done) {
        cursor.mark = sweep.next_mark;
        Progress::CaughtUp
    } else {
        cursor.sweep = Some(sweep);
        Progress::More
    };
    Ok(Page { cursor: Some(cursor.text()), progress, ..reader.page })
}

struct Reader<'a> {
    api: &'a Api,
    mark: Timestamp,
    owed: Vec<Address>,
    page: Page,
    /// A history was empty, as it also is without Read Message History.
    may_be_blind: bool,
}

impl Reader<'_> {
    async fn start(&mut self) -> Result<Sweep> {
        let path = format!("guilds/{}/threads/active", self.api.guild().await?);
        let active = self.api.query::<Threads>(&path, &[]).await?;
        let before_owed = self.owed.iter().map(|post| post.message.get() - 1);
        let floor = before_owed.fold(address::id_before(self.mark), u64::min);
        let mut sweep = Sweep {
            next_mark: plus(active.at, -OVERLAP),
            floor,
            unread: vec![],
            archive: Archive::Before(None),
        };
        self.queue(&mut sweep, &active.value.threads);
        // First, so that beacons come before the replies in their threads.
        sweep.unread.push((self.api.channel, floor));
        Ok(sweep)
    }

    async fn list_archived(&mut self, sweep: &mut Sweep, before: Option<Timestamp>) -> Result<()> {
        let path = format!("channels/{}/threads/archived/public", self.api.channel);
        let mut query = vec![("limit", "100".to_owned())];
        query.extend(before.map(|time| ("before", time.to_string())));
        let Threads { threads, has_more } = self.api.query(&path, &query).await?.value;
        // Without that permission this list fails.
        self.may_be_blind = false;
        self.queue(sweep, &threads);
        let oldest = threads.iter().filter_map(|it| it.thread_metadata.archive_timestamp).min();
        let goes_on = has_more && oldest != before && oldest >= Some(address::time_of(sweep.floor));
        sweep.archive = if goes_on { Archive::Before(oldest) } else { Archive::Done };
        Ok(())
    }

    fn queue(&mut self, sweep: &mut Sweep, threads: &[Channel]) {
        for thread in threads.iter().filter(|it| it.parent_id == Some(self.api.channel)) {
            if thread.last_message_id.is_some_and(|last| last.get() > sweep.floor) {
                sweep.unread.push((thread.id, sweep.floor));
            }
            if thread.thread_metadata.locked {
                let starter = Address::starter(self.api.channel, thread.id);
                let locked =
                    self.owed.iter().filter(|it| **it == starter || it.channel == thread.id);
                self.page.removed.extend(locked.map(Address::to_string));
            }
        }
    }

    async fn read(&mut self, sweep: &mut Sweep, channel: ChannelId, after: u64) -> Result<()> {
        sweep.unread.pop();
        let Some(history) = self.api.history(channel, after).await? else { return Ok(()) };
        self.may_be_blind |= history.messages.is_empty();
        let mark = self.mark;
        let news = history.messages.iter().filter(|message| message.stamped_at() >= mark);
        let news: Vec<&Message> = news.collect();
        if news.iter().any(|message| message.is_blank()) && !check::has_intent(self.api).await? {
            return Err(ChannelError::misconfigured(check::NO_INTENT));
        }
        self.note_deleted(channel, after, &history).await?;

        let mut next = history.next.filter(|next| *next > after);
        for message in news {
            if !hearing::hear(self.api, message, &mut self.page).await {
                sweep.next_mark = sweep.next_mark.min(address::time_of(message.id.get()));
            }
            if hearing::is_full(&self.page) {
                next = Some(message.id.get());
                break;
            }
        }
        sweep.unread.extend(next.map(|next| (channel, next)));
        Ok(())
    }

    /// A post that is missing from its stretch of the history is asked for by name, to be sure.
    async fn note_deleted(&mut self, channel: ChannelId, after: u64, read: &History) -> Result<()> {
        let stretch = after.saturating_add(1)..=read.next.unwrap_or(u64::MAX);
        for post in &self.owed {
            if post.channel == channel
                && stretch.contains(&post.message.get())
                && !read.messages.iter().any(|message| message.id == post.message)
                && self.api.message(*post).await?.is_none()
            {
                self.page.removed.push(post.to_string());
            }
        }
        Ok(())
    }
}
