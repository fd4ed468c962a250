//! What a reload does to channels, and to the deliveries that are under way.

use std::collections::HashSet;

use beacon_relay::{
    channel::{Abilities, Fault},
    client::api::DeliveryState::{Held, Sent},
    protocol::escalation::{State, Why},
};
use beacon_relay_discord_standin::Discord;
use beacon_relay_testkit::{Call, MemoryChannel, TestClock, Webhook, sample};
use jiff::SignedDuration;

use super::*;
use crate::support::{channel, listed};

#[tokio::test]
async fn channels_rules_mirrors_and_the_contact_change_without_a_restart() {
    let (first, second, contact) = (board(), sink(), Webhook::start().await);
    let mut rig =
        Rig::start("", &[("first", &first, json!({})), ("second", &second, json!({}))]).await;
    let second_table = channel("second", "second", &[json!({"publish": "auto"})]);
    let reloaded = reload(&rig, |it| it.replace(&second_table, "")).await;
    assert_eq!(reloaded.changed, ["channels.second"]);
    rig.hand_in(AUTHOR, "before").await;
    first.write(rig.signed(ALLIES[0], "an ally's").to_json());
    rig.settle().await;
    assert_eq!((first.sent().len(), second.sent().len()), (1, 0));

    let more = "[escalation]\nthreshold = 1\n[[mirrors]]\nfrom = ['first']\nto = ['second']\ncopy = 'trusted'";
    let edit = |it: String| it.replace(&rig.contact.url, &contact.url) + &second_table + more;
    let changed = reload(&rig, edit).await.changed;
    assert_eq!(changed, ["channels.second", "contact", "escalation", "mirrors"]);
    let beacon = rig.hand_in(AUTHOR, "after").await;
    rig.echo_by(&beacon, &ALLIES[..1]).await;
    rig.pass(DECISION).await;
    assert_eq!(rig.verdict(&beacon).await, (State::Escalated, 1));
    assert_eq!((rig.contact.bodies().len(), contact.bodies().len()), (0, 1));
    let reasons: HashSet<_> = second
        .documents()
        .iter()
        .filter_map(|it| it["beacon"]["payload"]["reason"].as_str().map(String::from))
        .collect();
    assert_eq!(reasons, ["before", "an ally's", "after"].map(String::from).into());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn reloads_in_a_stream_of_beacons_lose_and_double_no_delivery() {
    // It cannot be asked what it has, so an attempt that was abandoned would be posted again.
    let out = sink();
    let rig = Rig::start("", &[("out", &out, json!({"round": 0}))]).await;
    running(&rig, async {
        let hand_in = async {
            for number in 0..120 {
                rig.send(&sample::agent(AUTHOR), &number.to_string()).await;
            }
        };
        let reloads = async {
            for round in 0..20 {
                let (old, new) = (format!("round = {round}"), format!("round = {}", round + 1));
                reload(&rig, |it| it.replace(&old, &new)).await;
            }
        };
        tokio::join!(hand_in, reloads);
        until(async || rig.health("out").await.pending == 0).await;
    })
    .await;
    let texts: Vec<_> = out.sent().into_iter().map(|post| post.text).collect();
    assert_eq!((texts.len(), texts.iter().collect::<HashSet<_>>().len()), (120, 120));
}

#[tokio::test]
async fn a_post_under_way_is_finished_once_and_the_backlog_follows_the_new_policy() {
    let out = sink();
    let rig = Rig::start("", &[("out", &out, json!({}))]).await;
    out.set_hanging(true);
    running(&rig, async {
        let under_way = rig.hand_in(AUTHOR, "under way").await;
        out.until(|it| it.sent().len() == 1).await;
        let queued = rig.hand_in(AUTHOR, "queued").await;
        reload(&rig, |it| it.replace(r#"publish = "auto""#, r#"publish = "review""#)).await;
        assert_eq!(rig.states(&rig.hand_in(AUTHOR, "new").await, "out").await, [Held]);
        out.set_hanging(false);
        until(async || rig.states(&queued, "out").await == [Held]).await;
        assert_eq!(rig.states(&under_way, "out").await, [Sent]);
    })
    .await;
    assert_eq!(out.sent().len(), 1);
}

#[tokio::test]
async fn a_channel_is_trusted_less_from_the_moment_of_the_reload() {
    let heard = board();
    let rig = Rig::start("", &[("heard", &heard, json!({"trust": "anyone"}))]).await;
    running(&rig, async {
        let beacon = rig.hand_in(AUTHOR, "no").await;
        heard.set_hanging(true);
        let calls = heard.calls(Call::Listen);
        rig.operator().rescan("heard").await.unwrap();
        heard.until(|it| it.calls(Call::Listen) > calls).await;
        reload(&rig, |it| it.replace("anyone", "listed")).await;
        rig.echo_on(&heard, &beacon, &STRANGERS[..1]);
        heard.set_hanging(false);
        until(async || !rig.whys(&beacon).await.is_empty()).await;
        assert_eq!(rig.whys(&beacon).await, [Why::Unlisted]);
    })
    .await;
}

#[tokio::test]
async fn a_cursor_is_dropped_only_when_a_key_that_the_adapter_names_changes() {
    let abilities = Abilities { listens: true, place_keys: &["room"], ..Abilities::default() };
    let mut rig = Rig::start("", &[]).await;
    for (keys, is_read_afresh) in [
        (json!({"room": "hall", "token": "old"}), true),
        (json!({"room": "hall", "token": "new"}), false),
        (json!({"room": "attic", "token": "new"}), true),
    ] {
        // Each has one post, which the cursor of the one before would pass over.
        let (room, beacon) =
            (MemoryChannel::new(abilities), rig.signed(ALLIES[0], &keys.to_string()));
        room.write(beacon.to_json());
        rig.configure("", &[("board", &room, keys.clone())]).await;
        rig.settle().await;
        let is_heard = rig.relay().beacon(beacon.id_as_spelled()).await.is_ok();
        assert_eq!(is_heard, is_read_afresh, "{keys}");
    }
}

#[tokio::test]
async fn an_unchanged_channel_keeps_its_health_and_its_pause_between_tries() {
    let failing = sink();
    let rig = Rig::start("", &[("failing", &failing, json!({}))]).await;
    failing.fail(Call::Send, Fault::Retry, 1);
    running(&rig, async {
        rig.hand_in(AUTHOR, "first").await;
        until(async || !rig.health("failing").await.healthy).await;
        let hook = Webhook::start().await;
        let added = channel("hook", "json", &[json!({"url": hook.url, "publish": "auto"})]);
        reload(&rig, |it| it + &added).await;
        rig.hand_in(AUTHOR, "second").await;
        until(async || hook.bodies().len() == 1 && rig.health("hook").await.pending == 0).await;
        assert_eq!((failing.calls(Call::Send), rig.health("failing").await.healthy), (1, false));
    })
    .await;
}

#[tokio::test]
async fn a_discord_session_outlasts_reloads_and_ends_with_its_channel() {
    let clock = TestClock::manual();
    let discord = Discord::start(clock.clone()).await;
    let table =
        channel("chat", "discord", &[discord.bot_options("origin"), json!({"publish": "auto"})]);
    let author = sample::agent(AUTHOR);
    let node = Node::start(&clock, &(listed(&author, true) + &table)).await;
    running(&node, async {
        discord.until(|it| it.gateway().connected == 1).await;
        // Discord would allow another session by now.
        clock.advance(SignedDuration::from_secs(6));
        reload(&node, |it| it + "trust = 'anyone'\n").await;
        reload(&node, |it| it + "[limits]\nkept_aside = 5\n").await;
        let heard = sample::beacon(&sample::agent(STRANGERS[0]), "heard", TestClock::START);
        discord.say(beacon_relay_discord_standin::CHANNEL, &heard.to_json());
        let is_trusted = async || {
            node.relay().beacon(heard.id_as_spelled()).await.is_ok_and(|it| it.overview.trusted)
        };
        until(is_trusted).await;
        assert_eq!((discord.gateway().connected, discord.gateway().identifies), (1, 1));

        reload(&node, |_| listed(&author, true)).await;
        discord.until(|it| it.gateway().connected == 0).await;
    })
    .await;
}

#[tokio::test]
async fn a_reload_does_not_refill_an_agents_allowance() {
    let rig = Rig::start("[limits]\nper_agent_per_minute = 1", &[]).await;
    let send = async |reason| {
        rig.client(Role::Agent).send_beacon(rig.signed(AUTHOR, reason).to_json()).await
    };
    send("first").await.unwrap();
    reload(&rig, |it| it + "[escalation]\nthreshold = 4\n").await;
    assert_says(&refusal(send("second").await), &["429"]);
    reload(&rig, |it| it.replace("per_agent_per_minute = 1", "per_agent_per_minute = 0")).await;
    send("second").await.unwrap();
}

#[tokio::test]
async fn a_secret_in_a_file_is_read_again() {
    let (hook, mut node) = (Webhook::start().await, Node::new(&TestClock::manual()).await);
    let author = sample::agent(AUTHOR);
    fs::write(node.path("secret"), "old\n").unwrap();
    let table = channel("hook", "json", &[json!({"url": hook.url, "publish": "auto"})]);
    node.open(&(listed(&author, true) + &table + "token = { file = 'secret' }")).await;
    fs::write(node.path("secret"), "new\n").unwrap();
    assert_eq!(node.relay().reload().await.unwrap().changed, ["channels.hook"]);
    node.send(&author, "no").await;
    node.settle().await;
    assert_eq!(hook.requests()[0].headers["authorization"], "Bearer new");
}
