//! Against arlocal, and Arweave's own JavaScript libraries.

use std::{collections::HashSet, process::Command, sync::Arc};

use beacon_relay_arweave::{Id, arweave};
use beacon_relay_arweave_standin::{Arlocal, ONE_AR, Wallet};
use beacon_relay_channel::{Clock, Fault, Finding, Listen, SystemClock, async_trait};
use beacon_relay_testkit::{
    conformance::{self, Place, catch_up, publish},
    sample,
};
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::world::{Channel, Delivery, World, beacon, id, padded};

struct Chain {
    arlocal: Arlocal,
    wallet: Wallet,
}

impl Chain {
    async fn new() -> Self {
        let arlocal = Arlocal::from_env();
        Self { wallet: arlocal.funded_wallet().await, arlocal }
    }
}

fn channel(options: Value) -> Channel {
    arweave(&sample::setup(1, options, Arc::new(SystemClock))).unwrap()
}

#[async_trait]
impl Place for Chain {
    async fn publisher(&self) -> Channel {
        channel(self.wallet.options(&self.arlocal.url))
    }

    async fn listener(&self) -> Channel {
        channel(json!({ "url": self.arlocal.url, "follow": [self.wallet.address] }))
    }

    async fn settle(&self) {
        self.arlocal.mine().await;
    }

    fn now(&self) -> Timestamp {
        SystemClock.now()
    }
}

/// What arweave-js makes of a `transaction`, or arbundles of an `item`.
fn inspect(kind: &str, bytes: &[u8]) -> Value {
    let script = std::env::var("BEACON_RELAY_TEST_ARWEAVE_INSPECT").expect("the inspector's path");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let output = Command::new("node").args([&script, kind]).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[tokio::test]
#[ignore = "needs arlocal; .ci/live/arweave runs it"]
async fn live_arweave_conforms() {
    conformance::check(&Chain::new().await).await;
}

#[tokio::test]
#[ignore = "needs arlocal; .ci/live/arweave runs it"]
async fn live_arweave_a_post_waits_for_funds_and_is_paid_for_once() {
    let chain = Chain { arlocal: Arlocal::from_env(), wallet: Wallet::generate() };
    let publisher = chain.publisher().await;
    assert!(publisher.check().await.unwrap().contains(&"balance: 0 AR, too little to post".into()));
    let mut delivery = Delivery::prepare(publisher.clone(), beacon("a"), &SystemClock).await;
    assert_eq!(delivery.send().await.unwrap_err().fault, Fault::Unfunded);
    assert_eq!(delivery.find().await, Finding::Absent);

    chain.arlocal.fund(chain.wallet.address, ONE_AR + delivery.prepared.cost).await;
    let sent = delivery.send().await.unwrap();
    assert_eq!(delivery.send().await.unwrap(), sent);
    // Another test may have mined by now.
    let found = delivery.find().await;
    assert!([Finding::Pending(sent.clone()), Finding::Present(sent.clone())].contains(&found));
    let heard = catch_up(&*chain.listener().await, &mut Listen::default()).await.unwrap();
    assert_eq!(heard[0].locator, sent);

    chain.arlocal.mine().await;
    assert_eq!(delivery.find().await, Finding::Present(sent));
    assert!(publisher.check().await.unwrap().contains(&"balance: 1 AR".into()));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs arlocal; .ci/live/arweave runs it"]
async fn live_arweave_a_history_of_several_pages_is_read_from_the_address_alone() {
    let chain = Chain::new().await;
    let publisher = chain.publisher().await;
    let sending = stream::iter(0..250)
        .map(async |_| id(&publish(&*publisher, &beacon("one of many")).await.unwrap()));
    let sent: HashSet<Id> = sending.buffered(publisher.describe().concurrency).collect().await;
    chain.arlocal.mine().await;
    let heard = catch_up(&*chain.listener().await, &mut Listen::default()).await.unwrap();
    assert_eq!(heard.len(), 250);
    assert!(heard.iter().all(|item| item.stamped_at.is_some()));
    assert_eq!(HashSet::from_iter(heard.iter().map(|item| id(&item.locator))), sent);
}

#[tokio::test]
#[ignore = "needs arweave-js; .ci/live/arweave runs it"]
async fn live_arweave_js_verifies_our_transactions() {
    let (world, wallet) = (World::new().await, Wallet::with_bits(4096));
    world.weave.set_balance(wallet.address, ONE_AR);
    let publisher = world.channel(1, wallet.options(world.weave.url()));
    // Data is cut into chunks of 256 KiB, with rules of its own for an empty or short last one.
    for bytes in [1000, 256 << 10, 260 << 10, 1 << 20] {
        let mut delivery =
            Delivery::prepare(publisher.clone(), padded("a", bytes), &*world.clock).await;
        let sent = id(&delivery.send().await.unwrap());
        let report = inspect("transaction", &delivery.prepared.bytes);
        assert_eq!(report["valid"], true, "{bytes} bytes");
        assert_eq!((&report["id"], &report["address"]), (&json!(sent), &json!(wallet.address)));
        assert_eq!(report["tags"]["App-Name"], "Refusal-Beacon");
        assert!(report["data"] == delivery.outgoing.document);
    }
    let signed = publisher.prepare(&beacon("a")).await.unwrap().bytes;
    for (member, value) in [("reward", "1"), ("data", "e30")] {
        let mut tampered: Value = serde_json::from_slice(&signed).unwrap();
        tampered[member] = value.into();
        assert_eq!(inspect("transaction", tampered.to_string().as_bytes())["valid"], false);
    }
}

#[tokio::test]
#[ignore = "needs arbundles; .ci/live/arweave runs it"]
async fn live_arweave_arbundles_verifies_our_items() {
    let world = World::new().await;
    let outgoing = beacon(sample::AWKWARD_REASON);
    let mut delivery = Delivery::prepare(world.with_bundler(), outgoing, &*world.clock).await;
    let sent = id(&delivery.send().await.unwrap());
    let report = inspect("item", &delivery.prepared.bytes);
    assert_eq!((&report["valid"], &report["id"]), (&json!(true), &json!(sent)));
    assert_eq!(report["tags"]["Document-Key"], delivery.outgoing.key.to_string());
    assert_eq!(report["data"], delivery.outgoing.document);
    let address = format!("address: {}", report["address"].as_str().unwrap());
    assert!(delivery.channel.check().await.unwrap().contains(&address));

    *delivery.prepared.bytes.last_mut().unwrap() ^= 1;
    assert_eq!(inspect("item", &delivery.prepared.bytes)["valid"], false);
}
