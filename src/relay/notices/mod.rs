//! What the contact and the echoing agents are told, and how it reaches them.
//!
//! Each way to a recipient is a lane: a send-only channel, with the outbox's retries and isolation.
//!
//! - `events`: each notice, as JSON.
//! - `grouping`: queues them, so that a flood is a few messages.
//! - `alarm`: notices that a channel keeps failing.
//! - `lanes`: the channels that the outbox sends them through.
//! - `carrier`, `mail`: the webhook, ntfy and SMTP.
//! - `wording`: a notice as text for a person.

mod alarm;
mod carrier;
mod events;
mod grouping;
mod lanes;
mod mail;
mod wording;

pub use alarm::Alarm;
pub use carrier::{check_contact, test_contact};
pub use events::{escalated, for_contact, held, unfunded};
pub use lanes::Recipients;

const WEBHOOK_LANE: &str = "contact";
const NTFY_LANE: &str = "contact:ntfy";
const EMAIL_LANE: &str = "contact:email";
pub const CONTACT_LANES: [&str; 3] = [WEBHOOK_LANE, NTFY_LANE, EMAIL_LANE];
const AGENT_LANE: &str = "agent:";

pub fn agent_lane(agent_id: &str) -> String {
    [AGENT_LANE, agent_id].concat()
}

pub fn is_for_contact(lane: &str) -> bool {
    CONTACT_LANES.contains(&lane)
}

/// Whether a delivery's `channel` stands for a recipient of notices.
pub fn is_lane(name: &str) -> bool {
    is_for_contact(name) || name.starts_with(AGENT_LANE)
}
