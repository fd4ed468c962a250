use beacon_relay_channel::{Clock, Fault, Format, Listen, Progress};
use beacon_relay_discord_standin::{
    Bot, CHANNEL, Discord, OTHER_CHANNEL, Post, permission::READ_MESSAGE_HISTORY,
};
use beacon_relay_testkit::TestClock;
use serde_json::json;

use crate::lab::{Channel, Lab, poll, text, texts};

/// A polling bot that has read one post, which it still owes a look.
async fn watching() -> (Lab, Channel, Post, Listen) {
    let lab = Lab::new().await;
    let (bot, post) = (lab.polling_bot("one"), lab.discord.say(CHANNEL, "a beacon"));
    let mut request = Listen { owed: vec![post.address()], wait: true, ..Listen::default() };
    lab.pass(30);
    let page = poll(&bot, &mut request).await.unwrap();
    assert_eq!((texts(&page), page.progress), (vec!["a beacon"], Progress::CaughtUp));
    lab.pass(30);
    (lab, bot, post, request)
}

#[tokio::test]
async fn all_that_came_during_downtime_is_read_across_restarts_and_odd_messages() {
    let (lab, _, post, mut request) = watching().await;
    let chatter: Vec<_> = (0..447).map(|_| lab.discord.say(CHANNEL, "chatter")).collect();
    lab.discord.make_odd(&chatter[98], json!({ "edited_timestamp": "yesterday" }));
    let echoes = [2, 3, 4].map(|agent| lab.echo(agent, &post));
    let replies = echoes.each_ref().map(|echo| {
        lab.discord.reply(&post, &format!("I agree:\r\n```\r\n{}\r\n```\r\nthanks", echo.document))
    });
    lab.discord.make_odd(&replies[1], json!({ "author": null, "embeds": 7, "thread": "?" }));
    let written_at = lab.clock.now();
    lab.pass(86_400);

    let (mut items, mut pages) = (vec![], 0);
    loop {
        let page = lab.polling_bot("one").listen(&request).await.unwrap();
        (request.cursor, pages) = (page.cursor, pages + 1);
        items.extend(page.items);
        lab.pass(1);
        if page.progress != Progress::More {
            break;
        }
    }
    assert_eq!((items.len(), pages), (449, 3));
    for (echo, item) in echoes.iter().zip(&items[446..]) {
        assert!(echo.is_in(item.format, &item.bytes));
        assert_eq!((&item.parent, item.stamped_at), (&echo.parent, Some(written_at)));
    }
}

#[tokio::test]
async fn an_edit_is_heard_once_with_its_own_time() {
    let (lab, bot, post, mut request) = watching().await;
    let reply = lab.discord.reply(&post, "before");
    lab.pass(30);
    assert_eq!(texts(&poll(&bot, &mut request).await.unwrap()), ["before"]);
    lab.pass(600);
    lab.discord.edit(&reply, "after");
    let edited_at = lab.clock.now();
    lab.pass(30);
    let page = poll(&bot, &mut request).await.unwrap();
    assert_eq!((texts(&page), page.items[0].stamped_at), (vec!["after"], Some(edited_at)));
    assert!(poll(&bot, &mut request).await.unwrap().items.is_empty());
}

#[tokio::test]
async fn the_whole_history_has_every_thread_of_this_channel_and_of_no_other() {
    let lab = Lab::new().await;
    let mut starters = vec![];
    for (number, channel) in [CHANNEL; 130].into_iter().chain([OTHER_CHANNEL]).enumerate() {
        let starter = lab.discord.say(channel, "topic");
        let thread = lab.discord.start_thread(&starter);
        lab.discord.say(thread, "inside");
        if number < 120 {
            lab.discord.archive_thread(thread);
        }
        starters.extend((channel == CHANNEL).then(|| starter.address()));
        lab.pass(60);
    }
    let page = poll(&lab.bot("one"), &mut Listen::default()).await.unwrap();
    let mut parents: Vec<_> = page.items.iter().filter_map(|item| item.parent.clone()).collect();
    parents.sort();
    assert_eq!((page.items.len(), parents), (260, starters));
    assert_eq!(lab.answers(429), 0);
}

#[tokio::test]
async fn since_skips_old_messages_but_not_news_in_an_old_thread() {
    let lab = Lab::new().await;
    let thread = lab.discord.start_thread(&lab.discord.say(CHANNEL, "old"));
    lab.pass(3600);
    let mut request = Listen { since: Some(lab.clock.now()), ..Listen::default() };
    lab.discord.say(thread, "new");
    lab.discord.archive_thread(thread);
    assert_eq!(texts(&poll(&lab.bot("one"), &mut request).await.unwrap()), ["new"]);
}

#[tokio::test]
async fn a_relay_whose_clock_runs_ahead_misses_nothing() {
    let lab = Lab::new().await;
    let discord = Discord::start(TestClock::manual()).await;
    lab.pass(3600);
    let (bot, mut request) = (lab.channel(discord.bot_options("one")), Listen::default());
    poll(&bot, &mut request).await.unwrap();
    discord.say(CHANNEL, "an hour ago");
    assert_eq!(texts(&poll(&bot, &mut request).await.unwrap()), ["an hour ago"]);
}

#[tokio::test]
async fn deleted_and_locked_posts_are_reported() {
    let (lab, bot, deleted, mut request) = watching().await;
    let [locked, kept] = ["locked", "kept"].map(|text| lab.discord.say(CHANNEL, text));
    request.owed.extend([locked.address(), kept.address()]);
    lab.discord.lock_thread(lab.discord.start_thread(&locked));
    lab.discord.delete(&deleted);
    let removed = poll(&bot, &mut request).await.unwrap().removed;
    assert_eq!(removed, [locked.address(), deleted.address()]);
}

#[tokio::test]
async fn a_blind_bot_says_so_and_loses_nothing() {
    let blindings: [(fn(&mut Bot), _); 2] = [
        (|bot| bot.message_content = false, "Message Content intent"),
        (|bot| bot.denied = READ_MESSAGE_HISTORY, "Read Message History"),
    ];
    for (blind, words) in blindings {
        let (lab, bot, _, mut request) = watching().await;
        request.owed.clear();
        lab.discord.change_bot("one", blind);
        lab.discord.say(CHANNEL, "unseen");
        lab.pass(600);
        let error = poll(&bot, &mut request).await.unwrap_err();
        assert!(error.fault == Fault::Misconfigured && error.message.contains(words), "{error}");
        lab.discord.change_bot("one", |bot| (bot.message_content, bot.denied) = (true, 0));
        assert_eq!(texts(&poll(&bot, &mut request).await.unwrap()), ["unseen"]);
    }
}

#[tokio::test]
async fn a_blind_bot_passes_over_no_thread_when_they_fill_a_page() {
    let lab = Lab::new().await;
    for _ in 0..25 {
        lab.discord.say(lab.discord.start_thread(&lab.discord.say(CHANNEL, "topic")), "inside");
    }
    lab.pass(600);
    let (bot, mut request) = (lab.polling_bot("one"), Listen::default());
    lab.discord.change_bot("one", |bot| bot.denied = READ_MESSAGE_HISTORY);
    assert_eq!(poll(&bot, &mut request).await.unwrap_err().fault, Fault::Misconfigured);
    lab.discord.change_bot("one", |bot| bot.denied = 0);
    assert_eq!(poll(&bot, &mut request).await.unwrap().items.len(), 50);
}

#[tokio::test]
async fn only_text_files_within_the_limit_are_read() {
    let (lab, bot, _, mut request) = watching().await;
    lab.discord.attach(CHANNEL, "photo.png", "pixels");
    lab.discord.attach(CHANNEL, "huge.json", vec![b' '; 1024 * 1024 + 1]);
    lab.discord.attach(CHANNEL, "message.txt", "a long paste");
    let page = poll(&bot, &mut request).await.unwrap();
    assert_eq!(
        texts(&page),
        ["an attachment could not be read: it is over 1024 KiB", "a long paste"]
    );
    assert_eq!((page.items[0].format, lab.discord.downloads()), (Format::Unreadable, 1));
}

#[tokio::test]
async fn large_files_are_spread_over_pages() {
    let (lab, bot, _, mut request) = watching().await;
    (0..6).for_each(|_| _ = lab.discord.attach(CHANNEL, "big.txt", vec![b'x'; 1024 * 1024]));
    assert_eq!(bot.listen(&request).await.unwrap().items.len(), 4);
    assert_eq!(poll(&bot, &mut request).await.unwrap().items.len(), 6);
}

#[tokio::test]
async fn a_file_on_another_host_is_not_fetched() {
    let (lab, bot, _, mut request) = watching().await;
    let other = Discord::start(lab.clock.clone()).await;
    lab.discord.link_to(&other);
    lab.discord.attach(CHANNEL, "echo.json", "{}");
    let page = poll(&bot, &mut request).await.unwrap();
    assert!(text(&page.items[0]).contains("not on one of Discord's hosts"));
    assert_eq!(other.downloads(), 0);
}

#[tokio::test]
async fn a_file_whose_host_fails_is_read_later_and_holds_up_nothing() {
    let (lab, bot, _, mut request) = watching().await;
    lab.discord.set_downloads_fail(true);
    lab.discord.attach(CHANNEL, "echo.json", "late");
    lab.discord.say(CHANNEL, "prompt");
    lab.pass(600);
    assert_eq!(texts(&poll(&bot, &mut request).await.unwrap()), ["prompt"]);
    lab.discord.set_downloads_fail(false);
    assert_eq!(texts(&poll(&bot, &mut request).await.unwrap()), ["late", "prompt"]);
}

#[tokio::test]
async fn an_hour_of_polling_costs_what_the_manual_says() {
    for (open_beacons, requests) in [(0, 360), (99, 360), (500, 960)] {
        let lab = Lab::new().await;
        let owed = (0..open_beacons).map(|_| lab.discord.say(CHANNEL, "a beacon").address());
        let mut request = Listen { owed: owed.collect(), ..Listen::default() };
        let bot = lab.polling_bot("one");
        lab.pass(30);
        poll(&bot, &mut request).await.unwrap();
        let before = lab.discord.requests();
        for _ in 0..120 {
            lab.clock.advance(bot.describe().poll);
            assert!(poll(&bot, &mut request).await.unwrap().items.is_empty());
        }
        assert_eq!(lab.discord.requests() - before, requests);
    }
}
