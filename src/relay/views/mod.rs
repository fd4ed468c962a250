//! What the store holds, as the API shows it. The modules add what only the dashboard shows.

pub mod agents;
pub mod attention;
pub mod history;
pub mod patterns;
pub mod review;
pub mod search;

use beacon_relay_client::api::{
    self, AsideItem, BeaconDetail, BeaconOverview, BeaconPage, BeaconQuery, EchoDetail, Event,
    FeedPage, Trust,
};
use beacon_relay_protocol::{
    DocumentKind, Signer,
    escalation::{State, Why},
    json,
};
use jiff::Timestamp;
use serde_json::{Value, value::RawValue};
use uuid::Uuid;

use super::{
    Refusal, Relay,
    ledger::{self, Count},
};
use crate::store::{
    Db, Position, Result, StoreError,
    deliveries::Delivery,
    records::{Rivalry, Stored},
};

const ECHOES_SHOWN: u32 = 1000;
const LATE_PASSED_OVER: u32 = 200;
const ASIDE_SHOWN: u32 = 100;
pub const EVENTS_PER_READ: usize = 64;
/// A page ends early once its documents add up to this.
const PAGE_BYTES: usize = 4 * 1024 * 1024;

impl Relay {
    /// `id` may be shortened to a unique prefix.
    pub async fn beacon(&self, id: &str) -> Result<BeaconDetail, Refusal> {
        let id = id.to_owned();
        self.read(move |db, now| Ok(detail(db, &find(db, &id)?, now)?)).await
    }

    /// Does not wait, whatever the query says.
    pub async fn beacons(&self, query: BeaconQuery) -> Result<BeaconPage, Refusal> {
        let limit = page_size(query.limit, 50)?;
        let after = position_after(&query)?;
        self.read(move |db, now| {
            let mut rows = db.beacons(&query, after, limit + 1, now)?;
            let shown = fitting(rows.iter().map(|row| row.document.len())).min(limit as usize);
            let last = rows.get(shown).and(rows[..shown].last());
            let next = last.map(|row| Position::from(row).to_string());
            rows.truncate(shown);
            rows.retain(|row| query.echoable_by.is_none() || now < row.window().closes_at);
            let items = rows.iter().map(|row| overview(db, row, now)).collect::<Result<_>>()?;
            Ok(BeaconPage { items, next, latest: db.head()?.last_event })
        })
        .await
    }

    pub async fn feed(
        &self,
        after: Option<String>,
        limit: Option<u32>,
    ) -> Result<FeedPage, Refusal> {
        let limit = page_size(limit, 500)?;
        self.read(move |db, _| {
            let head = db.head()?;
            let after = after.as_deref().filter(|text| !text.is_empty()).unwrap_or("0");
            let (epoch, position) =
                after.split_once('-').map_or((None, after), |(epoch, rest)| (Some(epoch), rest));
            let position: i64 = position.parse().map_err(|_| bad_cursor())?;
            // A cursor from another store, or from beyond a restored backup, starts again.
            let is_ours = epoch.is_none_or(|epoch| epoch == head.epoch.to_string())
                && position <= head.last_feed;
            let (mut position, mut items, mut bytes) =
                (if is_ours { position } else { 0 }, vec![], 0);
            while items.len() < limit as usize && bytes < PAGE_BYTES && position < head.last_feed {
                let rows = db.feed_after(position, (limit - items.len() as u32).min(32))?;
                position = rows.last().map_or(head.last_feed, |row| row.0);
                for (_, (published_at, document)) in rows {
                    bytes += document.len();
                    let item = RawValue::from_string(json::beside(
                        &document,
                        "published_at",
                        &published_at,
                    ));
                    items.push(item.map_err(|error| StoreError::Damaged(error.to_string()))?);
                }
            }
            Ok(FeedPage { items, next: format!("{}-{position}", head.epoch) })
        })
        .await
    }

    pub async fn events_after(&self, id: i64) -> Result<Vec<Event>, Refusal> {
        self.read(move |db, _| Ok(db.events_after(id, EVENTS_PER_READ as u32)?)).await
    }

    /// The latest records that were kept aside, then the latest documents that could not be read.
    pub async fn aside(&self) -> Result<Vec<AsideItem>, Refusal> {
        self.read(|db, _| {
            let records: Result<Vec<_>> =
                db.latest_aside(ASIDE_SHOWN)?.iter().map(|row| aside_item(db, row)).collect();
            let rejects = db.latest_rejects(ASIDE_SHOWN)?.into_iter().map(|it| {
                let seen = api::Sighting {
                    channel: it.channel,
                    locator: Some(it.address),
                    seen_at: it.seen_at,
                    attested_by: None,
                };
                AsideItem {
                    cause: it.cause,
                    agent_id: None,
                    beacon_id: None,
                    sightings: vec![seen],
                    document: None,
                }
            });
            Ok(records?.into_iter().chain(rejects).collect())
        })
        .await
    }
}

pub(super) fn page_size(asked: Option<u32>, default: u32) -> Result<u32, Refusal> {
    let size = Some(asked.unwrap_or(default)).filter(|size| (1..=1000).contains(size));
    size.ok_or_else(|| Refusal::new(400, "bad_query", "limit must be from 1 to 1000"))
}

fn fitting(sizes: impl Iterator<Item = usize>) -> usize {
    sizes
        .scan(0, |total, size| Some(std::mem::replace(total, *total + size)))
        .take_while(|it| *it < PAGE_BYTES)
        .count()
}

fn position_after(query: &BeaconQuery) -> Result<Option<Position>, Refusal> {
    query.after.as_deref().map(|it| it.parse().map_err(|()| bad_cursor())).transpose()
}

fn bad_cursor() -> Refusal {
    Refusal::new(400, "bad_query", "after must be the `next` of an earlier answer")
}

/// The lowest and the highest id that start with `prefix`.
fn id_range(prefix: &str) -> Option<(Uuid, Uuid)> {
    let digits = prefix.trim().replace('-', "");
    let padded = |filler: &str| {
        Uuid::try_parse(&(digits.clone() + &filler.repeat(32_usize.checked_sub(digits.len())?)))
            .ok()
    };
    padded("0").zip(padded("f")).filter(|_| !digits.is_empty())
}

/// The whole id that `prefix` stands for.
pub fn resolve(db: Db<'_>, prefix: &str) -> Result<Uuid, Refusal> {
    // Two are enough to tell that a prefix is not unique.
    let ids = |(low, high)| if low == high { Ok(vec![low]) } else { db.ids_between(low, high, 2) };
    match id_range(prefix).map(ids).transpose()?.as_deref() {
        Some([id]) => Ok(*id),
        Some([_, _, ..]) => Err(Refusal::new(
            400,
            "ambiguous_id",
            "several beacons have an id that starts so; give more of it",
        )),
        _ => Err(not_found()),
    }
}

pub fn not_found() -> Refusal {
    Refusal::new(404, "not_found", "no beacon has this id")
}

pub fn find(db: Db<'_>, prefix: &str) -> Result<Stored, Refusal> {
    ledger::leader(&db.beacons_with_id(resolve(db, prefix)?)?).cloned().ok_or_else(not_found)
}

pub fn overview(db: Db<'_>, row: &Stored, now: Timestamp) -> Result<BeaconOverview> {
    let tally = db.tally(row.seq)?;
    let state = ledger::state_of(row, tally.as_ref(), now);
    let (document, threshold) = match &tally {
        Some(tally) if state == State::Escalated => (
            Count::of_trusted(db, row, Some(tally), now)?.final_form(row, &row.document)?,
            tally.threshold,
        ),
        _ => {
            // Beacons that were seen late, as imported ones are, join no pattern, so a search among
            // them never ends early. It is bounded where nothing hangs on the threshold any more.
            let pattern = if state == State::Closed && tally.is_none() {
                let reach = row.rules.pattern_count + LATE_PASSED_OVER;
                db.pattern_since(row, db.start_of_latest(row, reach)?)?
            } else {
                db.pattern_of(row)?
            };
            (row.document.clone(), row.rules.threshold_for(pattern.len() as u32 + 1))
        }
    };
    Ok(BeaconOverview {
        id: row.beacon_id,
        digest: row.digest,
        beacon: inner(row, &document)?,
        state,
        origin: row.handed_in_at.is_some(),
        trusted: row.trusted,
        disputed: row.rivalry == Some(Rivalry::Disputed),
        cause: cause(row),
        signed_with: signed_with(row),
        counted: tally.map_or(0, |tally| tally.counted as usize),
        threshold,
        closes_at: row.window().closes_at,
        decides_at: row.decides_at,
    })
}

fn detail(db: Db<'_>, row: &Stored, now: Timestamp) -> Result<BeaconDetail> {
    let count = Count::of_trusted(db, row, db.tally(row.seq)?.as_ref(), now)?;
    let echoes = db.echoes(row.beacon_id, ECHOES_SHOWN)?.into_iter().map(|echo| {
        let why = Count::why(Some(&count), &echo);
        Ok(EchoDetail {
            echo: inner(&echo, &echo.document)?,
            counts: why == Why::Counted,
            why,
            signed_with: signed_with(&echo),
            sightings: sightings(db, &echo)?,
            deliveries: split_notices(db.deliveries_of(echo.seq)?).1,
        })
    });
    let copies = db
        .copies(row.kind, row.signed_at, row.digest)?
        .into_iter()
        .filter(|it| it.beacon_id != row.beacon_id);
    let rivals =
        db.beacons_with_id(row.beacon_id)?.into_iter().filter(|it| it.seq != row.seq).chain(copies);
    let (notices, deliveries) = split_notices(db.deliveries_of(row.seq)?);
    Ok(BeaconDetail {
        overview: overview(db, row, now)?,
        sightings: sightings(db, row)?,
        echoes: echoes.collect::<Result<_>>()?,
        deliveries,
        notices,
        conflicts: rivals.map(|rival| aside_item(db, &rival)).collect::<Result<_>>()?,
    })
}

fn split_notices(mut deliveries: Vec<Delivery>) -> (Vec<api::Delivery>, Vec<api::Delivery>) {
    deliveries.sort_by_key(|delivery| delivery.kind != DocumentKind::Beacon);
    deliveries.iter().map(api::Delivery::from).partition(|it| it.document == DocumentKind::Notice)
}

/// Earliest first.
pub fn sightings(db: Db<'_>, row: &Stored) -> Result<Vec<api::Sighting>> {
    let own = |channel: &str, locator, seen_at| api::Sighting {
        channel: channel.into(),
        locator,
        seen_at,
        attested_by: None,
    };
    let mut all: Vec<_> =
        row.handed_in_at.map(|time| own("hand-in", None, time)).into_iter().collect();
    all.extend(
        db.sightings(row.seq)?
            .into_iter()
            .filter_map(|it| Some(own(&it.channel, Some(it.address), it.seen_at?))),
    );
    if all.is_empty() && row.live_since.is_none() {
        all.extend(row.seen_at.map(|time| own("import", None, time)));
    }
    let attested = db.attestations(row.copy_key)?.into_iter();
    all.extend(attested.map(|it| api::Sighting {
        attested_by: Some(it.node_key),
        ..own(&it.channel, it.locator, it.seen_at)
    }));
    all.sort_by_key(|sighting| sighting.seen_at);
    Ok(all)
}

fn aside_item(db: Db<'_>, row: &Stored) -> Result<AsideItem> {
    let otherwise = match row.kind {
        DocumentKind::Echo if row.listed => Why::BeaconUnknown.to_string(),
        _ if row.listed => "another copy of the same signed fields".into(),
        _ => "its agent is not listed, and counts only because the channel trusts anyone".into(),
    };
    Ok(AsideItem {
        cause: cause(row).unwrap_or(otherwise),
        agent_id: Some(row.agent_id.clone()),
        beacon_id: Some(row.beacon_id),
        sightings: sightings(db, row)?,
        document: Some(serde_json::from_str(&row.document).map_err(|error| row.damaged(error))?),
    })
}

fn cause(row: &Stored) -> Option<String> {
    row.flaw.clone().or(match row.rivalry {
        Some(Rivalry::Conflict) => Some("it conflicts with a beacon that was handed in".into()),
        Some(Rivalry::Outranked) => Some("a more trusted or an earlier copy has its id".into()),
        Some(Rivalry::Disputed) => Some(Why::BeaconDisputed.to_string()),
        None if row.trusted => None,
        None if row.exposure == Trust::Observe => Some(Why::Observed.to_string()),
        None => Some(Why::Unlisted.to_string()),
    })
}

fn signed_with(row: &Stored) -> Option<String> {
    row.signer.map(|signer| if signer == Signer::Hmac { "hmac" } else { "ed25519" }.to_owned())
}

/// The object inside the wrapper of `document`, which is a form of `row`.
pub fn inner(row: &Stored, document: &str) -> Result<Value> {
    let mut wrapped: Value = serde_json::from_str(document).map_err(|error| row.damaged(error))?;
    wrapped
        .get_mut(row.kind.to_string())
        .map(Value::take)
        .ok_or_else(|| row.damaged("it has no wrapper"))
}
