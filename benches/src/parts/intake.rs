//! Messages accepted over HTTP, beside ntfy.

use std::net::SocketAddr;

use anyhow::Result;

use crate::{
    Bench, SMALL_STORE,
    load::{self, CLIENTS, Request},
    report::{Figures, table},
    servers::{Durability, Ntfy, Relay},
    workload::{self, Agents, LONG, USUAL},
};

const REQUESTS_OF_ONE_CLIENT: usize = 2000;
const SYNCED: &str = "ntfy, synced";
const BATCHED: &str = "ntfy, batched and not synced";

#[derive(Default)]
pub struct Intake {
    pub per_second: Figures,
    pub alone_ms: Figures,
}

impl Intake {
    pub async fn measure(
        &mut self,
        name: &str,
        servers: &[SocketAddr],
        mut requests: Vec<Request>,
    ) -> Result<()> {
        let rest = requests.split_off(REQUESTS_OF_ONE_CLIENT);
        self.alone_ms.add(name, load::run(servers, requests, 1).await?.median_ms);
        let per_second = load::run(servers, rest, CLIENTS).await?.per_second;
        eprintln!("{name}: {per_second:.0} a second");
        self.per_second.add(name, per_second);
        Ok(())
    }
}

pub async fn run(bench: &Bench, agents: &Agents, large: &Relay) -> Result<()> {
    let (mut intake, count) = (Intake::default(), REQUESTS_OF_ONE_CLIENT + bench.requests);
    for _ in 0..bench.rounds {
        for (name, durability, reasons) in [
            (SYNCED, Durability::Synced, USUAL),
            (BATCHED, Durability::Batched, USUAL),
            ("ntfy, batched, up to 4 kB", Durability::Batched, LONG),
        ] {
            let (ntfy, texts) = (Ntfy::started(bench, durability)?, agents.beacons(count, reasons));
            intake.measure(name, &[ntfy.address], Ntfy::messages(&texts)).await?;
        }
        for (name, agents, reasons) in [
            ("beacon-relay", agents, USUAL),
            ("beacon-relay, one agent", &Agents::new(1), USUAL),
            ("beacon-relay, 1,000 agents", &Agents::new(1000), USUAL),
            ("beacon-relay, up to 4 kB", agents, LONG),
        ] {
            let relay = Relay::started(bench, agents, "")?;
            workload::fill(&relay, agents, SMALL_STORE).await?;
            let requests = relay.hand_ins(&agents.beacons(count, reasons))?;
            intake.measure(name, &[relay.address], requests).await?;
        }
        let requests = large.hand_ins(&agents.beacons(count, USUAL))?;
        intake.measure("beacon-relay, large store", &[large.address], requests).await?;
    }
    let rate = |name| intake.per_second.median(name);
    let rows = intake.per_second.names().map(|name| {
        [
            name.to_owned(),
            format!("{:.0}", rate(name)),
            format!("{:.1}", rate(name) / rate(SYNCED)),
            format!("{:.2}", rate(name) / rate(BATCHED)),
            format!("{:.2} ms", intake.alone_ms.median(name)),
        ]
    });
    let columns =
        ["server", "a second, 64 clients", "times synced ntfy", "times batched ntfy", "one client"];
    table("Intake", columns, rows);
    Ok(())
}
