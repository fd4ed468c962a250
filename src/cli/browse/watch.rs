//! `watch`

use std::time::Duration;

use anyhow::Result;
use beacon_relay_client::{
    self as client,
    api::{BeaconQuery, Event},
};
use futures_util::StreamExt;

use crate::{
    Role,
    cli::{Context, output},
};

#[derive(clap::Args)]
pub struct WatchArgs {
    /// Start after this event instead of now
    #[arg(long, value_name = "NUMBER")]
    after: Option<i64>,
}

/// Carries on without a gap when the relay restarts.
pub async fn watch(context: &Context, args: WatchArgs) -> Result<()> {
    let newest = BeaconQuery { limit: Some(1), ..BeaconQuery::default() };
    let latest = context.client(Role::Agent)?.beacons(&newest).await?.latest;
    let mut after = args.after.unwrap_or(latest);
    loop {
        if let Ok(client) = context.client(Role::Agent) {
            match client.events(Some(after)).await {
                Ok(mut events) => {
                    while let Some(Ok(event)) = events.next().await {
                        after = event.id;
                        context.print_or_stop(&event, |text| _ = text.line(event_line(&event)))?;
                    }
                    output::note("The relay went away; waiting for it.");
                }
                Err(client::Error::Refused(problem)) if problem.status < 500 => {
                    return Err(client::Error::Refused(problem).into());
                }
                Err(_) => {}
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

pub fn event_line(event: &Event) -> String {
    let detail = match (&event.channel, event.document, event.state) {
        (Some(channel), Some(document), Some(state)) => format!("{document} {state} on {channel}"),
        _ => {
            event.agent_id.iter().chain(&event.request_type).cloned().collect::<Vec<_>>().join("  ")
        }
    };
    format!(
        "{}  {:13}  {}  {detail}",
        output::time(event.at),
        event.event.to_string(),
        event.beacon_id
    )
}
