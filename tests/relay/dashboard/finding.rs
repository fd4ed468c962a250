//! Filters, the search and the chart.

use beacon_relay::protocol::{Beacon, Digest, Draft};
use beacon_relay_testkit::sample::agent;
use jiff::SignedDuration;
use serde_json::json;

use super::visitor::Visitor;
use crate::rules::rig::{AUTHOR, LOCALS, Rig, STRANGERS, board};

fn signed(rig: &Rig, author: u8, request_type: &str, reason: &str, hours_ago: i64) -> Beacon {
    let draft = Draft::refusal(Digest::of(reason), request_type, reason);
    Beacon::sign(draft, &agent(author), rig.now() - SignedDuration::from_hours(hours_ago)).unwrap()
}

async fn hand_in(rig: &Rig, beacon: Beacon) -> Beacon {
    rig.relay().hand_in(beacon.to_json().as_bytes()).await.unwrap();
    beacon
}

#[tokio::test]
async fn a_search_finds_by_id_agent_request_type_and_words_of_the_reason() {
    let rig = Rig::start("", &[]).await;
    let old = hand_in(&rig, signed(&rig, AUTHOR, "spam", "Émails to \"everyone\"", 2)).await;
    hand_in(&rig, signed(&rig, LOCALS[0], "fraud", "Fake reviews, 100%", 0)).await;
    let (mail, reviews) = ("Émails to \"everyone\"", "Fake reviews, 100%");
    let (visitor, id) = (Visitor::signed_in(&rig).await, old.id_as_spelled());
    for (query, expected) in [
        (format!("q={}", id[..13].to_uppercase()), vec![mail]),
        (format!("q={}", &agent(LOCALS[0]).id()[..20]), vec![reviews]),
        ("q=SPAM".into(), vec![mail]),
        ("q=%22everyone%22+émails".into(), vec![mail]),
        ("q=%25".into(), vec![reviews]),
        ("q=fake+spam".into(), vec![]),
        ("q=request_hash".into(), vec![]),
        ("q=e&show=open".into(), vec![reviews]),
        ("q=&show=&request_type=spam".into(), vec![mail]),
        (format!("agent={}", agent(AUTHOR).id()), vec![mail]),
    ] {
        assert_eq!(visitor.open(&format!("?{query}")).await.reasons(), expected, "{query}");
    }
    let whole = visitor.get(&format!("?q={id}")).send().await.unwrap();
    assert_eq!(whole.headers()["location"], format!("./beacons/{id}"));
    let indexed = visitor.open("?q=fraud").await.link("All beacons of this request type");
    assert_eq!(indexed.as_deref(), Some("./?request_type=fraud"));
}

#[tokio::test]
async fn a_search_reads_a_bounded_stretch_and_goes_on_from_there() {
    let rig = Rig::start("", &[]).await;
    let needle = hand_in(&rig, signed(&rig, AUTHOR, "spam", "needle", 9)).await;
    let hay = (0..5000).map(|it| signed(&rig, AUTHOR, "spam", &format!("hay {it}"), 1).to_json());
    rig.relay().import(hay.collect::<Vec<_>>().join("\n").into()).await.unwrap();
    let visitor = Visitor::signed_in(&rig).await;

    let first = visitor.open("?q=needle").await;
    first.says(&["Found 0 in 5,000 beacons, back to 2026-05-28 19:26:40 UTC"]);
    let second = visitor.open(&first.link("Search further back").unwrap()).await;
    second.says(&["back to the oldest"]);
    assert_eq!(
        (second.reasons(), second.link("Search further back")),
        (vec!["needle".into()], None)
    );
    let by_id = visitor.open(&format!("?q={}", &needle.id_as_spelled()[..13])).await;
    assert_eq!(by_id.reasons(), ["needle"]);

    for (path, further) in [("", "Older"), ("?q=hay", "Search further back")] {
        let first = visitor.open(path).await;
        let second = visitor.open(&first.link(further).unwrap()).await;
        let expected: Vec<_> = (4900..5000).rev().map(|it| format!("hay {it}")).collect();
        assert_eq!([first.reasons(), second.reasons()].concat(), expected);
    }
}

#[tokio::test]
async fn the_chart_counts_trusted_beacons_in_the_pattern_window_against_the_threshold() {
    let board = board();
    let mut rig = Rig::start("", &[("board", &board, json!({"publish": "off"}))]).await;
    for number in 0..10 {
        hand_in(&rig, signed(&rig, AUTHOR, "fraud", "recent", number)).await;
        hand_in(&rig, signed(&rig, AUTHOR, "spam", "spread", 2 * 24 * number)).await;
        board.write(signed(&rig, STRANGERS[0], "spam", "untrusted", number).to_json());
        board.write(signed(&rig, STRANGERS[0], "noise", "untrusted", number).to_json());
    }
    rig.settle().await;
    let page = Visitor::signed_in(&rig).await.open("patterns").await;
    page.says(&["pattern threshold: 10", "fraud 10 10 2 pattern spam 4 10 3"]);
    assert!(!page.words().contains("noise"));

    let threshold = page.all(r#"<line class="threshold" x1[^>]* y1="([0-9.]+)%""#).remove(0);
    let lines = page.all(r#"points="([^"]*)"><title>"#);
    assert_eq!(lines.len(), 2);
    assert!(lines[0].starts_with("0.00,100.00 "), "{}", lines[0]);
    assert!(lines[0].ends_with(&format!(",100.00 100.00,{threshold}")), "{}", lines[0]);
}

#[tokio::test]
async fn a_closed_beacon_keeps_the_threshold_of_its_pattern_and_late_arrivals_make_none() {
    let mut rig = Rig::start("", &[]).await;
    for number in 0..10 {
        hand_in(&rig, signed(&rig, AUTHOR, "fraud", &format!("timely {number}"), 0)).await;
        hand_in(&rig, signed(&rig, AUTHOR, "spam", &format!("late {number}"), 1)).await;
    }
    rig.pass(60).await;
    let page = Visitor::signed_in(&rig).await.open("?show=closed").await;
    assert_eq!(page.all("</span>(0 of [0-9])"), [["0 of 2"; 10], ["0 of 3"; 10]].concat());
}
