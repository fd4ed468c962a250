//! The commands that go through a whole store, beside the rate at which signatures can be checked.

use std::{
    fs::{self, File},
    hint::black_box,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use ed25519_dalek::{Signer, SigningKey};
use rayon::prelude::*;

use crate::{
    Bench, SMALL_STORE,
    report::{Figures, table},
    servers::{Process, Relay},
    workload::{self, Agents},
};

const CEILING: &str = "`verify_strict` of ed25519-dalek, on all cores";

#[derive(Default)]
struct Bulk {
    per_second: Figures,
    megabytes: Figures,
}

impl Bulk {
    fn measure(&mut self, relay: &Relay, args: &[&str], records: usize, out: &Path) -> Result<()> {
        let name = format!("`{}`, {records} records", args[0]);
        let (started, mut peak) = (Instant::now(), 0.0);
        let mut process = Process(relay.command(args).stdout(File::create(out)?).spawn()?);
        while let Some(megabytes) = process.peak_megabytes() {
            peak = megabytes;
            std::thread::sleep(Duration::from_millis(2));
        }
        ensure!(process.0.wait()?.success(), "{args:?} failed");
        self.per_second.add(&name, records as f64 / started.elapsed().as_secs_f64());
        self.megabytes.add(&name, peak);
        Ok(())
    }
}

pub async fn run(bench: &Bench, agents: &Agents) -> Result<()> {
    let (mut bulk, mut sources) = (Bulk::default(), vec![]);
    for records in [SMALL_STORE / 10, SMALL_STORE, 10 * SMALL_STORE] {
        let mut source = Relay::started(bench, agents, "")?;
        workload::fill(&source, agents, records).await?;
        source.stop()?;
        sources.push((source, records));
    }
    for _ in 0..bench.rounds {
        bulk.per_second.add(CEILING, signatures_per_second());
        for (source, records) in &sources {
            let target = Relay::new(bench)?;
            target.configure(agents, FOLDERS)?;
            let (lines, out) = (target.file("export.jsonl"), target.file("out"));
            let file = lines.to_string_lossy();
            bulk.measure(source, &["export"], *records, &lines)?;
            bulk.measure(&target, &["import", &file], *records, &out)?;
            ensure!(fs::read_to_string(&out)?.starts_with(&format!("{records} records imported")));
            bulk.measure(&target, &["audit"], *records, &out)?;
            let backup = target.file("backup.tar");
            bulk.measure(&target, &["backup", &backup.to_string_lossy()], *records, &out)?;
            let empty = Relay::empty(bench)?;
            bulk.measure(&empty, &["restore", &backup.to_string_lossy()], *records, &out)?;
            if *records <= SMALL_STORE {
                target.run(&["mirror", "--from", "relay", "--to", "one", "--copy", "trusted"])?;
                // In a new store all of them are seen late, as an old archive's are.
                let mirror = Relay::new(bench)?;
                mirror.configure(agents, FOLDERS)?;
                fs::rename(target.file("one"), mirror.file("one"))?;
                let args = ["mirror", "--from", "one", "--to", "two", "--copy", "trusted"];
                bulk.measure(&mirror, &args, *records, &out)?;
                ensure!(fs::read_dir(mirror.file("two"))?.count() >= *records);
            }
        }
    }
    let rate = |name| bulk.per_second.median(name);
    let rows = bulk.per_second.names().map(|name| {
        let memory = (name != CEILING).then(|| format!("{:.0} MB", bulk.megabytes.median(name)));
        let share = format!("{:.2}", rate(name) / rate(CEILING));
        [name.to_owned(), format!("{:.0}", rate(name)), share, memory.unwrap_or_default()]
    });
    table("Whole stores", ["work", "a second", "of the ceiling", "peak memory"], rows);
    Ok(())
}

const FOLDERS: &str = r#"
[channels]
one = { kind = "directory", path = "one", publish = "auto" }
two = { kind = "directory", path = "two", publish = "auto" }"#;

fn signatures_per_second() -> f64 {
    const COUNT: usize = 50_000;
    let (key, text) = (SigningKey::from_bytes(&[(); 32].map(|()| fastrand::u8(..))), [b'x'; 250]);
    let (signature, key, started) = (key.sign(&text), key.verifying_key(), Instant::now());
    let is_valid = |_| key.verify_strict(black_box(&text), &signature).is_ok();
    assert!((0..COUNT).into_par_iter().all(is_valid));
    COUNT as f64 / started.elapsed().as_secs_f64()
}
