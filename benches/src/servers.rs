//! The servers under test, each on a free loopback port with a store of its own.

use std::{
    fs::{self, File},
    net::{SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use beacon_relay_client::Client;
use tempfile::TempDir;

use crate::{
    Bench,
    load::Request,
    report::{Figures, milliseconds_since},
    workload::Agents,
};

pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

/// It is killed when dropped.
pub struct Process(pub Child);

impl Process {
    fn once_ready(mut command: Command, log: &Path, is_ready: impl Fn() -> bool) -> Result<Self> {
        let child = command.stdout(Stdio::null()).stderr(File::create(log)?).spawn();
        let mut process = Self(child.with_context(|| format!("cannot start {command:?}"))?);
        while !is_ready() {
            if process.0.try_wait()?.is_some() {
                bail!("{command:?} did not start: {}", fs::read_to_string(log)?);
            }
            std::thread::sleep(Duration::from_micros(500));
        }
        Ok(process)
    }

    /// The most that was ever resident. `None` once it has ended.
    pub fn peak_megabytes(&self) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).ok()?;
        let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
        Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Relay {
    pub address: SocketAddr,
    process: Option<Process>,
    binary: PathBuf,
    directory: TempDir,
}

impl Relay {
    /// With nothing in its data directory.
    pub fn empty(bench: &Bench) -> Result<Self> {
        let (directory, binary) = (TempDir::new_in(&bench.directory)?, bench.relay.clone());
        Ok(Self { address: free_address()?, process: None, binary, directory })
    }

    /// Not yet started.
    pub fn new(bench: &Bench) -> Result<Self> {
        let relay = Self::empty(bench)?;
        relay.run(&["init"])?;
        Ok(relay)
    }

    pub fn started(bench: &Bench, agents: &Agents, config: &str) -> Result<Self> {
        let mut relay = Self::new(bench)?;
        relay.configure(agents, config)?;
        relay.start()?;
        Ok(relay)
    }

    pub fn configure(&self, agents: &Agents, config: &str) -> Result<()> {
        let (address, listing) = (self.address, agents.listing());
        let text = format!(
            "listen = \"{address}\"\n{config}\n[limits]\nper_agent_per_minute = 0\n{listing}"
        );
        Ok(fs::write(self.file("config.toml"), text)?)
    }

    /// Returns the milliseconds until it announced its address.
    pub fn start(&mut self) -> Result<f64> {
        let (started, announced) = (Instant::now(), self.file("address"));
        let command = self.command(&["serve"]);
        self.process =
            Some(Process::once_ready(command, &self.file("log"), || announced.exists())?);
        Ok(milliseconds_since(started))
    }

    pub fn stop(&mut self) -> Result<()> {
        let mut process = self.process.take().context("it is not running")?;
        let id = rustix::process::Pid::from_child(&process.0);
        rustix::process::kill_process(id, rustix::process::Signal::TERM)?;
        ensure!(process.0.wait()?.success(), "the relay did not stop cleanly");
        Ok(())
    }

    pub fn peak_megabytes(&self) -> Result<f64> {
        self.process.as_ref().and_then(Process::peak_megabytes).context("it is not running")
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn token(&self, role: &str) -> Result<String> {
        Ok(fs::read_to_string(self.file(&format!("{role}.token")))?.trim().to_owned())
    }

    pub fn client(&self) -> Result<Client> {
        Ok(Client::new(self.url("/").parse()?, self.token("operator")?)?)
    }

    pub fn headers(&self, content_type: &str) -> Result<String> {
        let token = self.token("agent")?;
        Ok(format!("Authorization: Bearer {token}\r\nContent-Type: {content_type}\r\n"))
    }

    pub fn hand_ins(&self, beacons: &[String]) -> Result<Vec<Request>> {
        let headers = self.headers("application/json")?;
        Ok(beacons.iter().map(|it| Request::post("/v1/beacons", &headers, it, 201)).collect())
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.arg("--data-dir").arg(self.directory.path()).args(args);
        command
    }

    /// Returns what the command printed.
    pub fn run(&self, args: &[&str]) -> Result<String> {
        let output = self.command(args).output()?;
        ensure!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// The milliseconds that a command takes, from its start to its exit.
    pub fn time(&self, words: &str) -> Result<f64> {
        let started = Instant::now();
        self.run(&words.split(' ').collect::<Vec<_>>())?;
        Ok(milliseconds_since(started))
    }

    /// Reads each path `times` over, as the operator.
    pub async fn time_gets(
        &self,
        paths: &[&str],
        fill_in: impl Fn(&str) -> String,
        times: usize,
        figures: &mut Figures,
    ) -> Result<()> {
        let client = beacon_relay_channel::http::client_builder().no_proxy().build()?;
        let token = self.token("operator")?;
        for path in paths.repeat(times) {
            let request = client.get(self.url(&fill_in(path))).bearer_auth(&token);
            let started = Instant::now();
            let answer = request.send().await?;
            ensure!(answer.status() == 200, "{path}: {}", answer.status());
            answer.bytes().await?;
            figures.add(&format!("`GET {path}`"), milliseconds_since(started));
        }
        Ok(())
    }
}

pub enum Durability {
    /// Each message is on disk before its answer, as with the relay.
    Synced,
    /// ntfy's fastest stored mode, which answers before it writes.
    Batched,
}

pub struct Ntfy {
    pub address: SocketAddr,
    pub process: Process,
    _directory: TempDir,
}

impl Ntfy {
    const TOPICS: usize = 2000;

    pub fn started(bench: &Bench, durability: Durability) -> Result<Self> {
        let (synchronous, batches) = match durability {
            Durability::Synced => ("full", ""),
            Durability::Batched => ("normal", "cache-batch-size: 25\ncache-batch-timeout: 1s\n"),
        };
        let (directory, address) = (TempDir::new_in(&bench.directory)?, free_address()?);
        let [config, cache, log] =
            ["server.yml", "cache.db", "log"].map(|it| directory.path().join(it));
        let text = format!(
            "listen-http: {address}\ncache-file: {}\nlog-level: error\n{batches}\
             cache-startup-queries: 'pragma journal_mode = WAL; pragma synchronous = {synchronous};'\n\
             visitor-request-limit-exempt-hosts: 127.0.0.1\nvisitor-request-limit-burst: 100000000\n\
             visitor-message-daily-limit: 100000000\nvisitor-topic-creation-limit-burst: 100000000\n",
            cache.display(),
        );
        fs::write(&config, text)?;
        let mut command = Command::new("ntfy");
        command.args(["serve", "--config"]).arg(config);
        let process = Process::once_ready(command, &log, || TcpStream::connect(address).is_ok())?;
        Ok(Self { address, process, _directory: directory })
    }

    pub fn messages(texts: &[String]) -> Vec<Request> {
        let post = |(index, text): (usize, &String)| {
            let path = format!("/topic{}", index % Self::TOPICS);
            Request::post(&path, "Content-Type: text/plain\r\n", text, 200)
        };
        texts.iter().enumerate().map(post).collect()
    }
}
