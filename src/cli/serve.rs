//! `serve`

use std::net::SocketAddr;

use anyhow::{Context as _, Result};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::{Context, logging};
use crate::DataDir;

#[derive(clap::Args)]
pub struct Args {
    /// Overrides `listen` in the configuration; port 0 picks a free one
    #[arg(long, value_name = "ADDR", env = "BEACON_RELAY_LISTEN")]
    listen: Option<SocketAddr>,
    /// Reload only on SIGHUP and `reload`, and not when a file changes
    #[arg(long, env = "BEACON_RELAY_NO_WATCH", value_parser = clap::builder::BoolishValueParser::new())]
    no_watch: bool,
    /// How the log on stderr is written
    #[arg(long, value_name = "FORMAT", env = "BEACON_RELAY_LOG_FORMAT", default_value = "text")]
    pub log_format: logging::Format,
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut hangup = signal(SignalKind::hangup())?;
    crate::process::prepare_to_serve()?;
    let relay = context.open_relay().await?;
    let follower = (!args.no_watch).then(|| relay.file_follower());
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
    let on_change = async {
        if let Some(follower) = follower {
            follower.run().await
        }
    };
    let on_hangup = async {
        while hangup.recv().await.is_some() {
            // The outcome is in the log and the status.
            _ = relay.reload().await;
        }
    };
    tokio::select! {
        served = relay.serve(listener, stop) => served?,
        _ = futures_util::future::join(on_change, on_hangup) => {}
    }
    info!("stopped");
    Ok(())
}
