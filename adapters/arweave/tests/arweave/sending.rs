use beacon_relay_arweave_standin::{Failure, ONE_AR, Route, State};
use beacon_relay_channel::{Attempt, Clock, Fault, Finding};
use beacon_relay_protocol::limits;
use beacon_relay_testkit::{conformance::publish, sample};
use jiff::SignedDuration;

use crate::world::{Channel, Delivery, WALLET, World, beacon, id, padded};

impl World {
    async fn delivery(&self, channel: Channel) -> Delivery {
        Delivery::prepare(channel, beacon("a reason"), &*self.clock).await
    }
}

/// A prepared delivery for a wallet and one for a bundler, each in a world of its own.
async fn both_ways() -> Vec<(Delivery, World)> {
    let mut ways = vec![];
    for channel in [World::with_wallet, World::with_bundler] {
        let world = World::new().await;
        ways.push((world.delivery(channel(&world)).await, world));
    }
    ways
}

#[tokio::test]
async fn a_dropped_upload_is_never_present_and_goes_again_under_the_same_id() {
    for (mut delivery, world) in both_ways().await {
        let sent = delivery.send().await.unwrap();
        assert!(sent.public);
        assert_eq!(delivery.find().await, Finding::Pending(sent.clone()));

        world.weave.drop_pending();
        world.weave.mine(1);
        // A transaction's status is 410 the first time, and 404 the second.
        assert_eq!(delivery.find().await, Finding::Absent);
        assert_eq!(delivery.find().await, Finding::Absent);

        assert_eq!(delivery.send().await.unwrap(), sent);
        assert_eq!(delivery.find().await, Finding::Pending(sent.clone()));
        world.weave.mine(1);
        assert_eq!(delivery.find().await, Finding::Present(sent));
        assert_eq!(world.weave.uploads().len(), 1);
    }
}

#[tokio::test]
async fn a_transaction_expires_only_after_the_last_block_that_could_take_it() {
    let world = World::new().await;
    let mut delivery = world.delivery(world.with_wallet()).await;
    while delivery.send().await.is_ok() {
        world.weave.drop_pending();
        world.weave.mine(1);
        assert_eq!(delivery.find().await, Finding::Absent);
    }
    assert_eq!(delivery.send().await.unwrap_err().fault, Fault::Unknown);
    world.weave.mine(20);
    assert_eq!(delivery.find().await, Finding::Expired);

    let mut second = Delivery::prepare(delivery.channel, delivery.outgoing, &*world.clock).await;
    assert_eq!(second.find().await, Finding::Absent);
    let again = second.send().await.unwrap();
    world.weave.mine(1);
    let uploads = world.weave.uploads();
    assert_eq!((uploads[0].state, uploads[1].id), (State::Dropped, id(&again)));
    assert_eq!(world.weave.balance(WALLET.0), ONE_AR - second.prepared.cost);
}

#[tokio::test]
async fn a_transaction_left_pending_past_its_anchor_has_expired() {
    let world = World::new().await;
    let mut delivery = world.delivery(world.with_wallet()).await;
    delivery.send().await.unwrap();
    world.weave.expire_anchors();
    assert_eq!(delivery.find().await, Finding::Expired);
}

#[tokio::test]
async fn a_mined_transaction_has_not_expired_whatever_its_status_says() {
    let world = World::new().await;
    let mut delivery = world.delivery(world.with_wallet()).await;
    let sent = delivery.send().await.unwrap();
    world.weave.mine(100);
    world.weave.fail_next(Route::Status, Failure::Status(404));
    assert_eq!(delivery.find().await, Finding::Present(sent));
}

#[tokio::test]
async fn a_failed_look_is_an_error_and_no_finding() {
    for (route, failure) in [
        (Route::Status, Failure::Status(502)),
        (Route::Status, Failure::Status(200)),
        (Route::Graphql, Failure::GraphqlError),
    ] {
        for (delivery, world) in both_ways().await {
            world.weave.expire_anchors();
            world.weave.fail_next(route, failure);
            let found = delivery.channel.find(&delivery.outgoing, &delivery.attempt()).await;
            assert_eq!(found.unwrap_err().fault, Fault::Retry);
        }
    }
}

#[tokio::test]
async fn after_a_lost_reply_the_post_is_found_and_repeating_it_adds_nothing() {
    for (mut delivery, world) in both_ways().await {
        world.weave.fail_next(Route::Upload, Failure::LoseReply);
        assert_eq!(delivery.send().await.unwrap_err().fault, Fault::Unknown);
        let post = world.weave.uploads()[0].id.locator();
        assert_eq!(delivery.find().await, Finding::Pending(post.clone()));
        assert_eq!(delivery.send().await.unwrap(), post);
        world.weave.mine(1);
        assert_eq!(delivery.send().await.unwrap(), post);
        assert_eq!(world.weave.uploads().len(), 1);
    }
}

#[tokio::test]
async fn without_its_stored_bytes_a_relay_finds_its_own_copy_and_no_other() {
    for (mut delivery, world) in both_ways().await {
        let stranger = world.channel(9, world.weave.bundler_options());
        publish(&*stranger, &delivery.outgoing).await.unwrap();
        let (channel, outgoing) = (delivery.channel.clone(), delivery.outgoing.clone());
        let restored = Attempt { bytes: None, ..delivery.attempt() };
        let find = async || channel.find(&outgoing, &restored).await.unwrap();
        assert_eq!(find().await, Finding::Absent);
        let sent = delivery.send().await.unwrap();
        assert_eq!(find().await, Finding::Pending(sent.clone()));
        world.weave.mine(1);
        assert_eq!(find().await, Finding::Present(sent));
    }
}

#[tokio::test]
async fn an_empty_wallet_is_unfunded_until_it_is_filled() {
    let world = World::new().await;
    let mut delivery = world.delivery(world.with_wallet()).await;
    world.weave.set_balance(WALLET.0, delivery.prepared.cost - 1);
    let error = delivery.send().await.unwrap_err();
    assert_eq!(error.fault, Fault::Unfunded);
    assert!(error.message.contains(&WALLET.0.to_string()));
    world.weave.set_balance(WALLET.0, delivery.prepared.cost);
    delivery.send().await.unwrap();
}

#[tokio::test]
async fn a_risen_price_does_not_fail_the_document() {
    let world = World::new().await;
    world.weave.set_price_per_byte(7);
    let mut delivery = world.delivery(world.with_wallet()).await;
    assert_eq!(delivery.prepared.cost, 7 * delivery.outgoing.document.len() as u64);
    world.weave.set_price_per_byte(8);
    assert_eq!(delivery.send().await.unwrap_err().fault, Fault::Unknown);
}

#[tokio::test]
async fn a_bundlers_answers_are_told_apart() {
    let world = World::new().await;
    let mut delivery = world.delivery(world.with_bundler()).await;
    for (status, fault) in
        [(200, Fault::Unknown), (400, Fault::Refused), (403, Fault::Misconfigured)]
    {
        world.weave.fail_next(Route::Upload, Failure::Status(status));
        assert_eq!(delivery.send().await.unwrap_err().fault, fault);
    }
    world.weave.set_free_allowance(0);
    assert_eq!(delivery.send().await.unwrap_err().fault, Fault::Unfunded);

    world.weave.fail_next(Route::Upload, Failure::Status(202));
    delivery.send().await.unwrap();
    assert_eq!(delivery.find().await, Finding::Absent);
}

#[tokio::test]
async fn an_item_that_the_gateway_does_not_index_is_present_once_final() {
    let world = World::new().await;
    let mut delivery = world.delivery(world.with_bundler()).await;
    let sent = delivery.send().await.unwrap();
    world.weave.set_indexed(id(&sent), false);
    world.weave.mine(1);
    assert_eq!(delivery.find().await, Finding::Pending(sent.clone()));
    world.weave.mine(18);
    assert_eq!(delivery.find().await, Finding::Present(sent));
}

#[tokio::test]
async fn a_429_holds_every_request_for_the_time_asked_or_half_a_minute() {
    for (failure, seconds) in [(Failure::Throttle { seconds: 7 }, 7), (Failure::Status(429), 30)] {
        for (mut delivery, world) in both_ways().await {
            let deadline = world.clock.after(SignedDuration::from_secs(seconds));
            world.weave.fail_next(Route::Upload, failure);
            assert_eq!(delivery.send().await.unwrap_err().fault, Fault::WaitUntil(deadline));
            delivery.send().await.unwrap();
            assert_eq!(world.clock.now(), deadline);
        }
    }
}

#[tokio::test]
async fn stored_bytes_outlive_a_change_of_payer() {
    let world = World::new().await;
    let transaction = world.delivery(world.with_wallet()).await;
    transaction.through(world.with_bundler()).send().await.unwrap();

    let mut item = world.delivery(world.with_bundler()).await;
    let mut unsent = item.clone().through(world.with_wallet());
    assert_eq!(unsent.send().await.unwrap_err().fault, Fault::Unknown);
    assert_eq!(unsent.find().await, Finding::Expired);

    let sent = item.send().await.unwrap();
    let accepted = item.through(world.with_wallet());
    assert_eq!(accepted.find().await, Finding::Pending(sent));
    world.clock.advance(SignedDuration::from_hours(8));
    assert_eq!(accepted.find().await, Finding::Expired);
}

#[tokio::test]
async fn a_beacon_and_its_echo_share_a_tag() {
    let world = World::new().await;
    let beacon = sample::beacon(&sample::agent(1), "a reason", world.clock.now());
    let echo = sample::echo(&beacon, &sample::agent(2), world.clock.now());
    publish(&*world.with_wallet(), &sample::outgoing_beacon(&beacon)).await.unwrap();
    publish(&*world.with_bundler(), &sample::outgoing_echo(&beacon, &echo, None)).await.unwrap();
    let uploads = world.weave.uploads();
    let values = |name| Vec::from_iter(uploads.iter().map(|upload| upload.tag(name).unwrap()));
    assert_eq!(values("App-Name"), ["Refusal-Beacon"; 2]);
    assert_eq!(values("Beacon-Id"), [beacon.id_as_spelled(); 2]);
    assert_eq!(values("Document-Kind"), ["beacon", "echo"]);
}

#[tokio::test]
async fn a_document_too_large_to_read_back_is_not_paid_for() {
    let world = World::new().await;
    let prepared = world.with_wallet().prepare(&padded("a", limits::DOCUMENT_BYTES + 1)).await;
    assert_eq!(prepared.unwrap_err().fault, Fault::Refused);
}
