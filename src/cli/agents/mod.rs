//! `agents`: shows and edits the listing in the configuration file.

mod exchange;
mod file;
mod keys;

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use beacon_relay_protocol::{Digest, PublicKey, json};
use jiff::Timestamp;
use serde_json::json;
use toml_edit::value;

use self::{exchange::Export, file::Entries};
use super::{Context, output};
use crate::{
    config::{Agent, Key},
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
    /// Give an agent a new key, and an end date to its present ones
    Rotate(Box<keys::RotateArgs>),
    /// Stop trusting a lost or stolen key; what was seen before stands
    Revoke(Box<keys::RevokeArgs>),
    /// Print a new token that hands in only this agent's records; it replaces any it had
    Token {
        /// As `agents` shows it
        id: String,
        /// Withdraw its token instead
        #[arg(long)]
        remove: bool,
    },
    /// Write ids, public keys and their dates as JSON, for an ally to import; never a secret
    Export,
    /// List the agents in an ally's export; none of them becomes local
    Import {
        /// What `agents export` wrote, or - for standard input
        file: PathBuf,
        /// Also take over new keys, end dates and revocations of allies that are listed
        #[arg(long)]
        update: bool,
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

pub async fn run(context: &Context, args: Args) -> Result<()> {
    if context.url.is_some() {
        bail!(
            "agents are listed in the configuration file, so run this on the relay's machine, without --url"
        );
    }
    let listing = || context.config_file()?.listing(&context.data_dir);
    match args.action {
        None => list(context, listing()?.agents.into_values().collect()),
        Some(Action::Export) => output::print_json(&json::to_string(&Export::of(&listing()?))),
        Some(Action::Add(args)) => edit(context, |entries| add(entries, *args)).await,
        Some(Action::Remove { id }) => edit(context, |entries| remove(entries, &id)).await,
        Some(Action::Rotate(args)) => edit(context, |entries| keys::rotate(entries, *args)).await,
        Some(Action::Revoke(args)) => edit(context, |entries| keys::revoke(entries, *args)).await,
        Some(Action::Token { id, remove: false }) => new_token(context, &id).await,
        Some(Action::Token { id, .. }) => edit(context, |entries| remove_token(entries, &id)).await,
        Some(Action::Import { file, update }) => {
            let export = Export::read(&file)?;
            edit(context, |entries| exchange::import(entries, export, update)).await
        }
    }
}

async fn edit(
    context: &Context,
    change: impl FnOnce(&mut Entries) -> Result<String>,
) -> Result<()> {
    let (path, outcome) = file::edit(context, change).await?;
    context.print(&json!({"config": path, "detail": outcome}), |text| _ = text.line(&outcome))
}

fn list(context: &Context, agents: Vec<Agent>) -> Result<()> {
    let now = Timestamp::now();
    let key_json = |key: &Key| {
        json!({
            "algorithm": key.algorithm(),
            "public_key": key.public_key,
            "state": key.state(now),
            "valid_from": key.validity.from,
            "valid_until": key.validity.until,
            "revoked_at": key.validity.revoked_at,
        })
    };
    let agent_json = |agent: &Agent| {
        let newest = agent.keys.last();
        json!({
            "id": agent.id,
            "algorithm": newest.map(Key::algorithm),
            "public_key": newest.and_then(|key| key.public_key),
            "keys": agent.keys.iter().map(key_json).collect::<Vec<_>>(),
            "local": agent.local,
            "notified": agent.notify_url.is_some(),
            "token": agent.token_sha256.is_some(),
        })
    };
    context.print(&json!({"agents": agents.iter().map(agent_json).collect::<Vec<_>>()}), |text| {
        let yes = |is: bool| if is { "yes" } else { "no" };
        text.row(["ID", "LOCAL", "NOTIFIED", "TOKEN", "SIGNS WITH", "STATE"]);
        for agent in &agents {
            let (notified, token) = (agent.notify_url.is_some(), agent.token_sha256.is_some());
            let mut cells = [agent.id.as_str(), yes(agent.local), yes(notified), yes(token)];
            for key in &agent.keys {
                let about_key = [signs_with(agent, key), standing(key, now)];
                let about_agent = std::mem::take(&mut cells).map(String::from);
                text.row(about_agent.into_iter().chain(about_key));
            }
        }
    })
}

fn signs_with(agent: &Agent, key: &Key) -> String {
    match key.public_key {
        Some(key) if key.agent_id() != agent.id => key.to_string(),
        _ => key.algorithm().into(),
    }
}

fn standing(key: &Key, now: Timestamp) -> String {
    let it = key.validity;
    let dates = [("from", it.from), ("until", it.until), ("revoked at", it.revoked_at)];
    let dates: Vec<_> = dates
        .into_iter()
        .filter_map(|(label, time)| Some(format!("{label} {}", output::time(time?))))
        .collect();
    match dates.is_empty() {
        true => key.state(now).into(),
        false => format!("{} ({})", key.state(now), dates.join(", ")),
    }
}

fn add(entries: &mut Entries, args: AddArgs) -> Result<String> {
    let key = file::key_table(args.public_key, entries.path_to(args.hmac_secret_file)?);
    let agent = entries.table(&args.id)?;
    if !key.is_empty() {
        if ["keys"].into_iter().chain(file::DATES).any(|name| agent.contains_key(name)) {
            bail!("{} has keys with dates; `agents rotate` gives it another", args.id);
        }
        agent.remove(if key.contains_key("public_key") { "hmac_secret" } else { "public_key" });
        agent.extend(key);
    }
    if args.local {
        agent["local"] = value(true);
    }
    if let Some(url) = args.notify_url {
        agent["notify_url"] = value(url);
    }
    Ok(format!("Listed {}.", args.id))
}

fn remove(entries: &mut Entries, id: &str) -> Result<String> {
    let position = entries.position(id);
    entries
        .tables
        .remove(position.with_context(|| format!("{id} is not in the configuration file"))?);
    Ok(format!("Removed {id}."))
}

/// Only its hash is kept, so this is the one time that it is shown.
async fn new_token(context: &Context, id: &str) -> Result<()> {
    let token = data_dir::new_token()?;
    let list = |entries: &mut Entries| {
        entries.listed(id)?;
        entries.table(id)?["token_sha256"] = value(Digest::of(&token).to_string());
        Ok(())
    };
    let (path, ()) = file::edit(context, list).await?;
    context.print(&json!({"config": path, "id": id, "token": token}), |text| _ = text.line(&token))
}

fn remove_token(entries: &mut Entries, id: &str) -> Result<String> {
    entries.listed(id)?;
    entries.table(id)?.remove("token_sha256").with_context(|| format!("{id} has no token"))?;
    Ok(format!("Withdrew the token of {id}."))
}
