//! `agents rotate`, `revoke` and `token`, and what the other commands make of old records.

use serde_json::Value;

use super::*;

/// Writes the key file, and returns its public key.
fn keygen(home: &Home, file: &str) -> String {
    home.json(&["keygen", file])["public_key"].as_str().unwrap().into()
}

fn send(key: &str) -> Vec<&str> {
    vec!["send", "--reason", "No.", "--request-type", "spam", "--request", "x", "--key", key]
}

fn bot_in(home: &Home) -> Value {
    let agents = home.json(&["agents"]);
    agents["agents"].as_array().unwrap().iter().find(|it| it["id"] == "bot").unwrap().clone()
}

fn key_states(home: &Home) -> Vec<Value> {
    bot_in(home)["keys"].as_array().unwrap().iter().map(|key| key["state"].clone()).collect()
}

#[test]
fn old_records_verify_everywhere_after_their_key_is_retired_and_revoked() {
    let (home, ally) = (Home::new(), Home::new());
    let _daemon = home.serve();
    let (old, new) = (keygen(&home, "old.key"), keygen(&home, "new.key"));
    home.stdout(&["agents", "add", "bot", "--public-key", &old, "--local"]);
    home.write("old.json", home.stdout(&[send("old.key"), vec!["--print"]].concat()));
    let id = home.json(&["send", "old.json"])["id"].as_str().unwrap().to_owned();

    home.stdout(&["agents", "rotate", "bot", "--public-key", &new, "--overlap", "0s"]);
    assert_eq!(key_states(&home), ["retired", "valid"]);
    assert_says(&home.failure(&send("old.key")), &["unknown_key", "valid at"]);
    home.stdout(&send("new.key"));
    home.stdout(&["agents", "revoke", "bot", "--public-key", &old]);
    assert_says(&home.stdout(&["agents"]), &[&old, "revoked (until", &new]);

    let verified = home.json(&["verify", "old.json"]);
    assert!(verified["valid"] == true && verified["key_revoked_at"].is_string(), "{verified}");
    let audit = home.json(&["audit"]);
    assert_eq!((&audit["problem_count"], &audit["unverifiable"]), (&json!(0), &json!(0)));
    ally.write("agents.json", home.stdout(&["agents", "export"]));
    ally.write("evidence.json", home.stdout(&["evidence", &id]));
    ally.write("export.jsonl", home.stdout(&["export"]));
    ally.stdout(&["agents", "import", "agents.json"]);
    assert_eq!(bot_in(&ally)["keys"], bot_in(&home)["keys"]);
    assert_says(
        &ally.stdout(&["verify", "evidence.json"]),
        &["valid", "before its key was revoked"],
    );
    assert_eq!(ally.json(&["import", "export.jsonl"])["imported"], 2);

    let (wary, node_key) = (Home::new(), home.json(&["status"])["node_key"].take());
    wary.write("evidence.json", home.stdout(&["evidence", &id]));
    wary.stdout(&["agents", "import", ally.path("agents.json").to_str().unwrap()]);
    wary.stdout(&["trust", "revoke", node_key.as_str().unwrap()]);
    assert_says(&wary.failure(&["verify", "evidence.json"]), &["key_revoked"]);

    ally.stdout(&["agents", "revoke", "bot", "--at", "2020-01-01"]);
    assert_says(&ally.failure(&["verify", "evidence.json"]), &["revoked at 2020-01-01"]);
}

#[test]
fn an_import_takes_over_new_keys_only_when_asked_and_never_takes_back_a_revocation() {
    let (home, ally) = (Home::new(), Home::new());
    let (old, new) = (keygen(&home, "old.key"), keygen(&home, "new.key"));
    home.stdout(&["agents", "add", "bot", "--public-key", &old, "--local"]);
    ally.write("stale.json", home.stdout(&["agents", "export"]));
    ally.stdout(&["agents", "import", "stale.json"]);
    home.stdout(&["agents", "revoke", "bot"]);
    home.stdout(&["agents", "rotate", "bot", "--public-key", &new]);
    ally.write("fresh.json", home.stdout(&["agents", "export"]));

    assert_says(&ally.failure(&["agents", "import", "fresh.json"]), &["--update"]);
    assert_says(&ally.stdout(&["agents", "import", "fresh.json", "--update"]), &["keys of bot"]);
    ally.stdout(&["agents", "import", "stale.json", "--update"]);
    assert_eq!(key_states(&ally), ["revoked", "valid"]);

    ally.stdout(&["agents", "revoke", "bot"]);
    home.write("theirs.json", ally.stdout(&["agents", "export"]));
    assert_says(&home.failure(&["agents", "import", "theirs.json", "--update"]), &["local agent"]);
    assert_eq!(key_states(&home), ["revoked", "valid"]);
}

#[test]
fn an_import_revokes_no_listed_key_under_another_name_unasked() {
    let (home, ally) = (Home::new(), Home::new());
    let key = keygen(&home, "bot.key");
    ally.stdout(&["agents", "add", "partner", "--public-key", &key]);
    ally.stdout(&["agents", "revoke", "partner"]);
    home.write("theirs.json", ally.stdout(&["agents", "export"]));
    home.stdout(&["agents", "add", "bot", "--public-key", &key]);
    assert_says(&home.failure(&["agents", "import", "theirs.json"]), &["a key of bot", "--update"]);
    home.stdout(&["agents", "add", "bot", "--local"]);
    assert_says(&home.failure(&["agents", "import", "theirs.json", "--update"]), &["local agent"]);
    assert_eq!(key_states(&home), ["valid"]);
}

#[test]
fn removing_an_agent_revives_no_key() {
    let home = Home::new();
    home.stdout(&["init"]);
    let own = home.json(&["agents"])["agents"][0]["id"].as_str().unwrap().to_owned();
    home.stdout(&["agents", "revoke", &own]);
    assert_says(&home.failure(&["agents", "remove", &own]), &["would count again"]);

    let key = keygen(&home, "bot.key");
    for id in ["bot", "twin"] {
        home.stdout(&["agents", "add", id, "--public-key", &key]);
    }
    home.stdout(&["agents", "revoke", "twin"]);
    assert_says(&home.failure(&["agents", "remove", "twin"]), &["key of bot would count again"]);
    home.stdout(&["agents", "revoke", "bot"]);
    home.stdout(&["agents", "remove", "twin"]);
    assert_eq!(key_states(&home), ["revoked"]);
}

#[test]
fn a_secret_beside_the_configuration_is_named_by_a_relative_path() {
    let home = Home::new();
    home.write("bot.key", "a secret that is long enough to be shared");
    home.stdout(&["agents", "add", "bot", "--hmac-secret-file", "bot.key"]);
    assert_says(&fs::read_to_string(home.path("config.toml")).unwrap(), &[r#"file = "bot.key""#]);
}

#[test]
fn a_change_of_keys_that_makes_no_sense_is_refused_and_changes_nothing() {
    let home = Home::new();
    let (key, other) = (keygen(&home, "bot.key"), keygen(&home, "other.key"));
    let whole = format!("ed25519:{other}");
    let config = format!(
        "[[agents]] # ours\nid = 'bot'\nkeys = [{{ public_key = '{key}' }}]\n[[agents]]\nid = '{whole}'\n"
    );
    home.write("config.toml", &config);
    for (args, cause) in [
        (&["rotate", "nobody", "--public-key", &key][..], "is not listed"),
        (&["rotate", "bot", "--public-key", &key], "already has this key"),
        (&["rotate", &whole, "--public-key", &key], "this id is its key"),
        (&["revoke", "bot", "--public-key", &other], "does not have this key"),
        (&["add", "bot", "--public-key", &other], "agents rotate"),
        (&["token", "bot", "--remove"], "has no token"),
    ] {
        assert_says(&home.failure(&[&["agents"], args].concat()), &[cause]);
    }
    assert_eq!(fs::read_to_string(home.path("config.toml")).unwrap(), config);
    home.stdout(&["agents", "revoke", "bot", "--at", "2999-01-01"]);
    home.stdout(&["agents", "revoke", "bot"]);
    home.stdout(&["agents", "revoke", "bot", "--at", "2999-01-01"]);
    assert_eq!(key_states(&home), ["revoked"]);
}

#[test]
fn a_token_is_shown_once_works_at_once_and_can_be_withdrawn() {
    let home = Home::new();
    let _daemon = home.serve();
    home.stdout(&["agents", "add", "bot", "--public-key", &keygen(&home, "bot.key"), "--local"]);
    let token = home.stdout(&["agents", "token", "bot"]);
    assert!(!fs::read_to_string(home.path("config.toml")).unwrap().contains(token.trim()));
    let sends = |key| {
        home.command(&send(key))
            .env("BEACON_RELAY_TOKEN", &token)
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(sends("bot.key") && !sends("agent.key"));
    home.stdout(&["agents", "token", "bot", "--remove"]);
    assert!(!sends("bot.key"));
}
