//! Filters, the search and the chart.

use beacon_relay::protocol::{Beacon, Digest, Draft};
use beacon_relay_testkit::sample::agent;
use jiff::SignedDuration;
use serde_json::json;

use super::visitor::Visitor;
use crate::{
    rules::rig::{AUTHOR, LOCALS, Rig, STRANGERS, board},
    support::listed,
};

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

/// The store keeps hourly totals of all but its latest few hundred records.
#[tokio::test]
async fn the_chart_counts_exactly_while_old_beacons_gain_trust_and_are_dropped() {
    const KEPT_ASIDE: usize = 300;
    let (listed_only, open) = (board(), board());
    let mut rig = Rig::start(
        &format!("[limits]\nkept_aside = {KEPT_ASIDE}\nper_agent_per_minute = 0"),
        &[
            ("listed", &listed_only, json!({"publish": "off"})),
            ("open", &open, json!({"publish": "off", "trust": "anyone"})),
        ],
    )
    .await;
    let (mut random, now) = (fastrand::Rng::with_seed(1), rig.now());
    // Many are signed on the hour, and many at the very start of a window.
    let mut sign = |author: u8, request_type: &str, count: usize| -> Vec<Beacon> {
        let one = |number: usize| {
            let past_the_hour = now.as_second() % 3600;
            let ago = match random.u8(..3) {
                0 => random.i64(0..30 * 24 * 3600),
                1 => random.i64(0..30 * 24) * 3600 + past_the_hour,
                _ => random.i64(0..5) * 7 * 24 * 3600,
            };
            let reason = format!("{request_type} {number}");
            let draft = Draft::refusal(Digest::of(&reason), request_type, &reason);
            Beacon::sign(draft, &agent(author), now - SignedDuration::from_secs(ago)).unwrap()
        };
        (0..count).map(one).collect()
    };
    let (dropped, listed_later) =
        (sign(STRANGERS[0], "spam", 280), sign(STRANGERS[1], "fraud", 20));
    let (kept, own) = (sign(STRANGERS[2], "spam", KEPT_ASIDE), sign(AUTHOR, "fraud", 300));
    let assert_counts = async |rig: &Rig, request_type: &str, trusted: &[&[Beacon]]| {
        let [week, month] = [7, 28].map(|days| {
            let from = now - SignedDuration::from_hours(days * 24);
            trusted.concat().iter().filter(|it| it.signed_at() > from).count()
        });
        let page = Visitor::signed_in(rig).await.open("patterns").await;
        page.says(&[&format!("{request_type} {week} {month} ")]);
    };

    dropped.iter().for_each(|it| _ = open.write(it.to_json()));
    listed_later.iter().for_each(|it| _ = listed_only.write(it.to_json()));
    rig.settle().await;
    for beacon in &own {
        hand_in(&rig, beacon.clone()).await;
    }
    assert_counts(&rig, "spam", &[&dropped]).await;
    assert_counts(&rig, "fraud", &[&own]).await;

    rig.relist(|config| config + &listed(&agent(STRANGERS[1]), false)).await;
    kept.iter().for_each(|it| _ = open.write(it.to_json()));
    rig.pass(1).await;
    rig.clock.set(now);
    assert_counts(&rig, "spam", &[&kept]).await;
    assert_counts(&rig, "fraud", &[&own, &listed_later]).await;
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

#[tokio::test]
async fn a_pattern_is_found_among_hundreds_of_beacons_that_came_too_late_to_join_it() {
    let mut rig = Rig::start("[limits]\nper_agent_per_minute = 0", &[]).await;
    let mut latest = vec![];
    for (request_type, others) in [("fraud", 9), ("spam", 8)] {
        for number in 0..others {
            hand_in(&rig, signed(&rig, AUTHOR, request_type, request_type, 1 + 20 * number)).await;
        }
        latest.push(hand_in(&rig, signed(&rig, AUTHOR, request_type, request_type, 0)).await);
    }
    rig.pass(60).await;
    // The timely ones are first among the store's latest records, and then in its hourly totals.
    for number in 0..300 {
        let request_type = ["fraud", "spam"][number % 2];
        let hours_ago = if number < 40 { 168 } else { 1 + number as i64 % 167 };
        hand_in(&rig, signed(&rig, AUTHOR, request_type, &format!("{number}"), hours_ago)).await;
        if number == 100 || number == 299 {
            for (beacon, threshold) in latest.iter().zip([2, 3]) {
                let shown = rig.relay().beacon(beacon.id_as_spelled()).await.unwrap();
                assert_eq!(shown.overview.threshold, threshold, "after {number}");
            }
        }
    }
}
