//! `audit`, on stores and channels that were changed behind the relay's back.

use beacon_relay::protocol::Beacon;
use serde_json::Value;

use super::fixtures::{folder, mirror_args, old_beacons};
use crate::support::{Home, documents_in};

fn import(home: &Home, beacons: &[Beacon]) {
    home.write("lines", beacons.iter().map(|it| it.to_json() + "\n").collect::<String>());
    home.stdout(&["import", "lines"]);
}

fn home_with(beacons: &[Beacon]) -> Home {
    let home = Home::with_config(&folder("copies", "copies", "auto"));
    import(&home, beacons);
    home
}

/// The problems of an audit that must fail.
fn problems(home: &Home, args: &[&str]) -> String {
    let output = home.run(&[&["audit", "--json"], args].concat());
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["problems"].to_string()
}

#[test]
fn an_altered_removed_or_reordered_record_fails_the_audit_by_name() {
    let beacons = old_beacons(6);
    let swap = |table: &str, key: &str, a: u8, b: u8| {
        format!(
            "UPDATE {table} SET {key} = 99 WHERE {key} = {a}; UPDATE {table} SET {key} = {a} WHERE {key} = {b};
             UPDATE {table} SET {key} = {b} WHERE {key} = 99"
        )
    };
    let set = |change: &str| format!("UPDATE records SET {change} WHERE seq = 3");
    let cases: [(String, &[usize], &str); 9] = [
        (set("document = replace(document, 'No. 2', 'No. 9')"), &[2], "altered"),
        (set("document = replace(document, 'deceptive', 'honest')"), &[2], "altered"),
        (set("request_type = 'other'"), &[2], "altered"),
        (set("signer = digest"), &[2], "does not verify"),
        (set("log_index = NULL, aside_rank = 0"), &[2], "altered"),
        ("DELETE FROM records WHERE seq = 3".into(), &[2], "removed"),
        ("DELETE FROM log WHERE position = 2".into(), &[2], "removed"),
        (swap("records", "seq", 3, 5), &[2, 4], "moved"),
        (swap("log", "position", 2, 4), &[2, 4], "place"),
    ];
    for (sql, culprits, word) in cases {
        let home = home_with(&beacons);
        assert_eq!(home.json(&["audit"])["log_entries"], 6);
        home.change_store(&sql);
        let found = problems(&home, &[]);
        let named = (0..6).filter(|it| found.contains(&beacons[*it].id().to_string()));
        assert_eq!(named.collect::<Vec<_>>(), culprits, "{sql}: {found}");
        assert!(found.contains(word), "{sql}: {found}");
    }
}

#[test]
fn a_record_removed_with_its_log_entry_is_named_by_position() {
    for (position, expected) in [(1, "log entries 1 to 1 were removed"), (2, "covers 3 entries")] {
        let home = home_with(&old_beacons(3));
        let sql = format!(
            "DELETE FROM records WHERE log_index = {position}; DELETE FROM log WHERE position = {position}"
        );
        home.change_store(&sql);
        assert!(problems(&home, &[]).contains(expected));
    }
}

#[test]
fn a_history_rewritten_with_the_same_key_fails_against_an_earlier_checkpoint() {
    let beacons = old_beacons(4);
    let home = home_with(&beacons[..3]);
    home.stdout(&mirror_args("relay", "copies"));
    let copies = documents_in(&home.path("copies"));
    let document = copies.iter().find(|it| it["checkpoint"].is_object()).unwrap();
    let relay = home.serve();
    let forms = [
        document.to_string(),
        document["checkpoint"]["note"].as_str().unwrap().replace('\n', "\r\n"),
        home.stdout(&["evidence", beacons[0].id_as_spelled()]),
        home.stdout(&["status", "--json"]),
    ];
    import(&home, &beacons[3..]);
    let [rewritten, shortened] = [&beacons[1..], &beacons[..2]].map(|beacons| {
        let other = Home::with_config(&folder("copies", "copies", "auto"));
        std::fs::copy(home.path("node.key"), other.path("node.key")).unwrap();
        import(&other, beacons);
        assert_eq!(other.json(&["audit"])["ok"], true);
        other
    });
    let file = home.path("earlier");
    let against = ["--checkpoint", file.to_str().unwrap()];
    for form in forms {
        home.write("earlier", form);
        assert_eq!(home.json(&[&["audit"], &against[..]].concat())["checkpoints"], 2);
        assert!(problems(&rewritten, &against).contains("first 3 log entries do not match"));
        assert!(problems(&shortened, &against).contains("covers 3 entries"));
    }
    assert!(problems(&home_with(&beacons), &against).contains("another node key"));
    drop(relay);
}

#[test]
fn missing_and_altered_copies_are_listed() {
    let beacons = old_beacons(3);
    let home = home_with(&beacons);
    home.stdout(&mirror_args("relay", "copies"));
    assert_eq!(home.json(&["audit", "--channels"])["copies_read"], 5);
    for file in std::fs::read_dir(home.path("copies")).unwrap().map(|it| it.unwrap().path()) {
        let text = std::fs::read_to_string(&file).unwrap();
        if text.contains("No. 0") {
            std::fs::remove_file(&file).unwrap();
        } else {
            std::fs::write(&file, text.replace("No. 1", "No. 9")).unwrap();
        }
    }
    assert_eq!(home.json(&["audit"])["ok"], true);
    let found: Vec<String> = serde_json::from_str(&problems(&home, &["--channels"])).unwrap();
    assert_eq!(found.len(), 2, "{found:?}");
    for (beacon, fault) in beacons.iter().zip(["is missing", "is altered"]) {
        let id = beacon.id().to_string();
        assert!(found.iter().any(|it| it.contains(&id) && it.ends_with(fault)), "{found:?}");
    }
}
