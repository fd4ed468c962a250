//! One channel's listener. A page's cursor is committed with the last of its records.

use std::sync::Arc;

use beacon_relay_channel::{BroadcastChannel, ChannelError, Item, Listen, Page, Progress};
use beacon_relay_protocol::time::plus;
use jiff::Timestamp;

use super::{
    Channel, Relay,
    mirror::Run,
    notices::Alarm,
    workers::{Backoff, Next},
};
use crate::store::{Result, StoreError, Topic, readings::Reading};

pub struct Watcher {
    relay: Relay,
    channel: Arc<Channel>,
    adapter: Arc<dyn BroadcastChannel>,
    /// Names the cursor: the channel's own, or that of a mirror which runs once.
    reader: String,
    backoff: Backoff,
    alarm: Alarm,
    /// When the reading that has not yet caught up began.
    round_began_at: Option<Timestamp>,
    is_live: bool,
    /// A page that the store did not take. A live channel might not give it again, and one without
    /// times of its own would give it too late to count.
    unsaved: Option<Fetched>,
}

/// A page, with what it was asked for.
#[derive(Clone)]
struct Fetched {
    page: Page,
    heard_at: Timestamp,
    reading: Reading,
    posts_were_owed: bool,
}

impl Watcher {
    pub fn new(relay: &Relay, channel: &Arc<Channel>) -> Option<Self> {
        Some(Self {
            adapter: channel.adapter.clone().filter(|_| channel.abilities.listens)?,
            relay: relay.clone(),
            channel: channel.clone(),
            reader: channel.name.clone(),
            backoff: Backoff::default(),
            alarm: Alarm::new(&channel.name, "listening"),
            round_began_at: None,
            is_live: false,
            unsaved: None,
        })
    }

    /// Reads under a cursor of its own, on behalf of one run of a mirror.
    pub fn under_cursor(self, reader: String) -> Self {
        Self { reader, ..self }
    }

    pub async fn step(&mut self, may_wait: bool) -> Result<Next> {
        if let Some(until) = self.backoff.until(self.relay.clock().now()) {
            return Ok(Next::NotBefore(until));
        }
        let read = self.read_page(may_wait && self.is_live, None).await?;
        let now = self.relay.clock().now();
        self.backoff.note(
            &self.channel.name,
            "listening",
            read.as_ref().err(),
            &mut self.channel.health().listening,
            now,
        );
        self.alarm.note(&self.relay, read.as_ref().err()).await?;
        self.is_live = matches!(read, Ok(Progress::Live));
        Ok(match read {
            Ok(Progress::Live) if may_wait => Next::Again,
            Ok(Progress::More) | Err(_) => Next::Again,
            Ok(_) => {
                Next::At(plus(now, self.channel.policy.poll.unwrap_or(self.channel.abilities.poll)))
            }
        })
    }

    pub async fn read_page(
        &mut self,
        wait: bool,
        run: Option<&mut Run>,
    ) -> Result<Result<Progress, ChannelError>> {
        let fetched = match self.unsaved.take() {
            Some(unsaved) => unsaved,
            None => match self.fetch(wait).await? {
                Ok(fetched) => fetched,
                Err(error) => return Ok(Err(error)),
            },
        };
        self.save(fetched.clone(), run).await.inspect_err(|_| self.unsaved = Some(fetched)).map(Ok)
    }

    async fn fetch(&mut self, wait: bool) -> Result<Result<Fetched, ChannelError>> {
        let mut rescans = self.relay.store.signals.subscribe(Topic::Rescan(self.reader.clone()));
        self.round_began_at.get_or_insert(self.relay.clock().now());
        let (reading, request) = self.request(wait).await?;
        let page = tokio::select! {
            page = self.adapter.listen(&request) => page,
            _ = rescans.changed() => Ok(Page { progress: Progress::More, ..Page::default() }),
        };
        let (heard_at, posts_were_owed) = (self.relay.clock().now(), !request.owed.is_empty());
        Ok(page.map(|page| Fetched { page, heard_at, reading, posts_were_owed }))
    }

    async fn save(&mut self, fetched: Fetched, run: Option<&mut Run>) -> Result<Progress> {
        let Fetched { page, heard_at, reading, posts_were_owed } = fetched;
        let Page { items, mut removed, cursor, progress } = page;
        let mut began_at = self.round_began_at.unwrap_or(heard_at);
        if !self.believes(&removed, &items).await? {
            // Those posts were not looked at, so this round must not pass for their last look.
            began_at = looked_at_until(&reading);
            self.round_began_at = Some(began_at);
            removed.clear();
        }
        let caught_up = progress != Progress::More;
        let cursor = cursor.filter(|cursor| Some(cursor) != reading.cursor.as_ref());
        // An idle channel costs no write, unless posts are owed a look and have just had one.
        let is_news = cursor.is_some()
            || !removed.is_empty()
            || (caught_up && (posts_were_owed || reading.caught_up_at.is_none()));
        let name = self.channel.name.clone();
        let finish = is_news.then_some(move |ledger: &mut super::Ledger<'_, '_>| {
            for address in removed {
                ledger
                    .tx
                    .threads_at(&name, &address)?
                    .into_iter()
                    .try_for_each(|post| ledger.post_removed(post))?;
            }
            if ledger
                .tx
                .reading(&reading.name)?
                .is_none_or(|stored| stored.generation != reading.generation)
            {
                return Ok(());
            }
            let caught_up_at = if caught_up { Some(began_at) } else { reading.caught_up_at };
            Reading { cursor: cursor.or(reading.cursor.clone()), caught_up_at, ..reading }
                .update(ledger.tx)
        });
        self.relay.hear(&self.channel, items, heard_at, run, finish).await?;
        if caught_up {
            self.round_began_at = None;
            if self.channel.health().caught_up_at.replace(self.relay.clock().now()).is_none() {
                self.relay.store.signals.send([&Topic::Outbox(self.channel.name.clone())]);
            }
        }
        Ok(progress)
    }

    /// A service also says "not found" when access is lost, so only a healthy channel is believed.
    /// A post that has just been read, or that the relay does not care about, is not worth a check.
    async fn believes(&self, removed: &[String], items: &[Item]) -> Result<bool> {
        let was_read = |address: &String| items.iter().any(|it| it.locator.address == *address);
        let unread: Vec<String> = removed.iter().filter(|it| !was_read(it)).cloned().collect();
        if unread.is_empty() {
            return Ok(true);
        }
        let name = self.channel.name.clone();
        let is_news = self.relay.store.read(move |db| {
            let posts: Result<Vec<_>> = unread.iter().map(|it| db.threads_at(&name, it)).collect();
            Ok(posts?.iter().flatten().any(|post| !post.removed))
        });
        Ok(!is_news.await? || self.adapter.check().await.is_ok())
    }

    async fn request(&self, wait: bool) -> Result<(Reading, Listen)> {
        let (reader, channel) = (self.reader.clone(), self.channel.clone());
        self.relay
            .store
            .read(move |db| {
                let reading = db
                    .reading(&reader)?
                    .ok_or_else(|| StoreError::Damaged(format!("{reader} has no cursor")))?;
                let owed = match channel.abilities.polls_posts {
                    true => db.owed_posts(&channel.name, looked_at_until(&reading))?,
                    false => vec![],
                };
                let listen =
                    Listen { cursor: reading.cursor.clone(), since: reading.since, owed, wait };
                Ok((reading, listen))
            })
            .await
    }
}

/// A window that ended before this time has had its last look.
fn looked_at_until(reading: &Reading) -> Timestamp {
    reading.caught_up_at.unwrap_or(reading.first_configured_at)
}
