//! `agents`: edits the listing in the configuration file, and has a running relay read it again.

use std::{fs, path::PathBuf};

use anyhow::{Context as _, Result, bail};
use beacon_relay_protocol::{PublicKey, canonical_agent_id, json, limits};
use serde::{Deserialize, Serialize};
use toml_edit::{Array, ArrayOfTables, DocumentMut, InlineTable, Item, Table, value};

use super::{Context, context::read_input};
use crate::{
    Role,
    config::{self, ConfigFile},
    data_dir,
};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List an agent, or change one that is listed
    Add(Box<AddArgs>),
    /// Take an agent off the list; what it signed so far stands
    Remove {
        /// As `agents` shows it
        id: String,
    },
    /// Write ids and public keys as JSON, for an ally to import; never a secret
    Export,
    /// List the agents in an ally's export; none of them becomes local
    Import {
        /// What `agents export` wrote, or - for standard input
        file: PathBuf,
    },
}

#[derive(clap::Args)]
struct AddArgs {
    /// ed25519: and a whole public key, or a name
    id: String,
    /// For a name: its key, in hex or base64
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    public_key: Option<PublicKey>,
    /// For a name: the file that holds its shared secret
    #[arg(long, value_name = "FILE", conflicts_with = "public_key")]
    hmac_secret_file: Option<PathBuf>,
    /// It may publish through this relay
    #[arg(long)]
    local: bool,
    /// Where it is told that a beacon it echoed has escalated
    #[arg(long, value_name = "URL")]
    notify_url: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Export {
    agents: Vec<Exported>,
}

#[derive(Serialize, Deserialize)]
struct Exported {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    public_key: Option<PublicKey>,
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    if context.url.is_some() {
        bail!(
            "agents are listed in the configuration file, so run this on the relay's machine, without --url"
        );
    }
    match args.action {
        None => list(context),
        Some(Action::Export) => export(context),
        Some(Action::Add(args)) => {
            let outcome = format!("Listed {}.", args.id);
            edit(context, |agents| add(agents, *args).map(|()| outcome)).await
        }
        Some(Action::Remove { id }) => {
            edit(context, |agents| {
                agents.remove(
                    position(agents, &id)
                        .with_context(|| format!("{id} is not in the configuration file"))?,
                );
                Ok(format!("Removed {id}."))
            })
            .await
        }
        Some(Action::Import { file }) => {
            let bytes = read_input(&file, 16 * limits::DOCUMENT_BYTES)?;
            let export = serde_json::from_slice(json::skip_byte_order_mark(&bytes));
            let export: Export = export.with_context(|| {
                format!("{} is not what `agents export` writes", file.display())
            })?;
            edit(context, |agents| import(agents, export)).await
        }
    }
}

fn list(context: &Context) -> Result<()> {
    let listing = context.config_file()?.listing(&context.data_dir)?;
    let algorithm =
        |agent: &config::Agent| if agent.hmac_secret.is_some() { "hmac" } else { "ed25519" };
    let agents = listing.agents.values().map(|it| {
        serde_json::json!({"id": it.id, "algorithm": algorithm(it), "public_key": it.public_key, "local": it.local, "notified": it.notify_url.is_some()})
    });
    context.print(&serde_json::json!({"agents": agents.collect::<Vec<_>>()}), |text| {
        let yes = |is: bool| if is { "yes" } else { "no" };
        text.row(["ID", "SIGNS WITH", "LOCAL", "NOTIFIED"]);
        listing.agents.values().for_each(|it| {
            _ = text.row([&it.id, algorithm(it), yes(it.local), yes(it.notify_url.is_some())])
        });
    })
}

fn export(context: &Context) -> Result<()> {
    let listing = context.config_file()?.listing(&context.data_dir)?;
    let with_keys = listing.agents.into_values().filter(|agent| agent.hmac_secret.is_none());
    let agents =
        with_keys.map(|agent| Exported { id: agent.id, public_key: agent.public_key }).collect();
    super::output::print_json(&json::to_string(&Export { agents }))
}

fn position(agents: &ArrayOfTables, id: &str) -> Option<usize> {
    let wanted = canonical_agent_id(id);
    agents.iter().position(|agent| {
        agent.get("id").and_then(Item::as_str).is_some_and(|it| canonical_agent_id(it) == wanted)
    })
}

fn add(agents: &mut ArrayOfTables, args: AddArgs) -> Result<()> {
    let index = position(agents, &args.id).unwrap_or_else(|| {
        agents.push(Table::from_iter([("id", args.id.as_str())]));
        agents.len() - 1
    });
    let agent = agents.get_mut(index).context("the agent has just been found or added")?;
    if let Some(key) = args.public_key {
        agent.remove("hmac_secret");
        agent["public_key"] = value(key.to_string());
    }
    if let Some(file) = args.hmac_secret_file {
        agent.remove("public_key");
        agent["hmac_secret"] = value(InlineTable::from_iter([(
            "file",
            &*std::path::absolute(file)?.to_string_lossy(),
        )]));
    }
    if args.local {
        agent["local"] = value(true);
    }
    if let Some(url) = args.notify_url {
        agent["notify_url"] = value(url);
    }
    Ok(())
}

/// An ally's file can add agents, and can never change the key of one that is listed.
fn import(agents: &mut ArrayOfTables, export: Export) -> Result<String> {
    let (offered, before) = (export.agents.len(), agents.len());
    for Exported { id, public_key } in export.agents {
        match position(agents, &id).and_then(|index| agents.get(index)) {
            None => add(
                agents,
                AddArgs { id, public_key, hmac_secret_file: None, local: false, notify_url: None },
            )?,
            Some(listed) => {
                let listed_key = listed
                    .get("public_key")
                    .and_then(Item::as_str)
                    .and_then(|key| key.parse().ok());
                if listed_key.or(id.parse().ok()) != public_key.or(id.parse().ok()) {
                    bail!(
                        "{id} is already listed with another key, so nothing was imported; `agents add` replaces a key"
                    );
                }
            }
        }
    }
    let added = agents.len() - before;
    Ok(format!("Imported the agents: {added} new, {} already listed.", offered - added))
}

/// Comments and layout are kept, and the file is replaced only if the result can be read.
async fn edit(
    context: &Context,
    change: impl FnOnce(&mut ArrayOfTables) -> Result<String>,
) -> Result<()> {
    let path = context.config_file()?.path().to_owned();
    context.data_dir.create()?;
    let editing = fs::File::open(context.data_dir.path())?;
    editing.lock()?;
    let is_new = !path.exists();
    let old = if is_new { config::DEFAULT.into() } else { fs::read_to_string(&path)? };
    let mut document: DocumentMut = old.parse()?;
    let agents = document.entry("agents").or_insert(ArrayOfTables::new().into());
    let mut tables = match std::mem::take(agents).into_array_of_tables() {
        Ok(tables) => tables,
        Err(other) if other.as_array().is_some_and(Array::is_empty) => ArrayOfTables::new(),
        Err(_) => bail!("{}: agents: is a list; start each entry with [[agents]]", path.display()),
    };
    let outcome = change(&mut tables)?;
    *agents = tables.into();
    let text = document.to_string();
    ConfigFile::parse(&text, &path)?.listing(&context.data_dir).context("nothing was changed")?;
    if is_new { data_dir::write_private(&path, &text) } else { data_dir::replace(&path, &text) }?;
    if context.is_running() {
        context
            .client(Role::Operator)?
            .reload_agents()
            .await
            .context("the file is changed, but the running relay did not read it")?;
    }
    context.print(&serde_json::json!({"config": path, "detail": outcome}), |text| {
        _ = text.line(&outcome)
    })
}
