//! A machine with nothing on it.

use std::{fs, os::unix::fs::PermissionsExt};

use super::*;
use crate::support::documents_in;

fn mode(home: &Home, name: &str) -> u32 {
    fs::metadata(home.path(name)).unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn with_no_configuration_a_sent_beacon_is_delivered_and_lies_in_the_archive() {
    let home = Home::new();
    let daemon = home.serve();
    let receipt = home.stdout(&send("They would mislead buyers.", &[]));
    let id = receipt.split(' ').next().unwrap();
    until_delivered(&daemon).await;

    let shown = home.stdout(&["show", id]);
    let delivery = shown.lines().find(|line| line.trim().starts_with("archive")).unwrap();
    assert_says(delivery, &["beacon", "delivered", id]);
    assert_says(&home.stdout(&["list"]), &[id, "open", "0/3", "They would mislead buyers."]);
    let [archived] = &documents_in(&home.path("archive"))[..] else { panic!("not one file") };
    assert_eq!(archived["beacon"], home.json(&["show", id])["beacon"]);
    assert!(!archived.to_string().contains("fake reviews"));

    for file in ["node.key", "agent.key", "agent.token", "operator.token", "feed.token"] {
        assert_eq!(mode(&home, file), 0o600, "{file}");
    }
    assert_eq!([mode(&home, "relay.db"), mode(&home, "relay.db-wal")], [0o600; 2]);
    assert!(!home.path("config.toml").exists());
    assert_says(&daemon.terminate().1, &["try: beacon-relay --data-dir", " send --"]);
}

#[test]
fn init_makes_a_private_directory_under_home_and_never_overwrites() {
    let home = Home::new();
    let run = |args: &[&str]| {
        let mut command = home.command(&[args, &["--json"]].concat());
        command.env_remove("BEACON_RELAY_DATA_DIR").env("HOME", home.path(""));
        printed(&command.output().unwrap(), 0)
    };
    let made = run(&["init"]);
    let (directory, config) = (string(&made["data_dir"]), string(&made["config"]));
    assert!(directory.starts_with(home.path("").to_str().unwrap()));
    assert_eq!((mode(&home, &directory), mode(&home, &config)), (0o700, 0o600));
    assert_eq!(run(&["check"])["ok"], true);

    fs::write(&config, "# mine\n").unwrap();
    assert_eq!(run(&["init"]), made);
    assert_eq!(fs::read_to_string(&config).unwrap(), "# mine\n");

    fs::write(&config, "data_dir = \"moved\"\n").unwrap();
    assert_eq!(run(&["init"])["data_dir"], format!("{directory}/moved"));
}

#[test]
fn keygen_makes_a_private_key_that_signs_as_the_printed_id_and_never_overwrites() {
    let home = Home::new();
    let id = home.stdout(&["keygen", "bot.key"]);
    assert_eq!(mode(&home, "bot.key"), 0o600);
    assert_says(&complaint(home.run(&["keygen", "bot.key"]), 1), &["never overwritten"]);
    let pasted = fs::read_to_string(home.path("bot.key")).unwrap().replace('\n', "  \r\n    ");
    home.write("pasted.key", pasted);
    for file in ["bot.key", "pasted.key"] {
        let signed = home.json(&send("No.", &["--key", file, "--print"]));
        assert_eq!(signed["beacon"]["agent_id"], id.trim());
    }
}

#[test]
fn before_the_first_start_commands_say_what_to_type() {
    let home = Home::new();
    assert_says(&complaint(home.run(&["list"]), 1), &["no relay is running", "beacon-relay serve"]);
    assert_says(&complaint(home.run(&send("No.", &[])), 1), &["--key", "beacon-relay serve"]);
}
