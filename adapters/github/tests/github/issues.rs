//! What is particular to a repository.

use std::collections::HashSet;

use beacon_relay_channel::{Clock, Fault, Finding, Listen};
use beacon_relay_github_standin::{Kind, Repository};
use beacon_relay_testkit::{
    conformance::{catch_up, publish},
    sample,
};
use jiff::SignedDuration;
use serde_json::json;

use crate::rig::{Forum, REPO, Rig, failure, holding};

/// The requests that a new channel makes in an hour of watching 500 beacons, hearing everything.
async fn requests_in_an_hour(comments_a_poll: usize) -> usize {
    let rig = Rig::new(Forum::Issues).await;
    let open = |number: usize| rig.thread("origin", &rig.outgoing(&number.to_string()).document);
    let issues: Vec<_> = (0..500).map(open).collect();
    let owed = issues.iter().map(|issue| issue.address.clone()).collect();
    let (channel, mut request) = (rig.channel("ally"), Listen { owed, ..Listen::default() });
    let (end, mut heard) = (rig.clock.after(SignedDuration::from_hours(1)), HashSet::new());
    let mut commented = issues.iter().cycle();
    while rig.clock.now() < end {
        for issue in commented.by_ref().take(comments_a_poll) {
            rig.github.comment(issue, "person", "chatter");
        }
        let items = catch_up(&*channel, &mut request).await.unwrap();
        heard.extend(items.into_iter().map(|item| item.locator.address));
        rig.clock.advance(channel.describe().poll);
    }
    assert_eq!(heard.len(), 500 + 120 * comments_a_poll);
    let unchanged = rig.statuses_since(0).iter().filter(|status| **status == 304).count();
    println!(
        "{comments_a_poll} comments a poll: {} requests, {unchanged} of them 304",
        rig.github.request_count()
    );
    rig.github.request_count()
}

#[tokio::test]
async fn an_hour_of_watching_500_quiet_beacons_takes_under_300_requests() {
    assert!(requests_in_an_hour(0).await < 300);
}

#[tokio::test]
async fn an_hour_of_watching_500_busy_beacons_takes_under_300_requests() {
    assert!(requests_in_an_hour(15).await < 300);
}

#[tokio::test]
async fn an_edit_between_two_pages_hides_no_comment() {
    let rig = Rig::new(Forum::Issues).await;
    let issue = rig.thread("origin", "thread");
    let comment = |_| {
        rig.pass(10);
        rig.github.comment(&issue, "person", "chatter")
    };
    let comments: Vec<_> = (0..150).map(comment).collect();
    let first = rig.channel("ally").listen(&Listen::default()).await.unwrap();
    rig.github.edit(&comments[0], "now the last in the list");
    let rest = rig.news(&mut Listen { cursor: first.cursor, ..Listen::default() }).await;
    let heard: HashSet<_> = first.items.iter().chain(&rest).map(|it| &it.locator.address).collect();
    assert_eq!(heard.len(), 151);
}

#[tokio::test]
async fn closed_and_locked_issues_are_heard_and_pull_requests_are_not() {
    let rig = Rig::new(Forum::Issues).await;
    let (closed, locked) = (rig.thread("person", "closed"), rig.thread("person", "locked"));
    rig.github.open_pull_request(REPO, "person", "pull request");
    rig.thread("person", "");
    rig.github.close(&closed);
    rig.github.lock(&locked);
    let page = rig.channel("ally").listen(&Listen::default()).await.unwrap();
    assert_eq!(page.items.iter().map(|it| &it.bytes).collect::<Vec<_>>(), ["closed", "locked"]);
    assert_eq!(page.removed, [locked.address]);
}

#[tokio::test]
async fn locators_follow_the_repository_from_public_to_private() {
    let rig = Rig::new(Forum::Issues).await;
    let (channel, outgoing) = (rig.channel("origin"), rig.outgoing("private"));
    assert!(publish(&*channel, &rig.outgoing("public")).await.unwrap().public);
    rig.github.repository(REPO, Repository { private: true, ..Repository::default() });
    rig.pass(600);
    let sent = publish(&*channel, &outgoing).await.unwrap();
    assert!(!sent.public);
    rig.github.comment(&rig.github.post_at(&sent.address), "origin", "reply");
    assert_eq!(rig.find(&outgoing, None).await, Finding::Present(sent));
    let items = catch_up(&*channel, &mut Listen::default()).await.unwrap();
    assert_eq!(items.iter().map(|it| it.locator.public).collect::<Vec<_>>(), [false; 3]);
}

#[tokio::test]
async fn a_renamed_repository_keeps_working_under_the_same_addresses() {
    let rig = Rig::new(Forum::Issues).await;
    let (beacon, issue) = rig.published().await;
    rig.github.rename_repository(REPO, "origin/renamed");
    let echo = rig.echo(&beacon, 2, &issue);
    let sent = publish(&*rig.channel("ally"), &echo).await.unwrap();
    let items = rig.news(&mut Listen::default()).await;
    let [item] = holding(&items, &echo)[..] else { panic!("not one post") };
    assert_eq!((&item.locator, &item.parent), (&sent, &echo.parent));
    assert!(rig.channel("ally").check().await.unwrap().join("\n").contains("origin/renamed"));
}

#[tokio::test]
async fn no_reply_goes_to_a_repository_that_is_not_the_channels() {
    let rig = Rig::new(Forum::Issues).await;
    let (beacon, issue) = rig.published().await;
    let echo = rig.echo(&beacon, 2, &issue);
    rig.github.repository("origin/other", Repository::default());
    rig.github.transfer(&issue, "origin/other");
    assert_eq!(failure(&rig.channel("origin"), &echo).await.fault, Fault::Gone);
    let outgoing = sample::outgoing_beacon(&beacon);
    assert_eq!(rig.find(&outgoing, Some(&issue.address)).await, Finding::Removed);

    let moved =
        rig.channel_with(Some(&rig.github.token("origin")), json!({ "repo": "origin/other" }));
    assert_eq!(failure(&moved, &echo).await.fault, Fault::Refused);
    assert!(rig.github.posts().iter().all(|post| matches!(post.kind, Kind::Issue { .. })));
}

#[tokio::test]
async fn a_cursor_from_another_repository_hides_nothing() {
    let rig = Rig::new(Forum::Issues).await;
    rig.github.repository("origin/other", Repository::default());
    rig.github.open_issue("origin/other", "person", "older than the cursor");
    let mut request = rig.watching(&rig.thread("person", "thread")).await;
    let other = rig.channel_with(None, json!({ "repo": "origin/other" }));
    assert_eq!(catch_up(&*other, &mut request).await.unwrap().len(), 1);
}

#[tokio::test]
async fn the_label_is_put_on_and_check_says_when_github_would_drop_it() {
    let rig = Rig::new(Forum::Issues).await;
    for (login, kept) in [("origin", true), ("ally", false)] {
        let channel =
            rig.channel_with(Some(&rig.github.token(login)), json!({ "label": "beacon" }));
        let sent = publish(&*channel, &rig.outgoing(login)).await.unwrap();
        assert_eq!(rig.github.post_at(&sent.address).labels == ["beacon"], kept);
        assert_eq!(channel.check().await.unwrap().join("\n").contains("drop the `label`"), !kept);
    }
}

#[tokio::test]
async fn an_issue_that_takes_no_more_comments_refuses_the_reply() {
    let rig = Rig::new(Forum::Issues).await;
    let (beacon, issue) = rig.published().await;
    (0..2_500).for_each(|_| _ = rig.github.comment(&issue, "person", "chatter"));
    let error = failure(&rig.channel("ally"), &rig.echo(&beacon, 2, &issue)).await;
    assert_eq!(error.fault, Fault::Refused);
    assert!(error.message.contains("2500 comments"), "{error}");
}
