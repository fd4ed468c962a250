//! Intake on PostgreSQL, which shares the machine with the relays and the load generator.

use std::fs;

use anyhow::Result;

use super::intake::Intake;
use crate::{
    Bench,
    report::table,
    servers::Relay,
    workload::{Agents, USUAL},
};

pub async fn run(bench: &Bench, agents: &Agents) -> Result<()> {
    let config = format!("database_url = \"{}\"", bench.database_url);
    let (first, mut second) = (Relay::started(bench, agents, &config)?, Relay::new(bench)?);
    for file in ["node.key", "agent.key", "agent.token", "operator.token", "feed.token"] {
        fs::copy(first.file(file), second.file(file))?;
    }
    second.configure(agents, &config)?;
    let (mut intake, count) = (Intake::default(), bench.requests / 3);
    for _ in 0..bench.rounds {
        let requests = || first.hand_ins(&agents.beacons(count, USUAL));
        intake.measure("one", &[first.address], requests()?).await?;
        second.start()?;
        intake.measure("two", &[first.address, second.address], requests()?).await?;
        second.stop()?;
    }
    let rows = intake.per_second.names().map(|name| {
        let (rate, alone) = (intake.per_second.median(name), intake.alone_ms.median(name));
        [name.to_owned(), format!("{rate:.0}"), format!("{alone:.2} ms")]
    });
    table("PostgreSQL", ["processes", "a second, 64 clients", "one client"], rows);
    Ok(())
}
