//! The tables of `docs/performance.md`.
//!
//! Whatever is compared is measured in interleaved rounds, so that anything else the machine does
//! falls on all alike. A wrong answer ends the run.

mod load;
mod parts;
mod report;
mod servers;
mod workload;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::{
    parts::*,
    servers::Relay,
    workload::{Agents, History},
};

#[derive(Parser)]
pub struct Bench {
    /// Only these parts
    parts: Vec<Part>,
    /// A release build of beacon-relay
    #[arg(long)]
    relay: PathBuf,
    /// A Python that has Apprise
    #[arg(long)]
    python: PathBuf,
    /// An empty PostgreSQL database that syncs its commits
    #[arg(long, env = "BEACON_RELAY_TEST_DATABASE_URL", hide_env_values = true)]
    database_url: String,
    /// Beacons in the large store, and deliveries in the backlog
    #[arg(long, default_value_t = 1_000_000)]
    stored: usize,
    /// Requests in one measurement of 64 clients
    #[arg(long, default_value_t = 30_000)]
    requests: usize,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// Where the stores go. It must be a real disk, or a sync costs nothing
    #[arg(long, default_value = "target")]
    directory: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Sizes,
    Intake,
    Library,
    FanOut,
    Following,
    Bulk,
    Memory,
    Neighbours,
    Postgres,
}

const SMALL_STORE: usize = 10_000;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let bench = Bench::parse();
    let chosen = |part: &&Part| bench.parts.is_empty() || bench.parts.contains(part);
    let agents = Agents::new(16);
    let mut large: Option<(Relay, History)> = None;
    for part in Part::value_variants().iter().filter(chosen) {
        if matches!(part, Part::Sizes | Part::Intake) && large.is_none() {
            eprintln!("storing {} beacons", bench.stored);
            large = Some(workload::relay_with_history(&bench, &agents, bench.stored).await?);
        }
        match (part, &mut large) {
            (Part::Sizes, Some(large)) => sizes::run(&bench, &agents, large).await?,
            (Part::Intake, Some((large, _))) => intake::run(&bench, &agents, large).await?,
            (Part::Sizes | Part::Intake, None) => unreachable!("it was filled above"),
            (Part::Library, _) => library::run(&bench, &agents).await?,
            (Part::FanOut, _) => fan_out::run(&bench, &agents).await?,
            (Part::Following, _) => following::run(&bench, &agents).await?,
            (Part::Bulk, _) => bulk::run(&bench, &agents).await?,
            (Part::Memory, _) => memory::run(&bench, &agents).await?,
            (Part::Neighbours, _) => neighbours::run(&bench).await?,
            (Part::Postgres, _) => postgres::run(&bench, &agents).await?,
        }
    }
    Ok(())
}
