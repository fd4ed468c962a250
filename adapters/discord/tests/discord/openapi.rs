use beacon_relay_channel::Listen;
use beacon_relay_discord_standin::{CHANNEL, Exchange, PostFault, permission, violations};
use beacon_relay_testkit::conformance::publish;
use serde_json::json;

use crate::{
    conformance,
    lab::{Lab, poll},
};

/// Threads, edits and each kind of refusal, which the conformance suite does not reach.
async fn eventful_traffic() -> Vec<Exchange> {
    let lab = Lab::new().await;
    let (discord, bot, webhook) = (&lab.discord, lab.bot("one"), lab.webhook());
    let post = lab.post(&bot, &lab.beacon("eventful")).await;
    discord.edit(&discord.reply(&post, "before"), "after");
    for number in 0..102 {
        let thread = discord.start_thread(&discord.say(CHANNEL, "topic"));
        if number > 0 {
            discord.archive_thread(thread);
        }
        lab.pass(1);
    }
    let inside = discord.say(discord.start_thread(&post), "inside");
    lab.post(&bot, &lab.echo(2, &inside)).await;
    poll(&bot, &mut Listen::default()).await.unwrap();

    discord.delete(&inside);
    discord.delete(&post);
    discord.fail_next_posts([PostFault::RateLimited { retry_after: 1.5 }, PostFault::AutoMod]);
    for refused in [lab.echo(3, &inside), lab.echo(3, &post), lab.beacon("a"), lab.beacon("b")] {
        publish(&*bot, &refused).await.unwrap_err();
    }
    discord.change_bot("one", |bot| bot.denied = permission::SEND_MESSAGES);
    publish(&*bot, &lab.beacon("forbidden")).await.unwrap_err();
    bot.check().await.unwrap_err();
    discord.change_bot("one", |bot| bot.token = "reset".into());
    discord.delete_webhook();
    bot.check().await.unwrap_err();
    webhook.check().await.unwrap_err();
    for status in [400, 401, 403, 404, 429] {
        assert!(lab.answers(status) > 0, "no answer was a {status}");
    }
    discord.traffic()
}

#[tokio::test]
#[ignore = "needs Discord's OpenAPI description and a validator; .ci/live/discord runs it"]
async fn live_discord_traffic_matches_the_official_description() {
    let mut traffic = eventful_traffic().await;
    traffic
        .extend(conformance::run(|it| it.bot("one"), |it| it.bot("two")).await.discord.traffic());
    traffic.extend(conformance::run(Lab::webhook, |it| it.bot("two")).await.discord.traffic());
    assert_eq!(violations(&traffic), [""; 0]);
    println!("{} exchanges match the description", traffic.len());
}

#[tokio::test]
#[ignore = "needs Discord's OpenAPI description and a validator; .ci/live/discord runs it"]
async fn live_discord_validation_fails_on_each_kind_of_departure() {
    let lab = Lab::new().await;
    lab.post(&lab.bot("one"), &lab.beacon("valid")).await;
    let departures: [(fn(&mut Exchange), _); 10] = [
        (|it| it.path += "/nowhere/at/all", "no such operation"),
        (|it| it.path = "/channels/general/messages".into(), "parameter channel_id"),
        (|it| _ = it.query.insert("colour".into(), "red".into()), "parameter colour"),
        (|it| it.authorized = false, "needs a credential"),
        (|it| it.request["nonce"] = json!("n".repeat(26)), "request $.nonce"),
        (|it| it.request["contnet"] = json!("misspelt"), "request $.contnet"),
        (|it| it.status = 201, "no such status"),
        (|it| it.response["id"] = json!(7), "response $.id"),
        (|it| it.response["timestamp"] = json!("today"), "response $.timestamp"),
        (
            |it| _ = it.headers.insert("x-ratelimit-limit", "many".into()),
            "header X-RateLimit-Limit",
        ),
    ];
    let mut traffic = lab.discord.traffic();
    for (depart, _) in departures {
        traffic.push(traffic[0].clone());
        depart(traffic.last_mut().unwrap());
    }
    let found = violations(&traffic);
    assert_eq!(found.len(), departures.len(), "{found:#?}");
    for (violation, (_, words)) in found.iter().zip(departures) {
        assert!(violation.contains(words), "{violation}");
    }
}
