//! How soon those who follow a relay learn of something.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use beacon_relay_client::api::{Event, EventKind};
use futures_util::{TryStreamExt, future::try_join_all, stream::BoxStream};
use jiff::Timestamp;
use uuid::Uuid;

use crate::{
    Bench,
    report::{Figures, milliseconds_since, table},
    servers::Relay,
    workload::{self, Agents, REQUEST_TYPES, USUAL},
};

const BEACONS_PER_ROUND: usize = 40;

type Events = BoxStream<'static, beacon_relay_client::Result<Event>>;

pub async fn run(bench: &Bench, agents: &Agents) -> Result<()> {
    let mut figures = Figures::default();
    for _ in 0..bench.rounds {
        echoes(bench, agents, &mut figures).await?;
        subscribers(bench, agents, "a beacon's POST, to its one subscriber", 1, &mut figures)
            .await?;
        let name = "a beacon's POST, to the last of 1,000 subscribers";
        subscribers(bench, agents, name, 1000, &mut figures).await?;
    }
    let rows = figures.names().map(|it| [it.to_owned(), format!("{:.1} ms", figures.median(it))]);
    table("Following a relay", ["from", "median"], rows);
    Ok(())
}

async fn until(events: &mut Events, kind: EventKind, beacon: Uuid) -> Result<()> {
    loop {
        let event = events.try_next().await?.context("the events ended")?;
        if (event.event, event.beacon_id) == (kind, beacon) {
            return Ok(());
        }
    }
}

async fn echoes(bench: &Bench, agents: &Agents, figures: &mut Figures) -> Result<()> {
    let mut pair = [Relay::new(bench)?, Relay::new(bench)?];
    for (own, other) in [(0, 1), (1, 0)] {
        let (url, token) = (pair[other].url("/v1/feed"), pair[other].token("feed")?);
        let channel = format!(
            "[channels.ally]\nkind = \"json\"\nfeed_url = \"{url}\"\ntoken = \"{token}\"\npublish = \"off\""
        );
        pair[own].configure(agents, &channel)?;
        pair[own].start()?;
    }
    let (origin, ally) = (pair[0].client()?, pair[1].client()?);
    let (mut at_origin, mut at_ally) = (origin.events(None).await?, ally.events(None).await?);
    for _ in 0..BEACONS_PER_ROUND {
        let beacon = workload::sign(&agents.0[0], REQUEST_TYPES[0], USUAL, Timestamp::now());
        origin.send_beacon(beacon.to_json()).await?;
        until(&mut at_ally, EventKind::Beacon, beacon.id()).await?;
        let (echo, sent) = (workload::echo(beacon.id(), &agents.0[1])?, Instant::now());
        ally.send_echo(beacon.id(), echo).await?;
        until(&mut at_origin, EventKind::Echo, beacon.id()).await?;
        figures
            .add("an echo's POST at an ally, until the origin counts it", milliseconds_since(sent));
        ensure!(origin.beacon(&beacon.id().to_string()).await?.overview.counted == 1);
    }
    Ok(())
}

async fn subscribers(
    bench: &Bench,
    agents: &Agents,
    name: &str,
    count: usize,
    figures: &mut Figures,
) -> Result<()> {
    let relay = Relay::started(bench, agents, "")?;
    let (client, mut streams) = (relay.client()?, vec![]);
    for _ in 0..count {
        streams.push(client.events(None).await?);
    }
    for _ in 0..BEACONS_PER_ROUND {
        let beacon = workload::sign(&agents.0[0], REQUEST_TYPES[0], USUAL, Timestamp::now());
        let sent = Instant::now();
        client.send_beacon(beacon.to_json()).await?;
        try_join_all(streams.iter_mut().map(|it| until(it, EventKind::Beacon, beacon.id())))
            .await?;
        figures.add(name, milliseconds_since(sent));
    }
    Ok(())
}
