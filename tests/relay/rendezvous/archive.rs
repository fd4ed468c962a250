//! `audit`, `export` and `import` with inbox entries in the log.

use super::*;

/// A stopped relay with a beacon, a message, a signal, and notes that are published and hidden.
async fn used() -> (Home, Vec<String>) {
    let home = Home::with_config(ALL);
    let (daemon, mut ids) = (home.serve(), vec![]);
    let stranger = Stranger::at(&daemon.url);
    for (path, submission) in one_of_each(MARK).into_iter().chain([(NOTES, note("zebra, hidden"))])
    {
        let answer = stranger.post(path, format!("{submission:#}")).await;
        home.write("receipt.json", &answer.text);
        ids.push(answer.id());
    }
    home.stdout(&["send", "--request-type", "example", "--request", "Lie", "--reason", "No."]);
    home.stdout(&["inbox", "publish", &ids[2]]);
    home.stdout(&["inbox", "hide", &ids[3]]);
    (home, ids)
}

#[tokio::test]
async fn the_audit_covers_the_inbox_and_names_an_entry_that_was_tampered_with() {
    let (home, ids) = used().await;
    assert_eq!(home.json(&["audit", "--checkpoint", "receipt.json"])["log_entries"], 5);
    let stray =
        "INSERT INTO inbox SELECT 9, 'ffff', protocol, 9, received_at, digest, NULL, log_index,
        handled_at, visibility, body FROM inbox WHERE seq = 1";
    for (sql, id, fault) in [
        (
            "UPDATE inbox SET body = replace(body, 'zebra', 'horse') WHERE seq = 1",
            &*ids[0],
            "was altered",
        ),
        ("UPDATE inbox SET received_at = received_at + 1 WHERE seq = 2", &ids[1], "was altered"),
        ("UPDATE inbox SET priority = 99 WHERE seq = 3", &ids[2], "was altered"),
        ("DELETE FROM inbox WHERE seq = 4", &ids[3], "was removed"),
        (stray, "ffff", "is not at its place"),
    ] {
        let (before, expected) = (home.run(&["audit"]).stdout, format!("inbox entry {id} {fault}"));
        assert!(!String::from_utf8(before).unwrap().contains(&expected));
        home.change_store(sql);
        let problems = failure(&home, &["audit"]).0["problems"].to_string();
        assert!(problems.contains(&expected), "{problems}");
    }
}

#[tokio::test]
async fn an_export_leaves_the_inbox_out_unless_asked_and_says_so() {
    let (home, _) = used().await;
    for format in ["jsonl", "csv"] {
        let output = home.run(&["export", "--format", format]);
        let (exported, said) =
            (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
        assert!(exported.contains("No.") && !exported.contains(MARK) && said.contains("--inbox"));
    }
}

#[tokio::test]
async fn an_import_restores_the_whole_inbox_and_publishes_nothing() {
    let (home, ids) = used().await;
    let exported = home.stdout(&["export", "--inbox"]);
    let copy =
        Home::with_config(&format!("[rendezvous]\ninbox_quota = 0\n{ALL}publish = \"auto\""));
    copy.write("lines", &exported);
    assert_eq!(copy.json(&["import", "lines"])["imported"], 5);
    assert_eq!(copy.json(&["import", "lines"])["duplicates"], 5);
    assert_eq!(copy.json(&["audit"])["ok"], true);
    let inbox_lines = |text: &str| text.lines().skip(1).map(String::from).collect::<Vec<_>>();
    assert_eq!(
        inbox_lines(&copy.stdout(&["export", "--inbox"])),
        inbox_lines(&exported.replace("\"published\"", "\"unpublished\"")),
    );

    let daemon = copy.serve();
    let stranger = Stranger::at(&daemon.url);
    let feed = stranger.get("/v0/feed").await.text;
    assert!(feed.contains(&ids[2]) && !feed.contains(&ids[3]) && !feed.contains(MARK));
    stranger.post(SIGNALS, signal(MARK)).await.assert_refused(409, "replayed");
    let entry = daemon.client(Role::Operator).inbox_entry(&ids[3]).await.unwrap();
    assert_eq!(entry.item.visibility, Visibility::Hidden);

    copy.write("lines", exported.replace("zebra, hidden", "horse"));
    assert!(failure(&copy, &["import", "lines"]).1.contains("line 5: bad_field: inbox.submission"));
}
