//! One message to five webhooks, beside Apprise.

use std::{net::SocketAddr, process::Command, time::Instant};

use anyhow::{Result, ensure};
use tokio::{io::AsyncWriteExt, net::TcpListener, sync::watch};

use crate::{
    Bench,
    load::{self, CLIENTS, Connection},
    report::{Figures, median, milliseconds_since, table},
    servers::Relay,
    workload::{Agents, USUAL},
};

const WEBHOOKS: usize = 5;
const ONE_BY_ONE: usize = 300;
const APPRISE: &str = "Apprise, in process, nothing stored";

pub fn webhook_channels(addresses: &[SocketAddr]) -> String {
    let channel = |(index, address)| {
        format!(
            "[channels.hook{index}]\nkind = \"json\"\nurl = \"http://{address}/\"\npublish = \"auto\"\n"
        )
    };
    addresses.iter().enumerate().map(channel).collect()
}

struct Webhooks {
    addresses: Vec<SocketAddr>,
    arrivals: watch::Receiver<usize>,
}

impl Webhooks {
    async fn start() -> Result<Self> {
        let ((counter, arrivals), mut addresses) = (watch::channel(0), vec![]);
        for _ in 0..WEBHOOKS {
            let (listener, counter) = (TcpListener::bind("127.0.0.1:0").await?, counter.clone());
            addresses.push(listener.local_addr()?);
            tokio::spawn(async move {
                while let Ok((socket, _)) = listener.accept().await {
                    tokio::spawn(answer_all(Connection::over(socket)?, counter.clone()));
                }
                anyhow::Ok(())
            });
        }
        Ok(Self { addresses, arrivals })
    }

    async fn until_each_has(&mut self, messages: usize) -> Result<()> {
        let arrived = *self.arrivals.wait_for(|count| *count >= messages * WEBHOOKS).await?;
        ensure!(arrived == messages * WEBHOOKS, "a message arrived twice");
        Ok(())
    }
}

async fn answer_all(mut connection: Connection, counter: watch::Sender<usize>) -> Result<()> {
    loop {
        connection.read_message().await?;
        counter.send_modify(|count| *count += 1);
        connection.socket.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n").await?;
    }
}

pub async fn run(bench: &Bench, agents: &Agents) -> Result<()> {
    let (mut latency, mut rate) = (Figures::default(), Figures::default());
    for _ in 0..bench.rounds {
        for (name, (milliseconds, per_second)) in [
            (APPRISE, apprise(bench, agents).await?),
            ("beacon-relay", relay(bench, agents).await?),
        ] {
            latency.add(name, milliseconds);
            rate.add(name, per_second);
        }
    }
    let rows = rate.names().map(|name| {
        [
            name.to_owned(),
            format!("{:.2} ms", latency.median(name)),
            format!("{:.2}", latency.median(name) / latency.median(APPRISE)),
            format!("{:.0}", rate.median(name)),
            format!("{:.1}", rate.median(name) / rate.median(APPRISE)),
        ]
    });
    let columns =
        ["sender", "to the last arrival", "of Apprise's", "deliveries a second", "times Apprise"];
    table("Fan-out to five webhooks", columns, rows);
    Ok(())
}

async fn relay(bench: &Bench, agents: &Agents) -> Result<(f64, f64)> {
    let mut webhooks = Webhooks::start().await?;
    let relay = Relay::started(bench, agents, &webhook_channels(&webhooks.addresses))?;
    let (mut connection, mut latencies) = (Connection::to(relay.address).await?, vec![]);
    for request in relay.hand_ins(&agents.beacons(ONE_BY_ONE, USUAL))? {
        let sent = Instant::now();
        connection.exchange(&request).await?;
        webhooks.until_each_has(latencies.len() + 1).await?;
        latencies.push(milliseconds_since(sent));
    }
    let count = bench.requests / WEBHOOKS;
    let requests = relay.hand_ins(&agents.beacons(count, USUAL))?;
    let started = Instant::now();
    load::run(&[relay.address], requests, CLIENTS).await?;
    webhooks.until_each_has(ONE_BY_ONE + count).await?;
    Ok((median(latencies), (count * WEBHOOKS) as f64 / started.elapsed().as_secs_f64()))
}

async fn apprise(bench: &Bench, agents: &Agents) -> Result<(f64, f64)> {
    let mut webhooks = Webhooks::start().await?;
    let mut command = Command::new(&bench.python);
    command.args(["-c", include_str!("../../apprise_sender.py"), &ONE_BY_ONE.to_string()]);
    command.args(agents.beacons(1, USUAL)).args(webhooks.addresses.iter().map(|it| it.to_string()));
    let output = tokio::task::spawn_blocking(move || command.output()).await??;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    webhooks.until_each_has(2 * ONE_BY_ONE).await?;
    let (milliseconds, messages_per_second): (f64, f64) = serde_json::from_slice(&output.stdout)?;
    Ok((milliseconds, messages_per_second * WEBHOOKS as f64))
}
