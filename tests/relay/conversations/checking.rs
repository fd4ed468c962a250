//! `beacon-relay check`, against tokens and bots that lack something.

use std::sync::Arc;

use beacon_relay::channel::SystemClock;
use beacon_relay_discord_standin::{Discord, permission::*};
use beacon_relay_github_standin::{
    GitHub,
    Grant::{Classic, FineGrained},
    Repository,
};
use serde_json::{Value, json};

use crate::support::{Home, channel};

fn publishing() -> Value {
    json!({"publish": "auto"})
}

fn only_echoing() -> Value {
    json!({"publish": "off", "publish_echoes": "auto"})
}

fn only_listening() -> Value {
    json!({"publish": "off"})
}

/// Checks a relay whose one channel has these keys. `expected` is what the report must say.
fn assert_check(kind: &str, keys: &[Value], expected: Result<&str, &str>) {
    let output = Home::with_config(&channel("tried", kind, keys)).run(&["check"]);
    let report = String::from_utf8_lossy(&output.stdout);
    let line = report.lines().find(|line| line.starts_with("tried"));
    let line = line.unwrap_or_else(|| panic!("{output:?}"));
    let (code, words) = expected.map_or_else(|words| (1, words), |words| (0, words));
    assert_eq!(
        (output.status.code(), line.contains("FAILED")),
        (Some(code), code == 1),
        "{report}"
    );
    assert!(report.contains(words), "no {words:?} in {report}");
}

#[tokio::test(flavor = "multi_thread")]
async fn check_names_the_scope_or_permission_that_a_github_channel_needs_and_posts_nothing() {
    let github = GitHub::start(Arc::new(SystemClock)).await;
    github.repository("origin/public", Repository::default());
    github.repository("origin/private", Repository { private: true, ..Repository::default() });
    let (read, write) = (FineGrained(&["issues=read"]), FineGrained(&["issues=write"]));
    for (repo, grant, policy, expected) in [
        (
            Some("public"),
            Classic(&["gist"]),
            publishing(),
            Err("lacks the `public_repo` scope; add it"),
        ),
        (Some("private"), read, publishing(), Err("`Issues: Read and write` on origin/private")),
        (Some("private"), read, only_echoing(), Err("`Issues: Read and write`")),
        (Some("private"), FineGrained(&[]), only_listening(), Err("`Issues: Read-only`")),
        (Some("private"), read, only_listening(), Ok("reads the issues of origin/private")),
        (Some("private"), write, publishing(), Ok("posts as origin")),
        (None, Classic(&["repo"]), publishing(), Err("lacks the `gist` scope; add it")),
        (None, write, publishing(), Err("`Gists: Read and write`")),
        (None, Classic(&[]), only_listening(), Ok("reads those of its account's gists")),
        (None, Classic(&["gist"]), publishing(), Ok("posts secret gists as origin")),
    ] {
        let mut keys =
            vec![json!({"url": github.url, "token": github.token_with("origin", grant)}), policy];
        keys.extend(repo.map(|repo| json!({"repo": format!("origin/{repo}")})));
        assert_check(repo.map_or("github-gist", |_| "github-issue"), &keys, expected);
    }
    let expired = json!({"url": github.url, "token": "expired"});
    assert_check("github-gist", &[expired, only_listening()], Err("set `token`"));
    assert!(github.posts().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn check_names_the_permission_or_intent_that_a_discord_bot_needs_and_posts_nothing() {
    let discord = Discord::start(Arc::new(SystemClock)).await;
    let to_post = SEND_MESSAGES | SEND_MESSAGES_IN_THREADS | ATTACH_FILES;
    let cases = [
        (ATTACH_FILES, true, publishing(), Err("lacks Attach Files: allow that in")),
        (SEND_MESSAGES, true, only_echoing(), Err("lacks Send Messages: allow")),
        (0, false, publishing(), Err("Message Content intent")),
        (to_post, false, only_listening(), Err("Message Content intent")),
        (
            to_post | READ_MESSAGE_HISTORY,
            true,
            only_listening(),
            Err("lacks Read Message History:"),
        ),
        (to_post, true, only_listening(), Ok("can read #beacons")),
        (0, true, publishing(), Ok("can read and post in #beacons")),
    ];
    for (number, (denied, has_intent, policy, expected)) in cases.into_iter().enumerate() {
        let name = format!("bot{number}");
        discord.change_bot(&name, |bot| (bot.denied, bot.message_content) = (denied, has_intent));
        assert_check("discord", &[discord.bot_options(&name), policy], expected);
    }
    let webhook = [discord.webhook_options(), publishing()];
    assert_check("discord", &webhook, Ok("the webhook posts to"));
    discord.delete_webhook();
    assert_check("discord", &webhook, Err("no such webhook"));
    assert!(discord.traffic().iter().all(|exchange| exchange.method == "GET"));
}
