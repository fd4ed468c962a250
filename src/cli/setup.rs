//! `init`, `keygen` and `completions`

use std::{io::Write, path::PathBuf};

use anyhow::{Result, bail};
use beacon_relay_protocol::SecretKey;
use secrecy::ExposeSecret;
use serde_json::json;

use super::{Context, output};
use crate::{config, files::write_private};

pub fn init(context: &Context) -> Result<()> {
    let file = context.config_file()?;
    context.data_dir.create()?;
    let is_new = !file.path().exists();
    if is_new {
        write_private(file.path(), config::DEFAULT)?;
    }
    let (node_key, agent_id) = (
        context.data_dir.node_key()?.public_key(),
        context.data_dir.agent_key()?.public_key().agent_id(),
    );
    let data_dir = context.data_dir.path();
    context.print(&json!({"data_dir": data_dir, "config": file.path(), "node_key": node_key, "agent_id": agent_id}), |text| {
        let state = if is_new { "written" } else { "already there, and left as it is" };
        text.row(["Configuration", &format!("{} ({state})", file.path().display())])
            .row(["Keys and tokens", &data_dir.display().to_string()])
            .row(["Node key", &node_key.to_string()])
            .row(["Local agent", &agent_id])
            .line("Next: edit the configuration, then run `beacon-relay check` and `beacon-relay serve`.");
    })
}

#[derive(clap::Args)]
pub struct KeygenArgs {
    /// Where to write the private key; without it the key goes to stdout
    file: Option<PathBuf>,
}

pub fn keygen(context: &Context, args: KeygenArgs) -> Result<()> {
    let key = SecretKey::generate();
    let (pem, agent_id) = (key.to_pem(), key.public_key().agent_id());
    let mut made = json!({"agent_id": agent_id, "public_key": key.public_key()});
    let next =
        format!("To let it publish through a relay: beacon-relay agents add {agent_id} --local");
    match args.file.filter(|file| file.as_os_str() != "-") {
        Some(file) if file.exists() => {
            bail!("{} exists, and a key is never overwritten", file.display())
        }
        Some(file) => {
            write_private(&file, pem.expose_secret())?;
            made["file"] = json!(file);
            context.print(&made, |text| _ = text.line(&agent_id))?;
        }
        None => {
            made["private_key"] = pem.expose_secret().into();
            context.print(&made, |text| {
                pem.expose_secret().lines().for_each(|line| _ = text.line(line))
            })?;
        }
    }
    output::note(next);
    Ok(())
}

#[derive(clap::Args)]
pub struct CompletionsArgs {
    shell: clap_complete::Shell,
}

pub fn completions(mut command: clap::Command, args: &CompletionsArgs) -> Result<()> {
    // The generator panics on a closed pipe, so it writes to memory.
    let (name, mut script) = (command.get_name().to_owned(), vec![]);
    clap_complete::generate(args.shell, &mut command, name, &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}
