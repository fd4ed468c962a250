//! `export` and `import`.

use beacon_relay::{
    Role,
    channel::Clock,
    client::api::FeedQuery,
    protocol::{Beacon, Digest, Draft},
};
use beacon_relay_testkit::{
    TestClock, Webhook,
    sample::{self, AWKWARD_REASON, agent},
};
use jiff::SignedDuration;
use serde_json::{Value, json};

use super::fixtures::{fill, folder, mirror_args, old_beacons, three_echoes};
use crate::support::{Home, Node, documents_in, listed};

fn agents() -> String {
    (1..=4).map(|number| listed(&agent(number), true)).collect()
}

/// A relay with an escalated beacon, one whose echoes came too late, and a stranger's.
async fn lived_in() -> (Node, [Beacon; 3]) {
    let clock = TestClock::manual();
    let rules = "[escalation]\nwindow = \"10m\"\n";
    let config = [rules.into(), agents(), folder("drop", "drop", "off")].concat();
    let mut node = Node::start(&clock, &config).await;
    let escalated = node.send(&agent(1), AWKWARD_REASON).await;
    clock.advance(SignedDuration::from_mins(1));
    let late = node.send(&agent(1), "Late.").await;
    let backdated = three_echoes(&late, clock.now());
    fill(&node.path("drop"), three_echoes(&escalated, clock.now()).map(|it| it.to_json()));
    node.settle().await;
    clock.advance(SignedDuration::from_hours(1));
    let draft = Draft::refusal(Digest::of("x"), "spam", "A stranger's.");
    let strangers = Beacon::sign(draft, &agent(9), clock.now()).unwrap();
    fill(&node.path("drop"), backdated.iter().map(|it| it.to_json()).chain([strangers.to_json()]));
    node.settle().await;
    clock.advance(SignedDuration::from_hours(1));
    (node, [escalated, late, strangers])
}

fn export(node: &Node, args: &[&str]) -> String {
    let data_dir = ["export", "--data-dir", node.data_dir.path().to_str().unwrap()];
    Home::new().stdout(&[&data_dir[..], args].concat())
}

fn parsed(export: &str) -> Vec<Value> {
    export.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_import_gives_the_same_records_and_states_and_tells_nobody() {
    let ((node, beacons), contact) = (lived_in().await, Webhook::start().await);
    let original = export(&node, &[]);
    let states: Vec<_> = parsed(&original).iter().map(|it| it["relay"]["state"].clone()).collect();
    assert_eq!(
        (states.len(), &states[..3]),
        (9, &["escalated", "closed", "closed"].map(Value::from)[..])
    );
    for runs_meanwhile in [false, true] {
        let tables = format!(
            "[contact]\nurl = \"{}\"\n[[mirrors]]\nfrom = [\"relay\"]\nto = [\"out\"]\ncopy = \"all\"\n",
            contact.url
        );
        let home = Home::with_config(&[tables, agents(), folder("out", "out", "auto")].concat());
        fill(&home.path("out"), []);
        home.write("lines", &original);
        let relay = runs_meanwhile.then(|| home.serve());
        assert_eq!(home.json(&["import", "lines"])["imported"], 9);
        assert_eq!(home.json(&["import", "lines"])["duplicates"], 9);
        assert_eq!(parsed(&home.stdout(&["export"])), parsed(&original));
        assert_eq!(home.json(&["audit"])["ok"], true);

        let relay = relay.unwrap_or_else(|| home.serve());
        let client = relay.client(Role::Agent);
        for beacon in &beacons {
            let here = client.beacon(beacon.id_as_spelled()).await.unwrap();
            let there = node.show(beacon).await;
            assert!(here.deliveries.is_empty() && here.notices.is_empty());
            assert_eq!(json!([here.overview, here.echoes]), json!([there.overview, there.echoes]));
        }
        assert!(client.feed(&FeedQuery::default()).await.unwrap().items.is_empty());
        home.write("evidence", home.stdout(&["evidence", beacons[0].id_as_spelled()]));
        assert_eq!(home.json(&["verify", "evidence"])["valid"], true);
        assert!(documents_in(&home.path("out")).is_empty() && contact.bodies().is_empty());
    }
}

#[tokio::test]
async fn filters_choose_beacons_and_their_echoes_come_along() {
    let (node, beacons) = lived_in().await;
    let (stranger, second) = (agent(9), beacons[1].signed_at().to_string());
    let cases: [(&[&str], &[usize]); 6] = [
        (&["--state", "escalated"], &[0, 0, 0, 0]),
        (&["--agent", stranger.id()], &[2]),
        (&["--request-type", "spam"], &[2]),
        (&["--until", &second], &[0, 0, 0, 0]),
        (&["--since", &second], &[1, 2, 1, 1, 1]),
        (&["--since", &second, "--state", "escalated"], &[]),
    ];
    for (filter, expected) in cases {
        let id = |line: &Value| line.get("beacon_id").unwrap_or(&line["beacon"]["id"]).clone();
        let ids: Vec<_> = parsed(&export(&node, filter)).iter().map(id).collect();
        let expected: Vec<_> = expected.iter().map(|it| json!(beacons[*it].id())).collect();
        assert_eq!(ids, expected, "{filter:?}");
    }
}

#[tokio::test]
async fn csv_keeps_text_whole_and_starts_no_cell_with_a_formula() {
    let node = Node::start(&TestClock::manual(), &agents()).await;
    let formulas = ["=1+1", "+1", "-1", " =A1", "\t1", "\n=1", "＝1", AWKWARD_REASON];
    let plain = ["a, \"b\"\r\nc", "1 = 1"];
    for reason in formulas.iter().chain(&plain) {
        node.send(&agent(1), reason).await;
    }
    let text = export(&node, &["--format", "csv"]);
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let column = reader.headers().unwrap().iter().position(|it| it == "reason").unwrap();
    let reasons: Vec<_> = reader.records().map(|row| row.unwrap()[column].to_owned()).collect();
    let expected = formulas.iter().map(|it| format!("'{it}")).chain(plain.map(String::from));
    assert_eq!(reasons, expected.collect::<Vec<_>>());
}

#[tokio::test]
async fn bad_lines_are_reported_by_number_and_the_rest_is_imported() {
    let exported = parsed(&export(&lived_in().await.0, &[]));
    let changed = |line: usize, place: &str, value: &Value| {
        let mut line = exported[line].clone();
        *line.pointer_mut(place).unwrap() = value.clone();
        line.to_string()
    };
    let (good, earlier) = (old_beacons(2), json!("2026-01-01T00:00:00Z"));
    let lines = [
        (format!("\u{feff}{}", good[0].to_json()), None),
        (String::new(), None),
        ("not JSON".into(), Some("malformed")),
        (changed(1, "/beacon/timestamp", &earlier), Some("bad_signature")),
        (changed(1, "/relay/trust", &json!("absolute")), Some("bad_field")),
        (changed(1, "/relay/escalation", &exported[0]["relay"]["escalation"]), Some("bad_field")),
        (changed(0, "/relay/escalation/echoes/0/timestamp", &earlier), Some("bad_signature")),
        (json!({"checkpoint": {"note": ""}}).to_string(), Some("bad_field")),
        // These fill more than one request, after which the numbers must still be right.
        ("x".repeat(2 << 20), Some("too_large")),
        ("x".repeat(2 << 20), Some("too_large")),
        ("x".repeat(2 << 20), Some("too_large")),
        ("x".repeat(2 << 20), Some("too_large")),
        ("{}".into(), Some("bad_field")),
        (good[1].to_json(), None),
    ];
    let home = Home::with_config(&agents());
    home.write("lines", lines.each_ref().map(|(line, _)| line.as_str()).join("\r\n"));
    let output = home.run(&["import", "lines", "--json"]);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let bad = report["bad_lines"].as_array().unwrap().iter();
    let bad: Vec<_> = bad.map(|it| json!([it["line"], it["code"]])).collect();
    let expected =
        (1..).zip(&lines).filter_map(|(number, (_, code))| Some(json!([number, (*code)?])));
    assert_eq!(bad, expected.collect::<Vec<_>>());
    assert_eq!((output.status.code(), &report["imported"]), (Some(1), &json!(2)));
    assert!(String::from_utf8_lossy(&output.stderr).contains("line 3: malformed"));
}

#[test]
fn signed_fields_keep_their_spelling_through_import_export_and_mirror() {
    let time = TestClock::START + SignedDuration::from_millis(120);
    let beacon = sample::beacon(&agent(1), AWKWARD_REASON, time);
    let home = Home::with_config(&folder("out", "out", "auto"));
    home.write("lines", beacon.to_json());
    home.stdout(&["import", "lines"]);
    home.stdout(&mirror_args("relay", "out"));
    let signed = &parsed(&beacon.to_json())[0]["beacon"];
    assert_eq!(&parsed(&home.stdout(&["export"]))[0]["beacon"], signed);
    assert!(documents_in(&home.path("out")).iter().any(|it| it["beacon"] == *signed));
}
