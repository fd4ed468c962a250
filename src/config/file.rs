//! From TOML to typed sections. Each is resolved only when asked for, so that `verify` does not
//! need the channels' secrets.

use std::{
    fs, io,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use beacon_relay_channel::options::{self, Endpoint, OptionError, Period};
use config::{ConfigError, File, FileFormat};
use jiff::SignedDuration;
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::{Map, Value};

use super::{Config, Escalation, Feed, Listing, Metrics, agents, channels};
use crate::{DataDir, files};

/// What applies while there is no file, and what `init` writes.
pub const DEFAULT: &str = include_str!("default.toml");

#[derive(Clone)]
pub struct ConfigFile {
    path: PathBuf,
    text: String,
    /// The default configuration, which stands in until there is a file.
    is_stand_in: bool,
    table: Value,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "the ignored sections are named so that any other key is refused")]
struct TopLevel {
    listen: Option<String>,
    data_dir: Option<PathBuf>,
    public_url: Option<Endpoint>,
    checkpoint_every: Option<Period>,
    database_url: Option<IgnoredAny>,
    escalation: Option<IgnoredAny>,
    limits: Option<IgnoredAny>,
    feed: Option<IgnoredAny>,
    contact: Option<IgnoredAny>,
    agents: Option<IgnoredAny>,
    channels: Option<IgnoredAny>,
    mirrors: Option<IgnoredAny>,
    metrics: Option<IgnoredAny>,
    rendezvous: Option<IgnoredAny>,
}

impl ConfigFile {
    pub fn load(path: &Path) -> Result<Self> {
        let text =
            fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(&text, path)
    }

    /// The data directory's own file, or the default configuration if it has none.
    pub fn of(data_dir: &DataDir) -> Result<Self> {
        Self::load_or_default(&data_dir.config_file())
    }

    /// The file as it is now. Once there has been one, its absence is an error.
    pub fn reread(&self) -> Result<Self> {
        if self.is_stand_in { Self::load_or_default(&self.path) } else { Self::load(&self.path) }
    }

    fn load_or_default(path: &Path) -> Result<Self> {
        match fs::symlink_metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                Ok(Self { is_stand_in: true, ..Self::parse(DEFAULT, path)? })
            }
            _ => Self::load(path),
        }
    }

    /// `path` is named in errors, and relative paths are relative to it.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let source = config::Config::builder().add_source(File::from_str(text, FileFormat::Toml));
        let table = source.build().and_then(config::Config::try_deserialize);
        let table = table.map_err(|error| {
            anyhow!("{}: {}", path.display(), without_source_line(&error, text))
        })?;
        let file =
            Self { path: std::path::absolute(path)?, text: text.into(), is_stand_in: false, table };
        file.in_file(file.top_level())?;
        Ok(file)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn table(&self) -> &Value {
        &self.table
    }

    /// A copy in which the secrets are filled in. One that cannot be read is left for the reader
    /// of its section to report.
    pub(crate) fn with_secrets(&self) -> Self {
        let mut copy = self.clone();
        for (name, section) in copy.table.as_object_mut().into_iter().flatten() {
            _ = self.resolve_secrets(name, section);
        }
        copy
    }

    pub fn base_dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn data_dir(&self) -> Option<DataDir> {
        Some(DataDir::new(self.base_dir().join(self.top_level().ok()?.data_dir?)))
    }

    /// The listed agents, with the data directory's own if its key can be read.
    pub fn listing(&self, data_dir: &DataDir) -> Result<Listing> {
        let own = data_dir.agent_key().ok().map(|key| key.public_key());
        self.in_file(self.list("agents").and_then(|entries| agents::listing(entries, own)))
    }

    pub fn config(&self) -> Result<Config> {
        self.in_file(self.read_config())
    }

    /// Names this file in an error about one of its keys.
    pub fn in_file<T>(&self, result: Result<T, OptionError>) -> Result<T> {
        result.with_context(|| self.path.display().to_string())
    }

    fn read_config(&self) -> Result<Config, OptionError> {
        let top = self.top_level()?;
        let listen =
            top.listen.map_or(Ok(SocketAddr::from((Ipv4Addr::LOCALHOST, 7420))), |text| {
                let address = text.replacen("localhost", "127.0.0.1", 1).parse();
                address.map_err(|_| {
                    OptionError::new(
                        "listen",
                        r#"must be an address and port, such as "127.0.0.1:7420""#,
                    )
                })
            })?;
        let checkpoint_every =
            top.checkpoint_every.map_or(SignedDuration::from_hours(1), |period| period.0);
        if checkpoint_every.as_secs() < 1 {
            return Err(OptionError::new("checkpoint_every", "must be 1s or longer"));
        }
        let feed: Feed = self.section("feed")?.unwrap_or_default();
        let metrics: Metrics = self.section("metrics")?.unwrap_or_default();
        if metrics.token.as_ref().is_some_and(|token| token.expose().len() < 16) {
            return Err(OptionError::new("metrics.token", "must have 16 or more characters"));
        }
        Ok(Config {
            listen,
            public_url: top.public_url,
            rules: self.section::<Escalation>("escalation")?.unwrap_or_default().rules()?,
            limits: self.section("limits")?.unwrap_or_default(),
            feed_is_public: feed.public,
            feed: feed.policy()?,
            contact: self.section("contact")?,
            checkpoint_every,
            channels: channels::in_order(self.section("channels")?.unwrap_or_default())?,
            mirrors: self.list("mirrors")?,
            metrics,
            rendezvous: self.section("rendezvous")?.unwrap_or_default(),
        })
    }

    fn top_level(&self) -> Result<TopLevel, OptionError> {
        options::read("", &self.table, &[])
    }

    pub(super) fn section<T: DeserializeOwned>(
        &self,
        name: &str,
    ) -> Result<Option<T>, OptionError> {
        let Some(mut value) = self.table.get(name).cloned() else { return Ok(None) };
        self.resolve_secrets(name, &mut value)?;
        options::read(name, &value, &[]).map(Some)
    }

    fn list<T: DeserializeOwned>(&self, name: &str) -> Result<Vec<T>, OptionError> {
        if self.table[name].is_object() {
            return Err(OptionError::new(
                name,
                format!("is a list; start each entry with [[{name}]]"),
            ));
        }
        self.section(name).map(Option::unwrap_or_default)
    }

    /// Replaces each `{ env = }` and `{ file = }` with the text that it refers to.
    fn resolve_secrets(&self, key: &str, value: &mut Value) -> Result<(), OptionError> {
        match value {
            Value::Object(table) => match self.referred_text(table) {
                Some(text) => {
                    *value = text.map_err(|problem| OptionError::new(key, problem))?.into()
                }
                None => {
                    for (name, value) in table {
                        self.resolve_secrets(&format!("{key}.{name}"), value)?;
                    }
                }
            },
            Value::Array(entries) => {
                for (index, value) in entries.iter_mut().enumerate() {
                    self.resolve_secrets(&format!("{key}[{index}]"), value)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn referred_text(&self, table: &Map<String, Value>) -> Option<Result<String, String>> {
        let (source, name) = table.iter().next().filter(|_| table.len() == 1)?;
        match (source.as_str(), name.as_str()?) {
            ("env", name) => Some(match std::env::var(name) {
                Ok(text) if !text.trim().is_empty() => Ok(text.trim().to_owned()),
                _ => Err(format!("the environment variable {name} is not set")),
            }),
            ("file", name) => {
                let path = self.base_dir().join(name);
                Some(
                    files::read_line(&path)
                        .map_err(|error| format!("cannot read {}: {error}", path.display())),
                )
            }
            _ => None,
        }
    }
}

/// The parser's own message quotes the line, which may hold a secret.
fn without_source_line(error: &ConfigError, text: &str) -> String {
    let ConfigError::FileParse { cause, .. } = error else { return error.to_string() };
    let Some(syntax) = cause.downcast_ref::<toml::de::Error>() else {
        return "not valid TOML".into();
    };
    let before =
        syntax.span().and_then(|span| text.as_bytes().get(..span.start)).unwrap_or_default();
    let line = before.iter().filter(|byte| **byte == b'\n').count() + 1;
    format!("line {line} is not valid TOML: {}", syntax.message())
}
