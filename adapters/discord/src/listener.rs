//! Joins the gateway's speed to the certainty of sweeps.
//!
//! Events may repeat or never come, so they move no mark. Whatever they miss, a sweep finds.

use std::{collections::HashMap, sync::Arc};

use beacon_relay_channel::{Listen, Page, Progress, Result};
use jiff::{SignedDuration, Timestamp};
use serenity::model::id::ChannelId;

use crate::{
    api::Api,
    cursor::Cursor,
    gateway::{Event, Gateway},
    hearing, sweep,
};

/// A call waits this long at most, which is also the time between sweeps without a connection.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_secs(30);
const BETWEEN_SWEEPS: SignedDuration = SignedDuration::from_mins(5);
const REMEMBERED_CHANNELS: usize = 10_000;

pub struct Listener {
    api: Arc<Api>,
    gateway: Option<Gateway>,
    /// The cursor that stands for all that was heard. Any other calls for a sweep.
    given: Option<String>,
    next_sweep: Timestamp,
    /// Whether a channel that the gateway spoke of is a thread of the configured one.
    is_thread: HashMap<ChannelId, bool>,
}

impl Listener {
    pub fn new(api: Arc<Api>) -> Self {
        let next_sweep = Timestamp::MIN;
        Self { api, gateway: None, given: None, next_sweep, is_thread: HashMap::new() }
    }

    pub async fn listen(&mut self, request: &Listen) -> Result<Page> {
        self.api.rest.usable()?;
        if !request.wait {
            return self.sweep(request).await;
        }
        let (api, clock) = (self.api.clone(), self.api.rest.clock.clone());
        let gateway = self.gateway.get_or_insert_with(|| Gateway::start(api));
        if self.given.is_none() || self.given != request.cursor || clock.now() >= self.next_sweep {
            return self.sweep(request).await;
        }
        let event = tokio::select! {
            biased;
            Some(event) = gateway.events.recv() => event,
            () = clock.sleep_until(self.next_sweep.min(clock.after(LONGEST_WAIT))) => {
                if !gateway.is_connected() {
                    return self.sweep(request).await;
                }
                return Ok(Page { progress: Progress::Live, ..Page::default() });
            }
        };
        self.hand_over(event, request).await
    }

    async fn sweep(&mut self, request: &Listen) -> Result<Page> {
        self.given = None;
        let mut page = sweep::advance(&self.api, request).await?;
        if page.progress == Progress::CaughtUp {
            page.progress = Progress::Live;
            self.given.clone_from(&page.cursor);
            self.next_sweep = self.api.rest.clock.after(BETWEEN_SWEEPS);
        }
        Ok(page)
    }

    /// A page of `first` and the events that wait behind it.
    async fn hand_over(&mut self, first: Event, request: &Listen) -> Result<Page> {
        // If this call fails or is dropped, its events are lost and a sweep makes up for them.
        self.given = None;
        let mut page = Page { progress: Progress::Live, ..Page::default() };
        let (mut next, mut gap) = (Some(first), false);
        while let Some(event) = next.take() {
            gap |= !self.take_in(event, &mut page).await?;
            if !hearing::is_full(&page) {
                next = self.gateway.as_mut().and_then(|gateway| gateway.events.try_recv().ok());
            }
        }
        gap |= self.gateway.as_ref().is_some_and(Gateway::take_overflow);

        let mut cursor = Cursor::of(request);
        if !page.items.is_empty() || !page.removed.is_empty() {
            cursor.pages += 1;
            page.cursor = Some(cursor.text());
        }
        if gap || hearing::is_full(&page) {
            page.progress = Progress::More;
        }
        self.given = (!gap).then(|| cursor.text());
        Ok(page)
    }

    /// Returns false if something was missed that only a sweep can bring.
    async fn take_in(&mut self, event: Event, page: &mut Page) -> Result<bool> {
        match event {
            Event::Written(message) if self.is_ours(message.channel_id).await? => {
                return Ok(hearing::hear(&self.api, &message, page).await);
            }
            Event::Deleted(posts) => {
                for post in posts {
                    if self.is_ours(post.channel).await? {
                        page.removed.push(post.to_string());
                    }
                }
            }
            Event::Written(_) => {}
            Event::NewSession => return Ok(false),
            Event::Refused(error) => return Err(error),
        }
        Ok(true)
    }

    async fn is_ours(&mut self, channel: ChannelId) -> Result<bool> {
        if channel == self.api.channel {
            return Ok(true);
        }
        if let Some(known) = self.is_thread.get(&channel) {
            return Ok(*known);
        }
        let found = self.api.unless_lost(channel, self.api.channel(channel).await)?;
        let ours = found.is_some_and(|it| it.parent_id == Some(self.api.channel));
        if self.is_thread.len() >= REMEMBERED_CHANNELS {
            self.is_thread.clear();
        }
        self.is_thread.insert(channel, ours);
        Ok(ours)
    }
}
