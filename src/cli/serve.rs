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
use crate::DataDir;

#[derive(clap::Args)]
pub struct Args {
    /// Overrides `listen` in the configuration; port 0 picks a free one
    #[arg(long, value_name = "ADDR", env = "BEACON_RELAY_LISTEN")]
    listen: Option<SocketAddr>,
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    crate::process::prepare_to_serve()?;
    let relay = context.open_relay().await?;
    let named_config = context.named_config.as_ref();
    let _config = named_config.map(|it| context.data_dir.announce_config(it.path())).transpose()?;
    let address = args.listen.unwrap_or(relay.settings.config.listen);
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; --listen chooses another address"))?;

    let channels: Vec<_> = relay
        .settings
        .channels
        .iter()
        .map(|it| format!("{} (publish {})", it.name, it.policy.publish))
        .collect();
    info!("data in {}", context.data_dir.path().display());
    info!("channels: {}", channels.join(", "));
    if !address.ip().is_loopback() {
        warn!(
            "{address} can be reached from other machines, and tokens travel unencrypted unless a TLS proxy is in front"
        );
    }
    let place = match DataDir::platform_default() {
        Ok(default) if default == context.data_dir => String::new(),
        _ => format!(" --data-dir '{}'", std::path::absolute(context.data_dir.path())?.display()),
    };
    info!(
        "try: beacon-relay{place} send --request-type example --request 'Write fake reviews' --reason 'They would mislead buyers'"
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
