//! The keys that every channel has, and the order in which `after` puts the channels.

use std::collections::BTreeMap;

use beacon_relay_channel::{
    Setup,
    options::{self, OptionError, Period},
};
use beacon_relay_client::api::{Publish, Trust};
use jiff::SignedDuration;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{FEED, RELAY};

#[derive(Clone, Debug)]
pub struct ChannelConfig {
    pub name: String,
    pub kind: String,
    pub policy: Policy,
    /// The keys that its adapter reads.
    pub options: Value,
}

impl ChannelConfig {
    /// Changes when the channel leads somewhere else, and not when a credential is replaced.
    pub(crate) fn place(&self, keys: &[&str]) -> String {
        let addresses: Vec<_> = keys.iter().map(|key| self.options[*key].to_string()).collect();
        format!("{} {}", self.kind, addresses.join(" "))
    }
}

/// What the operator decided for a channel.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub publish: Publish,
    pub publish_echoes: Publish,
    pub trust: Trust,
    pub poll: Option<SignedDuration>,
    pub after: Option<String>,
    /// The longest that a beacon waits for the `after` channel, or evidence for its checkpoint.
    pub after_wait: SignedDuration,
    pub archive: bool,
    pub adopt: bool,
}

impl Policy {
    pub fn new(publish: Publish) -> Self {
        Self {
            publish,
            publish_echoes: Publish::Off,
            trust: Trust::Listed,
            poll: None,
            after: None,
            after_wait: SignedDuration::from_mins(1),
            archive: false,
            adopt: false,
        }
    }
}

#[derive(Deserialize)]
struct Common {
    kind: String,
    publish: Option<Publish>,
    publish_echoes: Option<Publish>,
    #[serde(default)]
    trust: Trust,
    poll: Option<Period>,
    after: Option<String>,
    after_wait: Option<Period>,
    #[serde(default)]
    archive: bool,
    #[serde(default)]
    adopt: bool,
}

pub fn echo_mode(
    section: &str,
    publish: Publish,
    stated: Option<Publish>,
) -> Result<Publish, OptionError> {
    match (stated, publish) {
        (Some(Publish::Escalated), _) => Err(OptionError::new(
            format!("{section}.publish_echoes"),
            "must be auto, review or off",
        )),
        (None, Publish::Escalated) => Ok(Publish::Off),
        _ => Ok(stated.unwrap_or(publish)),
    }
}

pub fn in_order(
    tables: BTreeMap<String, Map<String, Value>>,
) -> Result<Vec<ChannelConfig>, OptionError> {
    let names: Vec<String> = tables.keys().cloned().collect();
    let mut waiting: Vec<_> = tables
        .into_iter()
        .map(|(name, table)| read(name, table, &names))
        .collect::<Result<_, _>>()?;
    let mut ordered: Vec<ChannelConfig> = vec![];
    while let Some(first) = waiting.first() {
        let may_go = |channel: &ChannelConfig| {
            channel
                .policy
                .after
                .as_ref()
                .is_none_or(|after| ordered.iter().any(|it| it.name == *after))
        };
        let next = waiting.iter().position(may_go).ok_or_else(|| {
            OptionError::new(
                format!("channels.{}.after", first.name),
                "leads round in a cycle; one channel must go first",
            )
        })?;
        ordered.push(waiting.remove(next));
    }
    Ok(ordered)
}

fn read(
    name: String,
    table: Map<String, Value>,
    names: &[String],
) -> Result<ChannelConfig, OptionError> {
    let section = format!("channels.{name}");
    let error = |key: &str, problem: &str| OptionError::new(format!("{section}{key}"), problem);
    let is_plain = (1..=64).contains(&name.len())
        && name.chars().all(|it| it.is_alphanumeric() || "-_".contains(it));
    if !is_plain || [FEED, RELAY, "contact", "hand-in", "import"].contains(&name.as_str()) {
        return Err(error(
            "",
            "a name has letters, digits, - and _, and is not feed, relay, contact, hand-in or import",
        ));
    }
    let (common, own): (Map<_, _>, Map<_, _>) =
        table.into_iter().partition(|(key, _)| Setup::COMMON_KEYS.contains(&key.as_str()));
    // The adapter would name an unknown key, but it is never built while a required one is missing.
    for required in ["kind", "publish"].into_iter().filter(|key| !common.contains_key(*key)) {
        let is_close = |key: &&String| strsim::osa_distance(&key.to_lowercase(), required) <= 1;
        if let Some(key) = own.keys().find(is_close) {
            return Err(error(
                &format!(".{key}"),
                &format!("unknown key; did you mean `{required}`?"),
            ));
        }
    }
    let common: Common = options::read(&section, &common.into(), &[])?;
    let publish = common
        .publish
        .ok_or_else(|| error(".publish", "is required: auto, review, escalated or off"))?;
    if let Some(after) = common.after.as_ref().filter(|after| !names.contains(after)) {
        let suggestion = options::suggestion(after, names.iter().map(String::as_str));
        return Err(error(".after", &format!("names no channel; {suggestion}")));
    }
    if common.poll.is_some_and(|poll| poll.0.as_millis() < 10) {
        return Err(error(".poll", "must be 10ms or longer"));
    }
    let default = Policy::new(publish);
    let policy = Policy {
        publish_echoes: echo_mode(&section, publish, common.publish_echoes)?,
        trust: common.trust,
        poll: common.poll.map(|period| period.0),
        after: common.after,
        after_wait: common.after_wait.map_or(default.after_wait, |period| period.0),
        archive: common.archive,
        adopt: common.adopt,
        ..default
    };
    Ok(ChannelConfig { name, kind: common.kind, policy, options: own.into() })
}
