//! The whole relay, through the library and through the binary.

mod agents;
mod archives;
#[cfg(feature = "postgres")]
mod cluster;
mod commands;
mod controls;
mod conversations;
mod dashboard;
mod endurance;
mod reloading;
mod rendezvous;
mod rules;
mod simulation;
mod support;
