//! `agents`

use std::{fs, os::unix::fs::PermissionsExt};

use beacon_relay_testkit::sample;
use serde_json::json;

use super::*;

const SECRET: &str = "a secret that allies share";

fn config_of(home: &Home) -> String {
    fs::read_to_string(home.path("config.toml")).unwrap()
}

#[test]
fn adding_and_removing_take_effect_on_a_running_relay() {
    let home = Home::new();
    let _daemon = home.serve();
    let id = string(&home.json(&["keygen", "bot.key"])["agent_id"]);
    let send_as_bot = || home.run(&send("No.", &["--key", "bot.key"]));
    assert_says(&complaint(send_as_bot(), 1), &["not_local", "agents add", &id, "--local"]);

    home.stdout(&["agents", "add", &id]);
    assert_says(&complaint(send_as_bot(), 1), &["not_local"]);
    home.stdout(&["agents", "add", &id, "--local"]);
    assert!(send_as_bot().status.success());
    assert_says(&home.stdout(&["agents"]), &[&id]);
    assert_says(&config_of(&home), &["[channels.archive]"]);

    home.stdout(&["agents", "remove", &id]);
    assert_says(&complaint(send_as_bot(), 1), &["not_local"]);
    assert_says(&complaint(home.run(&["agents", "remove", &id]), 1), &["is not in"]);
    sent(&home, "The relay's own agent stays listed.");
}

#[test]
fn the_file_that_the_running_relay_was_given_is_the_one_edited() {
    let home = Home::new();
    home.write("other.toml", "");
    let _daemon = home.serve_with(&[("BEACON_RELAY_CONFIG", "other.toml")]);
    home.stdout(&["agents", "add", sample::agent(1).id()]);
    assert_eq!(home.json(&["status"])["agents"], 2);
    assert!(!home.path("config.toml").exists());
}

#[test]
fn named_agents_sign_with_a_key_or_a_secret_and_an_ally_imports_only_the_keys() {
    let (home, ally) = (Home::new(), Home::new());
    let (_daemon, _allys_daemon) = (home.serve(), ally.serve());
    let key = string(&home.json(&["keygen", "bot.key"])["public_key"]);
    home.write("secret", format!("{SECRET}\n"));
    home.stdout(&["agents", "add", "bot", "--public-key", &key, "--local"]);
    home.stdout(&["agents", "add", "friend", "--hmac-secret-file", "secret", "--local"]);
    let id = sent(&ally, "No.");
    home.stdout(&send("No.", &["--agent-id", "friend", "--hmac-secret-file", "secret"]));
    ally.write("echo.json", home.stdout(&["echo", &id, "--key", "bot.key", "--print"]));
    assert_eq!(printed(&ally.run(&["verify", "echo.json", "--json"]), 1)["code"], "unknown_key");

    let export = home.stdout(&["agents", "export"]);
    assert!(!export.contains("friend") && !config_of(&home).contains(SECRET));
    for outcome in ["2 new, 0 already", "0 new, 2 already"] {
        let output = piped(&mut ally.command(&["agents", "import", "-", "--json"]), &export);
        assert_says(&string(&printed(&output, 0)["detail"]), &[outcome]);
    }
    assert_eq!(ally.json(&["send", "echo.json"])["counts"], true);
    assert!(!config_of(&ally).contains("local ="));
}

#[test]
fn an_edit_keeps_comments_and_permissions() {
    let config = "# Ours.\n[escalation]\nthreshold   = 4 # agreed in May\n";
    let home = Home::with_config(config);
    fs::set_permissions(home.path("config.toml"), PermissionsExt::from_mode(0o640)).unwrap();
    home.stdout(&["agents", "add", sample::agent(1).id()]);
    home.stdout(&["agents", "remove", sample::agent(1).id()]);
    assert_eq!(config_of(&home), config);
    assert_eq!(fs::metadata(home.path("config.toml")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn an_edit_that_is_refused_changes_nothing() {
    let home = Home::new();
    assert_says(&complaint(home.run(&["agents", "add", "bot"]), 1), &["public_key"]);
    assert!(!home.path("config.toml").exists());

    let key = |number| sample::key(number).public_key().to_string();
    home.stdout(&["agents", "add", "bot", "--public-key", &key(1)]);
    let before = config_of(&home);
    let offered = json!([{"id": "new", "public_key": key(3)}, {"id": "bot", "public_key": key(2)}]);
    home.write("export.json", json!({"agents": offered}).to_string());
    let output = home.run(&["agents", "import", "export.json"]);
    assert_says(&complaint(output, 1), &["bot is already listed with another key"]);
    assert_eq!(config_of(&home), before);

    let mistaken = before.replace("[[agents]]", "[agents]");
    home.write("config.toml", &mistaken);
    assert_says(
        &complaint(home.run(&["agents", "add", sample::agent(4).id()]), 1),
        &["[[agents]]"],
    );
    assert_eq!(config_of(&home), mistaken);
}
