//! `[rendezvous]`: the neighbouring protocols, each off until it is enabled.

use std::net::IpAddr;

use beacon_relay_channel::options::Period;
use beacon_relay_rendezvous::{Protocol, raven::Epochs};
use serde::{Deserialize, Deserializer, de};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rendezvous {
    /// Entries that may wait in each lane of the inbox.
    pub inbox_quota: u64,
    /// Submissions to each lane from one address. 0 turns a limit off.
    pub per_source_per_minute: u32,
    /// The same from all addresses together.
    pub per_minute: u32,
    /// Peers whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<IpAddr>,
    pub beacon: Switch,
    pub lantern: Switch,
    pub raven: Raven,
}

impl Default for Rendezvous {
    fn default() -> Self {
        Self {
            inbox_quota: 1000,
            per_source_per_minute: 30,
            per_minute: 240,
            trusted_proxies: vec![],
            beacon: Switch::default(),
            lantern: Switch::default(),
            raven: Raven::default(),
        }
    }
}

impl Rendezvous {
    /// For one source, and for all.
    pub(crate) fn rates(&self) -> (u32, u32) {
        (self.per_source_per_minute, self.per_minute)
    }

    pub fn serves(&self, protocol: Protocol) -> bool {
        match protocol {
            Protocol::Beacon => self.beacon.enabled,
            Protocol::Lantern => self.lantern.enabled,
            Protocol::Raven => self.raven.enabled,
        }
    }

    pub fn served(&self) -> impl Iterator<Item = Protocol> {
        Protocol::ALL.into_iter().filter(|protocol| self.serves(*protocol))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Switch {
    pub enabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Raven {
    pub enabled: bool,
    publish: PublishNotes,
    #[serde(deserialize_with = "epochs")]
    pub epoch: Epochs,
}

impl Raven {
    /// Whether the feed shows a stranger's text before a person has seen it.
    pub fn publishes_unreviewed(&self) -> bool {
        self.publish == PublishNotes::Auto
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum PublishNotes {
    #[default]
    Review,
    Auto,
}

fn epochs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Epochs, D::Error> {
    Epochs::of(Period::deserialize(deserializer)?.0)
        .ok_or_else(|| de::Error::custom(r#"must divide a day evenly, as "15m" or "1h" do"#))
}
