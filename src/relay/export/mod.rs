//! Streams the store out: JSON Lines that `import` reads back, or CSV for studying patterns.

mod selection;

use std::io::Write;

use beacon_relay_client::api::{self, Trust};
use beacon_relay_protocol::{
    Document, DocumentKind, Summary,
    escalation::{Rules, State},
    json,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use self::selection::Filter;
use self::selection::Selection;
pub use super::rendezvous::archive::export as inbox;
use super::{ledger, views};
use crate::store::{Db, Reader, Result, records::Stored};

/// The member beside the wrapper that holds a [`History`].
pub const HISTORY_MEMBER: &str = "relay";

/// What a relay knows of a record beyond its document. On import it is the operator's word.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct History {
    pub verified: bool,
    pub permanent: bool,
    /// That of the most trusting channel it was seen on.
    pub trust: Trust,
    pub recorded_at: Timestamp,
    pub seen_at: Option<Timestamp>,
    pub handed_in_at: Option<Timestamp>,
    pub listed_at: Option<Timestamp>,
    #[serde(deserialize_with = "Rules::without_flaw")]
    pub rules: Rules,
    pub state: Option<State>,
    /// A [`Summary`]. It waits as text, because parsed it can take many times the room.
    pub escalation: Option<Box<RawValue>>,
    pub sightings: Vec<ExportedSighting>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExportedSighting {
    #[serde(flatten)]
    pub sighting: api::Sighting,
    pub public: bool,
}

/// All beacons come before any echo, so that an import never counts with half the facts.
pub fn json_lines(
    store: &Reader,
    filter: &Filter,
    now: Timestamp,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let selection = Selection::new(store, filter, now)?;
    for kind in [DocumentKind::Beacon, DocumentKind::Echo] {
        let line = |db: Db<'_>, row: &Stored| {
            Ok(json::beside(&row.document, HISTORY_MEMBER, &history(db, row, now)?))
        };
        selection.each(kind, line, |line| Ok(writeln!(out, "{line}")?))?;
    }
    Ok(())
}

/// One row a beacon.
pub fn csv(
    store: &Reader,
    filter: &Filter,
    now: Timestamp,
    out: &mut impl Write,
) -> anyhow::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record([
        "id",
        "signed_at",
        "agent_id",
        "type",
        "request_type",
        "state",
        "counted",
        "threshold",
        "trusted",
        "origin",
        "first_seen_at",
        "first_seen_on",
        "digest",
        "reason",
    ])?;
    let row = |db: Db<'_>, row: &Stored| {
        let (beacon, shown) = (row.beacon()?, views::overview(db, row, now)?);
        let first = db.every_sighting(row)?.into_iter().next();
        Ok([
            row.beacon_id.to_string(),
            row.signed_at.to_string(),
            inert_cell(beacon.agent_id()),
            beacon.beacon_type().to_string(),
            inert_cell(beacon.request_type()),
            shown.state.to_string(),
            shown.counted.to_string(),
            shown.threshold.to_string(),
            shown.trusted.to_string(),
            shown.origin.to_string(),
            first.as_ref().map(|it| it.seen_at.to_string()).unwrap_or_default(),
            first.map(|it| inert_cell(&it.channel)).unwrap_or_default(),
            row.digest.to_string(),
            inert_cell(beacon.reason()),
        ])
    };
    let write = |cells| {
        writer.write_record(cells).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            other => anyhow::anyhow!("{other:?}"),
        })
    };
    Selection::new(store, filter, now)?.each(DocumentKind::Beacon, row, write)?;
    Ok(writer.flush()?)
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn inert_cell(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

fn history(db: Db<'_>, row: &Stored, now: Timestamp) -> Result<History> {
    let tally = db.tally(row.seq)?;
    let summary = tally.as_ref().and_then(|tally| tally.summary.as_deref());
    let escalation =
        summary.map(|text| Summary::open(&Document::parse(text.as_bytes())?)).transpose();
    let posts = db.sightings(row.seq)?;
    let sightings = db
        .every_sighting(row)?
        .into_iter()
        .filter(|it| it.locator.is_some() || it.attested_by.is_some());
    let exported = |sighting: api::Sighting| {
        let public = posts
            .iter()
            .any(|post| post.public && Some(&post.address) == sighting.locator.as_ref());
        ExportedSighting { sighting, public }
    };
    Ok(History {
        verified: row.signer.is_some(),
        permanent: row.log_index.is_some(),
        trust: row.exposure,
        recorded_at: row.recorded_at,
        seen_at: row.seen_at,
        handed_in_at: row.handed_in_at,
        listed_at: row.listed_at,
        rules: row.rules,
        state: (row.kind == DocumentKind::Beacon)
            .then(|| ledger::state_of(row, tally.as_ref(), now)),
        escalation: escalation
            .map_err(|cause| row.damaged(cause))?
            .map(|(summary, _)| json::to_raw(&summary)),
        sightings: sightings.map(exported).collect(),
    })
}
