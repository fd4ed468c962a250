//! `config/permanent-stack.toml`: Arweave first, then Discord with the transaction id.

use std::sync::Arc;

use beacon_relay::{
    Role,
    channel::Clock,
    client::api::Scope,
    protocol::{Beacon, Pointer},
};
use beacon_relay_arweave_standin::{Route, StandIn};
use beacon_relay_discord_standin::{CHANNEL, Discord};
use beacon_relay_testkit::{
    TestClock, Webhook,
    sample::{self, agent},
};
use jiff::SignedDuration;
use serde_json::json;

use super::fixtures::{example, in_data_dir};
use crate::support::{Node, listed};

struct Stack {
    clock: Arc<TestClock>,
    weave: StandIn,
    discord: Discord,
    node: Node,
    _contact: Webhook,
}

impl Stack {
    async fn start() -> Self {
        let (clock, contact) = (TestClock::skipping(), Webhook::start().await);
        let (weave, discord) =
            (StandIn::start(clock.clone()).await, Discord::start(clock.clone()).await);
        let changes = [
            ("/contact", json!({"url": contact.url})),
            ("/channels/permanent", weave.bundler_options()),
            ("/channels/permanent", json!({"payment_url": weave.bundler_url()})),
            ("/channels/discord", discord.bot_options("relay")),
            ("/channels/discord", json!({"gateway": false})),
        ];
        let config = example("permanent-stack.toml", &changes) + &listed(&agent(1), true);
        let node = Node::start(&clock, &config).await;
        Self { clock, weave, discord, node, _contact: contact }
    }

    async fn send_and_approve(&mut self) {
        let beacon = self.node.send(&agent(1), "They would mislead buyers.").await;
        self.node.settle().await;
        assert!(self.weave.uploads().is_empty() && self.discord.posts().is_empty());
        let operator = self.node.client(Role::Operator);
        operator.approve(beacon.id_as_spelled(), &Scope::default()).await.unwrap();
        self.node.settle().await;
    }

    async fn pass(&mut self, seconds: i64) {
        self.clock.advance(SignedDuration::from_secs(seconds));
        self.node.settle().await;
    }

    fn point_at(&self, beacon: &Beacon, locator: String) {
        let pointer =
            Pointer { beacon_id: beacon.id(), digest: beacon.digest(), locators: vec![locator] };
        self.discord.say(CHANNEL, &json!({"pointer": pointer}).to_string());
    }

    async fn knows(&self, beacon: &Beacon) -> bool {
        self.node.client(Role::Agent).beacon(beacon.id_as_spelled()).await.is_ok()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_announcement_names_the_transaction_and_both_posts_pass_the_audit() {
    let mut stack = Stack::start().await;
    stack.send_and_approve().await;
    let ([upload], [post]) = (&stack.weave.uploads()[..], &stack.discord.posts()[..]) else {
        panic!("{:?}", stack.discord.posts())
    };
    let prose = post.content.split("```json").next().unwrap();
    assert!(prose.contains(&format!("ar://{}", upload.id)), "{prose}");
    assert!(prose.contains("They would mislead buyers."), "{prose}");
    let audit = in_data_dir(stack.node.data_dir.path(), &["audit", "--channels"]);
    assert_eq!(audit["copies_read"], 2);
}

#[tokio::test]
async fn a_failing_archive_holds_the_announcement_for_a_minute_only() {
    let mut stack = Stack::start().await;
    stack.weave.set_free_allowance(0);
    stack.send_and_approve().await;
    stack.pass(50).await;
    assert!(stack.discord.posts().is_empty());
    stack.pass(11).await;
    stack.weave.set_free_allowance(10_000);
    stack.pass(660).await;
    let ([_], [post]) = (&stack.weave.uploads()[..], &stack.discord.posts()[..]) else {
        panic!("{:?}", stack.discord.posts())
    };
    assert!(!post.content.contains("ar://"));
}

#[tokio::test]
async fn a_pointer_alone_brings_the_beacon_once_the_gateway_serves_it() {
    let mut stack = Stack::start().await;
    let beacon = sample::beacon(&agent(1), "No.", stack.clock.now());
    let id = stack.weave.plant(beacon.to_json().into());
    stack.weave.set_indexed(id, false);
    stack.weave.withhold(id, Some(404));
    stack.point_at(&beacon, format!("ar://{id}"));
    stack.pass(1).await;
    assert!(!stack.knows(&beacon).await);

    stack.weave.withhold(id, None);
    stack.node.restart().await;
    stack.pass(10).await;
    let shown = stack.node.show(&beacon).await;
    assert_eq!((shown.overview.trusted, shown.sightings[0].channel.as_str()), (true, "discord"));
}

#[tokio::test]
async fn a_pointer_to_a_url_or_to_another_beacon_brings_nothing() {
    let mut stack = Stack::start().await;
    let [named, other] =
        ["One.", "Two."].map(|it| sample::beacon(&agent(1), it, stack.clock.now()));
    let [of_named, of_other] = [&named, &other].map(|it| stack.weave.plant(it.to_json().into()));
    [of_named, of_other].into_iter().for_each(|id| stack.weave.set_indexed(id, false));
    stack.point_at(&named, format!("{}/raw/{of_named}", stack.weave.url()));
    stack.point_at(&named, format!("ar://{of_other}"));
    stack.pass(1).await;
    stack.pass(600).await;
    assert!(!stack.knows(&named).await && !stack.knows(&other).await);
    let fetches = stack.weave.requests(Route::Data);
    stack.pass(600).await;
    assert!(fetches > 0 && stack.weave.requests(Route::Data) == fetches, "it gives up");
}

#[tokio::test]
async fn a_checkpoint_is_archived_each_hour_in_which_the_log_grew() {
    let mut stack = Stack::start().await;
    for (grows, expected) in [(false, 0), (true, 1), (false, 1), (true, 2)] {
        if grows {
            stack.node.send(&agent(1), "No.").await;
        }
        stack.pass(3601).await;
        let kinds = stack.weave.uploads();
        let kinds: Vec<_> = kinds.iter().map(|it| it.tag("Document-Kind")).collect();
        assert_eq!(kinds, vec![Some("checkpoint"); expected]);
    }
}
