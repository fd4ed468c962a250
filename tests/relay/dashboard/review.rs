//! The review queue.

use beacon_relay::client::api::DeliveryState::{Declined, Held, Sent};
use beacon_relay_testkit::{Call, sample::agent};
use serde_json::json;

use super::visitor::Visitor;
use crate::{
    conversations::venue::{Kind, Venue},
    rules::rig::{AUTHOR, LOCALS, Rig, sink},
    support::{Node, listed},
};

#[tokio::test]
async fn what_is_shown_is_what_github_and_discord_are_then_sent() {
    for kind in [Kind::Issues, Kind::Gists, Kind::Polling] {
        let venue = Venue::new(kind).await;
        let (author, echoer) = (agent(1), agent(2));
        let channel = venue.channel("origin").replace("\"auto\"", "\"review\"");
        let config = listed(&author, true) + &listed(&echoer, true) + &channel;
        let mut node = Node::start(&venue.clock, &config).await;
        // Too long for a message on Discord, which then takes an attachment.
        let reason = format!("@everyone <b>&amp; ``` {}", "拒否".repeat(200));
        node.echo(&node.send(&author, &reason).await, &echoer).await;
        node.settle().await;

        let visitor = Visitor::signed_in(&node).await;
        let page = visitor.open("review").await;
        let names = page.texts("<figcaption>(.*?)</figcaption>");
        let parts: Vec<_> =
            names.into_iter().zip(page.texts("(?s)<pre[^>]*>(.*?)</pre>")).collect();
        assert_eq!(venue.writes(), 0);
        visitor.press(&page, &format!("Approve for {}", venue.name())).await;
        node.settle().await;

        let posts = venue.texts();
        assert_eq!(posts.len(), 2, "{kind:?}");
        for (document, post) in ["Beacon", "Echo"].into_iter().zip(posts) {
            let is_text = |name: &str| {
                [".md", ".json", "body", "message"].iter().any(|it| name.ends_with(it))
            };
            let shown =
                parts.iter().filter(|(name, _)| name.starts_with(document) && is_text(name));
            let unshown = shown.fold(post, |post, (name, text)| {
                assert!(post.contains(text), "{kind:?} {name}: {text}\nis not in\n{post}");
                post.replacen(text, "", 1)
            });
            assert_eq!(unshown.trim(), "", "{kind:?}");
        }
    }
}

#[tokio::test]
async fn each_channel_is_decided_by_itself_and_looking_prepares_and_spends_nothing() {
    let (paid, forum) = (sink().priced(5), sink());
    let review = json!({"publish": "review"});
    let mut rig =
        Rig::start("", &[("paid", &paid, review.clone()), ("forum", &forum, review)]).await;
    let beacon = rig.hand_in(AUTHOR, "They would mislead").await;
    rig.pass(10).await;
    let visitor = Visitor::signed_in(&rig).await;
    let page = visitor.open("review").await;
    page.says(&["They would mislead", "closes in 20:00", "To forum", &beacon.to_json(), "To paid"]);
    assert_eq!((paid.calls(Call::Prepare), paid.calls(Call::Send)), (0, 0));

    let page = visitor.press(&page, "Reject for paid").await;
    page.says(&["Rejected.", "To forum"]);
    assert_eq!(rig.states(&beacon, "forum").await, [Held]);
    visitor.press(&page, "Approve for forum").await.says(&["Approved.", "Nothing is held"]);
    rig.settle().await;
    assert_eq!(rig.states(&beacon, "paid").await, [Declined]);
    assert_eq!(rig.states(&beacon, "forum").await, [Sent]);
    assert_eq!((paid.sent().len(), &forum.sent()[0].text), (0, &beacon.to_json()));
}

#[tokio::test]
async fn a_decision_covers_nothing_that_came_after_the_page_was_shown() {
    let review = json!({"publish": "review"});
    let (one, two) = (sink(), sink());
    let mut rig = Rig::start("", &[("one", &one, review.clone()), ("two", &two, review)]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    let visitor = Visitor::signed_in(&rig).await;
    let before = visitor.open("review").await;
    rig.echo_by(&beacon, &LOCALS[..1]).await;

    let after = visitor.press(&before, "Approve for all of these").await;
    after.says(&["Nothing was decided", "Beacon: document", "Echo: document"]);
    rig.settle().await;
    assert_eq!((one.sent().len(), two.sent().len()), (0, 0));
    visitor.press(&after, "Approve for all of these").await.says(&["Approved."]);
    rig.settle().await;
    assert_eq!((one.sent().len(), two.sent().len()), (2, 2));
}

#[tokio::test]
async fn the_nearest_deadline_comes_first_and_closed_windows_last_over_several_pages() {
    let mut rig = Rig::start("", &[("board", &sink(), json!({"publish": "review"}))]).await;
    for minute in 0..12 {
        rig.hand_in(AUTHOR, &minute.to_string()).await;
        rig.pass(1).await;
    }
    rig.pass(21).await;
    let visitor = Visitor::signed_in(&rig).await;
    let first = visitor.open("review").await;
    first.says(&["Review 12 waiting"]);
    assert_eq!(first.reasons(), ["2", "3", "4", "5", "6", "7", "8", "9", "10", "11"]);
    let second = visitor.open(&first.link("Next").unwrap()).await;
    assert_eq!((second.reasons(), second.link("Next")), (vec!["1".into(), "0".into()], None));
}

#[tokio::test]
async fn a_beacon_that_quotes_a_token_says_why_it_is_held() {
    let rig = Rig::start("", &[]).await;
    rig.hand_in(AUTHOR, &format!("It held brt_{}", "0123abcd".repeat(8))).await;
    let page = Visitor::signed_in(&rig).await.open("review").await;
    page.says(&["To feed", "held because it looks like it holds a credential"]);
}
