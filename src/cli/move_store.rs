//! `move-store`

use std::fs;

use anyhow::{Context as _, Result, ensure};

use super::Context;
use crate::location;

pub fn run(context: &Context) -> Result<()> {
    let data_dir = &context.data_dir;
    let (file, moved) = (data_dir.store_file(), location::moved_file(data_dir));
    ensure!(context.url.is_none(), "run this command on the relay's machine, without --url");
    ensure!(file.exists(), "there is no store at {} to move", file.display());
    let database = context.config_file()?.postgres()?;
    let database = database.context("set database_url to the database that the store goes to")?;
    let _lock = data_dir.try_lock()?.context("the relay is running; stop it first")?;
    let copied = database.copy_from(&file, &location::fingerprints(data_dir)?);
    let log_size = copied.with_context(|| format!("cannot move the store to {database}"))?;
    fs::rename(&file, &moved).with_context(|| format!("cannot rename {}", file.display()))?;
    context.print(&serde_json::json!({"log_size": log_size, "old_store": moved}), |text| {
        text.line(format!("Moved the store, with {log_size} log entries, to {database}."));
        text.line(format!("The old file is now {}.", moved.display()));
    })
}
