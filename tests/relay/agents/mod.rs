//! An agent with no glue: MCP, the guides, the installed program.

mod deployment;
mod guides;
mod host;
mod mcp;
mod openapi;
mod pages;
mod reference;
mod waiting;

use beacon_relay::{
    Role,
    protocol::{Beacon, Record},
};
use beacon_relay_testkit::sample;
use jiff::Timestamp;

use crate::support::{Daemon, Home, listed};

/// A relay's home in which sample agents 1 to 3 are local, after `config`.
fn home_with_peers(config: &str) -> Home {
    let peers: String = (1..=3).map(|number| listed(&sample::agent(number), true)).collect();
    Home::with_config(&format!("{config}\n{peers}"))
}

/// Hands in a beacon of sample agent 1 for each reason.
async fn peer_sends(daemon: &Daemon, reasons: &[impl AsRef<str>]) -> Vec<Beacon> {
    let sign = |reason: &str| sample::beacon(&sample::agent(1), reason, Timestamp::now());
    let beacons: Vec<_> = reasons.iter().map(|reason| sign(reason.as_ref())).collect();
    let records: Vec<_> = beacons.iter().cloned().map(Record::Beacon).collect();
    let results = daemon.client(Role::Agent).send_all(&records).await.unwrap();
    assert!(results.iter().all(|it| it.status == 201), "{results:?}");
    beacons
}

/// A program that the named script of `.ci/live` installed.
fn installed(variable: &str, script: &str) -> std::process::Command {
    let program = std::env::var_os(variable);
    std::process::Command::new(program.unwrap_or_else(|| panic!("run .ci/live/{script}")))
}

fn in_repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
