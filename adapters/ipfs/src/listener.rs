//! Listens in rounds: every name is looked up at once, and their indexes take turns at a page.
//! While a slow name keeps a round open, the others are looked up again.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use beacon_relay_channel::{
    ChannelError, Clock, Format, Item, Listen, Locator, Page, Progress, Result,
};
use beacon_relay_protocol::json;
use jiff::{SignedDuration, Timestamp};
use tokio::{sync::Mutex, task::JoinSet};

use crate::{
    index::Root,
    kubo::{self, Kubo},
    name::Name,
    position::Position,
    publisher::Publisher,
    reading::Reading,
    topic::{Subscription, Topic},
};

pub const POLL: SignedDuration = SignedDuration::from_secs(30);

pub struct Listener {
    kubo: Kubo,
    publisher: Arc<Publisher>,
    names: BTreeSet<Name>,
    topic: Option<Topic>,
    clock: Arc<dyn Clock>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    subscription: Option<Subscription>,
    /// Taken out during a call, so that one that is dropped or fails leaves no half-made step.
    round: Option<Round>,
}

struct Round {
    /// The cursor last given. With any other, the round is void.
    cursor: Option<String>,
    positions: BTreeMap<String, Position>,
    lookups: JoinSet<(Name, Result<Option<Reading>>)>,
    turns: VecDeque<Reading>,
    /// The names that are being looked up or read.
    busy: BTreeSet<Name>,
    /// Those that have not been read to their end in this round.
    awaited: BTreeSet<Name>,
    looks_again_at: Timestamp,
    /// Once all is read: when the names are next looked up.
    rests_until: Option<Timestamp>,
}

impl Listener {
    pub fn new(
        kubo: Kubo,
        publisher: Arc<Publisher>,
        follow: &[Name],
        topic: Option<Topic>,
        clock: Arc<dyn Clock>,
    ) -> Self {
        let names = follow.iter().chain([publisher.name()]).cloned().collect();
        Self { kubo, publisher, names, topic, clock, state: Mutex::default() }
    }

    pub async fn stop(&self) {
        *self.state.lock().await = State::default();
    }

    pub async fn listen(&self, request: &Listen) -> Result<Page> {
        let State { subscription, round: kept } = &mut *self.state.lock().await;
        let mut round = kept.take().filter(|round| round.cursor == request.cursor);
        let mut items = vec![];
        if let Some(deadline) = round.as_ref().and_then(|round| round.rests_until) {
            if let Some(subscription) = subscription.as_mut().filter(|_| request.wait) {
                tokio::select! {
                    biased;
                    () = self.clock.sleep_until(deadline) => {}
                    heard = subscription.next() => items.extend(heard),
                }
            }
            round = round.filter(|_| !items.is_empty());
        }
        let mut round = match round {
            Some(round) => round,
            None => {
                self.subscribe(subscription).await;
                self.begin_round(request)
            }
        };
        if round.rests_until.is_none() {
            items = self.step(&mut round, subscription.as_mut()).await?;
        }
        let drained = subscription.as_mut().is_none_or(|it| it.drain_into(&mut items));

        let is_read = round.awaited.is_empty() && round.turns.is_empty();
        if is_read {
            round.lookups.abort_all();
            round.rests_until.get_or_insert(self.clock.after(POLL));
        }
        let progress = match subscription {
            _ if !(is_read && drained) => Progress::More,
            Some(subscription) if subscription.is_open() => Progress::Live,
            _ => Progress::CaughtUp,
        };
        round.cursor = Some(json::to_string(&round.positions));
        let page = Page { items, cursor: round.cursor.clone(), progress, ..Page::default() };
        *kept = Some(round);
        Ok(page)
    }

    /// Comes before the lookups, so that nothing falls between the two. The indexes are read
    /// even if it fails.
    async fn subscribe(&self, subscription: &mut Option<Subscription>) {
        let Some(topic) = &self.topic else { return };
        if subscription.as_ref().is_none_or(Subscription::is_spent) {
            let opened = topic.subscribe(&self.kubo).await;
            *subscription = opened.inspect_err(|error| tracing::warn!(%error, "no pubsub")).ok();
        }
    }

    fn begin_round(&self, request: &Listen) -> Round {
        Round {
            cursor: request.cursor.clone(),
            positions: request.cursor_as().unwrap_or_default(),
            lookups: JoinSet::new(),
            turns: VecDeque::new(),
            busy: BTreeSet::new(),
            awaited: self.names.clone(),
            looks_again_at: Timestamp::MIN,
            rests_until: None,
        }
    }

    fn look_up_idle_names(&self, round: &mut Round) {
        for name in self.names.iter().filter(|name| round.busy.insert((*name).clone())).cloned() {
            let position = round.positions.get(&name.to_string()).cloned().unwrap_or_default();
            let (kubo, publisher) = (self.kubo.clone(), self.publisher.clone());
            round.lookups.spawn(async move {
                let opened = open(&kubo, &publisher, &name, position).await;
                (name, opened)
            });
        }
        round.looks_again_at = self.clock.after(POLL);
    }

    /// One page of the index whose turn it is. It waits for a lookup only when there is nothing
    /// else to read.
    async fn step(
        &self,
        round: &mut Round,
        mut news: Option<&mut Subscription>,
    ) -> Result<Vec<Item>> {
        while !round.awaited.is_empty() {
            if self.clock.now() >= round.looks_again_at {
                self.look_up_idle_names(round);
            }
            let finished = match round.lookups.try_join_next() {
                Some(finished) => finished,
                None if !round.turns.is_empty() => break,
                None => tokio::select! {
                    biased;
                    Some(finished) = round.lookups.join_next() => finished,
                    Some(item) = async { news.as_mut()?.next().await } => return Ok(vec![item]),
                    () = self.clock.sleep_until(round.looks_again_at) => continue,
                },
            };
            match finished.map_err(|error| ChannelError::retry(error.to_string()))? {
                (name, Ok(reading)) => round.queue(&name, reading),
                (_, Err(error)) if kubo::stops_everything(&error) => return Err(error),
                (name, Err(error)) => {
                    round.queue(&name, None);
                    let cause = format!("the index will be tried again: {error}");
                    let locator = Locator::public(format!("ipns://{name}"));
                    return Ok(vec![Item::new(Format::Unreadable, cause, locator)]);
                }
            }
        }
        let Some(mut reading) = round.turns.pop_front() else { return Ok(vec![]) };
        let items = reading.page(&self.kubo).await?;
        round.positions.insert(reading.name.to_string(), reading.position.clone());
        round.queue(&reading.name.clone(), Some(reading));
        Ok(items)
    }
}

impl Round {
    /// Gives `name` a turn if it has more to read.
    fn queue(&mut self, name: &Name, reading: Option<Reading>) {
        match reading.filter(Reading::has_more) {
            Some(reading) => self.turns.push_back(reading),
            None => {
                self.busy.remove(name);
                self.awaited.remove(name);
            }
        }
    }
}

/// The index under `name`, unless none was ever published.
async fn open(
    kubo: &Kubo,
    publisher: &Publisher,
    name: &Name,
    position: Position,
) -> Result<Option<Reading>> {
    let is_own = name == publisher.name();
    let own_head = if is_own { publisher.head().await? } else { None };
    let root = match own_head {
        Some((_, root)) => root,
        None if position.count > 0 => Root::load(kubo, name.resolve(kubo).await?).await?,
        None => match name.look_up(kubo).await? {
            Some(id) => Root::load(kubo, id).await?,
            None if is_own => return Ok(None),
            None => {
                tracing::warn!(%name, "no record of a followed IPNS name was found");
                return Ok(None);
            }
        },
    };
    Reading::resume(kubo, name.clone(), root, position).await.map(Some)
}
