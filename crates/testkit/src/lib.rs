//! What tests of channels and of the relay share. Nothing here belongs in a running relay.

mod clock;
pub mod conformance;
mod memory;
pub mod mutation;
pub mod sample;
mod server;
mod webhook;

pub use clock::TestClock;
pub use memory::{Call, MemoryChannel, Post};
pub use server::Server;
pub use webhook::{Received, Webhook};
