//! Starts the servers under test, each on a free loopback port with a store of its own.

use std::{
    fs,
    net::{SocketAddr, TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::workload::Agents;

pub enum Durability {
    /// Each message is on disk before its answer, as with the relay.
    Synced,
    /// ntfy's fastest stored mode, which answers before it writes.
    Batched,
}

pub struct Server {
    pub address: SocketAddr,
    /// Only the relay has one.
    pub token: Option<String>,
    child: Child,
    directory: TempDir,
}

impl Server {
    pub fn relay(binary: &Path, parent: &Path, agents: &Agents) -> Result<Self> {
        let config = |address, _: &Path| {
            format!(
                "listen = \"{address}\"\n[limits]\nper_agent_per_minute = 0\n{}",
                agents.listing()
            )
        };
        let mut server = Self::start(parent, "config.toml", config, |directory, _| {
            let mut command = Command::new(binary);
            command.args(["serve", "--data-dir"]).arg(directory);
            command
        })?;
        server.token =
            Some(fs::read_to_string(server.directory.path().join("agent.token"))?.trim().into());
        Ok(server)
    }

    pub fn ntfy(parent: &Path, durability: Durability) -> Result<Self> {
        let (synchronous, batches) = match durability {
            Durability::Synced => ("full", ""),
            Durability::Batched => ("normal", "cache-batch-size: 25\ncache-batch-timeout: 1s\n"),
        };
        let config = |address, directory: &Path| {
            format!(
                "listen-http: {address}\ncache-file: {}\nlog-level: error\n{batches}\
                 cache-startup-queries: 'pragma journal_mode = WAL; pragma synchronous = {synchronous};'\n\
                 visitor-request-limit-exempt-hosts: 127.0.0.1\nvisitor-request-limit-burst: 100000000\n\
                 visitor-message-daily-limit: 100000000\nvisitor-topic-creation-limit-burst: 100000000\n",
                directory.join("cache.db").display(),
            )
        };
        Self::start(parent, "server.yml", config, |_, file| {
            let mut command = Command::new("ntfy");
            command.args(["serve", "--config"]).arg(file);
            command
        })
    }

    fn start(
        parent: &Path,
        config_name: &str,
        config: impl FnOnce(SocketAddr, &Path) -> String,
        command: impl FnOnce(&Path, &Path) -> Command,
    ) -> Result<Self> {
        let (directory, address) =
            (TempDir::new_in(parent)?, TcpListener::bind("127.0.0.1:0")?.local_addr()?);
        let (file, log) = (directory.path().join(config_name), directory.path().join("log"));
        fs::write(&file, config(address, directory.path()))?;
        let mut command = command(directory.path(), &file);
        let child = command.stdout(Stdio::null()).stderr(fs::File::create(&log)?).spawn();
        let server = Self {
            address,
            token: None,
            child: child.with_context(|| format!("cannot start {command:?}"))?,
            directory,
        };
        for _ in 0..1000 {
            if TcpStream::connect(address).is_ok() {
                return Ok(server);
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        bail!("{command:?} did not start: {}", fs::read_to_string(log)?)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
