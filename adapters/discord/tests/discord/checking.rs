use beacon_relay_channel::Fault;
use beacon_relay_discord::discord;
use beacon_relay_discord_standin::{CHANNEL, permission::*};
use serde_json::json;

use crate::lab::Lab;

#[tokio::test]
async fn check_names_what_is_missing_and_posts_nothing() {
    let lab = Lab::new().await;
    let bot = lab.bot("one");
    for (denied, message_content, words) in [
        (VIEW_CHANNEL, true, "allow it View Channel"),
        (READ_MESSAGE_HISTORY, true, "lacks Read Message History: allow"),
        (SEND_MESSAGES | ATTACH_FILES, true, "lacks Send Messages, Attach Files: allow"),
        (SEND_MESSAGES_IN_THREADS, true, "lacks Send Messages in Threads: allow"),
        (0, false, "Message Content intent"),
    ] {
        lab.discord
            .change_bot("one", |it| (it.denied, it.message_content) = (denied, message_content));
        let error = bot.check().await.unwrap_err();
        assert_eq!(error.fault, Fault::Misconfigured);
        assert!(error.message.contains(words), "{error}");
    }
    lab.discord.change_bot("one", |bot| bot.message_content = true);
    assert_eq!(
        bot.check().await.unwrap(),
        ["the bot one can read and post in #beacons", "1000 gateway sessions are left today"]
    );
    assert!(lab.webhook().check().await.unwrap()[0].contains(&CHANNEL.to_string()));
    assert!(lab.discord.traffic().iter().all(|exchange| exchange.method == "GET"));
}

#[tokio::test]
async fn check_names_a_channel_id_that_is_unknown_or_a_threads() {
    let lab = Lab::new().await;
    let thread = lab.discord.start_thread(&lab.discord.say(CHANNEL, "topic"));
    for (id, words) in [(7, "no such channel"), (thread, "not a thread")] {
        let mut options = lab.discord.bot_options("one");
        options["channel_id"] = id.into();
        let error = lab.channel(options).check().await.unwrap_err();
        assert_eq!(error.fault, Fault::Misconfigured);
        assert!(error.message.contains(words), "{error}");
    }
}

#[tokio::test]
async fn a_channel_id_may_be_a_number_and_a_token_may_start_with_bot() {
    let lab = Lab::new().await;
    let token = format!("Bot {}", lab.discord.bot("one").token);
    let bot = lab.channel(json!({ "token": token, "channel_id": CHANNEL, "url": lab.discord.url }));
    assert_eq!(lab.discord.requests(), 0);
    assert_eq!(lab.post(&bot, &lab.beacon("numbered")).await.channel, CHANNEL);
}

#[tokio::test]
async fn wrong_options_name_their_key_and_no_secret() {
    let lab = Lab::new().await;
    let hook = format!("{}/hush", lab.discord.url);
    for (options, key) in [
        (json!({}), "token"),
        (json!({ "token": "hush" }), "channel_id"),
        (json!({ "token": "hush", "channel_id": "#general" }), "channel_id"),
        (json!({ "token": "hush", "channel_id": 0 }), "channel_id"),
        (json!({ "token": "hush", "channel_id": 1.5 }), "channel_id"),
        (json!({ "token": "hush", "chanel_id": 1 }), "chanel_id"),
        (json!({ "token": "hush", "channel_id": 1, "url": hook }), "url"),
        (json!({ "token": "hush", "webhook_url": hook }), "webhook_url"),
        (json!({ "webhook_url": "hush" }), "webhook_url"),
        (json!({ "webhook_url": hook, "gateway": true }), "gateway"),
    ] {
        let error = discord(&lab.setup(options)).err().expect(key);
        assert_eq!(error.key, format!("channels.test.{key}"));
        assert!(!error.problem.contains("hush"), "{error}");
    }
}
