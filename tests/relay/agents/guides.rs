//! Every shell block of the README and the three guides, run as written and in order.

use std::{os::unix::fs::symlink, path::Path, process::Stdio, sync::Arc, time::Duration};

use beacon_relay::channel::SystemClock;
use beacon_relay_arweave_standin::{StandIn, State};
use beacon_relay_github_standin::{GitHub, Repository};
use beacon_relay_testkit::Webhook;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tokio::process::Command;

use super::*;

const BUILT: &str = env!("CARGO_BIN_EXE_beacon-relay");

/// Someone with an empty home directory and a shell.
struct Reader {
    home: Home,
    shell: Command,
    script: String,
    patience: Duration,
}

impl Reader {
    fn with(name: &str, program: &Path) -> Self {
        let home = Home::new();
        std::fs::create_dir(home.path("bin")).unwrap();
        symlink(program, home.path("bin").join(name)).unwrap();
        let mut shell = Command::new("/bin/sh");
        shell.env_clear().current_dir(home.path("")).env("HOME", home.path(""));
        shell.env("PATH", format!("{}:/usr/bin:/bin", home.path("bin").display()));
        shell.env("BEACON_RELAY_LISTEN", "127.0.0.1:0");
        Self {
            home,
            shell,
            script: include_str!("terminal.sh").into(),
            patience: Duration::from_secs(240),
        }
    }

    fn with_the_program() -> Self {
        Self::with("beacon-relay", Path::new(BUILT))
    }

    fn types(&mut self, commands: &str) {
        for line in commands.lines() {
            let serves = line.split(" #").next().unwrap().trim_end().ends_with(" serve");
            self.script += &format!("{}{line}\n", if serves { "in_another_terminal " } else { "" });
        }
    }

    /// Adds a TOML block to the file that its first line names, or else to the relay's own.
    fn saves(&mut self, block: &str, stand_ins: &Value) {
        let named = block.lines().next().and_then(|line| line.strip_prefix("# "));
        let file = named
            .filter(|name| name.ends_with(".toml"))
            .unwrap_or(r#""$(beacon-relay init --json | sed 's/.*"config":"\([^"]*\)".*/\1/')""#);
        let mut config: Value = toml::from_str(block).unwrap();
        let channels = config["channels"].as_object().into_iter().flatten();
        let mut tables: Vec<_> = channels.map(|(name, _)| format!("/channels/{name}")).collect();
        tables.extend(config.get("contact").map(|_| "/contact".into()));
        for table in tables {
            let keys = stand_ins[&table].as_object();
            let keys = keys.unwrap_or_else(|| panic!("nothing stands in for {table}"));
            config.pointer_mut(&table).unwrap().as_object_mut().unwrap().extend(keys.clone());
        }
        let text = toml::to_string(&config).unwrap();
        self.script += &format!("cat >>{file} <<'END'\n{text}END\n");
    }

    /// Returns all that was printed. `stand_ins` has keys for each table that names a service.
    async fn follows(&mut self, page: &str, stand_ins: Value) -> String {
        for block in pages::blocks(page) {
            match (block.language.as_str(), page) {
                ("sh", _) => self.types(&block.text),
                ("toml", _) => self.saves(&block.text, &stand_ins),
                // The test of the Python MCP client starts its server with these settings.
                ("json", "docs/agents.md") => {}
                (other, _) => panic!("{page} has a {other:?} block, which nothing runs"),
            }
        }
        let shell = self.shell.args(["-c", &self.script]).process_group(0).stdin(Stdio::null());
        let shell = shell.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let group = Pid::from_raw(shell.id().unwrap() as i32).unwrap();
        let stop_if_stuck = async {
            tokio::time::sleep(self.patience).await;
            kill_process_group(group, Signal::KILL).unwrap();
            std::future::pending().await
        };
        let output = tokio::select! {
            output = shell.wait_with_output() => output.unwrap(),
            output = stop_if_stuck => output,
        };
        let [printed, trace] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(output.status.success(), "{page}:\n{printed}\n{trace}");
        printed
    }
}

#[track_caller]
fn assert_printed(printed: &str, parts: &[&str]) {
    let words = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    parts.iter().for_each(|part| assert!(words.contains(part), "{part:?} is not in:\n{printed}"));
}

const README_PRINTS: &[&str] = &["open 0/3", "Reason They would mislead buyers"];

#[tokio::test]
async fn the_readme_runs_as_written() {
    let mut reader = Reader::with("cargo", &in_repository("tests/relay/agents/cargo.sh"));
    reader.shell.env("BUILT", BUILT);
    assert_printed(&reader.follows("README.md", json!({})).await, README_PRINTS);
}

#[tokio::test]
#[ignore = "makes a release build and runs every test; .ci/long.d/readme runs it"]
async fn long_readme_runs_as_written_with_cargo_itself() {
    let mut reader = Reader::with("cargo", Path::new(env!("CARGO")));
    let inherited = ["PATH", "CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"];
    reader.shell.envs(std::env::vars().filter(|(name, _)| inherited.contains(&name.as_str())));
    reader.shell.current_dir(in_repository(""));
    reader.patience = Duration::from_hours(2);
    assert_printed(&reader.follows("README.md", json!({})).await, README_PRINTS);
}

#[tokio::test]
async fn the_agents_guide_runs_as_written() {
    let mut reader = Reader::with_the_program();
    reader.types("beacon-relay serve");
    let printed = reader.follows("docs/agents.md", json!({})).await;
    assert_printed(&printed, &["with 1 of 3 echoes", "(similar) counts", "request matches true"]);
}

async fn github() -> GitHub {
    let github = GitHub::start(Arc::new(SystemClock)).await;
    github.repository("example/beacons", Repository::default());
    github
}

#[tokio::test(flavor = "multi_thread")]
async fn the_operators_guide_runs_as_written() {
    let (github, contact) = (github().await, Webhook::start().await);
    let mut reader = Reader::with_the_program();
    reader.shell.env("GITHUB_TOKEN", github.token("example"));
    let stand_ins =
        json!({"/channels/github": {"url": github.url}, "/contact": {"url": contact.url}});
    let printed = reader.follows("docs/operators.md", stand_ins).await;
    assert_printed(&printed, &["github beacon held", "github beacon pending"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_archivists_guide_runs_as_written() {
    let (github, weave) = (github().await, StandIn::start(Arc::new(SystemClock)).await);
    let beacon = sample::beacon(&sample::agent(1), "They would mislead buyers.", Timestamp::now());
    let issue = github.open_issue("example/beacons", "someone", &beacon.to_json());
    let (wallet, mut reader) = (weave.funded_wallet(), Reader::with_the_program());
    std::fs::copy(wallet.path(), reader.home.path("arweave-wallet.json")).unwrap();
    let stand_ins = json!({
        "/channels/source": {"url": github.url},
        "/channels/permanent": {"url": weave.url()},
        "/channels/history": {"url": weave.url(), "follow": [wallet.address]},
    });
    let mining = async {
        loop {
            tokio::time::sleep(Duration::from_millis(50)).await;
            if weave.uploads().iter().any(|it| it.state == State::Pending) {
                weave.mine(1);
            }
        }
    };
    let printed = tokio::select! {
        printed = reader.follows("docs/archivists.md", stand_ins) => printed,
        _ = mining => unreachable!(),
    };
    assert_printed(&printed, &["Would copy 1", "Copied 1", beacon.id_as_spelled()]);
    let read = |name| std::fs::read_to_string(reader.home.path(name)).unwrap();
    assert!(read("rebuilt.jsonl").contains(&issue.address));
    assert!(read("beacons.csv").contains("They would mislead buyers."));
}
