//! The channels stay below GitHub's limits and wait when told to.

use beacon_relay_channel::{Clock, Fault, Listen, Setup};
use beacon_relay_github_standin::{GitHub, On, Switch};
use beacon_relay_testkit::{TestClock, conformance::publish, sample};
use jiff::{SignedDuration, Timestamp};

use crate::rig::{BOTH, Channel, Forum, Rig, failure};

/// An issue channel and a gist channel of one relay, with one token.
fn sharing_a_token(rig: &Rig) -> [Channel; 2] {
    let token = rig.github.token("origin");
    let setup = |forum: Forum| {
        sample::setup(0, forum.options(&rig.github.url, Some(&token)), rig.clock.clone())
    };
    let pacers = setup(Forum::Issues).pacers;
    BOTH.map(|forum| forum.factory()(&Setup { pacers: pacers.clone(), ..setup(forum) }).unwrap())
}

fn last_request_at(rig: &Rig) -> Timestamp {
    rig.github.exchanges().last().unwrap().at
}

#[tokio::test]
async fn a_burst_over_two_channels_with_one_token_is_never_throttled() {
    let rig = Rig::new(Forum::Issues).await;
    let outgoing = rig.outgoing("burst");
    for channel in sharing_a_token(&rig).iter().cycle().take(520) {
        publish(&**channel, &outgoing).await.unwrap();
    }
    let writes: Vec<_> =
        rig.github.exchanges().into_iter().filter(|it| it.method == "POST").collect();
    assert_eq!(writes.len(), 520);
    assert!(writes.windows(2).all(|pair| pair[0].at < pair[1].at), "two writes in one second");
}

#[tokio::test]
async fn a_clock_that_steps_back_lengthens_no_pause() {
    let rig = Rig::new(Forum::Issues).await;
    let (channel, outgoing) = (rig.channel("origin"), rig.outgoing("again"));
    publish(&*channel, &outgoing).await.unwrap();
    rig.pass(-3_600);
    let soon = rig.clock.after(SignedDuration::from_mins(1));
    publish(&*channel, &outgoing).await.unwrap();
    assert!(last_request_at(&rig) < soon);
}

#[tokio::test]
async fn the_stand_in_throttles_a_burst_that_is_not_paced() {
    let rig = Rig::new(Forum::Gists).await;
    let outgoing = rig.outgoing("burst");
    for _ in 0..80 {
        publish(&*rig.channel("origin"), &outgoing).await.unwrap();
    }
    assert!(matches!(failure(&rig.channel("origin"), &outgoing).await.fault, Fault::WaitUntil(_)));
}

#[tokio::test]
async fn retry_after_holds_back_every_channel_with_that_token() {
    for status in [403, 429] {
        let rig = Rig::new(Forum::Issues).await;
        let [issues, gists] = sharing_a_token(&rig);
        rig.github.fail(On::Writes, 1, Switch::Throttle { status, retry_after: Some(90) });
        let deadline = rig.clock.after(SignedDuration::from_secs(90));
        assert_eq!(failure(&issues, &rig.outgoing("held")).await.fault, Fault::WaitUntil(deadline));
        let before = rig.github.request_count();
        gists.listen(&Listen::default()).await.unwrap();
        assert_eq!(rig.github.exchanges()[before].at, deadline);
        assert!(rig.github.posts().is_empty());
    }
}

#[tokio::test]
async fn a_pause_of_unstated_length_grows_from_a_minute_until_a_post_succeeds() {
    let rig = Rig::new(Forum::Issues).await;
    let (channel, outgoing) = (rig.channel("origin"), rig.outgoing("held"));
    for minutes in [&[1, 2, 4][..], &[1]] {
        for minutes in minutes {
            rig.github.fail(On::Writes, 1, Switch::Throttle { status: 403, retry_after: None });
            let fault = failure(&channel, &outgoing).await.fault;
            assert_eq!(
                fault,
                Fault::WaitUntil(rig.clock.after(SignedDuration::from_mins(*minutes)))
            );
            channel.listen(&Listen::default()).await.unwrap();
        }
        publish(&*channel, &outgoing).await.unwrap();
    }
}

#[tokio::test]
async fn after_the_last_request_of_the_quota_none_is_made_until_the_reset() {
    let rig = Rig::new(Forum::Issues).await;
    rig.github.leave_quota("ally", 1);
    let reset = rig.clock.after(SignedDuration::from_hours(1));
    rig.news(&mut Listen::default()).await;
    assert_eq!((rig.statuses_since(0), last_request_at(&rig)), (vec![200, 200], reset));
}

#[tokio::test]
async fn a_spent_quota_is_waited_out_by_githubs_clock_however_wrong_the_relays() {
    let (clock, githubs) = (TestClock::skipping(), TestClock::manual());
    let rig = Rig::on(GitHub::start(githubs.clone()).await, Forum::Gists, clock);
    rig.github.leave_quota("origin", 0);
    githubs.advance(SignedDuration::from_mins(40));
    rig.pass(86_400);
    let fault = failure(&rig.channel("origin"), &rig.outgoing("held")).await.fault;
    assert_eq!(fault, Fault::WaitUntil(rig.clock.after(SignedDuration::from_mins(20))));
}
