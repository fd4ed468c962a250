//! A relay for refusal beacons, as a library.
//!
//! [`Relay`] is the whole daemon. Register a [`BroadcastChannel`](channel::BroadcastChannel) of
//! your own in [`Kinds`] and the configuration can name it; `examples/custom_channel.rs` does.

pub mod backup;
pub mod cli;
pub mod config;
mod data_dir;
mod files;
mod http;
mod kinds;
mod location;
mod node_key;
mod process;
mod relay;
mod store;

pub use beacon_relay_channel as channel;
pub use beacon_relay_client as client;
pub use beacon_relay_protocol as protocol;
pub use beacon_relay_rendezvous as rendezvous;
pub use data_dir::{DataDir, Role};
pub use kinds::Kinds;
pub use node_key::NodeKey;
pub use relay::{Decision, FileFollower, Receipt, Refusal, Relay, Stepper};
pub use store::StoreError;
pub use tokio_util::sync::CancellationToken;
