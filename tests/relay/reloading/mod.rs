//! Reloading, keys that change, tokens and metrics.

mod access;
mod channels;
mod daemon;
mod files;
mod key_commands;
mod keys;
mod metrics;
#[cfg(feature = "postgres")]
mod sharing;

use std::fs;

use beacon_relay::{
    CancellationToken, Role,
    client::{self, api::Reloaded},
};
use serde_json::json;

use crate::{
    rules::rig::*,
    support::{Home, Node, assert_says, in_time, until},
};

fn config_of(node: &Node) -> String {
    fs::read_to_string(node.data_dir.config_file()).unwrap()
}

fn rewrite(node: &Node, edit: impl FnOnce(String) -> String) {
    let (old, file) = (config_of(node), node.data_dir.config_file());
    let new = edit(old.clone());
    assert_ne!(new, old, "the edit changed nothing");
    fs::write(file, new).unwrap();
}

async fn reload(node: &Node, edit: impl FnOnce(String) -> String) -> Reloaded {
    rewrite(node, edit);
    node.client(Role::Operator).reload().await.unwrap()
}

/// Runs the relay's own workers for as long as `scene` takes.
async fn running(node: &Node, scene: impl Future<Output = ()>) {
    let stop = CancellationToken::new();
    let scene = async {
        scene.await;
        stop.cancel();
    };
    in_time(async { tokio::join!(node.relay().run(stop.clone()), Box::pin(scene)) }).await;
}

/// The status, code and detail of a refusal.
#[track_caller]
fn refusal<T>(answer: client::Result<T>) -> String {
    let Err(client::Error::Refused(problem)) = answer else { panic!("it was not refused") };
    format!("{} {problem}", problem.status)
}
