use beacon_relay_channel::{Attempt, Clock, Fault, Finding, Format, Outgoing, Setup};
use beacon_relay_discord::discord;
use beacon_relay_discord_standin::{
    CHANNEL, OTHER_CHANNEL, PostFault, WEBHOOK_TOKEN, permission::READ_MESSAGE_HISTORY,
};
use beacon_relay_testkit::conformance::publish;
use jiff::SignedDuration;
use serde_json::json;

use crate::lab::{Channel, Lab};

async fn fault_of(channel: &Channel, outgoing: &Outgoing) -> Fault {
    publish(&**channel, outgoing).await.unwrap_err().fault
}

#[tokio::test]
async fn a_429_on_the_sixth_of_thirteen_is_waited_out_and_each_arrives_once() {
    for connect in [|lab: &Lab| lab.bot("one"), Lab::webhook] {
        let lab = Lab::new().await;
        let channel = connect(&lab);
        lab.discord.fail_next_posts([PostFault::None; 5]);
        lab.discord.fail_next_posts([PostFault::RateLimited { retry_after: 1.5 }]);
        let beacons: Vec<_> = (0..13).map(|number| lab.beacon(&format!("no. {number}"))).collect();
        for beacon in &beacons {
            if let Err(error) = publish(&*channel, beacon).await {
                let until = lab.clock.after(SignedDuration::from_millis(1500));
                assert_eq!(error.fault, Fault::WaitUntil(until));
                lab.post(&channel, beacon).await;
                assert!(lab.discord.traffic().last().unwrap().at >= until);
            }
        }
        assert_eq!((lab.answers(429), lab.discord.posts().len()), (1, 13));
        for (beacon, post) in beacons.iter().zip(lab.discord.posts()) {
            assert!(beacon.is_in(Format::Prose, post.text().as_bytes()));
        }
    }
}

#[tokio::test]
async fn channels_with_one_token_share_their_pace() {
    let lab = Lab::new().await;
    let setup = lab.setup(lab.discord.bot_options("one"));
    let channels = [discord(&setup).unwrap(), discord(&setup).unwrap()];
    for number in 0..30 {
        let (channel, beacon) = (&channels[number % 2], lab.beacon(&format!("no. {number}")));
        let address = lab.post(channel, &beacon).await.address();
        for _ in 0..4 {
            channel.fetch(&address).await.unwrap().unwrap();
        }
    }
    assert_eq!(lab.answers(429), 0);
}

#[tokio::test]
async fn one_bot_posts_one_document_in_two_channels() {
    let lab = Lab::new().await;
    let (here, beacon) = (lab.setup(lab.discord.bot_options("one")), lab.beacon("twice"));
    let mut options = here.options.clone();
    options["channel_id"] = OTHER_CHANNEL.into();
    let first = lab.post(&discord(&here).unwrap(), &beacon).await;
    let elsewhere = discord(&Setup { options, ..here }).unwrap();
    assert_eq!(lab.post(&elsewhere, &beacon).await.channel, OTHER_CHANNEL);
    assert_eq!(fault_of(&elsewhere, &lab.echo(2, &first)).await, Fault::Refused);
}

#[tokio::test]
async fn an_outage_with_html_answers_passes_without_a_restart() {
    let lab = Lab::new().await;
    lab.discord.set_outage(true);
    let (bot, beacon, attempt) = (lab.bot("one"), lab.beacon("patient"), lab.attempt());
    let error = bot.check().await.unwrap_err();
    assert_eq!(
        (error.fault, &*error.message),
        (Fault::Retry, "Discord answered 503 Service Unavailable")
    );
    assert_eq!(fault_of(&bot, &beacon).await, Fault::Unknown);
    assert_eq!(bot.find(&beacon, &attempt).await.unwrap_err().fault, Fault::Retry);

    lab.pass(60);
    lab.discord.set_outage(false);
    assert_eq!(bot.find(&beacon, &attempt).await.unwrap(), Finding::Absent);
    lab.post(&bot, &beacon).await;
    assert_eq!(lab.discord.posts().len(), 1);
}

#[tokio::test]
async fn a_post_whose_reply_was_lost_is_found_among_many() {
    for reason in ["short".to_owned(), "拒".repeat(3000)] {
        let lab = Lab::new().await;
        let (beacon, attempt) = (lab.beacon(&reason), lab.attempt());
        (0..250).for_each(|_| _ = lab.discord.say(CHANNEL, "chatter"));
        lab.discord.fail_next_posts([PostFault::LoseReply]);
        assert_eq!(fault_of(&lab.bot("one"), &beacon).await, Fault::Unknown);

        lab.pass(3600);
        let Finding::Present(found) = lab.bot("one").find(&beacon, &attempt).await.unwrap() else {
            panic!("the post was not found");
        };
        assert_eq!(found.address, lab.discord.posts()[250].address());
    }
}

#[tokio::test]
async fn the_nonce_stops_a_second_post_after_a_crash_in_mid_send() {
    let lab = Lab::new().await;
    let (bot, beacon) = (lab.bot("one"), lab.beacon("once"));
    lab.discord.fail_next_posts([PostFault::Hang]);
    tokio::select! {
        _ = publish(&*bot, &beacon) => panic!("the answer was not held"),
        () = lab.discord.until(|it| it.posts().len() == 1) => {}
    }
    lab.discord.release();
    lab.post(&lab.bot("one"), &beacon).await;
    assert_eq!(lab.discord.posts().len(), 1);
}

#[tokio::test]
async fn copies_by_others_are_not_its_own_post() {
    let lab = Lab::new().await;
    let (bot, beacon, attempt) = (lab.bot("one"), lab.beacon("copied"), lab.attempt());
    lab.discord.say(CHANNEL, &beacon.document);
    lab.post(&lab.bot("two"), &beacon).await;
    lab.post(&lab.webhook(), &beacon).await;
    lab.post(&bot, &lab.beacon("another")).await;
    assert_eq!(bot.find(&beacon, &attempt).await.unwrap(), Finding::Absent);
}

#[tokio::test]
async fn a_bot_that_cannot_look_does_not_call_its_post_absent() {
    let lab = Lab::new().await;
    let (bot, beacon, attempt) = (lab.bot("one"), lab.beacon(&"拒".repeat(3000)), lab.attempt());
    lab.post(&bot, &beacon).await;
    lab.discord.set_downloads_fail(true);
    assert_eq!(bot.find(&beacon, &attempt).await.unwrap_err().fault, Fault::Retry);
    lab.discord.change_bot("one", |bot| bot.denied = READ_MESSAGE_HISTORY);
    assert_eq!(bot.find(&beacon, &attempt).await.unwrap_err().fault, Fault::Misconfigured);
}

#[tokio::test]
async fn a_deleted_post_is_removed_and_gets_no_reply() {
    let lab = Lab::new().await;
    let (bot, beacon) = (lab.bot("one"), lab.beacon("deleted"));
    let post = lab.post(&bot, &beacon).await;
    lab.discord.delete(&post);
    let attempt = Attempt { address: Some(post.address()), ..lab.attempt() };
    assert_eq!(bot.find(&beacon, &attempt).await.unwrap(), Finding::Removed);
    assert_eq!(bot.fetch(&post.address()).await.unwrap(), None);
    assert_eq!(fault_of(&bot, &lab.echo(2, &post)).await, Fault::Gone);
    assert!(lab.discord.posts().is_empty());
}

#[tokio::test]
async fn a_reply_goes_into_its_parents_thread_until_that_is_locked_or_deleted() {
    let lab = Lab::new().await;
    let (bot, starter) = (lab.bot("one"), lab.discord.say(CHANNEL, "topic"));
    let thread = lab.discord.start_thread(&starter);
    let inside = lab.discord.say(thread, "a beacon");
    let (echo, attempt) = (lab.echo(2, &inside), lab.attempt());
    let reply = lab.post(&bot, &echo).await;
    assert_eq!((reply.channel, reply.reply_to), (thread, Some(inside.id)));
    assert!(matches!(bot.find(&echo, &attempt).await.unwrap(), Finding::Present(_)));

    lab.discord.delete(&inside);
    assert_eq!(fault_of(&bot, &lab.echo(3, &inside)).await, Fault::Gone);
    lab.discord.lock_thread(thread);
    assert_eq!(fault_of(&bot, &lab.echo(3, &reply)).await, Fault::Gone);
    assert_eq!(fault_of(&bot, &lab.echo(3, &starter)).await, Fault::Gone);
    lab.discord.delete_thread(thread);
    assert_eq!(fault_of(&bot, &lab.echo(3, &reply)).await, Fault::Gone);
}

#[tokio::test]
async fn a_long_reason_travels_whole_in_a_file_and_mentions_ping_nobody() {
    let lab = Lab::new().await;
    let mentions = "@everyone <@&1> @someone";
    for channel in [lab.bot("one"), lab.webhook()] {
        for (reason, files) in [(mentions.into(), 0), (mentions.to_owned() + &"拒".repeat(3000), 1)]
        {
            let beacon = lab.beacon(&reason);
            let post = lab.post(&channel, &beacon).await;
            assert_eq!((post.attachments.len(), post.pinged), (files, false));
            assert!(beacon.is_in(Format::Prose, post.text().as_bytes()));
            let request = lab.discord.traffic().pop().unwrap().request;
            assert_eq!(request["allowed_mentions"]["parse"], json!([]));
        }
    }
}

#[tokio::test]
async fn a_blocked_or_altered_post_is_refused() {
    let lab = Lab::new().await;
    let bot = lab.bot("one");
    lab.discord.fail_next_posts([PostFault::AutoMod, PostFault::StripCharacters]);
    assert_eq!(fault_of(&bot, &lab.beacon("blocked")).await, Fault::Refused);
    assert_eq!(fault_of(&bot, &lab.beacon("é")).await, Fault::Refused);
}

#[tokio::test]
async fn a_rejected_token_and_a_deleted_webhook_are_not_used_again() {
    for (connect, key) in
        [(Lab::webhook as fn(&Lab) -> _, "`webhook_url`"), (|it| it.bot("one"), "`token`")]
    {
        let lab = Lab::new().await;
        let channel = connect(&lab);
        lab.discord.delete_webhook();
        lab.discord.change_bot("one", |bot| bot.token = "reset".into());
        for _ in 0..3 {
            assert_eq!(fault_of(&channel, &lab.beacon("unsent")).await, Fault::Misconfigured);
            assert!(channel.check().await.unwrap_err().message.contains(key));
        }
        assert_eq!(lab.discord.requests(), 1);
    }
}

#[tokio::test]
async fn a_refused_connection_shows_its_cause_and_not_the_webhooks_token() {
    // Bound but not listening, so the port is this test's and refuses.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let lab = Lab::new().await;
    let mut options = lab.discord.webhook_options();
    options["url"] = format!("http://{}", socket.local_addr().unwrap()).into();

    let error = publish(&*lab.channel(options), &lab.beacon("unsent")).await.unwrap_err();
    assert_eq!(error.fault, Fault::Retry);
    assert!(error.message.contains("refused"), "{error}");
    assert!(!format!("{error:?}").contains(WEBHOOK_TOKEN));
}
