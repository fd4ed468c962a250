//! The real binary, on a data directory of its own.

use std::{
    ffi::OsString,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Output, Stdio},
    thread::JoinHandle,
};

use beacon_relay::{DataDir, Role, client::Client};
use serde_json::Value;
use tempfile::TempDir;

use super::database;

pub struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        Self::inside(&std::env::temp_dir())
    }

    pub fn inside(parent: &Path) -> Self {
        let directory = TempDir::new_in(parent).unwrap();
        database::assign(directory.path());
        Self(directory)
    }

    pub fn with_config(config: &str) -> Self {
        let home = Self::new();
        home.write("config.toml", config);
        home
    }

    /// For a test that is about SQLite's files, wherever the others keep their stores.
    pub fn on_sqlite(self) -> Self {
        database::keep_on_sqlite(self.0.path());
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Changes the store behind the relay's back, on whichever engine holds it.
    pub fn change_store(&self, sql: &str) {
        match database::url_of(self.0.path()) {
            Some(url) => _ = database::psql(&url, sql),
            None => self.sqlite().execute_batch(sql).unwrap(),
        }
    }

    pub fn count_in_store(&self, sql: &str) -> usize {
        match database::url_of(self.0.path()) {
            Some(url) => database::psql(&url, sql).parse().unwrap(),
            None => self.sqlite().query_row(sql, [], |row| row.get(0)).unwrap(),
        }
    }

    fn sqlite(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("relay.db")).unwrap()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    /// Runs in the data directory, so files there can be named as they are.
    pub fn command(&self, args: &[&str]) -> Command {
        command_in(self.0.path(), args)
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command(args).output().unwrap()
    }

    /// What a command that must succeed prints.
    pub fn stdout(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{args:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.stdout(&[args, &["--json"]].concat())).unwrap()
    }

    /// All that a command which must fail says.
    #[track_caller]
    pub fn failure(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert_eq!(output.status.code(), Some(1), "{args:?}: {output:?}");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    /// Returns once the relay answers.
    pub fn serve(&self) -> Daemon {
        self.serve_with(&[])
    }

    pub fn serve_with(&self, variables: &[(&str, &str)]) -> Daemon {
        let mut command = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        self.start(command.env("BEACON_RELAY_LOG", "trace").envs(variables.iter().copied()))
    }

    /// Serves from a shell that has run `script` first, such as a `ulimit`.
    pub fn serve_after(&self, script: &str) -> Daemon {
        let relay = self.command(&["serve", "--listen", "127.0.0.1:0"]);
        let variables = relay.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let mut shell = Command::new("/bin/sh");
        shell.env_clear().envs(variables).current_dir(self.0.path());
        shell.args(["-ec", &format!(r#"{script}; exec "$0" "$@""#)]);
        self.start(shell.arg(relay.get_program()).args(relay.get_args()))
    }

    /// Returns once the relay that `command` starts answers.
    pub fn start(&self, command: &mut Command) -> Daemon {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let mut lines =
            BufReader::new(child.stderr.take().unwrap()).lines().map(|line| line.unwrap() + "\n");
        let mut log = String::new();
        let url = loop {
            let line = lines.next().unwrap_or_else(|| panic!("the relay did not start: {log}"));
            log += &line;
            if let Some((_, url)) = line.split_once("listening on ") {
                break url.trim().to_owned();
            }
        };
        let log = std::thread::spawn(move || lines.fold(log, |log, line| log + &line));
        Daemon { url, data_dir: DataDir::new(self.0.path()), child, log: Some(log) }
    }
}

/// `.ci/long` names an optimised build.
pub fn binary() -> OsString {
    std::env::var_os("BEACON_RELAY_TEST_BINARY")
        .unwrap_or_else(|| env!("CARGO_BIN_EXE_beacon-relay").into())
}

pub fn command_in(data_dir: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(binary());
    command.env_clear().env("BEACON_RELAY_DATA_DIR", data_dir).current_dir(data_dir).args(args);
    let named = args.iter().skip_while(|arg| **arg != "--data-dir").nth(1);
    let data_dir = named.map_or(data_dir.to_owned(), |named| data_dir.join(named));
    command.envs(database::url_of(&data_dir).map(|url| ("BEACON_RELAY_DATABASE_URL", url)));
    command
}

/// Is killed with SIGKILL when dropped.
pub struct Daemon {
    pub url: String,
    data_dir: DataDir,
    child: Child,
    log: Option<JoinHandle<String>>,
}

impl Daemon {
    pub fn client(&self, role: Role) -> Client {
        Client::new(self.url.parse().unwrap(), self.data_dir.token(role).unwrap()).unwrap()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, name: &str) {
        let signal = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    }

    /// Sends SIGTERM, and returns how the relay ended and all that it logged.
    pub fn terminate(mut self) -> (ExitStatus, String) {
        self.signal("TERM");
        (self.child.wait().unwrap(), self.log.take().unwrap().join().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
