use beacon_relay_channel::{Clock, async_trait};
use beacon_relay_testkit::conformance::{self, Place};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::world::{Channel, World};

struct StandInPlace {
    options: Value,
    world: World,
}

#[async_trait]
impl Place for StandInPlace {
    async fn publisher(&self) -> Channel {
        self.world.channel(1, self.options.clone())
    }

    async fn listener(&self) -> Channel {
        self.world.reader()
    }

    async fn settle(&self) {
        self.world.clock.advance(SignedDuration::from_mins(2));
        self.world.weave.mine(1);
    }

    fn now(&self) -> Timestamp {
        self.world.clock.now()
    }
}

#[tokio::test]
async fn a_wallet_conforms() {
    let world = World::new().await;
    conformance::check(&StandInPlace { options: world.wallet_options(), world }).await;
}

#[tokio::test]
async fn a_bundler_conforms() {
    let world = World::new().await;
    conformance::check(&StandInPlace { options: world.weave.bundler_options(), world }).await;
}
