//! The crates, called in this process.

use std::time::Instant;

use anyhow::Result;
use beacon_relay::{DataDir, Kinds, config::ConfigFile};
use beacon_relay_protocol::Record;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use crate::{
    Bench,
    load::CLIENTS,
    report::{Figures, table},
    servers::Relay,
    workload::{self, Agents, LONG, REQUEST_TYPES, USUAL},
};

const CALLS: usize = 2000;

pub async fn run(bench: &Bench, agents: &Agents) -> Result<()> {
    let home = Relay::new(bench)?;
    home.configure(agents, "")?;
    let data_dir = DataDir::new(home.file(""));
    let file = ConfigFile::of(&data_dir)?;
    let listed = file.listing(&data_dir)?.keyring;
    let relay = beacon_relay::Relay::open(data_dir, file, &Kinds::built_in()).await?;
    let mut sizes = [USUAL, LONG].map(|reasons| (reasons, Figures::default()));
    for _ in 0..bench.rounds {
        for (reasons, figures) in &mut sizes {
            let mut note = |name: &str, started: Instant| {
                figures.add(name, started.elapsed().as_secs_f64() * 1e6 / CALLS as f64);
            };
            let started = Instant::now();
            let sign = |author| {
                workload::sign(author, REQUEST_TYPES[0], reasons.clone(), Timestamp::now())
                    .to_json()
            };
            let texts: Vec<_> = agents.0.iter().cycle().take(CALLS).map(sign).collect();
            note("making a reason, `Beacon::sign` and `to_json`", started);

            for (whose, keyring) in [("listed", &listed), ("stranger's", &Default::default())] {
                let started = Instant::now();
                for text in &texts {
                    keyring.verify(&Record::parse(text.as_bytes(), None)?, Timestamp::now())?;
                }
                note(&format!("`Record::parse` and `Keyring::verify`, a {whose} key"), started);
            }
            for callers in [1, CLIENTS] {
                let (texts, started) = (agents.beacons(CALLS, reasons.clone()), Instant::now());
                let hand_ins = stream::iter(&texts).map(|text| relay.hand_in(text.as_bytes()));
                hand_ins.buffer_unordered(callers).try_collect::<Vec<_>>().await?;
                note(&format!("`Relay::hand_in`, {callers} at a time"), started);
            }
        }
    }
    let [(_, usual), (_, long)] = &sizes;
    let rows = usual.names().map(|name| {
        let shown = |figures: &Figures| format!("{:.0} µs", figures.median(name));
        [name.to_owned(), shown(usual), shown(long)]
    });
    table("Library", ["time for each beacon", "600 to 700 bytes", "up to 4 kB"], rows);
    Ok(())
}
