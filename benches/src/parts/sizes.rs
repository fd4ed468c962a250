//! Whatever reads a little of the store, with ten thousand beacons in it and with a million.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    process::Stdio,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use beacon_relay_client::api::BeaconQuery;
use serde_json::{Value, json};

use crate::{
    Bench, SMALL_STORE,
    report::{Figures, milliseconds_since, side_by_side},
    servers::{Process, Relay},
    workload::{self, Agents, History, RARE_TYPE, REQUEST_TYPES},
};

const READS_PER_ROUND: usize = 5;

/// Words in capitals stand for what differs between the stores.
const COMMANDS: &[&str] = &[
    "show ID",
    "list",
    "evidence ID",
    "export --request-type RARE",
    "status",
    "aside",
    "actions",
    "agents",
    "check",
    "reload",
    "pause",
    "resume",
    "retry",
    "cancel --all",
    "echo ID",
    "verify FILE",
    "keygen",
    "send --request-type fraud --request text --reason text",
];
const PATHS: &[&str] = &[
    "/v1/beacons/ID",
    "/v1/beacons/ID/evidence",
    "/v1/beacons",
    "/v1/beacons?state=open",
    "/v1/beacons?state=closed",
    "/v1/beacons?state=escalated",
    "/v1/beacons?agent=AGENT",
    "/v1/beacons?request_type=COMMON",
    "/v1/beacons?request_type=RARE",
    "/v1/beacons?since=MIDDLE",
    "/v1/beacons?until=MIDDLE",
    "/v1/beacons?echoable_by=AGENT",
    "/v1/beacons?held=true",
    "/v1/beacons?all=true",
    "/v1/feed",
    "/v1/status",
    "/metrics",
    "/",
    "/?q=absent+words",
    "/beacons/ID",
    "/review",
    "/channels",
    "/agents",
    "/patterns",
    "/actions",
];

pub async fn run(bench: &Bench, agents: &Agents, large: &mut (Relay, History)) -> Result<()> {
    let mut small = workload::relay_with_history(bench, agents, SMALL_STORE).await?;
    let mut stores = [&mut small, large].map(|store| (store, Figures::default()));
    for ((relay, _), _) in &stores {
        // So that a page of open beacons is full in both.
        let requests = relay.hand_ins(&agents.beacons(100, workload::USUAL))?;
        crate::load::run(&[relay.address], requests, 1).await?;
        let open = BeaconQuery { echoable_by: Some("nobody".into()), ..Default::default() };
        ensure!(relay.client()?.beacons(&open).await?.items.len() == 50);
    }
    for _ in 0..bench.rounds {
        for ((relay, history), figures) in &mut stores {
            relay.stop()?;
            figures.add("`serve`, until it listens", relay.start()?);
            let middle = jiff::Timestamp::now() - workload::HISTORY / 2;
            let evidence = relay.file("evidence.json");
            fs::write(&evidence, relay.run(&["evidence", &history.escalated.to_string()])?)?;
            let fill_in = |text: &str| {
                text.replace("MIDDLE", &middle.to_string())
                    .replace("ID", &history.escalated.to_string())
                    .replace("AGENT", agents.0[0].id())
                    .replace("COMMON", REQUEST_TYPES[0])
                    .replace("RARE", RARE_TYPE)
                    .replace("FILE", &evidence.to_string_lossy())
            };
            for _ in 0..READS_PER_ROUND {
                for command in COMMANDS {
                    let name = command.split(" --").next().unwrap_or(command);
                    figures.add(&format!("`{name}`"), relay.time(&fill_in(command))?);
                }
            }
            relay.time_gets(PATHS, fill_in, READS_PER_ROUND, figures).await?;
            mcp_tools(relay, history, figures)?;
        }
    }
    let [(_, small), (_, large)] = stores;
    side_by_side("Small and large stores", [SMALL_STORE, bench.stored], &small, &large);
    Ok(())
}

fn mcp_tools(relay: &Relay, history: &History, figures: &mut Figures) -> Result<()> {
    let mut command = relay.command(&["mcp"]);
    let mut server = Process(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
    let mut input = server.0.stdin.take().context("no input")?;
    let mut answers = BufReader::new(server.0.stdout.take().context("no output")?).lines();
    let mut call = |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let started = Instant::now();
        input.write_all(format!("{request}\n").as_bytes())?;
        let answer: Value = serde_json::from_str(&answers.next().context("no answer")??)?;
        ensure!(answer["result"].is_object() && answer["result"]["isError"] != true, "{answer}");
        anyhow::Ok(milliseconds_since(started))
    };
    let client = json!({"name": "benchmark", "version": "0"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    figures.add("`mcp`, until it answers", call("initialize", hello)?);
    for _ in 0..READS_PER_ROUND {
        for (name, arguments) in [
            ("send_beacon", json!({"reason": "text", "request_type": "fraud", "request": "text"})),
            ("list_beacons", json!({})),
            ("show_beacon", json!({"id": history.escalated})),
        ] {
            let milliseconds = call("tools/call", json!({"name": name, "arguments": arguments}))?;
            figures.add(&format!("MCP `{name}`"), milliseconds);
        }
    }
    Ok(())
}
