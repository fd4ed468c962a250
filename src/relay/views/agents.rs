//! Who is listed, and whose records are kept aside.

use beacon_relay_client::api::AsideItem;
use jiff::Timestamp;

use super::beacons::aside_item;
use crate::{
    Refusal, Relay,
    config::Agent,
    store::{Result, sightings::Reject},
};

const LISTED_SHOWN: usize = 200;
pub const ASIDE_SHOWN: u32 = 50;
const UNREADABLE_SHOWN: u32 = 20;

pub struct Agents {
    /// Each with the time of its latest beacon.
    pub listed: Vec<(Agent, Option<Timestamp>)>,
    /// The last of them, if more are listed.
    pub more_after: Option<String>,
    pub aside: Vec<AsideAgent>,
    pub unreadable: Vec<Reject>,
}

pub struct AsideAgent {
    pub id: String,
    pub is_listed: bool,
    pub records: u64,
    pub latest: AsideItem,
    pub latest_at: Timestamp,
    /// Whether the beacon of the latest record is here.
    pub has_beacon: bool,
}

impl Relay {
    /// The listed agents are those whose ids sort after `after`.
    pub(crate) async fn agents(&self, after: String) -> Result<Agents, Refusal> {
        let listing = self.listing();
        self.read(move |db, _| {
            let page = || listing.agents.iter().filter(|(id, _)| **id > after);
            let listed = page()
                .take(LISTED_SHOWN)
                .map(|(id, agent)| Ok((agent.clone(), db.last_beacon_of(id)?)));
            let last = page().nth(LISTED_SHOWN).and(page().nth(LISTED_SHOWN - 1));
            let aside = db.aside_by_agent(ASIDE_SHOWN)?.into_iter().map(|(seq, records)| {
                let row = db.record(seq)?;
                Ok(AsideAgent {
                    is_listed: listing.agents.contains_key(&row.agent_id),
                    records,
                    latest: aside_item(db, &row)?,
                    latest_at: row.recorded_at,
                    has_beacon: !db.beacons_with_id(row.beacon_id)?.is_empty(),
                    id: row.agent_id,
                })
            });
            Ok(Agents {
                listed: listed.collect::<Result<_>>()?,
                more_after: last.map(|(id, _)| id.clone()),
                aside: aside.collect::<Result<_>>()?,
                unreadable: db.latest_rejects(UNREADABLE_SHOWN)?,
            })
        })
        .await
    }
}
