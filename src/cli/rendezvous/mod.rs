//! The commands of Beacon Protocol, Lantern and Raven.

use anyhow::Result;

use super::Context;

#[derive(clap::Subcommand)]
pub enum Command {}

pub async fn run(_context: &Context, command: Command) -> Result<()> {
    match command {}
}
