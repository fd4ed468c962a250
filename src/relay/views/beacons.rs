//! Beacons, their echoes and what is kept aside, as the API shows them.

use beacon_relay_client::api::{
    self, AsideItem, BeaconDetail, BeaconOverview, BeaconPage, BeaconQuery, EchoDetail, Trust,
};
use beacon_relay_protocol::{
    DocumentKind, Signer,
    escalation::{State, Why},
};
use jiff::Timestamp;
use serde_json::Value;

use super::{PAGE_BYTES, find, page_size, position_after};
use crate::{
    Refusal, Relay,
    relay::ledger::{self, Count},
    store::{
        Db, Position, Result,
        deliveries::Delivery,
        records::{Rivalry, Stored},
    },
};

const ECHOES_SHOWN: u32 = 1000;
const ASIDE_SHOWN: u32 = 100;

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

fn fitting(sizes: impl Iterator<Item = usize>) -> usize {
    sizes
        .scan(0, |total, size| Some(std::mem::replace(total, *total + size)))
        .take_while(|it| *it < PAGE_BYTES)
        .count()
}

pub fn overview(db: Db<'_>, row: &Stored, now: Timestamp) -> Result<BeaconOverview> {
    let tally = db.tally(row.seq)?;
    let state = ledger::state_of(row, tally.as_ref(), now);
    let (document, threshold) = match &tally {
        Some(tally) if state == State::Escalated => (
            Count::of_trusted(db, row, Some(tally), now)?.final_form(row, &row.document)?,
            tally.threshold,
        ),
        _ => (row.document.clone(), row.rules.threshold_for(db.pattern_size(row)?)),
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

pub fn detail(db: Db<'_>, row: &Stored, now: Timestamp) -> Result<BeaconDetail> {
    let count = Count::of_trusted(db, row, db.tally(row.seq)?.as_ref(), now)?;
    let echoes = db.echoes(row.beacon_id, ECHOES_SHOWN)?.into_iter().map(|echo| {
        let why = Count::why(Some(&count), &echo);
        Ok(EchoDetail {
            echo: inner(&echo, &echo.document)?,
            counts: why == Why::Counted,
            why,
            signed_with: signed_with(&echo),
            sightings: db.every_sighting(&echo)?,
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
        sightings: db.every_sighting(row)?,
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

pub fn aside_item(db: Db<'_>, row: &Stored) -> Result<AsideItem> {
    let otherwise = match row.kind {
        DocumentKind::Echo if row.listed => Why::BeaconUnknown.to_string(),
        _ if row.listed => "another copy of the same signed fields".into(),
        _ => "its agent is not listed, and counts only because the channel trusts anyone".into(),
    };
    Ok(AsideItem {
        cause: cause(row).unwrap_or(otherwise),
        agent_id: Some(row.agent_id.clone()),
        beacon_id: Some(row.beacon_id),
        sightings: db.every_sighting(row)?,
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
