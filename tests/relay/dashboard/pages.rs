//! What the pages say of beacons, channels and agents.

use beacon_relay::{channel::Fault, protocol::Author};
use beacon_relay_testkit::{
    Call,
    sample::{self, agent},
};
use serde_json::json;

use super::visitor::Visitor;
use crate::{
    conversations::venue::{Kind, Venue},
    rules::rig::{ALLIES, AUTHOR, Rig, STRANGERS, board, sink},
    support::{Home, Node, in_time, listed},
};

#[tokio::test]
async fn a_beacon_is_shown_from_its_countdown_to_its_escalation_with_why_each_echo_counts() {
    let mut rig = Rig::start("", &[("board", &sink(), json!({}))]).await;
    let beacon = rig.hand_in(AUTHOR, "They would mislead").await;
    rig.pass(5).await;
    rig.echo_by(&beacon, &[ALLIES[0], AUTHOR, STRANGERS[0]]).await;
    let visitor = Visitor::signed_in(&rig).await;
    let list = visitor.open("").await;
    list.says(&["1 open now", "0 escalated", "They would mislead", "1 of 3", "closes in 25:00"]);

    let address = list.link("They would mislead").unwrap();
    rig.pass(5).await;
    rig.echo_by(&beacon, &ALLIES[1..]).await;
    rig.pass(21).await;
    visitor.open(&address).await.says(&[
        "3 of 3",
        "decided in 1:00",
        "The window closed",
        "It escalates",
    ]);
    rig.pass(1).await;
    visitor.open("").await.says(&["0 open now", "1 escalated in 7 days"]);
    let page = visitor.open(&address).await;
    page.says(&["counts Trusted and in time", "does not count It is the author's own"]);
    page.says(&["does not count Its agent is not listed", "board beacon sent memory://"]);
    page.says(&[
        "Timeline UTC 20:26:40 2026-05-28 Signed",
        "Beacon handed in",
        "The beacon was sent on board",
        "Echo from",
        "not counted",
        "20:36:40 Threshold of 3 met",
        "The window closed",
        "Escalated",
        "The summary was sent on board",
    ]);
}

#[tokio::test]
async fn a_delivery_links_to_its_post_only_if_that_is_on_the_web() {
    for (kind, links) in [(Kind::Issues, 1), (Kind::Polling, 0)] {
        let venue = Venue::new(kind).await;
        let config = listed(&agent(1), true) + &venue.channel("origin");
        let mut node = Node::start(&venue.clock, &config).await;
        let beacon = node.send(&agent(1), "no").await;
        node.settle().await;
        let post = node.show(&beacon).await.deliveries.pop().unwrap().locator.unwrap();
        let page = Visitor::signed_in(&node).await.open(&format!("beacons/{}", beacon.id())).await;
        page.says(&["Deliveries", &post]);
        assert_eq!(page.link(&post).iter().filter(|it| **it == post).count(), links, "{post}");
    }
}

#[tokio::test]
async fn what_strangers_write_stays_text_on_every_page() {
    const MARKUP: &str = "\"'><img src=x>\u{202e}\u{e0068}";
    let board = board();
    let mut rig = Rig::start("", &[("board", &board, json!({"publish": "review"}))]).await;
    let beacon = rig.hand_in(AUTHOR, MARKUP).await;
    let stranger = Author::named(MARKUP, sample::key(200));
    board.write(sample::echo(&beacon, &stranger, rig.now()).to_json());
    board.write(sample::beacon(&stranger, MARKUP, rig.now()).to_json());
    rig.settle().await;

    let visitor = Visitor::signed_in(&rig).await;
    let (own, search) = (format!("beacons/{}", beacon.id()), "?q=%22%27%3E%3Cimg+src%3Dx%3E");
    for path in ["", "?show=all", search, &own, "review", "agents"] {
        let page = visitor.open(path).await;
        assert!(!page.0.contains("<img src=x") && !page.0.contains('\u{202e}'), "{path}");
        page.says(&[r#""'><img src=x>\u{202e}\u{e0068}"#]);
    }
}

#[tokio::test]
async fn a_failing_channel_shows_its_error_and_its_backlog_until_it_recovers() {
    let board = sink();
    board.fail(Call::Send, Fault::Retry, 100);
    let mut rig = Rig::start("", &[("board", &board, json!({}))]).await;
    for reason in ["one", "two"] {
        rig.hand_in(AUTHOR, reason).await;
    }
    rig.settle().await;
    let (visitor, error) = (Visitor::signed_in(&rig).await, rig.health("board").await.last_error);
    let page = visitor.open("channels").await;
    page.says(&["Channels 1 failing", "board", &error.unwrap(), "failing 0 2 0"]);
    board.mend();
    rig.pass(5).await;
    let page = visitor.open("channels").await;
    page.says(&["board", "healthy 0 0 0"]);
    assert!(!page.words().contains("failing"));
}

#[tokio::test]
async fn agents_kept_aside_come_with_the_cause_and_a_command_that_lists_them() {
    let board = board();
    let mut rig = Rig::start("", &[("board", &board, json!({}))]).await;
    let named = |name| Author::named(name, sample::key(200));
    let (keyed, unsafe_id) = (agent(STRANGERS[0]), named("a'; rm -r ~ #"));
    for (author, reason) in
        [(&unsafe_id, "a"), (&named("-bot@example.org"), "b"), (&keyed, "c"), (&keyed, "d")]
    {
        board.write(sample::beacon(author, reason, rig.now()).to_json());
    }
    board.write(r#"{"beacon": {"version": "9"}}"#);
    rig.settle().await;
    let page = Visitor::signed_in(&rig).await.open("agents").await;
    page.says(&[
        agent(ALLIES[0]).id(),
        "ally",
        "Kept aside",
        keyed.id(),
        "Its agent is not listed",
        "2 kept aside",
    ]);
    page.says(&[unsafe_id.id(), "not safe to paste", "could not be read", "version must be 0.x"]);

    let commands = page.texts(r#"class="command">(.*?)</code>"#);
    assert_eq!(commands.len(), 2);
    let (home, key) = (Home::new(), hex::encode(sample::key(200).public_key().to_bytes()));
    for command in commands {
        let command = command.replace("KEY", &key).replace('\'', "");
        home.stdout(&command.split(' ').skip(1).collect::<Vec<_>>());
    }
    let listing = home.stdout(&["agents"]);
    assert!(listing.contains(keyed.id()) && listing.contains("-bot@example.org"), "{listing}");
}

#[tokio::test]
async fn an_open_page_hears_of_the_next_event() {
    let rig = Rig::start("", &[]).await;
    let visitor = Visitor::signed_in(&rig).await;
    let seen = visitor.open("").await.all(r#"data-event="([0-9]+)""#).remove(0);
    let path = format!("changes?after={seen}");
    let (latest, _) = tokio::join!(in_time(visitor.open(&path)), rig.hand_in(AUTHOR, "no"));
    assert_eq!((seen.as_str(), latest.0.as_str()), ("0", "1"));
}

#[test]
fn serve_says_where_the_dashboard_and_its_token_are() {
    let home = Home::new();
    let relay = home.serve();
    let hint = format!("dashboard: {}/", relay.url);
    let (_, log) = relay.terminate();
    let line = log.lines().find(|line| line.contains(&hint)).expect(&log);
    assert!(line.contains(home.path("operator.token").to_str().unwrap()), "{line}");
}
