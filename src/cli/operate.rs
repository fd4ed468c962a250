//! `status`, `aside`, `approve`, `reject`, `retry` and `rescan`

use anyhow::{Result, bail};
use beacon_relay_client::api::Scope;

use super::{Context, browse, output};
use crate::{Decision, Role};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each channel's health and backlog
    Status,
    /// Show the documents that were kept aside, and why
    Aside,
    /// Release a held beacon and its held replies
    Approve(DecisionArgs),
    /// Decline a held beacon and its held replies
    Reject(DecisionArgs),
    /// Queue a beacon's failed deliveries again
    Retry(DecisionArgs),
    /// Read a channel's whole history again
    Rescan {
        /// Its name in the configuration
        channel: String,
    },
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Status => status(context).await,
        Command::Aside => aside(context).await,
        Command::Approve(args) => decide(context, Decision::Approve, args).await,
        Command::Reject(args) => decide(context, Decision::Reject, args).await,
        Command::Retry(args) => decide(context, Decision::Retry, args).await,
        Command::Rescan { channel } => rescan(context, &channel).await,
    }
}

pub async fn status(context: &Context) -> Result<()> {
    let status = context.client(Role::Agent)?.status().await?;
    context.print(&status, |text| {
        text.row(["Version", &status.version])
            .row(["Node key", &status.node_key])
            .row(["Log entries", &status.log_size.to_string()])
            .row(["Kept aside", &status.kept_aside.to_string()])
            .row(["Listed agents", &status.agents.to_string()])
            .line("")
            .row(["CHANNEL", "KIND", "PUBLISH", "TRUST", "HELD", "PENDING", "FAILED", "HEALTH"]);
        for it in &status.channels {
            text.row([
                output::shortened(&it.name, 32),
                it.kind.clone(),
                it.publish.to_string(),
                it.trust.map_or("-".into(), |trust| trust.to_string()),
                it.held.to_string(),
                it.pending.to_string(),
                it.failed.to_string(),
                it.last_error.as_ref().map_or("ok".into(), |error| format!("failing: {error}")),
            ]);
        }
    })?;
    status.storage_error.map_or(Ok(()), |error| bail!("nothing can be handed in: {error}"))
}

pub async fn aside(context: &Context) -> Result<()> {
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

#[derive(clap::Args)]
pub struct DecisionArgs {
    /// The beacon's id, or a unique prefix of it
    #[arg(value_parser = super::beacon_id)]
    id: String,
    /// Only on this channel
    #[arg(long)]
    channel: Option<String>,
}

pub async fn decide(context: &Context, decision: Decision, args: DecisionArgs) -> Result<()> {
    let (client, scope) = (context.client(Role::Operator)?, Scope { channel: args.channel });
    let (deliveries, needed) = match decision {
        Decision::Approve => (client.approve(&args.id, &scope).await?, "is held"),
        Decision::Reject => (client.reject(&args.id, &scope).await?, "is held"),
        Decision::Retry => (client.retry(&args.id, &scope).await?, "has failed"),
    };
    if deliveries.is_empty() {
        bail!(
            "nothing of this beacon {needed}; `beacon-relay show {}` has its deliveries",
            args.id
        );
    }
    context.print(&deliveries, |text| _ = text.deliveries(&deliveries))
}

pub async fn rescan(context: &Context, channel: &str) -> Result<()> {
    context.client(Role::Operator)?.rescan(channel).await?;
    context.print(&serde_json::json!({"rescanning": channel}), |text| {
        _ = text.line(format!("Reading {channel} again from its beginning."))
    })
}
