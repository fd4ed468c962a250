//! What the simulation found, each as a short story that does not depend on a seed.

use beacon_relay::channel::Clock;
use beacon_relay_testkit::{TestClock, sample};
use jiff::SignedDuration;

use crate::support::{Node, listed};

#[tokio::test]
async fn a_clock_that_steps_back_neither_uses_up_nor_renews_an_agents_rate() {
    let (clock, agent) = (TestClock::manual(), sample::agent(1));
    let config = listed(&agent, true) + "[limits]\nper_agent_per_minute = 2\n";
    let node = Node::start(&clock, &config).await;
    let status_of = async |reason: &str| {
        let beacon = sample::beacon(&agent, reason, clock.now()).to_json();
        node.relay().hand_in(beacon.as_bytes()).await.map_or_else(|it| it.0.status, |_| 201)
    };
    assert_eq!(status_of("first").await, 201);
    clock.advance(SignedDuration::from_hours(-1));
    assert_eq!([status_of("second").await, status_of("third").await], [201, 429]);
    clock.advance(SignedDuration::from_secs(30));
    assert_eq!(status_of("third").await, 201);
}
