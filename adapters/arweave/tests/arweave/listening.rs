use beacon_relay_arweave::Id;
use beacon_relay_arweave_standin::{Failure, Route};
use beacon_relay_channel::{Clock, Fault, Format, Item, Listen, Progress};
use beacon_relay_protocol::limits;
use beacon_relay_testkit::conformance::{catch_up, publish};
use jiff::SignedDuration;
use serde_json::json;

use crate::world::{Channel, WALLET, World, beacon, id, padded};

impl World {
    async fn post(&self, count: usize) -> Vec<Id> {
        let (channel, mut ids) = (self.with_bundler(), vec![]);
        for _ in 0..count {
            ids.push(id(&publish(&*channel, &beacon("a reason")).await.unwrap()));
        }
        ids
    }

    async fn post_and_mine(&self, count: usize) -> Vec<Id> {
        let ids = self.post(count).await;
        self.weave.mine(1);
        ids
    }
}

/// A channel and its stored cursor.
struct Watcher(Channel, Listen);

impl Watcher {
    fn new(world: &World) -> Self {
        Self(world.reader(), Listen::default())
    }

    async fn news(&mut self) -> Vec<Item> {
        catch_up(&*self.0, &mut self.1).await.unwrap()
    }

    async fn page(&mut self) -> (Vec<Id>, Progress) {
        let page = self.0.listen(&self.1).await.unwrap();
        self.1.cursor = page.cursor;
        (readable(&page.items), page.progress)
    }

    async fn fault(&self) -> Fault {
        self.0.listen(&self.1).await.unwrap_err().fault
    }
}

fn of_format(format: Format, items: &[Item]) -> Vec<Id> {
    items.iter().filter(|item| item.format == format).map(|item| id(&item.locator)).collect()
}

fn readable(items: &[Item]) -> Vec<Id> {
    of_format(Format::Json, items)
}

#[tokio::test]
async fn a_post_is_heard_while_pending_and_once_more_with_its_blocks_time() {
    let world = World::new().await;
    let (mut watcher, posts) = (Watcher::new(&world), world.post(1).await);
    let early = watcher.news().await;
    assert_eq!((readable(&early), early[0].stamped_at), (posts.clone(), None));
    assert!(watcher.news().await.is_empty());

    world.clock.advance(SignedDuration::from_mins(2));
    world.weave.mine(1);
    let mined_at = world.clock.now();
    world.clock.advance(SignedDuration::from_mins(1));
    let mined = watcher.news().await;
    assert_eq!((readable(&mined), mined[0].stamped_at), (posts, Some(mined_at)));

    let cursor = watcher.1.cursor.clone();
    assert!(watcher.news().await.is_empty());
    assert_eq!((watcher.1.cursor, world.weave.requests(Route::Data)), (cursor, 2));
}

#[tokio::test]
async fn a_page_that_the_relay_lost_is_given_again() {
    let world = World::new().await;
    let mut watcher = Watcher::new(&world);
    watcher.news().await;
    let posts = world.post(2).await;
    watcher.0.listen(&watcher.1).await.unwrap();
    assert_eq!(watcher.news().await.len(), posts.len());
}

#[tokio::test]
async fn more_than_a_page_of_pending_posts_is_heard() {
    let world = World::new().await;
    world.post(130).await;
    assert_eq!(Watcher::new(&world).news().await.len(), 130);
}

#[tokio::test]
async fn a_long_history_is_read_in_order_across_restarts() {
    let world = World::new().await;
    let mut posts = world.post_and_mine(30).await;
    posts.extend(world.post_and_mine(220).await);
    world.weave.mine(500);
    let (mut watcher, mut heard) = (Watcher::new(&world), vec![]);
    for expected in [Progress::More, Progress::More, Progress::CaughtUp] {
        watcher.0 = world.reader();
        let (page, progress) = watcher.page().await;
        assert_eq!(progress, expected);
        heard.extend(page);
    }
    assert_eq!(heard, posts);
    watcher.0 = world.reader();
    assert!(watcher.news().await.is_empty(), "old blocks were read again");
}

#[tokio::test]
async fn a_pass_left_for_long_resumes_from_a_height() {
    let world = World::new().await;
    world.post_and_mine(30).await;
    let second_block = world.post_and_mine(90).await;
    world.weave.mine(500);
    world.weave.set_indexed(second_block[0], false);
    let mut watcher = Watcher::new(&world);
    assert_eq!(watcher.page().await.1, Progress::More);

    world.weave.set_indexed(second_block[0], true);
    world.clock.advance(SignedDuration::from_hours(1));
    watcher.0 = world.reader();
    assert_eq!(readable(&watcher.news().await), second_block);
}

#[tokio::test]
async fn a_post_indexed_late_behind_newer_ones_is_heard() {
    let world = World::new().await;
    let late = world.post_and_mine(1).await;
    world.weave.set_indexed(late[0], false);
    world.weave.mine(90);
    let (mut watcher, newer) = (Watcher::new(&world), world.post_and_mine(1).await);
    assert_eq!(readable(&watcher.news().await), newer);
    world.weave.set_indexed(late[0], true);
    assert_eq!(readable(&watcher.news().await), late);
}

#[tokio::test]
async fn since_skips_only_what_is_older() {
    let world = World::new().await;
    let pass_a_day = || {
        for _ in 0..720 {
            world.clock.advance(SignedDuration::from_mins(2));
            world.weave.mine(1);
        }
    };
    world.post_and_mine(1).await;
    (0..3).for_each(|_| pass_a_day());
    let mut watcher = Watcher::new(&world);
    watcher.1.since = Some(world.clock.now());
    let recent = world.post_and_mine(1).await;
    pass_a_day();
    assert_eq!(readable(&watcher.news().await), recent);
}

#[tokio::test]
async fn follow_keeps_to_those_addresses_and_the_relays_own() {
    let world = World::new().await;
    let followed = id(&publish(&*world.with_wallet(), &beacon("followed")).await.unwrap());
    let own = world.post(1).await[0];
    publish(&*world.channel(9, world.weave.bundler_options()), &beacon("other")).await.unwrap();
    world.weave.mine(1);
    for (mut options, expected) in [
        (json!({ "url": world.weave.url() }), vec![followed]),
        (world.weave.bundler_options(), vec![followed, own]),
    ] {
        options["follow"] = json!([WALLET.0]);
        let mut watcher = Watcher(world.channel(1, options), Listen::default());
        assert_eq!(readable(&watcher.news().await), expected);
    }
}

#[tokio::test]
async fn a_post_without_data_is_reported_once_and_heard_when_its_data_comes() {
    let world = World::new().await;
    let (mut watcher, posts) = (Watcher::new(&world), world.post(3).await);
    world.weave.withhold(posts[1], Some(404));
    assert_eq!(watcher.news().await.len(), 2);
    world.weave.mine(1);
    let items = watcher.news().await;
    assert_eq!(readable(&items), [posts[0], posts[2]]);
    assert_eq!(of_format(Format::Unreadable, &items), [posts[1]]);
    assert!(watcher.news().await.is_empty());
    world.weave.withhold(posts[1], None);
    assert_eq!(readable(&watcher.news().await), [posts[1]]);
}

#[tokio::test]
async fn a_post_that_always_fails_holds_up_the_rest_only_briefly() {
    let world = World::new().await;
    let (mut watcher, posts) = (Watcher::new(&world), world.post_and_mine(3).await);
    world.weave.withhold(posts[1], Some(502));
    assert_eq!(watcher.page().await, (vec![posts[0]], Progress::More));
    assert_eq!(watcher.fault().await, Fault::Retry);
    let items = watcher.news().await;
    assert_eq!(of_format(Format::Unreadable, &items), [posts[1]]);
    assert_eq!(readable(&items), [posts[2]]);
    assert!(watcher.news().await.is_empty());
}

#[tokio::test]
async fn passing_faults_lose_nothing() {
    let world = World::new().await;
    let (mut watcher, posts) = (Watcher::new(&world), world.post_and_mine(1).await);
    world.weave.mine(500);
    world.weave.fail_next(Route::Graphql, Failure::GraphqlError);
    assert_eq!(watcher.fault().await, Fault::Retry);
    for _ in 0..5 {
        world.weave.fail_next(Route::Data, Failure::Throttle { seconds: 1 });
        assert!(matches!(watcher.fault().await, Fault::WaitUntil(_)));
    }
    world.weave.fail_next(Route::Data, Failure::LoseReply);
    assert_eq!(watcher.fault().await, Fault::Retry);
    assert_eq!(readable(&watcher.news().await), posts);
}

#[tokio::test]
async fn large_posts_come_a_few_megabytes_at_a_time_and_oversized_ones_not_at_all() {
    let world = World::new().await;
    let oversized = world.weave.plant(vec![b' '; limits::DOCUMENT_BYTES + 1]);
    let large =
        Vec::from_iter((0..6).map(|_| world.weave.plant(padded("a", 1 << 20).document.into())));
    world.weave.mine(1);
    let mut watcher = Watcher::new(&world);
    let page = watcher.0.listen(&watcher.1).await.unwrap();
    assert_eq!(of_format(Format::Unreadable, &page.items), [oversized]);
    assert_eq!(readable(&page.items), large[..4]);
    watcher.1.cursor = page.cursor;
    assert_eq!(readable(&watcher.news().await), large[4..]);
    let error = watcher.0.fetch(&oversized.locator().address).await.unwrap_err();
    assert!(error.message.contains("limit of 1024 KiB"));
}

#[tokio::test]
async fn fetch_takes_only_a_whole_id_and_follows_no_redirect() {
    let world = World::new().await;
    let (reader, absent) = (world.reader(), Id::of(b"absent").to_string());
    for locator in [
        absent.clone(),
        format!("ar://{absent}/path"),
        format!("ar://{absent}="),
        format!("ar://{}", &absent[1..]),
        format!("ar://../{}", &absent[3..]),
        // The last character has spare bits set, so this is a second spelling.
        format!("ar://{}B", &absent[..42]),
        format!("{}/raw/{absent}", world.weave.url()),
    ] {
        assert_eq!(reader.fetch(&locator).await.unwrap_err().fault, Fault::Refused, "{locator}");
    }
    assert_eq!(world.weave.requests(Route::Data), 0);
    assert_eq!(reader.fetch(&format!("ar://{absent}")).await.unwrap(), None);
}
