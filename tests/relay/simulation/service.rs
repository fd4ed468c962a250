//! A channel that goes wrong in every way that the contract of `BroadcastChannel` allows.

use std::collections::BTreeSet;

use beacon_relay::channel::{
    Abilities, Attempt, BroadcastChannel, ChannelError, Fault, Finding, Format, Item, Listen,
    Locator, Outgoing, Page, Prepared, Progress, Replies, Result, async_trait,
};
use jiff::SignedDuration;
use tokio::sync::{mpsc, oneshot};

use super::{
    clock::timestamp,
    model::{MINUTE, SECOND, Time},
    setting::{Shape, pick},
    world::{OwnPost, Post, SharedWorld, World},
};

/// The longest that a post of unknown outcome takes to show.
const SETTLE: Time = 40 * SECOND;
pub const LONGEST_MINING: Time = 5 * MINUTE;

/// What a service has the run do while the relay waits for an answer.
pub enum Interruption {
    Crash,
    /// The world goes on, and then this is dropped.
    Stall(oneshot::Sender<()>),
}

#[derive(Clone)]
pub struct Service {
    pub world: SharedWorld,
    pub channel: usize,
    pub interruptions: mpsc::UnboundedSender<Interruption>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    Outage,
    Throttling,
    LostAccess,
    Refusal,
    LostRequest,
    LostReply,
    /// The answer is lost, and the post shows only later.
    DelayedPost,
    CrashBefore,
    CrashAfterPost,
    Stall,
}

use Mishap::*;

const OF_ANY_CALL: &[Mishap] = &[Outage, Outage, Throttling, LostAccess, CrashBefore, Stall];
#[rustfmt::skip]
const OF_SENDS: &[Mishap] = &[
    Outage, Throttling, LostAccess, Refusal, LostRequest, LostReply, LostReply, DelayedPost,
    DelayedPost, CrashBefore, CrashAfterPost, Stall, Stall,
];

impl Service {
    /// Decides what goes wrong with a call that meets one in `rarity` of the run's faults.
    fn draw(&self, call: &str, mishaps: &[Mishap], rarity: u8) -> Option<Mishap> {
        let world = &mut *self.world.lock();
        let mishap = pick(&mut world.rng, mishaps);
        let event = match mishap {
            _ if !world.chance(world.fault_rate / rarity) => return None,
            Outage => "outage",
            Throttling => "throttling",
            LostAccess => "lost access",
            Refusal => "refusal",
            LostRequest => "lost request",
            LostReply => "lost reply",
            DelayedPost => "delayed post",
            CrashBefore => "crash before a call",
            CrashAfterPost => "crash after a post",
            Stall => "slow answer",
        };
        world.note(event, format!("{call} on {}", world.setting.name(self.channel)));
        Some(mishap)
    }

    async fn suffer(&self, mishap: Option<Mishap>) -> Result<()> {
        let fault = match mishap {
            None => return Ok(()),
            Some(Outage) => Fault::Retry,
            Some(Throttling) => {
                let world = &mut *self.world.lock();
                Fault::WaitUntil(timestamp(world.now() + world.rng.i64(1..2 * MINUTE)))
            }
            Some(LostAccess) => Fault::Misconfigured,
            Some(Refusal) => Fault::Refused,
            Some(LostRequest | LostReply | DelayedPost) => Fault::Unknown,
            Some(CrashBefore | CrashAfterPost) => {
                self.interruptions.send(Interruption::Crash).unwrap();
                return std::future::pending().await;
            }
            Some(Stall) => {
                let (resume, resumed) = oneshot::channel();
                self.interruptions.send(Interruption::Stall(resume)).unwrap();
                _ = resumed.await;
                return Ok(());
            }
        };
        Err(ChannelError::new(fault, "a simulated fault"))
    }

    fn shape(&self) -> Shape {
        self.world.lock().shape(self.channel)
    }

    /// The request reaches the service.
    fn post(&self, outgoing: &Outgoing, order: &[u8], may_lag: bool) -> Result<usize> {
        let (world, channel) = (&mut *self.world.lock(), self.channel);
        let parent = outgoing.parent.as_deref().map(post_at);
        if parent.is_some_and(|parent| world.posts[parent].deleted) {
            world.note("reply to a deleted post", world.setting.name(channel));
            return Err(ChannelError::new(Fault::Gone, "no such post"));
        }
        let is_chain = world.shape(channel) == Shape::Chain;
        if is_chain && let Some(post) = own_post(world, channel, |own| own.order == order) {
            return Ok(post);
        }
        let (document, key) = (world.identify(&outgoing.document), outgoing.key);
        let own = OwnPost { document, key, order: order.into(), answered_in: None, indexed: false };
        let delay = match (is_chain, may_lag) {
            (true, _) => world.rng.i64(1..=LONGEST_MINING),
            (false, true) => world.rng.i64(0..=SETTLE),
            (false, false) => 0,
        };
        let post = Post {
            channel,
            text: outgoing.document.clone(),
            parent,
            holds: world.records_in(&outgoing.document),
            lands_at: world.time + delay,
            doomed: is_chain && world.chance(world.fault_rate / 2),
            own: Some(own),
            ..Post::default()
        };
        Ok(world.add_own_post(post))
    }

    /// Some of what the cursor does not name, in any order, and perhaps something that it does.
    fn page(&self, request: &Listen) -> Page {
        let (world, channel) = (&mut *self.world.lock(), self.channel);
        let name = world.setting.name(channel);
        let owed: Vec<usize> = request.owed.iter().map(|address| post_at(address)).collect();
        let cursor = request.cursor.as_deref().unwrap_or("[]");
        let mut read: BTreeSet<usize> = serde_json::from_str(cursor).unwrap();
        let can_read = |&post: &usize| {
            let is_looked_at = |parent| owed.contains(&parent) && world.is_visible(parent);
            world.is_visible(post) && world.posts[post].parent.is_none_or(is_looked_at)
        };
        let (old, mut new): (Vec<_>, Vec<_>) =
            world.posts_on(channel).filter(can_read).partition(|post| read.contains(post));
        if world.chance(world.fault_rate) && new.len() > 1 {
            world.rng.shuffle(&mut new);
            world.note("reordering", &name);
        }
        let rest = new.split_off(world.rng.usize(1..=8).min(new.len()));
        if world.chance(world.fault_rate / 4) && !old.is_empty() {
            new.push(pick(&mut world.rng, &old));
            world.note("duplicate", &name);
        }
        if !new.is_empty() {
            world.note("read", format!("posts {new:?} on {name}"));
        }
        read.extend(&new);
        let removed = owed.into_iter().filter(|&post| world.posts[post].deleted);
        Page {
            removed: removed.map(|post| locator(post).address).collect(),
            items: new.into_iter().map(|post| hand_over(world, post)).collect(),
            cursor: Some(serde_json::to_string(&read).unwrap()),
            progress: if rest.is_empty() { Progress::CaughtUp } else { Progress::More },
        }
    }
}

#[async_trait]
impl BroadcastChannel for Service {
    fn describe(&self) -> Abilities {
        let settle = SignedDuration::from_micros(SETTLE);
        let asked = Abilities { listens: true, can_find: true, settle, ..Abilities::default() };
        match self.shape() {
            Shape::Forum => Abilities { replies: Replies::Threaded, polls_posts: true, ..asked },
            Shape::Board => Abilities { concurrency: 3, ..asked },
            Shape::Chain => {
                Abilities { confirm_every: Some(SignedDuration::from_mins(2)), ..asked }
            }
            Shape::Hook | Shape::Feed => Abilities { concurrency: 4, ..Abilities::default() },
        }
    }

    async fn check(&self) -> Result<Vec<String>> {
        self.suffer(self.draw("check", &[LostAccess], 1)).await.map(|()| vec![])
    }

    async fn prepare(&self, _outgoing: &Outgoing) -> Result<Prepared> {
        self.suffer(self.draw("prepare", OF_ANY_CALL, 8)).await?;
        let order = self.world.lock().rng.u64(..).to_le_bytes();
        Ok(Prepared { bytes: order.into(), cost: 0, binding: self.shape() == Shape::Chain })
    }

    async fn send(&self, outgoing: &Outgoing, prepared: &Prepared) -> Result<Locator> {
        self.world.lock().check_may_leave(&outgoing.document, self.channel);
        let mishap = self.draw("send", OF_SENDS, 1);
        if !matches!(mishap, None | Some(LostReply | DelayedPost | CrashAfterPost | Stall)) {
            self.suffer(mishap).await?;
        }
        let may_lag = matches!(mishap, Some(DelayedPost | CrashAfterPost));
        let post = self.post(outgoing, &prepared.bytes, may_lag)?;
        self.suffer(mishap).await?;
        let world = &mut *self.world.lock();
        world.posts[post].own.as_mut().unwrap().answered_in = Some(world.life);
        Ok(locator(post))
    }

    async fn find(&self, outgoing: &Outgoing, attempt: &Attempt) -> Result<Finding> {
        self.suffer(self.draw("find", OF_ANY_CALL, 4)).await?;
        let world = &mut *self.world.lock();
        let is_chain = world.shape(self.channel) == Shape::Chain;
        let own = own_post(world, self.channel, |own| match is_chain {
            true => Some(&own.order) == attempt.bytes.as_ref(),
            false => own.key == outgoing.key,
        });
        let has_landed = |post: usize| world.posts[post].lands_at <= world.time;
        let (event, finding) = match own {
            Some(post) if world.is_visible(post) => ("found", Finding::Present(locator(post))),
            Some(post) if world.posts[post].deleted => ("found deleted", Finding::Removed),
            Some(post) if has_landed(post) => ("found dropped", Finding::Expired),
            Some(post) if is_chain => ("found unmined", Finding::Pending(locator(post))),
            _ => ("not found", Finding::Absent),
        };
        let document = world.identify(&outgoing.document);
        world.note(event, format!("{document:?} on {}", world.setting.name(self.channel)));
        Ok(finding)
    }

    async fn flush(&self, posted: &[Locator]) -> Result<()> {
        if self.shape() == Shape::Board {
            self.suffer(self.draw("flush", OF_ANY_CALL, 3)).await?;
        }
        let posts = &mut self.world.lock().posts;
        for post in posted {
            posts[post_at(&post.address)].own.iter_mut().for_each(|own| own.indexed = true);
        }
        Ok(())
    }

    async fn listen(&self, request: &Listen) -> Result<Page> {
        self.suffer(self.draw("listen", OF_ANY_CALL, 16)).await?;
        Ok(self.page(request))
    }
}

/// The model learns of a post when the relay does.
fn hand_over(world: &mut World, number: usize) -> Item {
    let shape = world.shape(world.posts[number].channel);
    let post = &mut world.posts[number];
    post.was_read = true;
    let stamped_at = (shape != Shape::Board).then_some(post.lands_at);
    post.holds.iter().for_each(|&record| world.model.hear(record, post.channel, stamped_at));
    let (format, text) = match shape {
        Shape::Forum => (Format::Prose, format!("See this:\r\n```json\r\n{}\r\n```", post.text)),
        _ => (Format::Json, post.text.clone()),
    };
    Item {
        parent: post.parent.map(|parent| locator(parent).address),
        stamped_at: stamped_at.map(timestamp),
        ..Item::new(format, text, locator(number))
    }
}

fn own_post(world: &World, channel: usize, is_it: impl Fn(&OwnPost) -> bool) -> Option<usize> {
    world.posts_on(channel).rfind(|&post| world.posts[post].own.as_ref().is_some_and(&is_it))
}

fn locator(post: usize) -> Locator {
    Locator::public(format!("post:{post}"))
}

fn post_at(address: &str) -> usize {
    address.strip_prefix("post:").unwrap().parse().unwrap()
}
