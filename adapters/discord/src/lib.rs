//! The `discord` channel: a bot that posts and listens, or a webhook that only posts.
//!
//! serenity supplies the request builders, ids, permissions and the gateway's vocabulary. The
//! connections are this crate's own, because serenity's client hides a 429's delay and starts
//! gateway sessions without counting them.

mod address;
mod api;
mod attachment;
mod bot;
mod check;
mod compose;
mod cursor;
mod failure;
mod gateway;
mod hearing;
mod listener;
mod options;
mod posting;
mod rest;
mod sweep;
mod webhook;
mod wire;

use std::sync::Arc;

use beacon_relay_channel::{BroadcastChannel, Setup, options::OptionError};

use crate::options::Access;

/// The [`Factory`](beacon_relay_channel::Factory) of `kind = "discord"`.
pub fn discord(setup: &Setup) -> Result<Arc<dyn BroadcastChannel>, OptionError> {
    Ok(match Access::read(setup)? {
        Access::Bot(options) => Arc::new(bot::Bot::new(setup, options)?),
        Access::Webhook(url) => Arc::new(webhook::Webhook::new(setup, url)?),
    })
}
