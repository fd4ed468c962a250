//! Echoes as people post them, and as a relay finds them after a downtime.

use beacon_relay::{
    channel::Clock,
    protocol::escalation::{State, Why},
};
use beacon_relay_testkit::{Webhook, sample};
use jiff::SignedDuration;
use serde_json::Value;

use super::{
    cast::{REASON, author, echoes, knows, listing, published, relay_at, standing},
    venue::Venue,
};

at_every_venue!(
    timely_echoes_behind_150_comments_escalate_once_after_a_downtime,
    a_pasted_echo_counts_once_however_it_is_laid_out,
    a_bare_echo_belongs_to_the_beacon_that_it_replies_to,
    an_echo_edited_in_counts_from_its_edit,
    a_rescan_reads_what_is_older_than_the_channel_and_posts_nothing,
);

async fn timely_echoes_behind_150_comments_escalate_once_after_a_downtime(venue: Venue) {
    let contact = Webhook::start().await;
    let (mut node, beacon, post) = published(&venue).await;
    node.stop();
    for number in 0..146 {
        venue.clock.advance(SignedDuration::from_secs(10));
        venue.reply(&post, &format!("Comment {number}"));
    }
    let [first, second, third] = echoes(&venue, &beacon);
    venue.reply(&post, &first);
    venue.reply_from_a_deleted_account(&post);
    venue.reply(&post, &second);
    venue.reply(&post, &third);

    let told = format!("[contact]\nurl = \"{}\"\n", contact.url);
    for _ in 0..2 {
        venue.pass_minutes(120);
        node.open(&[told.clone(), listing(), venue.channel("origin")].concat()).await;
        node.settle().await;
        assert_eq!(standing(&node, &beacon).await, (State::Escalated, 3));
        assert_eq!((venue.documents(), venue.texts().len()), ([1, 3, 1], 152));
        let events: Vec<_> = contact.bodies().iter().map(|it| it["event"].clone()).collect();
        assert_eq!(events, ["escalated"]);
    }
}

async fn a_pasted_echo_counts_once_however_it_is_laid_out(venue: Venue) {
    let (mut node, beacon, post) = published(&venue).await;
    let pretty = |echo: String| format!("{:#}", echo.parse::<Value>().unwrap());
    let [first, second, third] = echoes(&venue, &beacon).map(pretty);
    let pastes = [
        format!("I agree {{strongly}}:\n```json\n{first}\n```\nThanks!").replace('\n', "\r\n"),
        format!("Mine too.\n```\n{second}\n```"),
        format!("Here it is: {third} and that is all."),
    ];
    for (before, paste) in pastes.iter().enumerate() {
        venue.reply(&post, paste);
        node.settle().await;
        assert_eq!(standing(&node, &beacon).await.1, before + 1);
        let quoted: String = paste.split_inclusive('\n').map(|line| format!("> {line}")).collect();
        venue.reply(&post, &format!("{quoted}\n\nWell said."));
        node.settle().await;
        assert_eq!(node.show(&beacon).await.echoes.len(), before + 1);
    }
    assert_eq!(node.relay().status().await.unwrap().kept_aside, 0);
}

async fn a_bare_echo_belongs_to_the_beacon_that_it_replies_to(venue: Venue) {
    let (origin, beacon, post) = published(&venue).await;
    let other = sample::beacon(&author(), "Another matter.", venue.clock.now());
    let other_post = venue.post(&other.to_json());
    let bare = |echo: String| echo.parse::<Value>().unwrap()["echo"].to_string();
    let [placed, misplaced, _] = echoes(&venue, &beacon).map(bare);
    assert!(!placed.contains(beacon.id_as_spelled()));
    venue.reply(&post, &placed);
    venue.reply(&other_post, &misplaced);

    // The origin knows the post already; the newcomer meets it together with the reply.
    for mut node in [origin, relay_at(&venue, "ally").await] {
        node.settle().await;
        assert_eq!(standing(&node, &beacon).await.1, 1);
        assert_eq!(standing(&node, &other).await.1, 0);
    }
}

async fn an_echo_edited_in_counts_from_its_edit(venue: Venue) {
    let (mut node, beacon, post) = published(&venue).await;
    let replies = ["Wait.", "Hm."].map(|text| venue.reply(&post, text));
    let [timely, backdated, _] = echoes(&venue, &beacon);
    venue.pass_minutes(10);
    node.settle().await;
    venue.pass_minutes(10);
    venue.edit(&replies[0], &timely);
    venue.pass_minutes(20);
    venue.edit(&replies[1], &backdated);
    node.settle().await;
    let whys: Vec<_> = node.show(&beacon).await.echoes.iter().map(|it| it.why).collect();
    assert!(
        whys.len() == 2 && whys.contains(&Why::Counted) && whys.contains(&Why::SeenLate),
        "{whys:?}"
    );
}

async fn a_rescan_reads_what_is_older_than_the_channel_and_posts_nothing(venue: Venue) {
    let old = sample::beacon(&author(), &format!("Long ago: {REASON}"), venue.clock.now());
    let old_post = venue.post(&old.to_json());
    echoes(&venue, &old).iter().for_each(|echo| _ = venue.reply(&old_post, echo));
    venue.clock.advance(SignedDuration::from_hours(8 * 24));
    let (mut node, recent, _) = published(&venue).await;
    assert!(!knows(&node, &old).await);

    node.relay().rescan(&venue.name()).await.unwrap();
    node.settle().await;
    assert_eq!(standing(&node, &old).await, (State::Escalated, 3));
    assert_eq!(standing(&node, &recent).await, (State::Open, 0));
    assert_eq!(venue.writes(), 1);
}
