//! A paused channel's deliveries are queued as ever, and stay pending.

use std::collections::{BTreeMap, BTreeSet};

use beacon_relay_client::api::{Actor, Paused};

use super::Deed;
use crate::{
    config::FEED,
    relay::{Refusal, Relay, notices, workers::Next},
    store::{Db, Result, Topic},
};

/// No channel can have this name.
const ALL: &str = "*";
const ONTO_FEED_PER_WRITE: u32 = 256;

pub struct Pauses(BTreeMap<String, bool>);

impl Pauses {
    pub fn read(db: Db<'_>) -> Result<Self> {
        db.pauses().map(Self)
    }

    pub fn covers_all(&self) -> bool {
        self.0.contains_key(ALL)
    }

    /// The contact must still hear of what waits, so it is paused only by name.
    pub fn covers(&self, channel: &str) -> bool {
        let by_default = || self.covers_all() && !notices::is_for_contact(channel);
        self.0.get(channel).copied().unwrap_or_else(by_default)
    }

    fn set(&mut self, channel: Option<&str>, paused: bool) {
        match channel {
            Some(name) => {
                self.0.remove(name);
                if self.covers(name) != paused {
                    self.0.insert(name.to_owned(), paused);
                }
            }
            None if paused => {
                self.0.retain(|_, paused| *paused);
                self.0.insert(ALL.to_owned(), true);
            }
            None => self.0.clear(),
        }
    }

    /// Those that have an entry of their own, whether or not they are still configured.
    fn named(&self) -> impl Iterator<Item = String> {
        self.0.keys().filter(|name| *name != ALL).cloned()
    }
}

impl Relay {
    /// Stops sending to one channel, or to all. No send begins after this returns, in any process.
    pub async fn pause(&self, channel: Option<String>, actor: &Actor) -> Result<Paused, Refusal> {
        self.set_paused(channel, true, actor.clone()).await
    }

    /// Without a channel it ends every pause.
    pub async fn resume(&self, channel: Option<String>, actor: &Actor) -> Result<Paused, Refusal> {
        self.set_paused(channel, false, actor.clone()).await
    }

    async fn set_paused(
        &self,
        channel: Option<String>,
        paused: bool,
        actor: Actor,
    ) -> Result<Paused, Refusal> {
        let named = self.store.read(Pauses::read).await?;
        let known: BTreeSet<String> = self.known_channels(channel.as_deref(), named.named())?;
        let change = self.write(move |ledger| {
            let mut pauses = Pauses::read(**ledger.tx)?;
            pauses.set(channel.as_deref(), paused);
            ledger.tx.replace_pauses(&pauses.0)?;
            ledger.tx.head.feed_paused = pauses.covers(FEED);
            let action = if paused { "pause" } else { "resume" };
            ledger.note_action(&actor, Deed { channel, ..Deed::new(action) })?;
            let (channels, running): (Vec<_>, Vec<_>) =
                known.into_iter().partition(|name| pauses.covers(name));
            running.into_iter().for_each(|name| ledger.tx.signal(Topic::Outbox(name)));
            Ok(Paused { all: pauses.covers_all(), channels })
        });
        Ok(change.await?)
    }

    /// Publishes a batch of what waited while the feed was paused.
    pub(in crate::relay) async fn work_feed_backlog(&self) -> Result<Next> {
        let is_due = |db: Db<'_>| Ok(!db.head()?.feed_paused && !db.owed(FEED, 1)?.is_empty());
        if !self.store.read(is_due).await? {
            return Ok(Next::Idle);
        }
        let publish = self.write(|ledger| {
            let owed = ledger.tx.owed(FEED, ONTO_FEED_PER_WRITE)?;
            owed.into_iter().try_for_each(|mut delivery| ledger.reschedule(&mut delivery))
        });
        publish.await.map(|()| Next::Again)
    }
}
