//! Beacon Protocol, Lantern and Raven, with an inbox that is nearly empty and one that is ten times
//! its usual quota.

use std::fs;

use anyhow::Result;

use crate::{
    Bench,
    load::{self, Request},
    report::{Figures, side_by_side},
    servers::Relay,
    workload::Agents,
};

const ENTRIES: [usize; 2] = [100, 10_000];
const READS_PER_ROUND: usize = 5;
const CONFIG: &str = "
[rendezvous]
inbox_quota = 100000
per_source_per_minute = 0
per_minute = 0
beacon.enabled = true
lantern.enabled = true
raven = { enabled = true, publish = 'auto' }";

const POSTS: [(&str, &str); 2] = [("beacon", "/api/v1/beacon"), ("raven", "/v0/notes")];
const COMMANDS: [(&str, &str); 5] = [
    ("probe", "probe URL"),
    ("submit beacon", "submit beacon URL --message UNIQUE"),
    ("submit lantern", "submit lantern URL --objective text --summary UNIQUE"),
    ("submit raven", "submit raven URL --ack --message UNIQUE"),
    ("inbox", "inbox"),
];
const PATHS: &[&str] = &["/v0/beacon", "/v0/feed", "/v0/events", "/v1/inbox", "/inbox"];

pub async fn run(bench: &Bench) -> Result<()> {
    let mut nodes = vec![];
    for entries in ENTRIES {
        let relay = Relay::started(bench, &Agents::new(0), CONFIG)?;
        post_each(&relay, entries / POSTS.len(), &mut Figures::default()).await?;
        nodes.push((relay, Figures::default()));
    }
    for _ in 0..bench.rounds {
        for (relay, figures) in &mut nodes {
            post_each(relay, READS_PER_ROUND, figures).await?;
            relay.time_gets(PATHS, str::to_owned, READS_PER_ROUND, figures).await?;
            for (name, command) in COMMANDS {
                let command = command.replace("URL", &relay.url("")).replace("UNIQUE", &unique());
                figures.add(&format!("`{name}`"), relay.time(&command)?);
            }
        }
    }
    side_by_side(
        "Neighbouring protocols, by entries in the inbox",
        ENTRIES,
        &nodes[0].1,
        &nodes[1].1,
    );
    Ok(())
}

fn unique() -> String {
    fastrand::u64(..).to_string()
}

async fn post_each(relay: &Relay, count: usize, figures: &mut Figures) -> Result<()> {
    for (protocol, path) in POSTS {
        let (marker, file) = (unique(), relay.file(&unique()));
        let (url, keep) = (relay.url(""), file.to_string_lossy());
        relay.run(&["submit", protocol, &url, "--message", &marker, "--keep", &keep])?;
        let sample = fs::read_to_string(&file)?;
        let headers = "Content-Type: application/json\r\n";
        let post = |_| Request::post(path, headers, &sample.replace(&marker, &unique()), 201);
        let measure = load::run(&[relay.address], (0..count).map(post).collect(), 1).await?;
        figures.add(&format!("`POST {path}`"), measure.median_ms);
    }
    Ok(())
}
