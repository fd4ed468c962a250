//! The data directory: keys, tokens, the store, and the address of the running relay.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use beacon_relay_protocol::SecretKey;
use secrecy::ExposeSecret;

use crate::files::{read_key, read_line, write_private, write_whole};

/// What a token allows. Each role may do all that the lesser ones may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Feed,
    Agent,
    Operator,
}

impl Role {
    pub(crate) const ALL: [Self; 3] = [Self::Feed, Self::Agent, Self::Operator];

    pub(crate) fn token_file(self) -> &'static str {
        match self {
            Self::Feed => "feed.token",
            Self::Agent => "agent.token",
            Self::Operator => "operator.token",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataDir(PathBuf);

impl DataDir {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub(crate) fn platform_default() -> Result<Self> {
        let directories = directories::ProjectDirs::from("", "", "beacon-relay");
        Ok(Self::new(
            directories.context("there is no home directory; give --data-dir")?.data_dir(),
        ))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config_file(&self) -> PathBuf {
        self.0.join("config.toml")
    }

    pub(crate) fn store_file(&self) -> PathBuf {
        self.0.join("relay.db")
    }

    pub(crate) fn agent_key_file(&self) -> PathBuf {
        self.0.join("agent.key")
    }

    pub(crate) fn create_directory(&self) -> Result<()> {
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.0);
        made.with_context(|| format!("cannot create the data directory {}", self.0.display()))
    }

    /// Makes the directory and whichever keys and tokens are missing, for the owner alone.
    pub fn create(&self) -> Result<()> {
        self.create_directory()?;
        let node_key = self.0.join("node.key");
        if !node_key.exists() && self.store_file().exists() {
            bail!(
                "{} is missing, and the store's log is signed with it; restore it",
                node_key.display()
            );
        }
        for key in [node_key, self.agent_key_file()].iter().filter(|file| !file.exists()) {
            write_private(key, SecretKey::generate().to_pem().expose_secret())?;
        }
        for token in Role::ALL
            .map(|role| self.0.join(role.token_file()))
            .iter()
            .filter(|file| !file.exists())
        {
            write_private(token, &(new_token()? + "\n"))?;
        }
        Ok(())
    }

    /// The right to write the store, held until it is dropped. `None` if another process has it.
    pub(crate) fn try_lock(&self) -> Result<Option<Lock>> {
        let path = self.0.join("lock");
        let cannot = || format!("cannot lock {}", path.display());
        let file = File::create(&path).with_context(cannot)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot),
        }
    }

    /// Makes commands take turns at changing the node key or the trust store.
    pub(crate) fn take_turn(&self) -> Result<Lock> {
        let lock = File::open(&self.0).and_then(|file| file.lock().map(|()| Lock(file)));
        lock.with_context(|| format!("cannot lock {}", self.0.display()))
    }

    /// The key of the local agent that is always listed.
    pub fn agent_key(&self) -> Result<SecretKey> {
        read_key(&self.agent_key_file())
    }

    pub fn token(&self, role: Role) -> Result<String> {
        let path = self.0.join(role.token_file());
        let token = read_line(&path).with_context(|| format!("cannot read {}", path.display()))?;
        if token.len() < 16 {
            bail!(
                "{} must hold a token of 16 or more characters; delete it to get a new one",
                path.display()
            );
        }
        Ok(token)
    }

    /// The URL of the relay that runs here now.
    pub fn address(&self) -> Option<String> {
        Announcement::read(&self.0.join("address"))
    }

    pub(crate) fn announce_address(&self, url: &str) -> Result<Announcement> {
        Announcement::make(self.0.join("address"), url)
    }

    /// The file that the relay running here was given with `--config`.
    pub(crate) fn running_config(&self) -> Option<PathBuf> {
        Announcement::read(&self.0.join("running-config")).map(PathBuf::from)
    }

    pub(crate) fn announce_config(&self, file: &Path) -> Result<Announcement> {
        Announcement::make(self.0.join("running-config"), &file.to_string_lossy())
    }
}

pub(crate) struct Lock(File);

impl Drop for Lock {
    /// Closing would not do: a child that another thread is starting holds the file too.
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

/// A line for other commands to read, which holds only while its file is locked. So the address
/// that a killed relay leaves behind sends no token to whoever has the port next.
pub(crate) struct Announcement {
    path: PathBuf,
    _locked: File,
}

impl Announcement {
    fn make(path: PathBuf, line: &str) -> Result<Self> {
        let locked = write_whole(&path, &format!("{line}\n"), |file| {
            file.as_file().lock()?;
            Ok(file.persist(&path)?)
        })?;
        Ok(Self { path, _locked: locked })
    }

    fn read(path: &Path) -> Option<String> {
        let file = File::open(path).ok()?;
        let holds = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        io::read_to_string(file).ok().filter(|_| holds).map(|line| line.trim_end().to_owned())
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

pub(crate) fn new_token() -> Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random)?;
    // The prefix lets a token that an agent quotes be noticed before it is published.
    Ok(format!("brt_{}", hex::encode(random)))
}
