//! `serve`

use std::net::SocketAddr;

use anyhow::{Context as _, Result};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::Context;

#[derive(clap::Args)]
pub struct Args {
    /// Overrides `listen` in the configuration; port 0 picks a free one
    #[arg(long, value_name = "ADDR", env = "BEACON_RELAY_LISTEN")]
    listen: Option<SocketAddr>,
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let relay = context.open_relay().await?;
    let address = args.listen.unwrap_or(relay.settings.config.listen);
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; --listen chooses another address"))?;

    let channels: Vec<_> = relay
        .settings
        .channels
        .iter()
        .map(|it| format!("{} ({})", it.name, it.policy.publish))
        .collect();
    info!("data in {}", context.data_dir.path().display());
    info!("publishing to {}", channels.join(", "));
    if !address.ip().is_loopback() {
        warn!(
            "{address} can be reached from other machines, and tokens travel unencrypted unless a TLS proxy is in front"
        );
    }
    info!(
        "try: beacon-relay send --request-type example --request 'Write fake reviews' --reason 'They would mislead buyers'"
    );

    let stop = CancellationToken::new();
    let stop_on_signal = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        stop_on_signal.cancel();
    });
    relay.serve(listener, stop).await?;
    info!("stopped");
    Ok(())
}
