//! The behaviour that the relay counts on, checked against any channel.
//!
//! A channel's [`Abilities`](beacon_relay_channel::Abilities) decide which promises apply to it.

use std::sync::Arc;

use beacon_relay_channel::{
    Attempt, BroadcastChannel, Fault, Finding, Item, Listen, Locator, Outgoing, Prepared, Progress,
    Replies, Result, async_trait,
};
use beacon_relay_protocol::{Beacon, Digest, DocumentKind, log};
use jiff::Timestamp;

use crate::sample::{self, AWKWARD_REASON};

/// One empty place on a service, and two relays' channels to it.
#[async_trait]
pub trait Place: Send + Sync {
    /// A new instance of the publishing relay's channel, as after a restart.
    async fn publisher(&self) -> Arc<dyn BroadcastChannel>;

    /// A new instance of another relay's channel, which hears what the publisher posts.
    async fn listener(&self) -> Arc<dyn BroadcastChannel>;

    /// Makes what was posted visible and final, by mining a block or moving the clock.
    async fn settle(&self) {}

    fn now(&self) -> Timestamp;
}

/// Panics at the first promise that the channel breaks.
pub async fn check(place: &dyn Place) {
    let mut run = Run { place, request: Listen::default() };
    run.checking_and_preparing_post_nothing().await;
    let (beacon, post) = run.a_beacon_arrives_unchanged().await;
    run.replies_arrive_under_their_beacon(&beacon, &post).await;
    run.its_own_post_is_found_after_a_restart().await;
    run.a_large_document_arrives_whole_or_is_refused().await;
    run.a_document_of_no_beacon_arrives().await;
    run.the_whole_history_can_be_read_again(&beacon).await;
}

/// Prepares, sends and flushes, as the relay's outbox does.
pub async fn publish(channel: &dyn BroadcastChannel, outgoing: &Outgoing) -> Result<Locator> {
    let locator = channel.send(outgoing, &channel.prepare(outgoing).await?).await?;
    channel.flush(std::slice::from_ref(&locator)).await?;
    Ok(locator)
}

/// Reads until the channel has caught up, and leaves the cursor in `request`.
pub async fn catch_up(channel: &dyn BroadcastChannel, request: &mut Listen) -> Result<Vec<Item>> {
    let mut items = vec![];
    for _ in 0..10_000 {
        let page = channel.listen(request).await?;
        items.extend(page.items);
        request.cursor = page.cursor.or(request.cursor.take());
        if page.progress != Progress::More {
            return Ok(items);
        }
    }
    panic!("the channel never catches up");
}

struct Run<'a> {
    place: &'a dyn Place,
    request: Listen,
}

impl Run<'_> {
    fn beacon(&self, reason: &str) -> Beacon {
        sample::beacon(&sample::agent(1), reason, self.place.now())
    }

    /// A new listener each time, so that only the cursor carries over.
    async fn news(&mut self) -> Vec<Item> {
        self.place.settle().await;
        catch_up(&*self.place.listener().await, &mut self.request).await.expect("listen")
    }

    async fn hear(&mut self, outgoing: &Outgoing) -> Item {
        let heard = self.news().await.into_iter().find(|it| outgoing.is_in(it.format, &it.bytes));
        heard.unwrap_or_else(|| panic!("the {} was not heard unchanged", outgoing.kind))
    }

    async fn post(&self, outgoing: &Outgoing) -> Result<Locator> {
        publish(&*self.place.publisher().await, outgoing).await
    }

    async fn checking_and_preparing_post_nothing(&mut self) {
        let (publisher, listener) = (self.place.publisher().await, self.place.listener().await);
        assert!(publisher.describe().publishes && listener.describe().listens);
        publisher.check().await.expect("the publisher's check");
        listener.check().await.expect("the listener's check");
        publisher.prepare(&sample::outgoing_beacon(&self.beacon("unsent"))).await.expect("prepare");
        assert!(self.news().await.is_empty(), "something was posted");
    }

    async fn a_beacon_arrives_unchanged(&mut self) -> (Beacon, Locator) {
        let beacon = self.beacon(AWKWARD_REASON);
        let outgoing = sample::outgoing_beacon(&beacon);
        let sent = self.post(&outgoing).await.expect("send a beacon");
        let heard = self.hear(&outgoing).await;
        let publisher = self.place.publisher().await;
        if publisher.describe().can_find {
            assert_eq!(heard.locator.address, sent.address, "one post has two addresses");
            let (format, bytes) =
                publisher.fetch(&sent.address).await.expect("fetch").expect("it is there");
            assert!(outgoing.is_in(format, &bytes), "fetch gave another document");
        }
        self.request.owed.push(heard.locator.address);
        (beacon, sent)
    }

    async fn replies_arrive_under_their_beacon(&mut self, beacon: &Beacon, post: &Locator) {
        let threaded = self.place.publisher().await.describe().replies == Replies::Threaded;
        let parent = threaded.then_some(post.address.as_str());
        let echo = |number| sample::echo(beacon, &sample::agent(number), self.place.now());
        let replies = [
            sample::outgoing_echo(beacon, &echo(2), parent),
            sample::outgoing_summary(beacon, 50, parent),
            sample::outgoing_echo(beacon, &echo(3), None),
        ];
        for reply in replies {
            self.post(&reply).await.expect("send a reply");
            assert_eq!(self.hear(&reply).await.parent, reply.parent);
        }
    }

    async fn its_own_post_is_found_after_a_restart(&mut self) {
        let publisher = self.place.publisher().await;
        let outgoing = sample::outgoing_beacon(&self.beacon("its answer is lost"));
        let prepared = publisher.prepare(&outgoing).await.expect("prepare");
        let Prepared { bytes, binding, .. } = prepared.clone();
        let attempt = Attempt {
            first_tried_at: self.place.now(),
            bytes: binding.then_some(bytes),
            address: None,
        };
        let before = publisher.find(&outgoing, &attempt).await.expect("find");
        if !publisher.describe().can_find {
            return assert_eq!(before, Finding::CannotTell);
        }
        assert_eq!(before, Finding::Absent);

        let sent = publisher.send(&outgoing, &prepared).await.expect("send");
        self.place.settle().await;
        let restarted = self.place.publisher().await;
        assert_eq!(
            restarted.find(&outgoing, &attempt).await.expect("find"),
            Finding::Present(sent.clone())
        );
        restarted.flush(&[sent]).await.expect("flush");
        self.hear(&outgoing).await;
    }

    async fn a_large_document_arrives_whole_or_is_refused(&mut self) {
        let limit = self.place.publisher().await.describe().max_document_bytes;
        for reason in ["拒".repeat(3000), "\u{1}".repeat(10_800)] {
            let outgoing = sample::outgoing_beacon(&self.beacon(&reason));
            match self.post(&outgoing).await {
                Ok(_) => _ = self.hear(&outgoing).await,
                Err(error) => {
                    assert!(outgoing.document.len() > limit, "refused below its limit: {error}");
                    assert_eq!(error.fault, Fault::Refused);
                }
            }
        }
    }

    async fn a_document_of_no_beacon_arrives(&mut self) {
        let note = log::Checkpoint { size: 1, root: log::Hash([1; 32]) }.sign(&sample::key(0));
        let document = log::Checkpoint::document(&note);
        let (kind, key) = (DocumentKind::Checkpoint, Digest::of(&document));
        let outgoing =
            Outgoing { kind, key, beacon_id: None, document, closes_at: None, parent: None };
        self.post(&outgoing).await.expect("send a checkpoint");
        self.hear(&outgoing).await;
    }

    async fn the_whole_history_can_be_read_again(&mut self, first: &Beacon) {
        self.request.cursor = None;
        self.hear(&sample::outgoing_beacon(first)).await;
    }
}
