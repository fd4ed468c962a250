//! Finding beacons by their text. No index helps, so one search reads a bounded stretch.

use beacon_relay_client::api::{BeaconOverview, BeaconQuery};
use beacon_relay_protocol::canonical_agent_id;
use jiff::Timestamp;

use super::{find, ids::id_range, inner, overview, position_after};
use crate::{
    Refusal, Relay,
    store::{Db, Position, Result, records::Stored},
};

const FOUND_AT_MOST: usize = 50;
const STRETCH: usize = 5000;
const STRETCH_BYTES: usize = 16 * 1024 * 1024;
const BATCH: u32 = 250;
const IDS_AT_MOST: u32 = 10;
const SHORTEST_PREFIX: usize = 4;

#[derive(Default)]
pub struct Found {
    pub items: Vec<BeaconOverview>,
    /// How many beacons were read.
    pub read: usize,
    /// Where the reading stopped, unless it reached the oldest beacon.
    pub stopped_at: Option<Position>,
    /// The text is the whole id of an agent that has beacons, which an index can list.
    pub names_agent: bool,
    /// The same for a request type.
    pub names_request_type: bool,
}

impl Relay {
    /// Beacons whose id starts with `text`, however old. Then, newest first, those within `filters`
    /// that have each of its words in their reason, agent or request type.
    pub(crate) async fn search(
        &self,
        text: String,
        filters: BeaconQuery,
    ) -> Result<Found, Refusal> {
        let after = position_after(&filters)?;
        self.read(move |db, now| {
            let has_beacons = |query| db.beacons(&query, None, 1, now).map(|it| !it.is_empty());
            let agent = Some(canonical_agent_id(&text).into_owned());
            let request_type = Some(text.clone());
            let mut found = Found {
                names_agent: has_beacons(BeaconQuery { agent, ..Default::default() })?,
                names_request_type: has_beacons(BeaconQuery {
                    request_type,
                    ..Default::default()
                })?,
                stopped_at: after,
                ..Found::default()
            };
            let is_prefix = after.is_none() && text.len() >= SHORTEST_PREFIX;
            if let Some((low, high)) = id_range(&text).filter(|_| is_prefix) {
                for id in db.ids_between(low, high, IDS_AT_MOST)? {
                    found.items.push(overview(db, &find(db, &id.to_string())?, now)?);
                }
            }
            found.read_on(db, &text.to_lowercase(), &filters, now)?;
            Ok(found)
        })
        .await
    }
}

impl Found {
    fn read_on(
        &mut self,
        db: Db<'_>,
        words: &str,
        filters: &BeaconQuery,
        now: Timestamp,
    ) -> Result<()> {
        let mut bytes = 0;
        loop {
            let rows = db.beacons(filters, self.stopped_at, BATCH, now)?;
            for row in &rows {
                if self.items.len() >= FOUND_AT_MOST
                    || self.read >= STRETCH
                    || bytes >= STRETCH_BYTES
                {
                    return Ok(());
                }
                self.read += 1;
                bytes += row.document.len();
                self.stopped_at = Some(row.into());
                if has_all(row, words)? && self.items.iter().all(|it| it.id != row.beacon_id) {
                    self.items.push(overview(db, row, now)?);
                }
            }
            if rows.len() < BATCH as usize {
                self.stopped_at = None;
                return Ok(());
            }
        }
    }
}

fn has_all(row: &Stored, words: &str) -> Result<bool> {
    let are_in = |text: &str| {
        let text = text.to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
    };
    // Without escapes a document spells its fields out, so most are ruled out unparsed.
    if !row.document.contains('\\') && !are_in(&row.document) {
        return Ok(false);
    }
    let beacon = inner(row, &row.document)?;
    let payload = &beacon["payload"];
    let fields = [&payload["reason"], &payload["request_type"], &beacon["agent_id"]];
    Ok(are_in(&fields.map(|field| field.as_str().unwrap_or_default()).join(" ")))
}
