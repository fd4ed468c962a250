//! The global options, and what they lead to: the data directory, the configuration, the relay.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context as _, Result, bail};
use beacon_relay_channel::{SystemClock, options::Endpoint};
use beacon_relay_client::Client;

use crate::{
    DataDir, Kinds, Relay, Role,
    config::{self, ConfigFile},
    location,
    relay::Settings,
    store::Reader,
};

#[derive(clap::Args)]
pub struct Globals {
    /// The configuration [default: config.toml in the data directory]
    #[arg(long, global = true, value_name = "FILE", env = "BEACON_RELAY_CONFIG")]
    config: Option<PathBuf>,
    /// Where keys, tokens and the store are kept [default: the platform's]
    #[arg(long, global = true, value_name = "DIR", env = "BEACON_RELAY_DATA_DIR")]
    data_dir: Option<PathBuf>,
    /// A relay elsewhere; its token goes in BEACON_RELAY_TOKEN
    #[arg(long, global = true, env = "BEACON_RELAY_URL", hide_env_values = true)]
    url: Option<Endpoint>,
    /// Print JSON
    #[arg(long, global = true, env = "BEACON_RELAY_JSON", value_parser = clap::builder::BoolishValueParser::new())]
    pub json: bool,
}

pub struct Context {
    pub data_dir: DataDir,
    pub json: bool,
    pub url: Option<Endpoint>,
    pub kinds: Kinds,
    pub named_config: Option<ConfigFile>,
}

/// For commands that go through the running relay, or open the store when none runs.
pub enum Access {
    Running(Client),
    Own(Relay),
}

impl Context {
    pub fn new(globals: Globals, kinds: Kinds, config_may_be_new: bool) -> Result<Self> {
        let named_config = globals.config.map(|path| match config_may_be_new && !path.exists() {
            true => ConfigFile::parse(config::DEFAULT, &path),
            false => ConfigFile::load(&path),
        });
        let mut named_config = named_config.transpose()?;
        let data_dir = match globals
            .data_dir
            .map(DataDir::new)
            .or_else(|| named_config.as_ref()?.data_dir())
        {
            Some(data_dir) => data_dir,
            None => {
                // The platform's own file may move the data elsewhere.
                let default = DataDir::platform_default()?;
                let moving = ConfigFile::of(&default)
                    .ok()
                    .filter(|it| named_config.is_none() && it.data_dir().is_some());
                named_config = named_config.or(moving);
                named_config.as_ref().and_then(ConfigFile::data_dir).unwrap_or(default)
            }
        };
        Ok(Self { data_dir, json: globals.json, url: globals.url, kinds, named_config })
    }

    pub fn config_file(&self) -> Result<ConfigFile> {
        match (&self.named_config, self.data_dir.running_config()) {
            (Some(named), _) => Ok(named.clone()),
            (None, Some(running)) => ConfigFile::load(&running),
            (None, None) => ConfigFile::of(&self.data_dir),
        }
    }

    pub fn client(&self, role: Role) -> Result<Client> {
        let own_address = self.data_dir.address().and_then(|text| text.parse::<Endpoint>().ok());
        let url = self.url.as_ref().or(own_address.as_ref()).with_context(|| {
            let directory = self.data_dir.path().display();
            format!("no relay is running in {directory}; start one with `beacon-relay serve`, or give --url")
        })?;
        let is_own = own_address.as_ref().is_some_and(|own| {
            own.expose().as_str() == url.expose().as_str().replace("//localhost", "//127.0.0.1")
        });
        let token = match std::env::var("BEACON_RELAY_TOKEN") {
            Ok(token) if !token.trim().is_empty() => token.trim().to_owned(),
            // This machine's tokens are never sent to another relay.
            _ if is_own => self.data_dir.token(role)?,
            _ => bail!("set BEACON_RELAY_TOKEN to the {} of the relay at {url}", role.token_file()),
        };
        Ok(Client::new(url.expose().clone(), token)?)
    }

    pub async fn open_relay(&self) -> Result<Relay> {
        Relay::open(self.data_dir.clone(), self.config_file()?, &self.kinds).await
    }

    pub fn is_running(&self) -> bool {
        self.data_dir.address().is_some()
    }

    /// Whether there is a relay to ask, here or elsewhere.
    pub fn has_relay(&self) -> bool {
        self.url.is_some() || self.is_running()
    }

    pub async fn access(&self) -> Result<Access> {
        if self.has_relay() {
            return self.client(Role::Operator).map(Access::Running);
        }
        self.open_relay().await.map(Access::Own)
    }

    /// The store for reading, whether or not a relay runs.
    pub fn store(&self) -> Result<Reader> {
        if self.url.is_some() {
            bail!(
                "this command reads the store itself, so run it on the relay's machine, without --url"
            );
        }
        location::open_reader(&self.data_dir, &self.config_file()?)
    }

    /// The channels, built without opening the store.
    pub fn settings(&self) -> Result<Settings> {
        let file = self.config_file()?;
        let config = file.config()?;
        self.data_dir.create()?;
        file.in_file(Settings::new(
            config,
            file.base_dir(),
            &self.kinds,
            self.data_dir.node_key()?,
            Arc::new(SystemClock),
        ))
    }
}

/// A file, or standard input for `-`.
pub fn open_input(path: &Path) -> Result<Box<dyn BufRead>> {
    if path == Path::new("-") {
        return Ok(Box::new(io::stdin().lock()));
    }
    Ok(Box::new(BufReader::new(
        File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
    )))
}

/// Reads one byte past `limit` at most, so that the reader of the bytes can refuse them.
pub fn read_input(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![];
    let read = open_input(path)?.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes);
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}
