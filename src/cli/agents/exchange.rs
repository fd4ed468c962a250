//! `agents export` and `agents import`

use std::path::Path;

use anyhow::{Context as _, Result, bail, ensure};
use beacon_relay_protocol::{PublicKey, Validity, json, limits};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::file::{Entries, key_table, write_dates};
use crate::{
    cli::context::read_input,
    config::{Agent, Listing},
};

#[derive(Serialize, Deserialize)]
pub struct Export {
    agents: Vec<Exported>,
}

/// One with dates or several keys has `keys`, and any other its key or only its id.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Exported {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    public_key: Option<PublicKey>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    keys: Vec<ExportedKey>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ExportedKey {
    public_key: PublicKey,
    #[serde(skip_serializing_if = "Option::is_none")]
    valid_from: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    valid_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revoked_at: Option<Timestamp>,
}

impl Export {
    /// Without the shared secrets, and the agents that have nothing else.
    pub fn of(listing: &Listing) -> Self {
        Self { agents: listing.agents.values().filter_map(Exported::of).collect() }
    }

    pub fn read(file: &Path) -> Result<Self> {
        let bytes = read_input(file, 16 * limits::DOCUMENT_BYTES)?;
        serde_json::from_slice(json::skip_byte_order_mark(&bytes))
            .with_context(|| format!("{} is not what `agents export` writes", file.display()))
    }
}

impl Exported {
    fn of(agent: &Agent) -> Option<Self> {
        let id = agent.id.clone();
        let keys: Vec<_> =
            agent.keys.iter().filter_map(|key| Some((key.public_key?, key.validity))).collect();
        let dated = |(public_key, it): &(PublicKey, Validity)| ExportedKey {
            public_key: *public_key,
            valid_from: it.from,
            valid_until: it.until,
            revoked_at: it.revoked_at,
        };
        match keys[..] {
            [] => None,
            [(key, validity)] if validity == Validity::default() => {
                Some(Self { public_key: (key.agent_id() != id).then_some(key), id, keys: vec![] })
            }
            _ => Some(Self { id, public_key: None, keys: keys.iter().map(dated).collect() }),
        }
    }

    fn keys(&self) -> Result<Vec<(PublicKey, Validity)>> {
        let dated = self.keys.iter().map(|it| {
            let (from, until) = (it.valid_from, it.valid_until);
            (it.public_key, Validity { from, until, revoked_at: it.revoked_at })
        });
        let in_id = self.id.parse().ok().filter(|_| self.id.starts_with("ed25519:"));
        let plain = self.public_key.or(in_id.filter(|_| self.keys.is_empty()));
        let keys: Vec<_> =
            plain.map(|it| (it, Validity::default())).into_iter().chain(dated).collect();
        if keys.is_empty() {
            bail!("{} has no public_key, so nothing was imported", self.id);
        }
        Ok(keys)
    }
}

/// An ally's file adds agents. It changes a listed one only with `update`, and then it can add keys
/// and shorten their validity, but never take back a revocation or touch a local agent.
pub fn import(entries: &mut Entries, export: Export, update: bool) -> Result<String> {
    let (mut new, mut updated) = (0, vec![]);
    for offered in &export.agents {
        let (id, keys) = (&offered.id, offered.keys()?);
        match entries.listing.agent(id).cloned() {
            None if entries.position(id).is_some() => bail!("{id} is in the export twice"),
            None => {
                add(entries, id, &keys)?;
                new += 1;
            }
            Some(listed) if !is_news(&listed, &keys) => {}
            Some(listed) if listed.local => {
                bail!(
                    "{id} is a local agent, whose keys no import changes, so nothing was imported"
                )
            }
            Some(listed) if update => {
                merge(entries, &listed, &keys)?;
                updated.push(id.as_str());
            }
            Some(_) => bail!(
                "{id} is already listed with another key or other dates, so nothing was imported; --update takes over the ally's"
            ),
        }
        check_shared_revocations(&entries.listing, id, &keys, update)?;
    }
    let known = export.agents.len() - new - updated.len();
    let updated = match updated.is_empty() {
        true => String::new(),
        false => format!(" Updated the keys of {}.", updated.join(", ")),
    };
    Ok(format!("Imported the agents: {new} new, {known} already listed.{updated}"))
}

/// A revocation holds under every id that has the key, so it may change an agent of another name.
fn check_shared_revocations(
    listing: &Listing,
    id: &str,
    keys: &[(PublicKey, Validity)],
    update: bool,
) -> Result<()> {
    for (key, offered) in keys.iter().filter(|(_, it)| it.revoked_at.is_some()) {
        let revocation =
            [(*key, Validity { revoked_at: offered.revoked_at, ..Validity::default() })];
        let is_changed =
            |agent: &&Agent| index_of(*key, agent).is_some() && is_news(agent, &revocation);
        for Agent { id: other, local, .. } in listing.agents.values().filter(is_changed) {
            let fault = format!("{id} revokes a key of {other}, so nothing was imported");
            ensure!(!local, "{fault}; no import changes a local agent");
            ensure!(update, "{fault}; --update takes the revocation over");
        }
    }
    Ok(())
}

fn add(entries: &mut Entries, id: &str, keys: &[(PublicKey, Validity)]) -> Result<()> {
    if let [(key, validity)] = keys {
        let table = entries.table(id)?;
        table.extend(key_table((key.agent_id() != id).then_some(*key), None));
        return write_dates(table, Validity::default(), *validity);
    }
    keys.iter()
        .try_for_each(|(key, dates)| entries.add_key(id, key_table(Some(*key), None), *dates))
}

fn index_of(key: PublicKey, agent: &Agent) -> Option<usize> {
    agent.keys.iter().position(|it| it.public_key == Some(key))
}

fn is_news(listed: &Agent, keys: &[(PublicKey, Validity)]) -> bool {
    keys.iter().any(|(key, offered)| {
        let known = index_of(*key, listed).map(|index| listed.keys[index].validity);
        known.is_none_or(|known| known.within(*offered) != known)
    })
}

fn merge(entries: &mut Entries, listed: &Agent, keys: &[(PublicKey, Validity)]) -> Result<()> {
    keys.iter().try_for_each(|(key, validity)| match index_of(*key, listed) {
        Some(index) => entries.tighten(listed, index, *validity),
        None => entries.add_key(&listed.id, key_table(Some(*key), None), *validity),
    })
}
