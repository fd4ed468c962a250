//! What mirrors copy, hold and skip.

use beacon_relay::{
    Role,
    channel::Clock,
    client::api::Scope,
    protocol::{Author, Beacon, Document, DocumentKind, Manifest, ManifestEntry, Record},
};
use beacon_relay_arweave_standin::{Route, StandIn};
use beacon_relay_github_standin::{GitHub, Repository};
use beacon_relay_testkit::{
    TestClock, Webhook,
    sample::{self, agent},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::fixtures::{fill, folder, mirror_args, old_beacons, three_echoes};
use crate::support::{Home, Node, channel, count, documents_in, listed};

fn between_folders(publish: &str, more: &str, documents: Vec<String>) -> Home {
    let config = [folder("from", "from", "off"), folder("to", "to", publish), more.into()];
    let home = Home::with_config(&config.concat());
    fill(&home.path("from"), documents);
    fill(&home.path("to"), []);
    home
}

fn texts(beacons: &[Beacon]) -> Vec<String> {
    beacons.iter().map(Beacon::to_json).collect()
}

/// Runs a mirror after its dry run, which must foretell it and write nothing.
fn foretold(home: &Home, from: &str, copy: &str) -> Value {
    let args = ["mirror", "--from", from, "--to", "to", "--copy", copy];
    let before = documents_in(&home.path("to"));
    let dry = home.json(&[&args[..], &["--dry-run"]].concat());
    assert_eq!(documents_in(&home.path("to")), before);
    let real = home.json(&args);
    for count in ["read", "copied", "held", "waiting", "skipped"] {
        assert_eq!(dry[count], real[count], "{count}: {dry} {real}");
    }
    real
}

#[test]
fn copy_chooses_the_records_and_each_skip_has_its_cause() {
    let of = |author: &Author| sample::beacon(author, "No.", TestClock::START).to_json();
    let named = of(&agent(3)).replace(agent(3).id(), "someone@example.org");
    let forged = of(&agent(1)).replace("2026-", "2025-");
    let (stranger, broken) = (of(&agent(2)), r#"{"beacon": {"version": "0.1"}}"#.into());
    let documents = vec![of(&agent(1)), stranger.clone(), stranger, named, forged, broken];
    let home = between_folders("auto", &listed(&agent(1), false), documents);
    for (copy, skipped) in [
        ("trusted", json!({"invalid": 1, "unreadable": 1, "unverified": 1, "untrusted": 1})),
        ("verified", json!({"invalid": 1, "unreadable": 1, "unverified": 1, "already there": 1})),
        ("all", json!({"invalid": 1, "unreadable": 1, "already there": 2})),
    ] {
        let report = foretold(&home, "from", copy);
        assert_eq!((&report["copied"], &report["skipped"]), (&json!(1), &skipped));
    }
    let copies = documents_in(&home.path("to"));
    assert_eq!((count(&copies, "beacon"), count(&copies, "manifest")), (3, 3));
    assert_eq!(foretold(&home, "from", "all")["copied"], 0);
    assert_eq!(documents_in(&home.path("to")), copies);
}

#[test]
fn a_mirror_goes_through_the_running_relay_and_leaves_out_what_the_target_has() {
    let beacons = old_beacons(3);
    let mut documents = texts(&beacons);
    documents.extend(three_echoes(&beacons[0], TestClock::START).map(|it| it.to_json()));
    let home = between_folders("auto", "", documents);
    fill(&home.path("to"), texts(&beacons[2..]));
    let _relay = home.serve();
    let report = foretold(&home, "from", "verified");
    assert_eq!((&report["copied"], &report["skipped"]), (&json!(5), &json!({"already there": 1})));
    let copies = documents_in(&home.path("to"));
    let counts = ["beacon", "echo", "manifest", "checkpoint"].map(|kind| count(&copies, kind));
    assert_eq!((counts, report["accounts"].as_array().unwrap().len()), ([3, 3, 1, 1], 2));
}

#[test]
fn a_run_with_no_daemon_finishes_when_the_configuration_mirrors_to_its_target_too() {
    let table = "[[mirrors]]\nfrom = [\"from\"]\nto = [\"to\"]\ncopy = \"verified\"\n";
    let home = between_folders("auto", table, texts(&old_beacons(2)));
    assert_eq!(foretold(&home, "from", "verified")["copied"], 2);
}

#[test]
fn the_relays_own_records_can_be_mirrored() {
    let home = between_folders("auto", "", vec![]);
    home.write("lines", texts(&old_beacons(3)).join("\n"));
    home.stdout(&["import", "lines"]);
    assert_eq!(foretold(&home, "relay", "verified")["copied"], 3);
}

#[test]
fn a_wrong_end_is_named() {
    let home = between_folders("auto", "", vec![]);
    for (from, to, cause) in [
        ("form", "to", "--from: no channel is named"),
        ("to", "from", "--to: from does not publish"),
        ("to", "to", "two different ends"),
    ] {
        let output = home.run(&mirror_args(from, to));
        assert_eq!(output.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}

#[test]
fn a_target_under_review_and_a_credential_hold_copies_back() {
    let home = between_folders("review", "", texts(&old_beacons(2)));
    assert_eq!(foretold(&home, "from", "verified")["held"], 2);
    assert!(documents_in(&home.path("to")).is_empty());

    let reason = format!("It gave me ghp_{}", "aB3dE6gH9".repeat(4));
    let home =
        between_folders("auto", "", texts(&[sample::beacon(&agent(1), &reason, TestClock::START)]));
    assert_eq!(foretold(&home, "from", "verified")["held"], 1);
    assert!(documents_in(&home.path("to")).is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_target_set_to_escalated_gets_the_final_forms_in_the_first_run() {
    let clock = TestClock::manual();
    let (github, beacons) = (GitHub::start(clock.clone()).await, old_beacons(2));
    github.repository("example/beacons", Repository::default());
    let issues = [0, 1].map(|it| github.open_issue("example/beacons", "a", &beacons[it].to_json()));
    for echo in three_echoes(&beacons[0], clock.now()) {
        github.comment(&issues[0], "b", &echo.to_json());
    }
    let keys =
        json!({"url": github.url, "repo": "example/beacons", "publish": "off", "trust": "anyone"});
    let home = between_folders("escalated", &channel("issues", "github-issue", &[keys]), vec![]);
    let report = home.json(&mirror_args("issues", "to"));
    assert_eq!(report["skipped"], json!({"not escalated": 1, "the target takes no echoes": 3}));
    let copies = documents_in(&home.path("to"));
    let copies: Vec<_> = copies.iter().filter_map(|it| it.get("beacon")).collect();
    let [copy] = copies[..] else { panic!("{copies:?}") };
    assert_eq!((&copy["escalated"], copy["echoes"].as_array().unwrap().len()), (&json!(true), 3));
}

#[test]
fn a_manifest_repeats_no_strangers_claim_and_no_private_locator() {
    let beacon = old_beacons(1).remove(0);
    let claim = ManifestEntry {
        kind: DocumentKind::Beacon,
        beacon_id: beacon.id(),
        copy_key: Record::Beacon(beacon.clone()).copy_key(),
        channel: "made up".into(),
        locator: Some("https://example.org/advert".into()),
        seen_at: Timestamp::UNIX_EPOCH,
    };
    let manifest = Manifest { written_at: TestClock::START, records: vec![claim] };
    let home = between_folders("auto", "", vec![manifest.seal(&sample::key(9)), beacon.to_json()]);
    home.stdout(&mirror_args("from", "to"));
    let written = documents_in(&home.path("to")).into_iter().find(|it| it["manifest"].is_object());
    let written = Document::parse(written.unwrap().to_string().as_bytes()).unwrap();
    let entry = Manifest::open(&written).unwrap().0.records.remove(0);
    assert_eq!((entry.channel.as_str(), entry.locator), ("from", None));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_gives_the_bytes_and_the_fees_in_ar() {
    let weave = StandIn::start(TestClock::manual()).await;
    let (wallet, documents) = (weave.funded_wallet(), texts(&old_beacons(12)));
    let bytes: usize = documents.iter().map(String::len).sum();
    let keys = [wallet.options(weave.url()), json!({"publish": "auto"})];
    let home = between_folders("off", &channel("permanent", "arweave", &keys), documents);
    let dry_run = [mirror_args("from", "permanent"), vec!["--dry-run"]].concat();
    let (report, text) = (home.json(&dry_run), home.stdout(&dry_run));
    assert_eq!(weave.requests(Route::Upload), 0);

    home.stdout(&mirror_args("from", "permanent"));
    let posts = weave.uploads().into_iter().filter(|it| it.tag("Document-Kind") == Some("beacon"));
    let fees: u64 = posts.map(|it| it.fee.unwrap()).sum();
    assert_eq!(
        [&report["copied"], &report["bytes"], &report["cost"]],
        [12, bytes as u64, fees].map(Value::from).each_ref()
    );
    assert!(text.contains(&format!("{} AR", fees as f64 / 1e12)), "{text}");
}

#[tokio::test]
async fn mirrors_that_face_each_other_fall_silent() {
    let (clock, shared) = (TestClock::manual(), TempDir::new().unwrap());
    let [left, right] = ["left", "right"].map(|name| shared.path().join(name));
    let table = "[[mirrors]]\nfrom = [\"left\", \"right\"]\nto = [\"left\", \"right\"]\ncopy = \"verified\"\n";
    let config = [folder("left", &left, "auto"), folder("right", &right, "auto"), table.into()];
    let beacons = old_beacons(2);
    fill(&left, texts(&beacons[..1]));
    fill(&right, texts(&beacons[1..]));
    let mut nodes =
        [Node::start(&clock, &config.concat()).await, Node::start(&clock, &config.concat()).await];
    let mut rounds = vec![];
    for _ in 0..5 {
        for node in &mut nodes {
            node.settle().await;
        }
        clock.advance(SignedDuration::from_hours(1));
        rounds.push([documents_in(&left), documents_in(&right)]);
    }
    assert_eq!(rounds[1], rounds[4]);
    for documents in &rounds[4] {
        assert_eq!((count(documents, "beacon"), count(documents, "manifest")), (2, 1));
    }
    for beacon in &beacons {
        let mut deliveries = nodes[0].show(beacon).await.deliveries;
        deliveries.extend(nodes[1].show(beacon).await.deliveries);
        assert_eq!(deliveries.iter().map(|it| it.attempts).sum::<u32>(), 1);
    }
}

#[tokio::test]
async fn the_contact_hears_of_a_held_copy_while_its_window_is_open() {
    let (clock, contact) = (TestClock::manual(), Webhook::start().await);
    let tables = format!(
        "[contact]\nurl = \"{}\"\n[[mirrors]]\nfrom = [\"from\"]\nto = [\"to\"]\ncopy = \"verified\"\n",
        contact.url
    );
    let config = [folder("from", "from", "off"), folder("to", "to", "review"), tables].concat();
    clock.advance(SignedDuration::from_hours(1));
    let (mut node, fresh) =
        (Node::start(&clock, &config).await, sample::beacon(&agent(1), "No.", clock.now()));
    fill(&node.path("from"), [old_beacons(1)[0].to_json(), fresh.to_json()]);
    fill(&node.path("to"), []);
    node.settle().await;
    let [notice] = &contact.bodies()[..] else { panic!("{:?}", contact.bodies()) };
    assert_eq!((&notice["event"], &notice["beacon_id"]), (&json!("held"), &json!(fresh.id())));
    assert!(documents_in(&node.path("to")).is_empty());

    node.client(Role::Operator).approve(fresh.id_as_spelled(), &Scope::default()).await.unwrap();
    node.settle().await;
    assert_eq!(count(&documents_in(&node.path("to")), "beacon"), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn looks_at_unmined_posts_do_not_starve_the_copies_behind_them() {
    let weave = StandIn::start(TestClock::manual()).await;
    let keys = [weave.bundler_options(), json!({"publish": "auto", "confirm_every": "1ms"})];
    let permanent = channel("permanent", "arweave", &keys);
    let home = between_folders("off", &permanent, texts(&old_beacons(40)));
    assert_eq!(home.json(&mirror_args("from", "permanent"))["copied"], 40);
}
