//! What is paused, and the record of the operator's actions.

use std::collections::BTreeMap;

use beacon_relay_client::api::{Action, Actor, Via};
use jiff::Timestamp;
use uuid::Uuid;

use super::{Db, Result, Tx, sql::table};

table! {
    StoredAction in "actions"
    key { id: i64, }
    fixed {
        happened_at: Timestamp,
        via: Via,
        actor: Option<String>,
        verb: String,
        beacon_id: Option<Uuid>,
        channel: Option<String>,
        detail: Option<String>,
    }
    changing { deliveries: u64, }
}

impl From<StoredAction> for Action {
    fn from(row: StoredAction) -> Self {
        Self {
            id: row.id,
            at: row.happened_at,
            actor: Actor { via: row.via, name: row.actor },
            action: row.verb,
            beacon_id: row.beacon_id,
            channel: row.channel,
            detail: row.detail,
            deliveries: row.deliveries,
        }
    }
}

impl Db<'_> {
    pub fn pauses(self) -> Result<BTreeMap<String, bool>> {
        Ok(self.all("SELECT channel, paused FROM pauses", &[])?.into_iter().collect())
    }

    pub fn last_action_id(self) -> Result<i64> {
        self.one("SELECT COALESCE(MAX(id), 0) FROM actions", &[])
    }

    /// Newest first.
    pub fn actions_before(self, id: i64, beacon: Option<Uuid>, limit: u32) -> Result<Vec<Action>> {
        let select = |filter: &str| {
            StoredAction::select(&format!("WHERE {filter} id < ? ORDER BY id DESC LIMIT ?"))
        };
        let rows: Vec<StoredAction> = match beacon {
            Some(beacon) => self.all(&select("beacon_id = ? AND"), &[&beacon, &id, &limit])?,
            None => self.all(&select(""), &[&id, &limit])?,
        };
        Ok(rows.into_iter().map(Action::from).collect())
    }
}

impl Tx<'_> {
    pub fn replace_pauses(&self, pauses: &BTreeMap<String, bool>) -> Result<()> {
        self.execute("DELETE FROM pauses", &[])?;
        pauses.iter().try_for_each(|(channel, paused)| {
            self.execute("INSERT INTO pauses VALUES (?, ?)", &[channel, paused])
        })
    }
}
