//! Builds the configured channels, checks them against one another, and carries them over a reload.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use beacon_relay_channel::{
    Clock, Pacers, Replies, Setup,
    options::{self, OptionError},
};
use beacon_relay_client::api::Publish;
use beacon_relay_protocol::{Digest, SecretKey};
use tokio_util::sync::CancellationToken;

use super::{Channel, channels::Health, rate::RateLimit, rendezvous::Allowances};
use crate::{
    Kinds, NodeKey,
    config::{self, ChannelConfig, Config, FEED, Mirror, RELAY},
};

/// One configuration, with all that is built from it. A reload replaces it.
pub struct Settings {
    pub config: Config,
    pub node_key: NodeKey,
    pub clock: Arc<dyn Clock>,
    /// The feed, then each channel after the one that its `after` names.
    pub channels: Vec<Arc<Channel>>,
    pub rate_limit: Arc<RateLimit<String>>,
    /// The rate limits of the rendezvous protocols.
    pub allowances: Arc<Allowances>,
    /// Cancelled once a reload has replaced these settings.
    pub retired: CancellationToken,
    base_dir: PathBuf,
    kinds: Kinds,
    pacers: Pacers,
}

impl Settings {
    pub fn new(
        config: Config,
        base_dir: &Path,
        kinds: &Kinds,
        node_key: NodeKey,
        clock: Arc<dyn Clock>,
    ) -> Result<Self, OptionError> {
        let unbuilt = Self {
            rate_limit: Arc::new(RateLimit::new(config.limits.per_agent_per_minute, clock.clone())),
            allowances: Arc::new(Allowances::new(&config.rendezvous, &clock)),
            pacers: Pacers::new(clock.clone()),
            channels: vec![],
            retired: CancellationToken::new(),
            base_dir: base_dir.to_owned(),
            kinds: kinds.clone(),
            config: config.clone(),
            node_key,
            clock,
        };
        unbuilt.successor(config)
    }

    /// The settings of another configuration. They share with these the pacers, and whichever
    /// channels, adapters and rate limits are configured alike.
    pub fn successor(&self, config: Config) -> Result<Self, OptionError> {
        let rate_limit = match config.limits.per_agent_per_minute {
            same if same == self.config.limits.per_agent_per_minute => self.rate_limit.clone(),
            other => Arc::new(RateLimit::new(other, self.clock.clone())),
        };
        let allowances = match config.rendezvous.rates() == self.config.rendezvous.rates() {
            true => self.allowances.clone(),
            false => Arc::new(Allowances::new(&config.rendezvous, &self.clock)),
        };
        let mut channels = vec![Channel::new(FEED, FEED, config.feed.clone(), None)];
        for channel in &config.channels {
            channels.push(self.build(channel)?);
        }
        let next = Self {
            channels: channels.into_iter().map(|it| self.carried_over(it, &config)).collect(),
            config: Config { listen: self.config.listen, ..config },
            node_key: self.node_key.clone(),
            clock: self.clock.clone(),
            rate_limit,
            allowances,
            retired: CancellationToken::new(),
            base_dir: self.base_dir.clone(),
            kinds: self.kinds.clone(),
            pacers: self.pacers.clone(),
        };
        for (index, mirror) in next.config.mirrors.iter().enumerate() {
            let in_table = |error: OptionError| {
                OptionError::new(format!("mirrors[{index}].{}", error.key), error.problem)
            };
            next.check_mirror(mirror).map_err(in_table)?;
        }
        Ok(next)
    }

    /// As much of the running channel as still fits, so that its connection is not made again.
    fn carried_over(&self, new: Channel, config: &Config) -> Arc<Channel> {
        let running = self.channel(&new.name).filter(|it| it.built_from == new.built_from);
        let Some(running) = running else { return Arc::new(new) };
        // Another mirror has the channel read from its beginning, so it is no longer caught up.
        let same_mirrors = self.config.mirrors_of(&new.name).eq(config.mirrors_of(&new.name));
        if same_mirrors && running.policy == new.policy {
            return running.clone();
        }
        Arc::new(Channel {
            adapter: running.adapter.clone(),
            first_configured_at: running.first_configured_at.clone(),
            health: if same_mirrors { running.health.clone() } else { new.health.clone() },
            ..new
        })
    }

    /// Tells the workers of all that `next` does not share with these settings to stop.
    pub fn retire_for(&self, next: &Self) {
        for channel in &self.channels {
            if !next.channels.iter().any(|kept| Arc::ptr_eq(kept, channel)) {
                channel.retired.cancel();
            }
        }
        if !std::ptr::eq(self, next) {
            self.retired.cancel();
        }
    }

    pub fn channel(&self, name: &str) -> Option<&Arc<Channel>> {
        self.channels.iter().find(|channel| channel.name == name)
    }

    /// The error suggests a name.
    pub fn named_channel(&self, name: &str) -> Result<&Arc<Channel>, String> {
        self.channel(name).ok_or_else(|| {
            let known = self.channels.iter().map(|channel| channel.name.as_str());
            format!("no channel is named {name:?}; {}", options::suggestion(name, known))
        })
    }

    /// Where replies go to a beacon that was heard on `name`.
    pub fn reply_channel(&self, name: &str) -> Option<&Arc<Channel>> {
        let channel = self.channel(name)?;
        if channel.abilities.replies == Replies::OnOwnFeed {
            self.channel(FEED)
        } else {
            Some(channel)
        }
    }

    /// Another instance of a channel, for reading it without disturbing its watcher.
    pub fn second_instance(&self, channel: &Channel) -> Result<Arc<Channel>, OptionError> {
        let config = self.config.channels.iter().find(|config| config.name == channel.name);
        let instance =
            self.build(config.ok_or_else(|| OptionError::new(&channel.name, "cannot be read"))?)?;
        Ok(Arc::new(Channel {
            first_configured_at: channel.first_configured_at.clone(),
            retired: channel.retired.clone(),
            ..instance
        }))
    }

    /// The channel as after a restart, for when another process may have worked it meanwhile.
    pub fn restarted(&self, channel: &Arc<Channel>) -> Arc<Channel> {
        *channel.health() = Health::default();
        // Notices have no adapter that is built from the configuration, nor one that remembers.
        let Some(fresh) = self.second_instance(channel).ok().and_then(Arc::into_inner) else {
            return channel.clone();
        };
        Arc::new(Channel { health: channel.health.clone(), ..fresh })
    }

    pub fn check_mirror(&self, mirror: &Mirror) -> Result<(), OptionError> {
        for (key, names) in [("from", &mirror.from), ("to", &mirror.to)] {
            let error = |problem: String| OptionError::new(key, problem);
            if names.is_empty() {
                return Err(error("must name a channel".into()));
            }
            for name in names.iter().filter(|name| *name != RELAY) {
                let channel = self.named_channel(name).map_err(error)?;
                if key == "from" && !channel.abilities.listens {
                    return Err(error(format!(
                        "{name} cannot be read; `{RELAY}` stands for the relay's own records"
                    )));
                }
                if key == "to" && channel.policy.publish == Publish::Off {
                    return Err(error(format!("{name} does not publish")));
                }
            }
        }
        Ok(())
    }

    fn build(&self, config: &ChannelConfig) -> Result<Channel, OptionError> {
        // Signatures are deterministic and this one is never shown, so it serves as a derived seed.
        let seed = Digest::of(
            self.node_key
                .first()
                .sign(format!("beacon-relay service key {}", config.kind).as_bytes()),
        );
        let setup = Setup {
            name: config.name.clone(),
            options: config.options.clone(),
            publishes: [config.policy.publish, config.policy.publish_echoes] != [Publish::Off; 2],
            base_dir: self.base_dir.clone(),
            service_key: SecretKey::from_seed(&seed.0),
            clock: self.clock.clone(),
            pacers: self.pacers.clone(),
        };
        let adapter = self.kinds.build(&config.kind, &setup)?;
        let mut channel =
            Channel::new(&config.name, &config.kind, config.policy.clone(), Some(adapter));
        let options = config::fingerprint(&config.options, &self.base_dir);
        channel.built_from =
            Some(Digest::of(format!("{} {} {options}", config.kind, setup.publishes)));
        let Channel { policy, abilities, .. } = &mut channel;
        if !abilities.publishes {
            if setup.publishes && abilities.replies != Replies::OnOwnFeed {
                return Err(setup.error("publish", r#"with these keys the channel can only be read; add its credential, or set "off""#));
            }
            (policy.publish, policy.publish_echoes) = (Publish::Off, Publish::Off);
        }
        Ok(channel)
    }
}
