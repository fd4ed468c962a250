//! `reload`

use anyhow::{Context as _, Result};
use beacon_relay_client::api::{ReloadStatus, Reloaded};

use super::{
    Context,
    output::{self, Text},
};
use crate::Role;

pub async fn run(context: &Context) -> Result<()> {
    let reloaded = context.client(Role::Operator)?.reload().await.context("not reloaded")?;
    let Reloaded { changed, needs_restart } = &reloaded;
    context.print(&reloaded, |text| {
        match changed.is_empty() {
            true => text.line("Reloaded. Nothing changed."),
            false => text.line(format!("Reloaded. Changed: {}.", changed.join(", "))),
        };
        if !needs_restart.is_empty() {
            text.line(format!("Only a restart applies: {}.", needs_restart.join(", ")));
        }
    })
}

impl Text {
    /// The rows that `status` has about the configuration.
    pub fn reload_status(&mut self, status: &ReloadStatus) -> &mut Self {
        self.row(["Configuration", &format!("read at {}", output::time(status.loaded_at))]);
        if let Some(error) = &status.error {
            self.row(["NOT RELOADED", error]);
        }
        if !status.needs_restart.is_empty() {
            self.row(["Needs a restart", &status.needs_restart.join(", ")]);
        }
        self
    }
}
