//! Configuration files, right and wrong.

use std::{fs, path::Path};

use beacon_relay_arweave_standin::Wallet;

use super::*;

const SECRET: &str = "hunter2";

#[test]
fn a_mistake_stops_the_start_names_the_key_and_shows_no_secret() {
    let hook = |keys: &str| format!("[channels.hook]\nkind = 'json'\npublish = 'auto'\n{keys}");
    let files = |name: &str, keys: &str| {
        format!("[channels.{name}]\nkind = 'directory'\npath = '{name}'\n{keys}\n")
    };
    let waits = |name, other| files(name, &format!("publish = 'auto'\nafter = '{other}'"));
    let agent = |keys: &str| format!("[[agents]]\nid = 'bot'\n{keys}");
    let cases: Vec<(String, &[&str])> = vec![
        ("[escalation]\ntreshold = 2".into(), &["escalation.treshold", "did you mean `threshold`"]),
        ("[escalaton]".into(), &["escalaton", "did you mean `escalation`"]),
        ("[escalation]\nwindow = 30".into(), &["escalation.window", "\"30m\""]),
        ("[escalation]\nthreshold = 0".into(), &["escalation.threshold", "from 1 to 50"]),
        ("[escalation]\nthreshold = '3'".into(), &["escalation.threshold", "without quotes"]),
        ("listen = '7420'".into(), &["listen", "127.0.0.1:7420"]),
        ("[feed]\npublic = true".into(), &["feed.publish", "must state"]),
        ("[contact]\nurl = 'example/hunter2'".into(), &["contact.url", "must be a URL"]),
        (hook("token = \"hunter2"), &["line 4 is not valid TOML"]),
        (hook("token = hunter2"), &["line 4 is not valid TOML"]),
        (hook("tokn = 'hunter2'"), &["channels.hook.tokn", "did you mean `token`"]),
        (hook("token = ['hunter2']"), &["channels.hook.token", "must be a string"]),
        (hook("token = { env = 'UNSET' }"), &["channels.hook.token", "UNSET is not set"]),
        (hook("token = { file = 'gone' }"), &["channels.hook.token", "cannot read", "gone"]),
        (hook("trust = 'hunter2'"), &["channels.hook.trust", "listed, anyone"]),
        (hook("archive = 'hunter2'"), &["channels.hook.archive", "true or false"]),
        (hook("").replace("json", "jsn"), &["channels.hook.kind", "did you mean `json`"]),
        (files("a", ""), &["channels.a.publish", "is required"]),
        (files("a", "publsh = 'auto'"), &["channels.a.publsh", "did you mean `publish`"]),
        (files("a", "publish = 'reveiw'"), &["channels.a.publish", "did you mean `review`"]),
        (waits("a", "b"), &["channels.a.after", "names no channel"]),
        (waits("a", "b") + &waits("b", "a"), &["channels.a.after", "cycle"]),
        (agent("hmac_secret = 'hunter2'"), &["agents[0].hmac_secret", "16 bytes"]),
        (agent("public_key = 'hunter2'"), &["agents[0].public_key", "32 bytes"]),
        (agent("locl = true"), &["agents[0].locl", "did you mean `local`"]),
        (agent("").replace("[[agents]]", "[agents]"), &["agents", "[[agents]]"]),
        (
            "[[mirrors]]\nfrom = ['relay']\nto = ['fed']\ncopy = 'all'".into(),
            &["mirrors[0].to", "`feed`"],
        ),
    ];
    let home = Home::new();
    for (config, expected) in cases {
        home.write("config.toml", &config);
        for error in [refusal_to_serve(&home), complaint(home.run(&["check"]), 1)] {
            assert_says(&error, &[&["config.toml"], expected].concat());
            assert!(!error.contains(SECRET), "{error}");
        }
    }
}

#[test]
fn a_named_file_that_is_missing_is_no_reason_for_defaults() {
    let output = Home::new().run(&["check", "--config", "gone.toml"]);
    assert_says(&complaint(output, 1), &["cannot read gone.toml"]);
}

#[test]
fn paths_are_relative_to_the_file_even_as_windows_saves_it() {
    let home = Home::new();
    fs::create_dir(home.path("etc")).unwrap();
    let config = "\u{feff}data_dir = 'state'\n[channels.Files]\nkind = 'directory'\npath = 'out'\npublish = 'auto'\n";
    home.write("etc/relay.toml", config.replace('\n', "\r\n"));
    for args in
        [&["agents", "add", beacon_relay_testkit::sample::agent(1).id()][..], &["check", "Files"]]
    {
        let mut command = home.command(args);
        command.env_remove("BEACON_RELAY_DATA_DIR").env("BEACON_RELAY_CONFIG", "etc/relay.toml");
        printed(&command.arg("--json").output().unwrap(), 0);
    }
    assert!(home.path("etc/state/node.key").exists() && home.path("etc/out").exists());
}

/// `check feed` builds every channel, and tries none of them.
#[test]
fn every_example_loads() {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("config")).unwrap();
    let files: Vec<_> = files.map(|entry| entry.unwrap().path()).collect();
    assert!(!files.is_empty());
    let variable = regex::Regex::new(r#"env = "([A-Z_]+)""#).unwrap();
    let wallet = Wallet::generate();
    for file in files {
        let config = fs::read_to_string(&file).unwrap();
        let home = Home::with_config(&config);
        fs::copy(wallet.path(), home.path("arweave-wallet.json")).unwrap();
        let mut command = home.command(&["check", "feed", "--json"]);
        for (_, [name]) in variable.captures_iter(&config).map(|it| it.extract()) {
            let url = "https://example.org/api/webhooks/1/token";
            command.env(
                name,
                if name.ends_with("_URL") { url } else { "a-secret-that-is-long-enough" },
            );
        }
        assert_eq!(printed(&command.output().unwrap(), 0)["ok"], true, "{}", file.display());
    }
}
