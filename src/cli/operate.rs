//! `status`, `aside` and `rescan`, and the list of the operator's commands

use std::path::PathBuf;

use anyhow::{Result, bail};
use beacon_relay_client::api::ChannelStatus;

use super::{
    Context, backup, browse, check,
    controls::{self, By},
    output,
};
use crate::Role;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each channel's health and backlog
    Status,
    /// Show the documents that were kept aside, and why
    Aside,
    #[command(flatten)]
    Control(controls::Command),
    /// Read a channel's whole history again
    Rescan {
        /// Its name in the configuration
        channel: String,
        #[command(flatten)]
        by: By,
    },
    /// Send the contact a test notice by each way
    TestNotice(By),
    /// Write the store, keys, tokens and configuration to one file, while the relay runs or not
    Backup(backup::Args),
    /// Restore a backup into a data directory that has no store
    Restore {
        /// What `backup` wrote, or - for standard input
        file: PathBuf,
    },
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Status => status(context).await,
        Command::Aside => aside(context).await,
        Command::Control(command) => controls::run(context, command).await,
        Command::Rescan { channel, by } => rescan(context, &channel, by).await,
        Command::TestNotice(by) => check::test_notice(context, by).await,
        Command::Backup(args) => backup::write(context, args).await,
        Command::Restore { file } => backup::restore(context, &file),
    }
}

async fn status(context: &Context) -> Result<()> {
    let status = context.client(Role::Agent)?.status().await?;
    context.print(&status, |text| {
        text.row(["Version", &status.version])
            .row(["Node key", &status.node_key])
            .row(["Log entries", &status.log_size.to_string()])
            .row(["Kept aside", &status.kept_aside.to_string()])
            .row(["Listed agents", &status.agents.to_string()])
            .reload_status(&status.reload);
        if status.all_paused {
            text.row(["Paused", "by default, new channels too; `beacon-relay resume` ends it"]);
        }
        let headings = "CHANNEL,KIND,PUBLISH,TRUST,HELD,PENDING,FAILED,PENDING SINCE,HEALTH";
        text.line("").row(headings.split(','));
        for it in &status.channels {
            text.row([
                output::shortened(&it.name, 32),
                it.kind.clone(),
                it.publish.to_string(),
                it.trust.map_or("-".into(), |trust| trust.to_string()),
                it.held.to_string(),
                it.pending.to_string(),
                it.failed.to_string(),
                it.oldest_pending_at.map_or("-".into(), output::time),
                health(it),
            ]);
        }
    })?;
    status.storage_error.map_or(Ok(()), |error| bail!("nothing can be handed in: {error}"))
}

fn health(channel: &ChannelStatus) -> String {
    match (channel.paused, &channel.last_error) {
        (false, None) => "ok".into(),
        (true, None) => "paused".into(),
        (false, Some(error)) => format!("failing: {error}"),
        (true, Some(error)) => format!("paused; last error: {error}"),
    }
}

async fn aside(context: &Context) -> Result<()> {
    let items = context.client(Role::Operator)?.aside().await?;
    context.print(&items, |text| {
        text.row(["BEACON", "AGENT", "CAUSE", "SEEN"]);
        for it in &items {
            text.row([
                it.beacon_id.map_or("-".into(), |id| id.to_string()),
                it.agent_id.clone().unwrap_or("-".into()),
                it.cause.clone(),
                it.sightings.first().map(browse::place).unwrap_or_default(),
            ]);
        }
    })
}

async fn rescan(context: &Context, channel: &str, by: By) -> Result<()> {
    context.client(Role::Operator)?.acting_as(by.actor()).rescan(channel).await?;
    context.print(&serde_json::json!({"rescanning": channel}), |text| {
        _ = text.line(format!("Reading {channel} again from its beginning."))
    })
}
