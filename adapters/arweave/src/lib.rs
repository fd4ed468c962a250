//! The `arweave` channel: permanent posts, paid from a wallet or sent through a bundler.
//!
//! A post is one document with tags that a gateway's GraphQL index can search. It is signed once,
//! in `prepare`, and the relay sends those same bytes until they are mined or never can be.

pub mod ans104;
mod bundler;
mod channel;
mod gateway;
mod id;
mod index;
mod listen;
mod options;
mod publisher;
mod service;
mod tags;
mod wallet;
mod winston;

use std::sync::Arc;

use beacon_relay_channel::{BroadcastChannel, Setup, options::OptionError};
pub use id::Id;

/// The [`Factory`](beacon_relay_channel::Factory) for `kind = "arweave"`.
pub fn arweave(setup: &Setup) -> Result<Arc<dyn BroadcastChannel>, OptionError> {
    Ok(Arc::new(options::channel(setup)?))
}
