//! Two relays that talk over every adapter at a steady rate, and must not grow.

use std::{collections::BTreeSet, sync::Arc};

use beacon_relay::{
    channel::SystemClock,
    client::api::{Scope, Sighting},
    protocol::escalation::State,
};
use beacon_relay_arweave_standin::{Arlocal, Wallet};
use beacon_relay_discord_standin::Discord;
use beacon_relay_github_standin::{GitHub, Repository};
use beacon_relay_testkit::Webhook;
use serde_json::json;
use tempfile::TempDir;
use tokio::time::interval;

use super::*;
use crate::support::channel;

const REPO: &str = "people/beacons";
const CHANNELS: [&str; 7] = ["arweave", "discord", "files", "gists", "ipfs", "issues", "peer"];
/// Each round has one beacon for every channel, at a pace that GitHub's hourly limit allows.
const ROUND_SECONDS: u32 = 8;
/// And this many for the feed, the directory and the webhook alone.
const BEACONS_A_ROUND: u32 = 80;
const RULES: &str =
    "[escalation]\nwindow = '1m'\ngrace = '10s'\nthreshold = 1\npattern_threshold = 1\n";

struct Services {
    github: GitHub,
    discord: Discord,
    arlocal: Arlocal,
    wallets: [Wallet; 2],
    kubo: [String; 2],
    hook: Webhook,
    files: TempDir,
}

impl Services {
    async fn start() -> Self {
        let (github, arlocal) = (GitHub::start(Arc::new(SystemClock)).await, Arlocal::from_env());
        github.repository(REPO, Repository::default());
        Self {
            github,
            discord: Discord::start(Arc::new(SystemClock)).await,
            wallets: [arlocal.funded_wallet().await, arlocal.funded_wallet().await],
            arlocal,
            kubo: ["BEACON_RELAY_TEST_KUBO_A", "BEACON_RELAY_TEST_KUBO_B"]
                .map(|it| std::env::var(it).expect(it)),
            hook: Webhook::start().await,
            files: TempDir::new().unwrap(),
        }
    }

    fn config(&self, own: usize, other: &Card) -> String {
        let Self { github, discord, wallets, .. } = self;
        let [account, others_account] = [own, 1 - own].map(|it| ["origin", "ally"][it]);
        let gist_account = |account| format!("{account}-gists");
        let issues = json!({"url": github.url, "token": github.token(account), "repo": REPO});
        github.token(&gist_account(others_account));
        let gists = json!({"url": github.url, "token": github.token(&gist_account(account)),
            "public": true, "follow": [gist_account(others_account)]});
        let ipfs = json!({"url": self.kubo[own], "follow": [other.ipns_name], "topic": "soak"});
        let mut arweave = wallets[own].options(&self.arlocal.url);
        (arweave["follow"], arweave["confirm_every"]) =
            (json!([wallets[1 - own].address]), json!("10s"));
        let reviewed = |name, kind, keys| {
            channel(
                name,
                kind,
                &[keys, json!({"publish": "review", "publish_echoes": "auto", "poll": "10s"})],
            )
        };
        let auto = |name, kind, keys| channel(name, kind, &[keys, json!({"publish": "auto"})]);
        let peer = json!({"feed_url": format!("http://{}/v1/feed", other.address), "token": other.feed_token, "publish": "off"});
        [
            listing(),
            RULES.into(),
            reviewed("issues", "github-issue", issues),
            reviewed("gists", "github-gist", gists),
            reviewed("discord", "discord", discord.bot_options(account)),
            reviewed("ipfs", "ipfs", ipfs),
            reviewed("arweave", "arweave", arweave),
            auto("files", "directory", json!({"path": self.files.path(), "archive": true})),
            auto("hook", "json", json!({"url": self.hook.url})),
            channel("peer", "json", &[peer]),
        ]
        .concat()
    }
}

/// What one relay's operator gives the other's.
struct Card {
    ipns_name: String,
    address: String,
    feed_token: String,
}

impl Card {
    fn of(home: &Home, kubo: &str) -> Self {
        home.write(
            "config.toml",
            channel("ipfs", "ipfs", &[json!({"url": kubo, "publish": "auto"})]),
        );
        // The first start makes the keys and finds a free port.
        let address = home.serve().url.trim_start_matches("http://").to_owned();
        let checked = home.stdout(&["check"]);
        let name = checked.split("name: ").nth(1).and_then(|it| it.split_whitespace().next());
        let token = std::fs::read_to_string(home.path("feed.token")).unwrap();
        Self { ipns_name: name.unwrap().into(), address, feed_token: token.trim().into() }
    }
}

/// Memory in MiB, descriptors, and the write-ahead log in MiB.
fn measure(home: &Home, daemon: &Daemon) -> [f64; 3] {
    let log = home.path("relay.db-wal").metadata().unwrap().len() as f64 / f64::from(1 << 20);
    [usage::memory(daemon), usage::descriptors(daemon) as f64, log]
}

/// Compares the medians of the two halves of what follows the warm-up.
fn assert_flat(relay: &str, samples: &[[f64; 3]]) {
    let warm_up = (samples.len() / 2).min((300 / ROUND_SECONDS) as usize);
    let (early, late) = samples[warm_up..].split_at((samples.len() - warm_up) / 2);
    let measures = [("memory", 6.0), ("descriptors", 6.0), ("write-ahead log", 4.0)];
    for (index, (what, leeway)) in measures.into_iter().enumerate() {
        let column = |samples: &[[f64; 3]]| samples.iter().map(|it| it[index]).collect::<Vec<_>>();
        let [before, after] = [early, late].map(column).map(|mut values| {
            values.sort_by(f64::total_cmp);
            values[values.len() / 2]
        });
        println!("{relay}, {what}: {before:.1}, then {after:.1}");
        assert!(after <= before + leeway, "the {relay}'s {what} grew: {:.1?}", column(samples));
    }
}

fn unseen_on(sightings: &[Sighting]) -> Vec<&'static str> {
    CHANNELS.into_iter().filter(|name| sightings.iter().all(|it| it.channel != *name)).collect()
}

/// The ally has heard the beacon on every channel, and the origin its echo.
async fn assert_crossed_every_channel(
    [origin, ally]: &[Daemon; 2],
    beacon: &Beacon,
    chain: &Arlocal,
) {
    let (id, clients) = (beacon.id_as_spelled(), [origin, ally].map(|it| it.client(Role::Agent)));
    for tries_left in (0..90).rev() {
        let [at_origin, at_ally] =
            [clients[0].beacon(id).await.unwrap(), clients[1].beacon(id).await.unwrap()];
        let echo = at_origin.echoes.first().map_or(&[][..], |echo| &echo.sightings);
        let (state, unseen) =
            (at_origin.overview.state, [unseen_on(&at_ally.sightings), unseen_on(echo)]);
        if state == State::Escalated && unseen.concat().is_empty() {
            return;
        }
        assert!(
            tries_left > 0,
            "{id} is {state:?}; it and its echo are unseen on {unseen:?}: {:#?}",
            clients[1].status().await
        );
        chain.mine().await;
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

#[tokio::test]
#[ignore = "needs Kubo and arlocal; .ci/live/soak runs it"]
async fn live_soak_with_every_adapter_memory_descriptors_and_log_stay_flat() {
    let seconds: u32 = std::env::var("BEACON_RELAY_TEST_SOAK_SECONDS").unwrap().parse().unwrap();
    let (services, homes) = (Services::start().await, [(); 2].map(|()| Home::new().on_sqlite()));
    let cards = [0, 1].map(|it| Card::of(&homes[it], &services.kubo[it]));
    let relays = [0, 1].map(|own| {
        homes[own].write("config.toml", services.config(own, &cards[1 - own]));
        homes[own].start(&mut homes[own].command(&["serve", "--listen", &cards[own].address]))
    });
    let [origin, ally] = relays.each_ref().map(|it| it.client(Role::Operator));
    let (author, [echoer, ..]) = (author(), allies());
    let mut ticks = interval(Duration::from_secs(ROUND_SECONDS.into()) / BEACONS_A_ROUND);

    let (mut samples, mut everywhere, mut sent) = ([vec![], vec![]], vec![], vec![]);
    for _ in 0..seconds / ROUND_SECONDS {
        let beacon = beacon_by(&author);
        origin.send_beacon(beacon.to_json()).await.unwrap();
        origin.approve(beacon.id_as_spelled(), &Scope::default()).await.unwrap();
        sent.push(signature_in(&beacon.to_json()));
        for _ in 0..BEACONS_A_ROUND {
            ticks.tick().await;
            let beacon = beacon_by(&author).to_json();
            sent.push(signature_in(&beacon));
            origin.send_beacon(beacon).await.unwrap();
        }
        let echo = sample::echo(&beacon, &echoer, Timestamp::now());
        ally.send_echo(beacon.id(), echo.to_json()).await.unwrap();
        everywhere.push(beacon);
        services.arlocal.mine().await;
        (0..2).for_each(|it| samples[it].push(measure(&homes[it], &relays[it])));
    }

    for beacon in &everywhere {
        assert_crossed_every_channel(&relays, beacon, &services.arlocal).await;
    }
    let posted = BTreeSet::from_iter(signatures(&services.hook.bodies()));
    assert!(sent.iter().all(|it| posted.contains(it)));
    println!(
        "{} beacons, {} of them echoed over each of {CHANNELS:?}",
        sent.len(),
        everywhere.len()
    );
    for (own, name) in ["origin", "ally"].into_iter().enumerate() {
        assert_flat(name, &samples[own]);
        until_delivered(&relays[own]).await;
        for channel in relays[own].client(Role::Agent).status().await.unwrap().channels {
            assert!(channel.healthy && channel.failed == 0, "{name}: {channel:?}");
        }
        let audit = homes[own].json(&["audit"]);
        assert!(
            audit["ok"] == true && audit["log_entries"] == sent.len() + everywhere.len(),
            "{audit}"
        );
    }
}
