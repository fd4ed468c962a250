//! Edits `[[agents]]` in the configuration file, and has a running relay reload.

use std::{fs, path::PathBuf};

use anyhow::{Context as _, Result, bail};
use beacon_relay_protocol::{PublicKey, Validity, canonical_agent_id};
use jiff::Timestamp;
use toml_edit::{Array, ArrayOfTables, Datetime, DocumentMut, InlineTable, Item, Table, value};

use crate::{
    Role,
    cli::Context,
    config::{self, Agent, ConfigFile, Listing},
    files,
};

pub const DATES: [&str; 3] = ["valid_from", "valid_until", "revoked_at"];

pub struct Entries {
    pub tables: ArrayOfTables,
    /// What the file said before the edit.
    pub listing: Listing,
    base_dir: PathBuf,
}

impl Entries {
    pub fn position(&self, id: &str) -> Option<usize> {
        let wanted = canonical_agent_id(id);
        self.tables.iter().position(|agent| {
            let id = agent.get("id").and_then(Item::as_str);
            id.is_some_and(|it| canonical_agent_id(it) == wanted)
        })
    }

    pub fn listed(&self, id: &str) -> Result<Agent> {
        let agent = self.listing.agent(id).cloned();
        agent.with_context(|| format!("{id} is not listed; `beacon-relay agents` shows who is"))
    }

    /// The agent's table, which is added if there is none.
    pub fn table(&mut self, id: &str) -> Result<&mut Table> {
        let index = self.position(id).unwrap_or_else(|| {
            self.tables.push(Table::from_iter([("id", id)]));
            self.tables.len() - 1
        });
        self.tables.get_mut(index).context("the agent has just been found or added")
    }

    /// Rewrites those dates of the agent's key at `index` that `new` makes stricter.
    pub fn tighten(&mut self, agent: &Agent, index: usize, new: Validity) -> Result<()> {
        let (old, table) = (agent.keys[index].validity, self.table(&agent.id)?);
        let table = match table.get("keys").is_some_and(|keys| !is_empty_list(keys)) {
            true => key_tables(table)?.get_mut(index).context("the key has just been read")?,
            false => table,
        };
        // The old revocation may be written under another id, which can be removed.
        let revoked_at = old.revoked_at.filter(|_| new.revoked_at.is_none());
        write_dates(table, Validity { revoked_at, ..old }, old.within(new))
    }

    /// Relative where it lies beside the configuration, so that a restore elsewhere finds it.
    pub fn path_to(&self, file: Option<PathBuf>) -> Result<Option<PathBuf>> {
        let Some(file) = file.map(std::path::absolute).transpose()? else { return Ok(None) };
        Ok(Some(file.strip_prefix(&self.base_dir).unwrap_or(&file).to_owned()))
    }

    pub fn add_key(&mut self, id: &str, mut key: Table, validity: Validity) -> Result<()> {
        write_dates(&mut key, Validity::default(), validity)?;
        key_tables(self.table(id)?)?.push(key);
        Ok(())
    }
}

/// The agent's `keys`, into which its only key is moved if it has no such list yet.
fn key_tables(agent: &mut Table) -> Result<&mut ArrayOfTables> {
    let mut only = Table::new();
    for name in ["public_key", "hmac_secret"].into_iter().chain(DATES) {
        if let Some((key, item)) = agent.remove_entry(name) {
            only.insert_formatted(&key, item);
        }
    }
    let mut keys = tables_of(agent.remove("keys")).context("keys is not a list of tables")?;
    if !only.is_empty() {
        keys.push(only);
    }
    agent["keys"] = keys.into();
    agent["keys"].as_array_of_tables_mut().context("the list has just been put there")
}

fn tables_of(list: Option<Item>) -> Option<ArrayOfTables> {
    let list = list.filter(|it| !is_empty_list(it));
    list.map_or(Some(ArrayOfTables::new()), |it| it.into_array_of_tables().ok())
}

fn is_empty_list(item: &Item) -> bool {
    item.as_array().is_some_and(Array::is_empty)
}

pub fn write_dates(key: &mut Table, old: Validity, new: Validity) -> Result<()> {
    let [old, new] = [old, new].map(|it| [it.from, it.until, it.revoked_at]);
    for ((name, old), new) in DATES.into_iter().zip(old).zip(new) {
        if let Some(time) = new.filter(|_| new != old) {
            key[name] = value(time.to_string().parse::<Datetime>()?);
        }
    }
    Ok(())
}

/// A table with a public key, or with the file of a shared secret.
pub fn key_table(public_key: Option<PublicKey>, secret_file: Option<PathBuf>) -> Table {
    let mut table = Table::new();
    if let Some(key) = public_key {
        table["public_key"] = value(key.to_string());
    }
    if let Some(file) = secret_file {
        table["hmac_secret"] = value(InlineTable::from_iter([("file", &*file.to_string_lossy())]));
    }
    table
}

/// Comments and layout are kept, and the file is replaced only if the result can be read. Returns
/// the file's path, and what `change` does.
pub async fn edit<T>(
    context: &Context,
    change: impl FnOnce(&mut Entries) -> Result<T>,
) -> Result<(PathBuf, T)> {
    let path = context.config_file()?.path().to_owned();
    context.data_dir.create()?;
    let editing = fs::File::open(context.data_dir.path())?;
    editing.lock()?;
    let is_new = !path.exists();
    let old = if is_new { config::DEFAULT.into() } else { fs::read_to_string(&path)? };
    let listing_in = |text: &str| ConfigFile::parse(text, &path)?.listing(&context.data_dir);
    let mut document: DocumentMut = old.parse()?;
    let agents = document.entry("agents").or_insert(ArrayOfTables::new().into());
    let Some(tables) = tables_of(Some(std::mem::take(agents))) else {
        bail!("{}: agents: is a list; start each entry with [[agents]]", path.display())
    };
    // `add` and `remove` can mend a listing that cannot be read.
    let (listing, fault) = match listing_in(&old) {
        Ok(listing) => (listing, None),
        Err(fault) => (Listing::default(), Some(fault)),
    };
    let mut entries =
        Entries { tables, listing, base_dir: std::path::absolute(&path)?.with_file_name("") };
    let outcome = change(&mut entries).map_err(|error| fault.unwrap_or(error))?;
    *agents = entries.tables.into();
    let text = document.to_string();
    let kept = listing_in(&text).and_then(|new| keeps_revocations(&entries.listing, &new));
    kept.context("nothing was changed")?;
    if is_new { files::write_private(&path, &text) } else { files::replace(&path, &text) }?;
    if context.is_running() {
        let reloaded = context.client(Role::Operator)?.reload().await;
        reloaded.context("the file is changed, but the running relay did not read it")?;
    }
    Ok((path, outcome))
}

/// Taking one entry away must not revive a key that is still listed, as `agent.key` always is.
fn keeps_revocations(old: &Listing, new: &Listing) -> Result<()> {
    for agent in new.agents.values() {
        let old_keys = old.agent(&agent.id).into_iter().flat_map(|it| &it.keys);
        for (before, after) in old_keys.zip(&agent.keys) {
            let [was, is] =
                [before, after].map(|it| it.validity.revoked_at.unwrap_or(Timestamp::MAX));
            if before.public_key.is_some() && before.public_key == after.public_key && is > was {
                bail!(
                    "a revoked key of {} would count again; revoke it under that id, or replace it",
                    agent.id
                );
            }
        }
    }
    Ok(())
}
