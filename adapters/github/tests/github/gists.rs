//! What is particular to gists.

use beacon_relay_channel::{Clock, Fault, Finding, Format, Listen, Outgoing, Progress};
use beacon_relay_github_standin::{Kind, On, Switch};
use beacon_relay_testkit::{
    conformance::{catch_up, publish},
    sample,
};
use jiff::SignedDuration;
use serde_json::json;

use crate::rig::{Forum, Rig, failure, holding};

#[tokio::test]
async fn a_gist_is_secret_by_default_and_apart_from_the_accounts_public_channel() {
    let rig = Rig::new(Forum::Gists).await;
    let options = json!({ "url": rig.github.url, "token": rig.github.token("origin") });
    let secret = rig.forum.factory()(&sample::setup(0, options, rig.clock.clone())).unwrap();
    let beacon = rig.beacon("secret");
    let outgoing = sample::outgoing_beacon(&beacon);
    let sent = publish(&*secret, &outgoing).await.unwrap();
    let gist = rig.github.post_at(&sent.address);
    assert_eq!((gist.kind, sent.public), (Kind::Gist { public: false }, false));
    assert_eq!(gist.files[&outgoing.file_name()], outgoing.document);
    assert!(!publish(&*rig.channel("ally"), &rig.echo(&beacon, 2, &gist)).await.unwrap().public);

    let items = catch_up(&*secret, &mut Listen::default()).await.unwrap();
    assert_eq!(items.iter().map(|it| it.locator.public).collect::<Vec<_>>(), [false; 2]);
    assert!(catch_up(&*rig.channel("origin"), &mut Listen::default()).await.unwrap().is_empty());
    assert_eq!(rig.find(&outgoing, None).await, Finding::Absent);
}

#[tokio::test]
async fn an_echo_in_a_gist_is_heard_from_followed_accounts_only() {
    let rig = Rig::new(Forum::Gists).await;
    let (beacon, gist) = rig.published().await;
    let (followed, stranger) = (rig.echo(&beacon, 2, &gist), rig.echo(&beacon, 3, &gist));
    rig.thread("friend", &followed.document);
    rig.thread("stranger", &stranger.document);
    let channel = rig.channel_with(None, json!({ "follow": ["misspelt", "friend"] }));
    let items = catch_up(&*channel, &mut Listen::default()).await.unwrap();
    assert_eq!((items.len(), holding(&items, &followed).len()), (1, 1));
    assert!(channel.check().await.unwrap_err().message.contains("no account misspelt"));
}

#[tokio::test]
async fn open_windows_come_first_and_each_is_looked_at_before_catching_up() {
    let rig = Rig::new(Forum::Gists).await;
    let gists: Vec<_> = (0..30).map(|_| rig.thread("stranger", "beacon")).collect();
    let mut request = rig.watching(&gists[0]).await;
    request.owed = gists[1..].iter().rev().map(|gist| gist.address.clone()).collect();
    let (channel, before) = (rig.channel("ally"), rig.github.request_count());
    let first = channel.listen(&request).await.unwrap();
    assert_eq!(first.progress, Progress::More);
    request.cursor = first.cursor;
    request.owed.push(gists[0].address.clone());
    catch_up(&*channel, &mut request).await.unwrap();

    let exchanges = rig.github.exchanges().split_off(before);
    assert_eq!(exchanges.len(), 32, "30 gists and two lists");
    for (exchange, address) in exchanges.iter().zip(&request.owed) {
        assert!(exchange.path.contains(address.rsplit('/').next().unwrap()), "{}", exchange.path);
    }
}

#[tokio::test]
async fn watching_500_gists_stays_within_its_share_of_the_quota() {
    let rig = Rig::new(Forum::Gists).await;
    let owed = (0..500).map(|_| rig.thread("stranger", "beacon").address).collect();
    let (channel, mut request) = (rig.channel("ally"), Listen { owed, ..Listen::default() });
    let end = rig.clock.after(SignedDuration::from_mins(20));
    while rig.clock.now() < end {
        catch_up(&*channel, &mut request).await.unwrap();
        rig.clock.advance(channel.describe().poll);
    }
    let in_time = rig.github.exchanges().iter().filter(|exchange| exchange.at < end).count();
    assert!((900..=1_000).contains(&in_time), "{in_time}");
}

#[tokio::test]
async fn a_gist_is_read_once_though_the_lists_overlap() {
    let rig = Rig::new(Forum::Gists).await;
    let (mut request, mut heard) = (Listen::default(), 0);
    rig.thread("origin", "beacon");
    for _ in 0..5 {
        rig.pass(20);
        heard += rig.news(&mut request).await.len();
    }
    assert_eq!(heard, 1);
}

#[tokio::test]
async fn a_watched_gist_that_is_deleted_is_reported() {
    let rig = Rig::new(Forum::Gists).await;
    let (_, gist) = rig.published().await;
    let request = rig.watching(&gist).await;
    rig.github.delete(&gist);
    let page = rig.channel("ally").listen(&request).await.unwrap();
    assert_eq!((page.removed, page.progress), (vec![gist.address], Progress::CaughtUp));
}

#[tokio::test]
async fn a_huge_gist_is_neither_written_nor_read_and_spoils_no_other() {
    let rig = Rig::new(Forum::Gists).await;
    let huge = Outgoing {
        document: format!(r#"{{"evidence":"{}"}}"#, "x".repeat(3 << 20)),
        ..rig.outgoing("huge")
    };
    assert_eq!(failure(&rig.channel("origin"), &huge).await.fault, Fault::Refused);
    rig.thread("origin", &huge.document);
    rig.thread("origin", "small");
    let items = rig.news(&mut Listen::default()).await;
    let formats: Vec<_> = items.iter().map(|item| item.format).collect();
    assert_eq!(formats, [Format::Unreadable, Format::Prose]);
}

#[tokio::test]
async fn a_file_that_github_cuts_off_is_heard_as_far_as_it_goes_and_reported() {
    let rig = Rig::new(Forum::Gists).await;
    rig.thread("origin", &"x".repeat(3 << 19));
    let items = rig.news(&mut Listen::default()).await;
    let formats: Vec<_> = items.iter().map(|item| item.format).collect();
    assert_eq!(formats, [Format::Prose, Format::Unreadable]);
}

#[tokio::test]
async fn a_failing_gist_holds_up_no_other_and_is_heard_when_it_recovers() {
    let rig = Rig::new(Forum::Gists).await;
    let owed = ["failing", "sound"].map(|text| rig.thread("stranger", text).address);
    let mut request = Listen { owed: owed.into(), ..Listen::default() };
    rig.github.fail(On::Reads, 2, Switch::Unavailable(502));
    let outage = rig.channel("ally").listen(&request).await;
    assert_eq!(outage.unwrap_err().fault, Fault::Retry);

    for switch in [Switch::Unavailable(502), Switch::Pass, Switch::Unavailable(502)] {
        rig.github.fail(On::Reads, 1, switch);
    }
    let items = rig.news(&mut request).await;
    assert_eq!((items[0].format, &items[1].bytes[..]), (Format::Unreadable, &b"sound"[..]));
    request.owed.clear();
    assert_eq!(rig.news(&mut request).await[0].bytes, "failing");
    assert!(rig.news(&mut request).await.is_empty());
}

#[tokio::test]
async fn the_most_urgent_windows_echo_is_heard_before_other_gists_are_asked() {
    let rig = Rig::new(Forum::Gists).await;
    let (beacon, urgent) = rig.published().await;
    let echo = rig.echo(&beacon, 2, &urgent);
    rig.github.comment(&urgent, "two", &echo.document);
    let owed = vec![urgent.address, rig.thread("stranger", "later").address];
    let items = rig.news(&mut Listen { owed, ..Listen::default() }).await;
    assert_eq!(holding(&items[..2], &echo).len(), 1);
}

#[tokio::test]
async fn a_window_gets_its_last_look_after_a_downtime_that_began_in_mid_round() {
    let rig = Rig::new(Forum::Gists).await;
    let (beacon, gist) = rig.published().await;
    let mut request = rig.watching(&gist).await;
    rig.github.comment(&gist, "person", "chatter");
    let interrupted = rig.channel("ally").listen(&request).await.unwrap();
    assert_eq!(interrupted.progress, Progress::More);
    request.cursor = interrupted.cursor;
    let echo = rig.echo(&beacon, 2, &gist);
    rig.github.comment(&gist, "two", &echo.document);
    rig.pass(7_200);
    assert_eq!(holding(&rig.news(&mut request).await, &echo).len(), 1);
}
