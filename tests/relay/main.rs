//! The whole relay, through the library and through the binary.

mod archives;
#[cfg(feature = "postgres")]
mod cluster;
mod commands;
mod conversations;
mod rules;
mod support;
