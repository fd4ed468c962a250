use std::time::Duration;

use beacon_relay_channel::{Clock, Fault, Item, Listen, Page, Progress, Result};
use beacon_relay_discord_standin::{CHANNEL, Discord, GatewayFault, OTHER_CHANNEL};
use beacon_relay_testkit::TestClock;
use jiff::SignedDuration;

use crate::lab::{Channel, Lab, poll, text, texts};

/// A listening bot, on a clock that stands still unless a test moves it.
struct Ear<'a> {
    bot: Channel,
    request: Listen,
    lab: &'a Lab,
}

async fn still_lab() -> Lab {
    Lab::on(TestClock::manual()).await
}

/// Fails in place of hanging.
async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it never happened")
}

/// Moves the clock until `future` is done, with a moment between steps for the sockets.
async fn in_time<T>(lab: &Lab, step: i64, future: impl Future<Output = T>) -> T {
    let ticking = async {
        loop {
            tokio::time::sleep(Duration::from_millis(20)).await;
            lab.pass(step);
        }
    };
    tokio::select! {
        value = soon(future) => value,
        () = ticking => unreachable!(),
    }
}

impl<'a> Ear<'a> {
    fn new(lab: &'a Lab) -> Self {
        Self { bot: lab.bot("one"), request: Listen { wait: true, ..Listen::default() }, lab }
    }

    /// Past the sweep that it starts with and the one that its session calls for.
    async fn connected(lab: &'a Lab) -> Self {
        let mut ear = Self::new(lab);
        for _ in 0..2 {
            assert_eq!(ear.next().await.unwrap().progress, Progress::Live);
        }
        assert_eq!(lab.discord.gateway().connected, 1);
        ear
    }

    async fn next(&mut self) -> Result<Page> {
        soon(poll(&self.bot, &mut self.request)).await
    }

    async fn hear(&mut self, wanted: &str) -> Item {
        loop {
            let items = self.next().await.unwrap().items;
            if let Some(item) = items.into_iter().find(|item| text(item) == wanted) {
                return item;
            }
        }
    }

    async fn hears_without_a_request(&mut self, channel: u64, wanted: &str) {
        let before = self.lab.discord.requests();
        self.lab.discord.say(channel, wanted);
        self.hear(wanted).await;
        assert_eq!(self.lab.discord.requests(), before);
    }
}

#[tokio::test]
async fn messages_replies_edits_threads_files_and_deletions_come_at_once() {
    let lab = still_lab().await;
    let (discord, mut ear) = (&lab.discord, Ear::connected(&lab).await);
    ear.hears_without_a_request(CHANNEL, "a beacon").await;
    let post = discord.posts().remove(0);
    let reply = discord.reply(&post, "a reply");
    assert_eq!(ear.hear("a reply").await.parent, Some(post.address()));

    lab.pass(1);
    discord.edit(&reply, "edited");
    let item = ear.hear("edited").await;
    assert_eq!((item.locator.address, item.stamped_at), (reply.address(), Some(lab.clock.now())));

    let thread = discord.start_thread(&post);
    discord.say(thread, "in its thread");
    assert_eq!(ear.hear("in its thread").await.parent, Some(post.address()));
    ear.hears_without_a_request(thread, "in it again").await;
    let file = discord.attach(CHANNEL, "echo.json", "a file");
    ear.hear("a file").await;

    discord.delete(&discord.say(OTHER_CHANNEL, "elsewhere"));
    discord.delete(&post);
    discord.purge(&[&reply, &file]);
    let mut removed = vec![];
    while removed.len() < 3 {
        let page = ear.next().await.unwrap();
        assert!(page.items.is_empty(), "{:?}", texts(&page));
        removed.extend(page.removed);
    }
    assert_eq!(removed, [post.address(), reply.address(), file.address()]);
}

#[tokio::test]
async fn a_broken_connection_is_resumed_and_what_it_missed_is_replayed() {
    for fault in [GatewayFault::Drop, GatewayFault::AskToReconnect, GatewayFault::Close(4000)] {
        let lab = still_lab().await;
        let mut ear = Ear::connected(&lab).await;
        ear.hears_without_a_request(CHANNEL, "before").await;
        lab.discord.disturb_gateway(fault);
        lab.discord.say(CHANNEL, "meanwhile");
        assert_eq!(texts(&ear.next().await.unwrap()), ["meanwhile"]);
        let counts = lab.discord.gateway();
        assert_eq!((counts.identifies, counts.resumes), (1, 1), "{fault:?}");
    }
}

#[tokio::test]
async fn heartbeats_are_sent_and_one_left_unanswered_causes_a_resume() {
    let lab = still_lab().await;
    let mut ear = Ear::connected(&lab).await;
    for beats in 1..=3 {
        lab.pass(42);
        soon(lab.discord.until(|it| it.gateway().heartbeats == beats)).await;
        // This follows the acknowledgement down the line.
        ear.hears_without_a_request(CHANNEL, &format!("beat {beats}")).await;
    }
    assert_eq!(lab.discord.gateway().attempts, 1);
    lab.discord.disturb_gateway(GatewayFault::Freeze);
    in_time(&lab, 10, lab.discord.until(|it| it.gateway().resumes > 0)).await;
    assert_eq!(lab.discord.gateway().identifies, 1);
}

#[tokio::test]
async fn the_gap_before_a_new_session_is_filled_by_rest() {
    for fault in [GatewayFault::InvalidateSession, GatewayFault::Close(4009)] {
        let lab = still_lab().await;
        let mut ear = Ear::connected(&lab).await;
        lab.pass(5);
        lab.discord.disturb_gateway(fault);
        lab.discord.say(CHANNEL, "in the gap");
        ear.hear("in the gap").await;
        let counts = lab.discord.gateway();
        assert_eq!((counts.identifies, counts.resumes, counts.connected), (2, 0, 1));
    }
}

#[tokio::test]
async fn an_event_that_never_comes_is_found_by_the_next_sweep() {
    let lab = still_lab().await;
    let mut ear = Ear::connected(&lab).await;
    lab.discord.set_events_lost(true);
    lab.discord.say(CHANNEL, "unannounced");
    lab.pass(300);
    assert_eq!(texts(&ear.next().await.unwrap()), ["unannounced"]);
}

#[tokio::test]
async fn a_page_that_the_relay_did_not_store_comes_again() {
    let lab = still_lab().await;
    let ear = Ear::connected(&lab).await;
    lab.discord.say(CHANNEL, "twice");
    for _ in 0..2 {
        assert_eq!(texts(&soon(ear.bot.listen(&ear.request)).await.unwrap()), ["twice"]);
    }
}

#[tokio::test]
async fn a_flood_beyond_the_queue_loses_nothing() {
    let lab = still_lab().await;
    let mut ear = Ear::connected(&lab).await;
    (0..1100).for_each(|number| _ = lab.discord.say(CHANNEL, &format!("no. {number}")));
    // The resume comes after every event has been offered to the queue.
    lab.discord.disturb_gateway(GatewayFault::AskToReconnect);
    soon(lab.discord.until(|it| it.gateway().resumes == 1)).await;
    let started = lab.clock.now();
    in_time(&lab, 1, ear.hear("no. 1099")).await;
    assert!(lab.clock.now() < started + SignedDuration::from_mins(5), "a routine sweep found it");
}

#[tokio::test]
async fn while_the_gateway_is_down_the_channel_is_polled_and_then_it_connects() {
    let lab = still_lab().await;
    lab.discord.set_gateway_down(true);
    let mut ear = Ear::new(&lab);
    ear.next().await.unwrap();
    lab.discord.say(CHANNEL, "polled");
    in_time(&lab, 5, ear.hear("polled")).await;
    lab.discord.set_gateway_down(false);
    in_time(&lab, 5, lab.discord.until(|it| it.gateway().connected == 1)).await;
}

#[tokio::test]
async fn an_outage_at_the_start_ends_in_a_connection_to_the_configured_service() {
    let lab = still_lab().await;
    lab.discord.set_outage(true);
    let mut ear = Ear::new(&lab);
    assert_eq!(ear.next().await.unwrap_err().fault, Fault::Retry);
    soon(lab.discord.until(|it| it.traffic().iter().any(|it| it.path == "/gateway/bot"))).await;
    lab.discord.set_outage(false);
    in_time(&lab, 1, lab.discord.until(|it| it.gateway().connected == 1)).await;
}

#[tokio::test]
async fn a_gateway_on_another_host_is_not_given_the_token() {
    let lab = still_lab().await;
    let other = Discord::start(lab.clock.clone()).await;
    lab.discord.link_to(&other);
    let mut ear = Ear::new(&lab);
    ear.next().await.unwrap();
    lab.discord.say(CHANNEL, "polled");
    in_time(&lab, 5, ear.hear("polled")).await;
    assert_eq!((other.gateway().attempts, lab.discord.gateway().attempts), (0, 0));
    assert!(in_time(&lab, 1, ear.bot.check()).await.unwrap()[1].contains("another host"));
}

#[tokio::test]
async fn the_last_hundred_session_starts_of_the_day_are_never_spent() {
    let lab = still_lab().await;
    lab.discord.change_bot("one", |bot| bot.session_starts_left = 101);
    let mut ear = Ear::connected(&lab).await;
    lab.discord.disturb_gateway(GatewayFault::InvalidateSession);
    lab.discord.say(CHANNEL, "polled");
    in_time(&lab, 5, ear.hear("polled")).await;
    assert_eq!(lab.discord.gateway().attempts, 1);
}

#[tokio::test]
async fn channels_with_one_token_start_thirty_sessions_an_hour_at_most() {
    let lab = still_lab().await;
    let (started, setup) = (lab.clock.now(), lab.setup(lab.discord.bot_options("one")));
    for _ in 0..31 {
        let bot = beacon_relay_discord::discord(&setup).unwrap();
        tokio::spawn(async move {
            _ = bot.listen(&Listen { wait: true, ..Listen::default() }).await;
            std::future::pending::<()>().await;
        });
    }
    in_time(&lab, 30, lab.discord.until(|it| it.gateway().identifies > 30)).await;
    assert!(lab.clock.now() >= started + SignedDuration::from_hours(1));
}

#[tokio::test]
async fn a_missing_intent_is_named_and_picked_up_once_granted() {
    let lab = still_lab().await;
    lab.discord.change_bot("one", |bot| bot.message_content = false);
    let mut ear = Ear::new(&lab);
    ear.next().await.unwrap();
    let error = ear.next().await.unwrap_err();
    assert!(error.fault == Fault::Misconfigured && error.message.contains("Message Content"));
    lab.discord.change_bot("one", |bot| bot.message_content = true);
    let refused_at = lab.clock.now();
    in_time(&lab, 600, lab.discord.until(|it| it.gateway().identifies == 2)).await;
    assert!(lab.clock.now() >= refused_at + SignedDuration::from_hours(1));
}

#[tokio::test]
async fn a_token_that_the_gateway_rejects_stops_everything() {
    let lab = still_lab().await;
    let mut ear = Ear::connected(&lab).await;
    let before = lab.discord.requests();
    lab.discord.disturb_gateway(GatewayFault::Close(4004));
    for _ in 0..2 {
        assert!(ear.next().await.unwrap_err().message.contains("`token`"));
        lab.pass(7200);
    }
    assert_eq!(ear.bot.check().await.unwrap_err().fault, Fault::Misconfigured);
    assert_eq!((lab.discord.requests(), lab.discord.gateway().attempts), (before, 1));
}

#[tokio::test]
async fn dropping_the_channel_disconnects() {
    let lab = still_lab().await;
    drop(Ear::connected(&lab).await);
    soon(lab.discord.until(|it| it.gateway().connected == 0)).await;
}
