//! The configuration file: reading it, and what it says.

mod agents;
mod channels;
pub(crate) mod contact;
mod database;
mod file;
mod keys;
mod rendezvous;
mod sources;
mod tokens;

use std::net::SocketAddr;

pub use agents::{Agent, Listing};
use beacon_relay_channel::options::{Endpoint, OptionError, Period, Secret};
use beacon_relay_client::api::{CopyWhat, Publish, Trust};
use beacon_relay_protocol::escalation::Rules;
pub use channels::{ChannelConfig, Policy};
pub use contact::Contact;
pub use file::{ConfigFile, DEFAULT};
use jiff::SignedDuration;
pub use keys::{Key, KeyDate};
pub use rendezvous::Rendezvous;
use serde::Deserialize;
pub(crate) use sources::{fingerprint, regular_file};
pub(crate) use tokens::{Grant, Tokens};

/// The relay's own feed, where a channel's name is expected.
pub const FEED: &str = "feed";
/// The relay's own records, as one end of a mirror.
pub const RELAY: &str = "relay";

/// All but the agents, with secrets resolved.
#[derive(Clone, Debug)]
pub struct Config {
    pub listen: SocketAddr,
    pub public_url: Option<Endpoint>,
    pub rules: Rules,
    pub limits: Limits,
    pub feed_is_public: bool,
    pub feed: Policy,
    pub contact: Option<Contact>,
    pub checkpoint_every: SignedDuration,
    /// Each comes after the one that its `after` names.
    pub channels: Vec<ChannelConfig>,
    pub mirrors: Vec<Mirror>,
    pub metrics: Metrics,
    pub rendezvous: Rendezvous,
}

impl Config {
    /// Those that read or write this channel.
    pub(crate) fn mirrors_of(&self, channel: &str) -> impl Iterator<Item = &Mirror> {
        self.mirrors.iter().filter(move |it| it.from.iter().chain(&it.to).any(|end| end == channel))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Metrics {
    /// Reads `/metrics` and nothing else.
    pub token: Option<Secret>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// 0 turns the limit off.
    pub per_agent_per_minute: u32,
    pub kept_aside: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { per_agent_per_minute: 600, kept_aside: 10_000 }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mirror {
    pub from: Vec<String>,
    pub to: Vec<String>,
    pub copy: CopyWhat,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Escalation {
    window: Option<Period>,
    grace: Option<Period>,
    threshold: Option<u32>,
    pattern_count: Option<u32>,
    pattern_window: Option<Period>,
    pattern_threshold: Option<u32>,
}

impl Escalation {
    fn rules(self) -> Result<Rules, OptionError> {
        let default = Rules::default();
        let or =
            |period: Option<Period>, default: SignedDuration| period.map_or(default, |it| it.0);
        let rules = Rules {
            window: or(self.window, default.window),
            grace: or(self.grace, default.grace),
            threshold: self.threshold.unwrap_or(default.threshold),
            pattern_count: self.pattern_count.unwrap_or(default.pattern_count),
            pattern_window: or(self.pattern_window, default.pattern_window),
            pattern_threshold: self.pattern_threshold.unwrap_or(default.pattern_threshold),
        };
        match rules.flaw() {
            Some((key, problem)) => Err(OptionError::new(format!("escalation.{key}"), problem)),
            None => Ok(rules),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Feed {
    public: bool,
    publish: Option<Publish>,
    publish_echoes: Option<Publish>,
    trust: Trust,
}

impl Feed {
    fn policy(&self) -> Result<Policy, OptionError> {
        let publish =
            self.publish.or((!self.public).then_some(Publish::Auto)).ok_or_else(|| {
                OptionError::new(
                    "feed.publish",
                    "a public feed must state it: auto, review, escalated or off",
                )
            })?;
        let publish_echoes = channels::echo_mode(FEED, publish, self.publish_echoes)?;
        Ok(Policy { publish_echoes, trust: self.trust, ..Policy::new(publish) })
    }
}
