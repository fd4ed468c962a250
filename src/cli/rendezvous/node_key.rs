//! `node-key`

use anyhow::{Context as _, Result, ensure};
use beacon_relay_client::api::Actor;
use beacon_relay_protocol::PublicKey;
use beacon_relay_rendezvous::NodeIdentity;
use jiff::Timestamp;
use serde_json::json;

use crate::cli::{Context, context::Access, controls::By, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Hand over to a new key, whether or not the relay runs. What the old one signed stays good
    Rotate {
        /// Others may hold the key in use: have clients rely on nothing that it signed
        #[arg(long)]
        compromised: bool,
        /// The same for an earlier key; may be repeated
        #[arg(long, value_name = "KEY")]
        revoke: Vec<PublicKey>,
        #[command(flatten)]
        by: By,
    },
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    ensure!(
        context.url.is_none(),
        "the key is on the relay's machine; run this there, without --url"
    );
    let mut node = context.data_dir.node_key()?.identity().clone();
    if let Some(Change::Rotate { compromised, mut revoke, by }) = args.change {
        revoke.extend(compromised.then_some(node.key()));
        node = rotate(context, revoke, by.actor()).await?;
    }
    let is_revoked = |key| node.revoked().any(|it| it == key);
    let retired: Vec<_> = (node.retired())
        .map(|(key, at)| json!({"key": key, "retired_at": at, "revoked": is_revoked(key)}))
        .collect();
    context.print(
        &json!({"node_id": node.id(), "node_key": node.key(), "retired": retired}),
        |text| {
            text.row(["Node", node.id()]).row(["Key", &node.key().to_string()]);
            for (key, at) in node.retired() {
                let fate = if is_revoked(key) { "Revoked" } else { "Retired" };
                text.row([fate, &format!("{key}, in use until {}", output::time(at))]);
            }
        },
    )
}

/// Only whoever can write the key's file rotates it; no token can.
async fn rotate(context: &Context, revokes: Vec<PublicKey>, actor: Actor) -> Result<NodeIdentity> {
    let access = context.access().await?;
    let adopt = async || match &access {
        Access::Running(client) => {
            anyhow::Ok(client.clone().acting_as(actor.clone()).adopt_node_key().await?)
        }
        Access::Own(relay) => Ok(relay.adopt_node_key(&actor).await?),
    };
    // A relay that cannot reload says so while nothing has changed.
    adopt().await?;
    let key = context.data_dir.rotate_node_key(revokes, Timestamp::now())?;
    adopt()
        .await
        .context("the key was rotated, but the relay may use the old one until it restarts")?;
    Ok(key.identity().clone())
}
