//! The record of who did what. An entry commits with the change that it tells of.

use beacon_relay_client::api::{ActionPage, ActionQuery, Actor};
use uuid::Uuid;

use crate::{
    relay::{Refusal, Relay, ledger::Ledger, views},
    store::{Result, controls::StoredAction},
};

/// What an operator did.
#[derive(Clone, Debug, Default)]
pub struct Deed {
    /// The name of the command that does it.
    pub action: &'static str,
    pub beacon_id: Option<Uuid>,
    pub channel: Option<String>,
    pub detail: Option<String>,
    pub deliveries: u64,
}

impl Deed {
    pub fn new(action: &'static str) -> Self {
        Self { action, ..Self::default() }
    }
}

impl Ledger<'_, '_> {
    pub fn note_action(&mut self, actor: &Actor, deed: Deed) -> Result<StoredAction> {
        let row = StoredAction {
            id: self.tx.last_action_id()? + 1,
            happened_at: self.now,
            via: actor.via,
            actor: actor.name.clone(),
            verb: deed.action.into(),
            beacon_id: deed.beacon_id,
            channel: deed.channel,
            detail: deed.detail,
            deliveries: deed.deliveries,
        };
        row.insert(self.tx)?;
        tracing::info!(
            via = %row.via,
            by = row.actor,
            beacon = row.beacon_id.map(tracing::field::display),
            channel = row.channel,
            "operator action: {}",
            row.verb
        );
        Ok(row)
    }
}

impl Relay {
    /// Records an action that has no transaction of its own to share.
    pub(crate) async fn note_action(&self, actor: &Actor, deed: Deed) -> Result<(), Refusal> {
        let actor = actor.clone();
        Ok(self.write(move |ledger| ledger.note_action(&actor, deed).map(drop)).await?)
    }

    pub async fn actions(&self, query: ActionQuery) -> Result<ActionPage, Refusal> {
        let limit = views::page_size(query.limit, 50)?;
        self.read(move |db, _| {
            let beacon = query.beacon.map(|prefix| views::resolve(db, &prefix)).transpose()?;
            let mut items =
                db.actions_before(query.after.unwrap_or(i64::MAX), beacon, limit + 1)?;
            let has_more = items.len() > limit as usize;
            items.truncate(limit as usize);
            let next = items.last().filter(|_| has_more).map(|last| last.id);
            Ok(ActionPage { items, next })
        })
        .await
    }
}
