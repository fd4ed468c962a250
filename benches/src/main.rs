//! Messages accepted a second over HTTP: the relay, empty and full, beside ntfy.
//!
//! One load generator drives every server, with requests built beforehand. Rounds are interleaved,
//! so that whatever else the machine does falls on all alike.

mod load;
mod servers;
mod workload;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

use crate::{
    load::Measure,
    servers::{Durability, Server},
    workload::Agents,
};

#[derive(Parser)]
struct Args {
    /// A release build of beacon-relay
    #[arg(long)]
    relay: PathBuf,
    /// Beacons in the full store
    #[arg(long, default_value_t = 1_000_000)]
    stored: usize,
    /// Requests in one measurement of 64 clients
    #[arg(long, default_value_t = 40_000)]
    requests: usize,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// Agents that sign, each with a fresh key
    #[arg(long, default_value_t = 16)]
    agents: usize,
    /// Where the stores go. It must be a real disk, or a sync costs nothing
    #[arg(long, default_value = "target")]
    directory: PathBuf,
}

const CLIENTS: usize = 64;
const REQUESTS_OF_ONE_CLIENT: usize = 2000;
const NAMES: [&str; 4] = [
    "ntfy, synced",
    "ntfy, batched and not synced",
    "beacon-relay, empty store",
    "beacon-relay, full store",
];

fn main() -> Result<()> {
    let args = Args::parse();
    let agents = Agents::new(args.agents);
    let full = Server::relay(&args.relay, &args.directory, &agents)?;
    eprintln!("storing {} beacons", args.stored);
    workload::fill(&full, &agents, args.stored)?;

    let mut results: [Vec<(Measure, Measure)>; 4] = Default::default();
    for round in 1..=args.rounds {
        let synced = Server::ntfy(&args.directory, Durability::Synced)?;
        let batched = Server::ntfy(&args.directory, Durability::Batched)?;
        let empty = Server::relay(&args.relay, &args.directory, &agents)?;
        for (index, server) in [&synced, &batched, &empty, &full].into_iter().enumerate() {
            let run = |count, clients| {
                load::run(server, workload::requests(server, &agents, count), clients)
            };
            let (one, many) = (run(REQUESTS_OF_ONE_CLIENT, 1)?, run(args.requests, CLIENTS)?);
            eprintln!("round {round}: {}: {:.0} a second", NAMES[index], many.per_second);
            results[index].push((one, many));
        }
    }
    print_table(&results);
    Ok(())
}

fn print_table(results: &[Vec<(Measure, Measure)>; 4]) {
    let rate = |index: usize| median(results[index].iter().map(|(_, many)| many.per_second));
    println!(
        "| server | a second, {CLIENTS} clients | times synced ntfy | times batched ntfy | one client, median |"
    );
    println!("| --- | --- | --- | --- | --- |");
    for (index, name) in NAMES.iter().enumerate() {
        let (own, latency) =
            (rate(index), median(results[index].iter().map(|(one, _)| one.median_ms)));
        println!(
            "| {name} | {own:.0} | {:.1} | {:.1} | {latency:.2} ms |",
            own / rate(0),
            own / rate(1)
        );
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
