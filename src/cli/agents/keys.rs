//! `agents rotate` and `agents revoke`

use std::path::PathBuf;

use anyhow::{Result, bail};
use beacon_relay_channel::options::Period;
use beacon_relay_protocol::{PublicKey, Validity, canonical_agent_id, time::plus};
use clap::ArgGroup;
use jiff::Timestamp;

use super::file::{Entries, key_table};
use crate::{cli::output, config::KeyDate};

#[derive(clap::Args)]
#[command(group(ArgGroup::new("new").args(["public_key", "hmac_secret_file"]).required(true)))]
pub struct RotateArgs {
    /// The name under which the agent is listed
    id: String,
    /// Its new key, in hex or base64
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    public_key: Option<PublicKey>,
    /// Or the file that holds its new shared secret
    #[arg(long, value_name = "FILE")]
    hmac_secret_file: Option<PathBuf>,
    /// How long its present keys may still sign
    #[arg(long, value_name = "TIME", default_value = "24h")]
    overlap: Period,
}

#[derive(clap::Args)]
pub struct RevokeArgs {
    /// As `agents` shows it
    id: String,
    /// Only this key [default: all of the agent's]
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    public_key: Option<PublicKey>,
    /// When it may have been stolen, as 2027-01-31 or 2027-01-31T12:00:00Z [default: now]
    #[arg(long, value_name = "DATE")]
    at: Option<KeyDate>,
}

pub fn rotate(entries: &mut Entries, args: RotateArgs) -> Result<String> {
    let agent = entries.listed(&args.id)?;
    if agent
        .keys
        .iter()
        .any(|key| key.public_key.is_some_and(|it| it.agent_id() == canonical_agent_id(&agent.id)))
    {
        bail!(
            "this id is its key, so another key is another agent; `agents add` lists that one, and an agent that is listed by a name can change keys"
        );
    }
    if args.public_key.is_some() && agent.keys.iter().any(|it| it.public_key == args.public_key) {
        bail!("{} already has this key", agent.id);
    }
    let now = Timestamp::now();
    let until = plus(now, args.overlap.0);
    for (index, key) in agent.keys.iter().enumerate() {
        if key.state(now) == "valid" {
            entries.tighten(&agent, index, Validity { until: Some(until), ..key.validity })?;
        }
    }
    let key = key_table(args.public_key, entries.path_to(args.hmac_secret_file)?);
    entries.add_key(&agent.id, key, Validity::default())?;
    Ok(format!("{} has a new key. No older one signs after {}.", agent.id, output::time(until)))
}

pub fn revoke(entries: &mut Entries, args: RevokeArgs) -> Result<String> {
    let agent = entries.listed(&args.id)?;
    let at = args.at.map_or_else(Timestamp::now, KeyDate::start);
    let chosen: Vec<usize> = (0..agent.keys.len())
        .filter(|it| args.public_key.is_none() || agent.keys[*it].public_key == args.public_key)
        .collect();
    if chosen.is_empty() {
        bail!("{} does not have this key; `beacon-relay agents` shows its keys", agent.id);
    }
    for index in &chosen {
        entries.tighten(
            &agent,
            *index,
            Validity { revoked_at: Some(at), ..Validity::default() },
        )?;
    }
    let (count, all, at) = (chosen.len(), agent.keys.len(), output::time(at));
    Ok(format!(
        "Revoked {count} of the {all} keys of {}. Nothing of theirs that is first seen after {at} counts.",
        agent.id
    ))
}
