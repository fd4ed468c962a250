//! The operator's controls and notices.

mod access;
mod actions;
mod backups;
mod later_changes;
mod live;
mod mailbox;
mod notices;
mod pausing;
mod sweeping;
mod withholding;

use beacon_relay::client::api::{Actor, CancelOrder, Scope, Via};

pub const LIBRARY: Actor = Actor::unnamed(Via::Library);
const EVERYWHERE: &Scope = &Scope { channel: None };

fn on(channel: &str) -> Scope {
    Scope { channel: Some(channel.into()) }
}

fn all_on(channel: &str) -> CancelOrder {
    CancelOrder { channel: Some(channel.into()), ..CancelOrder::default() }
}

fn all_by(agent: u8) -> CancelOrder {
    let agent = Some(beacon_relay_testkit::sample::agent(agent).id().to_owned());
    CancelOrder { agent, ..CancelOrder::default() }
}
