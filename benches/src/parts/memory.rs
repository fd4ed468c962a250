//! The most memory that is ever resident.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::fan_out::webhook_channels;
use crate::{
    Bench,
    load::{self, CLIENTS},
    report::table,
    servers::{Durability, Ntfy, Relay, free_address},
    workload::{self, Agents, USUAL},
};

const IDLE_FOR: Duration = Duration::from_secs(3);
const DEAD_WEBHOOKS: usize = 5;

pub async fn run(bench: &Bench, agents: &Agents) -> Result<()> {
    let mut relay = Relay::new(bench)?;
    relay.start()?;
    let ntfy = Ntfy::started(bench, Durability::Batched)?;
    let of_ntfy = || ntfy.process.peak_megabytes().context("ntfy has stopped");
    tokio::time::sleep(IDLE_FOR).await;
    let mut rows = vec![("idle, as first started", relay.peak_megabytes()?, Some(of_ntfy()?))];

    let (relay, beacons) =
        (Relay::started(bench, agents, "")?, agents.beacons(bench.requests, USUAL));
    load::run(&[relay.address], relay.hand_ins(&beacons)?, CLIENTS).await?;
    load::run(&[ntfy.address], Ntfy::messages(&beacons), CLIENTS).await?;
    rows.push(("64 clients at full load", relay.peak_megabytes()?, Some(of_ntfy()?)));

    let dead = webhook_channels(&[free_address()?; DEAD_WEBHOOKS]);
    let relay = Relay::started(bench, agents, &dead)?;
    workload::fill(&relay, agents, bench.stored / DEAD_WEBHOOKS).await?;
    let status = relay.client()?.status().await?;
    let waiting: u64 = status.channels.iter().map(|channel| channel.pending).sum();
    ensure!(waiting >= bench.stored as u64, "only {waiting} deliveries wait");
    let name = format!("taking in, as JSON Lines, until {} deliveries wait", bench.stored);
    rows.push((&name, relay.peak_megabytes()?, None));

    let shown = |megabytes: f64| format!("{megabytes:.1} MB");
    let rows = rows.into_iter().map(|(name, own, peer)| {
        [name.to_owned(), shown(own), peer.map(shown).unwrap_or_default()]
    });
    table("Memory", ["state", "beacon-relay", "ntfy, batched"], rows);
    Ok(())
}
