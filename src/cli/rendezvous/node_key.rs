//! `node-key`

use anyhow::{Result, ensure};
use beacon_relay_protocol::PublicKey;
use serde_json::json;

use crate::cli::{Context, controls::By, output};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(clap::Subcommand)]
enum Change {
    /// Hand over to a new key, while the relay is stopped. What the old one signed stays good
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
        ensure!(!context.is_running(), "stop the relay first, and start it again afterwards");
        revoke.extend(compromised.then_some(node.key()));
        node = context.open_relay().await?.rotate_node_key(revoke, &by.actor()).await?;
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
