//! What the relay hands an adapter to build a channel from.

use std::{path::PathBuf, sync::Arc};

use beacon_relay_protocol::SecretKey;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    BroadcastChannel, Clock, Pacers,
    options::{self, OptionError},
};

/// Builds a channel of one kind. It makes no request, so a service that is down stops nothing.
pub type Factory = fn(&Setup) -> Result<Arc<dyn BroadcastChannel>, OptionError>;

pub struct Setup {
    /// The channel's name in the configuration.
    pub name: String,
    /// The keys that are particular to its kind, with `{ env = }` and `{ file = }` resolved.
    pub options: Value,
    /// False if `publish` and `publish_echoes` are both off: `check` then asks for no right to post.
    pub publishes: bool,
    /// What relative paths are relative to.
    pub base_dir: PathBuf,
    /// For a service where the relay signs its own uploads. It stays the same for one node key.
    pub service_key: SecretKey,
    pub clock: Arc<dyn Clock>,
    pub pacers: Pacers,
}

impl Setup {
    /// The keys that the relay reads for every kind of channel.
    pub const COMMON_KEYS: &[&str] = &[
        "kind",
        "publish",
        "publish_echoes",
        "trust",
        "poll",
        "after",
        "after_wait",
        "archive",
        "adopt",
    ];

    /// Reads the options into a type that denies unknown fields.
    pub fn options<T: DeserializeOwned>(&self) -> Result<T, OptionError> {
        options::read(&format!("channels.{}", self.name), &self.options, Self::COMMON_KEYS)
    }

    /// An error about one key. `problem` says what is wrong and how to mend it.
    pub fn error(&self, key: &str, problem: impl Into<String>) -> OptionError {
        OptionError::new(format!("channels.{}.{key}", self.name), problem)
    }
}
