//! `trust`, and the file in which `probe` and `submit` remember nodes.

use std::{fs, io, path::PathBuf};

use anyhow::{Context as _, Result, ensure};
use beacon_relay_channel::options::Endpoint;
use beacon_relay_protocol::PublicKey;
use beacon_relay_rendezvous::{
    NodeIdentity,
    trust::{Distrust, Standing, TrustStore},
};

use super::remote::Remote;
use crate::{Refusal, cli::Context, files};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Trust a key that you learnt some other way, in place of the one that is pinned
    Pin {
        #[arg(value_name = "URL")]
        node: Endpoint,
        key: PublicKey,
    },
    /// Never again rely on anything that this key signed
    Revoke { key: PublicKey },
    /// Drop a node's pin, so that its next key is taken on trust
    Forget {
        #[arg(value_name = "URL")]
        node: Endpoint,
    },
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    match args.change {
        None => {}
        Some(Change::Pin { node, key }) => {
            change(context, |store| store.pin(&node.to_string(), key))?.map_err(refused)?
        }
        Some(Change::Revoke { key }) => change(context, |store| store.revoke(key))?,
        Some(Change::Forget { node }) => {
            let pin = change(context, |store| store.nodes.remove(&node.to_string()))?;
            ensure!(pin.is_some(), "no key is pinned for {node}");
        }
    }
    let store = read(context)?;
    context.print(&store, |text| {
        text.row(["NODE", "KEY", "STANDING"]);
        for (origin, pin) in &store.nodes {
            let standing =
                if store.revoked.contains(&pin.key) { "pinned, revoked" } else { "pinned" };
            text.row([origin, &pin.key.to_string(), standing]);
        }
        store.revoked.iter().for_each(|key| _ = text.row(["-", &key.to_string(), "revoked"]));
    })
}

/// Judges the key that a node has just signed with, and remembers it.
pub fn meet(context: &Context, remote: &Remote, node: &NodeIdentity) -> Result<Standing> {
    let origin = &remote.origin;
    Ok(change(context, |store| store.meet(origin, node))?.map_err(|cause| {
        let Refusal(mut problem) = refused(cause);
        problem.detail += &format!(
            "; ask the node's operator for its key, and give that to `beacon-relay trust pin {origin} KEY`"
        );
        Refusal(problem)
    })?)
}

pub fn refused(cause: Distrust) -> Refusal {
    Refusal::new(409, cause.code(), cause.to_string())
}

/// A file that cannot be read is an error. Taken as empty, it would forget every pin.
pub fn read(context: &Context) -> Result<TrustStore> {
    let path = file(context);
    let read = || match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(TrustStore::default()),
        bytes => anyhow::Ok(TrustStore::parse(&bytes?)?),
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

fn change<T>(context: &Context, edit: impl FnOnce(&mut TrustStore) -> T) -> Result<T> {
    context.data_dir.create_directory()?;
    let (_turn, path) = (context.data_dir.take_turn()?, file(context));
    let before = read(context)?;
    let mut store = before.clone();
    let answer = edit(&mut store);
    if store != before {
        let write = if path.exists() { files::replace } else { files::write_private };
        write(&path, &(serde_json::to_string_pretty(&store)? + "\n"))?;
    }
    Ok(answer)
}

fn file(context: &Context) -> PathBuf {
    context.data_dir.path().join("trust.json")
}
