//! A beacon with the times at which things happened to it.

use beacon_relay_client::api::BeaconDetail;
use beacon_relay_protocol::escalation::Rules;
use jiff::Timestamp;

use super::{detail, find};
use crate::{Refusal, Relay, store::deliveries::Delivery};

pub struct History {
    pub detail: BeaconDetail,
    /// Those that it is judged under.
    pub rules: Rules,
    /// As it was received.
    pub document: String,
    pub escalated_at: Option<Timestamp>,
    /// Of the beacon, its summary, its evidence and its notices.
    pub deliveries: Vec<Delivery>,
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
                document: row.document,
            })
        })
        .await
    }
}
