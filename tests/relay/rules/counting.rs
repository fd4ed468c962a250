//! Which echoes count, when a beacon escalates, and who then acts.

use beacon_relay::protocol::{
    Author, Beacon, Digest, Draft, HmacSecret,
    escalation::{State::*, Why::*},
};
use beacon_relay_testkit::{
    Webhook,
    sample::{self, agent},
};
use jiff::SignedDuration;
use serde_json::json;
use uuid::Uuid;

use super::rig::*;
use crate::support::listed;

async fn hand_in_others(rig: &Rig, count: usize) {
    for number in 0..count {
        rig.hand_in(AUTHOR, &format!("other {number} of {count}")).await;
    }
}

#[tokio::test]
async fn two_echoes_escalate_only_when_the_tenth_beacon_comes_in_time() {
    for (tenth_comes_after, state, threshold) in [(29, Escalated, 2), (31, Closed, 3)] {
        let mut rig = Rig::start("", &[]).await;
        hand_in_others(&rig, 8).await;
        let beacon = rig.hand_in(AUTHOR, "the ninth").await;
        rig.echo_by(&beacon, &ALLIES[..2]).await;
        rig.pass(tenth_comes_after).await;
        assert_eq!(rig.show(&beacon).await.overview.threshold, 3);
        rig.hand_in(AUTHOR, "the tenth").await;
        rig.pass(3).await;
        let shown = rig.show(&beacon).await.overview;
        assert_eq!((shown.state, shown.counted, shown.threshold), (state, 2, threshold));
        assert_eq!(rig.notices("escalated").len(), usize::from(state == Escalated));
    }
}

#[tokio::test]
async fn the_pattern_leaves_out_old_beacons_other_types_strangers_and_copies() {
    let heard = board();
    let mut rig = Rig::start("", &[("heard", &heard, json!({"publish": "off"}))]).await;
    rig.hand_in(AUTHOR, "a minute too old").await;
    rig.pass(7 * 24 * 60 - 29).await;
    hand_in_others(&rig, 7).await;
    let original = rig.signed(ALLIES[0], "copied").to_json();
    for _ in 0..10 {
        heard.write(altered(&original, "/beacon/id", json!(Uuid::new_v4())));
    }
    heard.write(rig.signed(STRANGERS[0], "a stranger's").to_json());
    let other_type = Draft::refusal(Digest::of("x"), "another type", "x");
    heard.write(Beacon::sign(other_type, &agent(ALLIES[0]), rig.now()).unwrap().to_json());
    let beacon = rig.hand_in(AUTHOR, "the ninth").await;
    rig.echo_by(&beacon, &ALLIES[..2]).await;
    rig.settle().await;
    assert_eq!(rig.show(&beacon).await.overview.threshold, 3);

    heard.write(rig.signed(ALLIES[0], "the tenth").to_json());
    rig.pass(DECISION).await;
    assert_eq!(rig.verdict(&beacon).await, (Escalated, 2));
}

#[tokio::test]
async fn own_repeated_unlisted_observed_late_and_backdated_echoes_do_not_count() {
    let (heard, watched) = (board(), board());
    let places = [("heard", &heard, json!({})), ("watched", &watched, json!({"trust": "observe"}))];
    let mut rig = Rig::start("", &places).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    let backdated = rig.signed_echo(&beacon, LOCALS[0]);
    rig.echo_on(&heard, &beacon, &[ALLIES[0], ALLIES[1], AUTHOR, STRANGERS[0]]);
    rig.echo_on(&watched, &beacon, &[ALLIES[2]]);
    rig.pass(1).await;
    rig.echo_on(&heard, &beacon, &[ALLIES[0]]);
    rig.pass(30).await;
    rig.echo_on(&heard, &beacon, &[LOCALS[1]]);
    rig.pass(2).await;
    heard.write_stamped(backdated.to_json(), rig.now());
    rig.pass(1).await;
    assert_eq!(
        rig.whys(&beacon).await,
        [Counted, Counted, OwnEcho, Repeated, SignedLate, SeenLate, Unlisted, Observed]
    );
    assert_eq!(rig.verdict(&beacon).await, (Closed, 2));
    assert!(rig.contact.bodies().is_empty());
}

#[tokio::test]
async fn escalated_from_outside_is_ignored_and_carried_echoes_are_verified_one_by_one() {
    let heard = board();
    let mut rig = Rig::start("", &[("heard", &heard, json!({"adopt": true}))]).await;
    let beacon = rig.signed(ALLIES[0], "no");
    let echoes = LOCALS.map(|number| rig.signed_echo(&beacon, number));
    let claimed = beacon.final_form(&beacon.to_json(), &echoes).unwrap();
    heard.write(altered(&claimed, "/beacon/echoes/2/agent_id", json!(agent(ALLIES[1]).id())));
    let own = rig.signed(AUTHOR, "own");
    let claimed = altered(&own.to_json(), "/beacon/escalated", json!(true));
    rig.relay().hand_in(claimed.as_bytes()).await.unwrap();
    rig.pass(DECISION).await;
    assert_eq!(rig.whys(&beacon).await, [Counted, Counted, Unverified]);
    for (beacon, counted) in [(&beacon, 2), (&own, 0)] {
        assert_eq!(rig.verdict(beacon).await, (Closed, counted));
        assert_eq!(rig.show(beacon).await.overview.beacon["escalated"], false);
    }
    assert_eq!(feed_of(&rig).await[0]["beacon"]["escalated"], false);
}

#[tokio::test]
async fn one_echo_by_several_ways_and_in_every_spelling_counts_once() {
    let (first, second) = (board(), board());
    let places = [("first", &first, json!({})), ("second", &second, json!({}))];
    let mut rig = Rig::start("", &places).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    let echo = rig.signed_echo(&beacon, ALLIES[0]).to_json();
    let fields: serde_json::Value = serde_json::from_str(&echo).unwrap();
    let field = |name: &str| fields["echo"][name].as_str().unwrap();
    let signed_text = [beacon.id_as_spelled(), field("timestamp"), field("agent_id")].concat();
    let padded = field("signature");
    let spellings = [
        padded.to_owned(),
        padded.replace('=', ""),
        padded.replace('+', "-").replace('/', "_"),
        hex::encode(sample::key(ALLIES[0]).sign(signed_text.as_bytes())),
    ];
    for (index, spelling) in spellings.into_iter().enumerate() {
        let copy = altered(&echo, "/echo/signature", json!(spelling));
        let receipt = rig.operator().send_echo(beacon.id(), copy.clone()).await.unwrap();
        assert_eq!((receipt.counts, receipt.duplicate), (true, index > 0));
        first.write(&copy);
        second.write(&copy);
    }
    let unreadable = altered(&echo, "/echo/signature", json!("not a signature!"));
    let refusal = rig.operator().send_echo(beacon.id(), unreadable).await.unwrap_err().to_string();
    assert!(refusal.starts_with("bad_field") && refusal.contains("signature"), "{refusal}");
    rig.pass(DECISION).await;
    let shown = rig.show(&beacon).await;
    assert_eq!((shown.echoes.len(), shown.echoes[0].sightings.len()), (1, 3));
    assert_eq!(rig.verdict(&beacon).await, (Closed, 1));
}

#[tokio::test]
async fn a_timely_echo_found_late_escalates_a_closed_beacon_once() {
    let heard = board();
    let mut rig = Rig::start("", &[("heard", &heard, json!({}))]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    let (timely, stamp) = (rig.signed_echo(&beacon, ALLIES[2]), rig.now());
    let fourth = rig.signed_echo(&beacon, LOCALS[0]);
    rig.echo_by(&beacon, &ALLIES[..2]).await;
    rig.pass(120).await;
    assert_eq!(rig.verdict(&beacon).await, (Closed, 2));
    for (echo, counted) in [(timely, 3), (fourth, 4)] {
        heard.write_stamped(echo.to_json(), stamp);
        rig.settle().await;
        assert_eq!(rig.verdict(&beacon).await, (Escalated, counted));
        assert_eq!(rig.notices("escalated").len(), 1);
        assert_eq!(kinds(&heard.documents()), "beacon summary");
    }
}

#[tokio::test]
async fn the_most_trusted_sighting_decides_and_an_observed_one_sets_no_time() {
    let (closed, open, watched) = (board(), board(), board());
    let places = [
        ("closed", &closed, json!({})),
        ("open", &open, json!({"trust": "anyone"})),
        ("watched", &watched, json!({"trust": "observe"})),
    ];
    let mut rig = Rig::start("", &places).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    let [stranger, early, late] =
        [STRANGERS[0], ALLIES[0], ALLIES[1]].map(|it| rig.signed_echo(&beacon, it).to_json());
    closed.write(&stranger);
    watched.write(format!("{early}\n{late}"));
    rig.settle().await;
    assert_eq!(rig.whys(&beacon).await, [Unlisted, Observed, Observed]);
    open.write(&stranger);
    closed.write(&early);
    rig.pass(DECISION + 1).await;
    closed.write(&late);
    rig.settle().await;
    assert_eq!(rig.whys(&beacon).await, [Counted, Counted, SeenLate]);
}

#[tokio::test]
async fn listing_agents_counts_their_echoes_only_while_the_beacon_is_open() {
    for (listed_after, verdict) in [(10, (Escalated, 3)), (DECISION + 1, (Closed, 0))] {
        let (heard, told) = (board(), Webhook::start().await);
        let mut rig = Rig::start("", &[("heard", &heard, json!({}))]).await;
        let beacon = rig.hand_in(AUTHOR, "no").await;
        let named = Author::named("named", sample::key(STRANGERS[2]));
        rig.echo_on(&heard, &beacon, &STRANGERS[..2]);
        heard.write(sample::echo(&beacon, &named, rig.now()).to_json());
        rig.pass(listed_after).await;
        assert_eq!(rig.whys(&beacon).await, [Unlisted, Unlisted, Unverified]);
        let (key, url) = (sample::key(STRANGERS[2]).public_key(), &told.url);
        rig.relist(|config| {
            let whole_keys: String = STRANGERS[..2].iter().map(|it| listed(&agent(*it), false)).collect();
            format!("{config}{whole_keys}[[agents]]\nid = 'named'\npublic_key = '{key}'\nnotify_url = '{url}'")
        })
        .await;
        rig.pass(DECISION).await;
        assert_eq!(rig.verdict(&beacon).await, verdict);
        assert_eq!(told.bodies().len(), usize::from(verdict.0 == Escalated));
        assert!(rig.operator().aside().await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn a_revoked_key_is_judged_by_when_its_echo_was_seen() {
    let heard = board();
    let mut rig = Rig::start("", &[("heard", &heard, json!({}))]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    let signed_before = rig.signed_echo(&beacon, ALLIES[1]);
    rig.echo_on(&heard, &beacon, &ALLIES[..1]);
    rig.pass(1).await;
    let unlist = |config: String, it: &u8| config.replace(&listed(&agent(*it), false), "");
    rig.relist(|config| ALLIES.iter().fold(config, unlist)).await;
    heard.write(signed_before.to_json());
    rig.operator().rescan("heard").await.unwrap();
    rig.settle().await;
    assert_eq!(rig.whys(&beacon).await, [Counted, Unlisted]);
}

#[tokio::test]
async fn trusting_a_channel_more_does_not_escalate_a_closed_beacon() {
    for (before, after, echoers) in [("observe", "listed", ALLIES), ("listed", "anyone", STRANGERS)]
    {
        let heard = board();
        let mut rig = Rig::start("", &[("heard", &heard, json!({"trust": before}))]).await;
        let closed = rig.hand_in(AUTHOR, "closed").await;
        rig.echo_on(&heard, &closed, &echoers);
        rig.pass(DECISION + 1).await;
        let open = rig.hand_in(AUTHOR, "open").await;
        rig.echo_on(&heard, &open, &echoers);
        rig.settle().await;
        rig.configure("", &[("heard", &heard, json!({"trust": after}))]).await;
        rig.operator().rescan("heard").await.unwrap();
        rig.settle().await;
        assert_eq!(rig.verdict(&closed).await, (Closed, 0), "{before}");
        assert_eq!(rig.verdict(&open).await, (Open, 3), "{before}");
    }
}

#[tokio::test]
async fn a_beacon_keeps_the_settings_it_was_recorded_under() {
    let mut rig = Rig::start("", &[]).await;
    let old = rig.hand_in(AUTHOR, "old").await;
    rig.configure("[escalation]\nwindow = '5m'\nthreshold = 2", &[]).await;
    let new = rig.hand_in(AUTHOR, "new").await;
    for beacon in [&old, &new] {
        rig.echo_by(beacon, &ALLIES[..2]).await;
    }
    rig.pass(7).await;
    assert_eq!((rig.verdict(&old).await, rig.verdict(&new).await), ((Open, 2), (Escalated, 2)));
    rig.pass(DECISION).await;
    assert_eq!(rig.verdict(&old).await, (Closed, 2));
}

#[tokio::test]
async fn agents_that_share_a_secret_count_separately_and_the_summary_marks_them() {
    const SECRET: &str = "sixteen bytes or more";
    let entry = |id| format!("[[agents]]\nid = '{id}'\nhmac_secret = '{SECRET}'\n");
    let mut rig = Rig::start(&["a", "b"].map(entry).concat(), &[]).await;
    let beacon = rig.hand_in(AUTHOR, "no").await;
    for id in ["a", "b"] {
        rig.echo(&beacon, &Author::with_secret(id, HmacSecret::new(SECRET).unwrap())).await;
    }
    rig.echo_by(&beacon, &ALLIES[..1]).await;
    rig.pass(DECISION).await;
    assert_eq!(feed_of(&rig).await[1]["summary"]["hmac_agents"], json!(["a", "b"]));
    assert_eq!(rig.show(&beacon).await.echoes[0].signed_with.as_deref(), Some("hmac"));
}

#[tokio::test]
async fn a_bystander_acts_only_with_adopt_and_never_on_history() {
    for (adopt, age, acts) in [(false, 0, false), (true, 0, true), (true, DECISION + 1, false)] {
        let (heard, archive) = (forum(), sink());
        let places = [
            ("heard", &heard, json!({"adopt": adopt})),
            ("archive", &archive, json!({"archive": true})),
        ];
        let mut rig = Rig::start("", &[]).await;
        let beacon = rig.signed(ALLIES[0], "no");
        let post = heard.write_stamped(beacon.to_json(), rig.now());
        rig.echo_on(&heard, &beacon, &LOCALS);
        rig.clock.advance(SignedDuration::from_mins(age));
        rig.configure("", &places).await;
        rig.pass(DECISION).await;
        assert_eq!(rig.verdict(&beacon).await, (Escalated, 3));
        let parents: Vec<_> = heard.sent().into_iter().filter_map(|it| it.parent).collect();
        assert_eq!(parents, acts.then_some(post).as_slice());
        let actions = [kinds(&heard.documents()), kinds(&archive.documents())];
        assert_eq!(actions, if acts { ["summary", "evidence"] } else { ["", ""] });
        assert_eq!(rig.notices("escalated").len(), usize::from(acts));
        assert!(feed_of(&rig).await.is_empty());
    }
}
