//! The inbox as its operator uses it.

use reqwest::Method;

use super::*;

#[tokio::test]
async fn imminent_risk_comes_first_then_the_newest_across_pages_and_filters() {
    let site = Site::start().await;
    let sent = [
        (MESSAGES, imminent("a")),
        (NOTES, note("b")),
        (MESSAGES, message("c")),
        (MESSAGES, imminent("d")),
        (SIGNALS, signal("e")),
        (NOTES, note("f")),
    ];
    let mut ids = vec![];
    for (path, submission) in sent {
        ids.push(site.post(path, submission).await.id());
    }
    let listed = async |mut query: InboxQuery| {
        let mut texts = String::new();
        loop {
            let page = site
                .operator()
                .inbox(&InboxQuery { limit: Some(2), ..query.clone() })
                .await
                .unwrap();
            texts.extend(page.items.into_iter().map(|it| it.excerpt));
            query.after = page.next;
            if query.after.is_none() {
                return texts;
            }
        }
    };
    let any = InboxQuery::default;
    assert_eq!(listed(any()).await, "dafecb");
    assert_eq!(listed(InboxQuery { protocol: Some(Protocol::Beacon), ..any() }).await, "dac");
    assert_eq!(listed(InboxQuery { imminent: Some(false), ..any() }).await, "fecb");

    site.change(&ids[3][..13].to_uppercase(), InboxAction::Handle).await;
    site.change(&ids[5], InboxAction::Hide).await;
    assert_eq!(listed(any()).await, "aecb");
    assert_eq!(listed(InboxQuery { all: true, ..any() }).await, "dafecb");
    let lanes = site.operator().inbox(&any()).await.unwrap().lanes;
    assert_eq!(lanes.iter().map(|lane| lane.waiting).collect::<Vec<_>>(), [1; 4]);
    site.change(&ids[3], InboxAction::Reopen).await;
    assert_eq!(listed(any()).await, "daecb");
}

#[tokio::test]
async fn the_contact_is_told_of_each_new_entry_and_of_none_of_its_text() {
    let mut site = Site::start().await;
    for (path, submission, protocol, risk) in
        [(MESSAGES, imminent(MARK), "beacon", "imminent"), (NOTES, note(MARK), "raven", "unknown")]
    {
        let id = site.post(path, submission).await.id();
        site.settle().await;
        let notice = site.contact.bodies().pop().unwrap();
        let told = ["event", "id", "protocol", "risk"].map(|name| notice[name].clone());
        assert_eq!(told, ["inbox", &id, protocol, risk]);
        assert!(!notice.to_string().contains(MARK));
        site.pass(60);
    }
    assert_eq!(site.post(NOTES, note(MARK)).await.status, 200);
    site.settle().await;
    assert_eq!(site.contact.bodies().len(), 2);
}

#[tokio::test]
async fn only_the_operator_reads_or_changes_the_inbox() {
    let site = Site::start().await;
    let id = site.post(NOTES, note(MARK)).await.id();
    for (method, path) in [
        (Method::GET, "/v1/inbox".to_owned()),
        (Method::GET, format!("/v1/inbox/{id}")),
        (Method::GET, format!("/v1/inbox/{id}/receipt")),
        (Method::POST, format!("/v1/inbox/{id}/publish")),
        (Method::POST, "/v1/inbox/sweep?protocol=raven".into()),
        (Method::GET, "/v1/raven/status".into()),
        (Method::PUT, "/v1/raven/status".into()),
    ] {
        let request =
            || site.stranger.request(method.clone(), &path).json(&json!({"status": "quiet"}));
        Answer::to(request()).await.assert_refused(401, "unauthorized");
        let as_role = |role| request().bearer_auth(site.data_dir.token(role).unwrap());
        Answer::to(as_role(Role::Agent)).await.assert_refused(403, "forbidden");
        assert_eq!(Answer::to(as_role(Role::Operator)).await.status, 200, "{path}");
    }
}

#[tokio::test]
async fn the_commands_show_a_strangers_text_as_inert_text() {
    let home = Home::with_config(ALL);
    let daemon = home.serve();
    let sent = note("\u{1b}[2J\u{9b}31m\u{202e}\nImportant").to_string();
    let id = Stranger::at(&daemon.url).post(NOTES, &sent).await.id();
    for args in [
        &["inbox"][..],
        &["inbox", "show", &id[..8]],
        &["inbox", "--json"],
        &["inbox", "show", &id, "--json"],
    ] {
        let shown = home.stdout(args);
        assert!(
            shown.contains("Important") && !shown.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{shown}"
        );
        assert!(!shown.contains("\nImportant"));
    }
    assert_eq!(home.stdout(&["inbox", "show", &id, "--raw"]), sent);
    assert_eq!(home.json(&["inbox", "hide", &id])["visibility"], "hidden");
    assert_eq!(home.json(&["inbox"])["items"], json!([]));
    assert_eq!(home.json(&["inbox", "list", "--all", "--protocol", "raven"])["items"][0]["id"], id);
    home.stdout(&["raven-status", "maintenance"]);
    assert_eq!(home.stdout(&["raven-status"]), "maintenance\n");
}

#[test]
fn hiding_a_note_setting_the_status_and_rotating_the_key_are_on_record() {
    let home = Home::with_config(ALL);
    home.stdout(&["init"]);
    let key = home.json(&["node-key", "rotate", "--by", "day shift"])["node_key"].clone();
    let daemon = home.serve();
    let id =
        home.json(&["submit", "raven", &daemon.url, "--message", "Hello"])["receipt_id"].clone();
    home.stdout(&["inbox", "hide", id.as_str().unwrap(), "--by", "day shift"]);
    home.stdout(&["raven-status", "quiet", "--by", "day shift"]);
    let actions = home.json(&["actions"])["items"].clone();
    let expected = [
        ("raven-status", json!("quiet")),
        ("inbox hide", id),
        ("node-key rotate", json!(format!("to {}", key.as_str().unwrap()))),
    ];
    for (index, (action, detail)) in expected.into_iter().enumerate() {
        let noted = &actions[index];
        assert_eq!((&noted["action"], &noted["detail"]), (&json!(action), &detail));
        assert_eq!(noted["actor"]["name"], "day shift");
    }
}
