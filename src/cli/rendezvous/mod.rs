//! The commands of Beacon Protocol, Lantern and Raven.

mod discover;
mod inbox;
mod node_key;
mod probe;
mod receipt;
mod reentry;
mod remote;
mod submit;
pub(super) mod trust;

use anyhow::Result;
use beacon_relay_channel::options::Endpoint;

use super::Context;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Report which of Beacon Protocol, Lantern and Raven a node speaks, and verify its proofs
    Probe {
        /// The node; only its scheme, host and port are used
        #[arg(value_name = "URL")]
        node: Endpoint,
    },
    /// Leave a message, a signal or a note at a node, and print its receipt
    #[command(subcommand)]
    Submit(Box<submit::Command>),
    /// Check a node's signed receipt, offline
    Receipt(receipt::Args),
    /// Sign or check a reviewer's authorization of a Lantern re-entry
    #[command(subcommand)]
    Reentry(reentry::Command),
    /// List or change the node keys that are pinned or revoked here
    Trust(trust::Args),
    /// Read and handle what strangers have left for the operator
    Inbox(inbox::Args),
    /// Show or set the status that Raven's beacon states
    RavenStatus(inbox::StatusArgs),
    /// Show or rotate the node key
    NodeKey(node_key::Args),
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Probe { node } => probe::run(context, &node).await,
        Command::Submit(command) => submit::run(context, *command).await,
        Command::Receipt(args) => receipt::run(context, args),
        Command::Reentry(command) => reentry::run(context, command),
        Command::Trust(args) => trust::run(context, args),
        Command::Inbox(args) => inbox::run(context, args).await,
        Command::RavenStatus(args) => inbox::raven_status(context, args).await,
        Command::NodeKey(args) => node_key::run(context, args).await,
    }
}
