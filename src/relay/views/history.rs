//! A beacon with the times at which things happened to it.

use beacon_relay_client::api::{Action, BeaconDetail};
use beacon_relay_protocol::escalation::Rules;
use jiff::Timestamp;

use super::{beacons::detail, find};
use crate::{Refusal, Relay, store::deliveries::Delivery};

const ACTIONS_SHOWN: u32 = 100;

pub struct History {
    pub detail: BeaconDetail,
    /// Those that it is judged under.
    pub rules: Rules,
    /// As it was received.
    pub document: String,
    pub escalated_at: Option<Timestamp>,
    /// Of the beacon, its summary, its evidence and its notices.
    pub deliveries: Vec<Delivery>,
    /// What operators did to it, newest first.
    pub actions: Vec<Action>,
}

impl Relay {
    /// `id` may be shortened to a unique prefix.
    pub(crate) async fn history(&self, id: String) -> Result<History, Refusal> {
        self.read(move |db, now| {
            let row = find(db, &id)?;
            Ok(History {
                detail: detail(db, &row, now)?,
                rules: row.rules,
                escalated_at: db.tally(row.seq)?.and_then(|tally| tally.escalated_at),
                deliveries: db.deliveries_of(row.seq)?,
                actions: db.actions_before(i64::MAX, Some(row.beacon_id), ACTIONS_SHOWN)?,
                document: row.document,
            })
        })
        .await
    }
}
