//! The log, on stderr.

use std::{
    io::{self, IsTerminal},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use anyhow::{Context as _, Result};
use tracing::Level;
use tracing_subscriber::{Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    /// One object a line
    Json,
}

static IS_JSON: AtomicBool = AtomicBool::new(false);

/// Whether a reader of stderr expects nothing but JSON.
pub fn is_json() -> bool {
    IS_JSON.load(Relaxed)
}

/// `daemon` is the format that `serve` was asked for. Only this project's own lines are logged:
/// libraries would print URLs, which can hold secrets.
pub fn start(daemon: Option<Format>) -> Result<()> {
    let level = match std::env::var("BEACON_RELAY_LOG") {
        Ok(name) if !name.is_empty() => {
            name.parse().context("BEACON_RELAY_LOG must be error, warn, info, debug or trace")?
        }
        _ if daemon.is_some() => Level::INFO,
        _ => Level::WARN,
    };
    IS_JSON.store(daemon == Some(Format::Json), Relaxed);
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = match is_json() {
        true => lines.json().flatten_event(true).boxed(),
        false => lines.with_target(false).with_ansi(io::stderr().is_terminal()).boxed(),
    };
    Ok(tracing_subscriber::registry()
        .with(lines)
        .with(Targets::new().with_target("beacon_relay", level))
        .try_init()?)
}
