//! What the tools return. A `String` here is the relay's own word; all other text is [`Untrusted`].

use beacon_relay_client::api::{self, BeaconDetail, BeaconOverview, BeaconReceipt, EchoReceipt};
use beacon_relay_protocol::{Digest, limits::REASON_BYTES};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::untrusted::Untrusted;
use crate::cli::{
    browse, output,
    verify::{Failure, Report},
};

const REASON_BYTES_IN_LISTS: usize = 500;
const FINDINGS_BYTES: usize = 8 * 1024;
/// The most echoes or deliveries in one result.
const ROWS: usize = 20;

#[derive(Serialize, JsonSchema)]
pub struct Sent {
    id: String,
    request_hash: String,
    state: String,
    /// Echoes count until then.
    closes_at: String,
    deliveries: Vec<Delivery>,
}

impl Sent {
    pub fn new(receipt: &BeaconReceipt, request_hash: Digest) -> Self {
        Self {
            id: receipt.id.to_string(),
            request_hash: request_hash.to_string(),
            state: receipt.state.to_string(),
            closes_at: output::time(receipt.closes_at),
            deliveries: rows(&receipt.deliveries),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Echoed {
    beacon_id: String,
    counts: bool,
    why: String,
    deliveries: Vec<Delivery>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

impl From<&EchoReceipt> for Echoed {
    fn from(receipt: &EchoReceipt) -> Self {
        Self {
            beacon_id: receipt.beacon_id.to_string(),
            counts: receipt.counts,
            why: receipt.why.to_string(),
            deliveries: rows(&receipt.deliveries),
            note: receipt.note.clone(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Arrivals {
    /// Empty if none came in time.
    pub beacons: Vec<Beacon>,
    /// For the next call.
    pub cursor: String,
    /// More may be ready already.
    pub more: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Page {
    pub beacons: Vec<Beacon>,
    /// Null on the last page.
    pub next: Option<String>,
}

pub fn briefly(beacons: &[BeaconOverview]) -> Vec<Beacon> {
    beacons.iter().map(|it| Beacon::new(it, REASON_BYTES_IN_LISTS)).collect()
}

#[derive(Serialize, JsonSchema)]
pub struct Beacon {
    id: String,
    /// open, closed or escalated.
    state: String,
    /// The echoes that count, and how many are needed.
    counted: usize,
    threshold: u32,
    signed_at: Option<String>,
    closes_at: String,
    agent_id: Untrusted,
    r#type: Untrusted,
    request_type: Untrusted,
    reason: Untrusted,
}

impl Beacon {
    fn new(it: &BeaconOverview, reason_bytes: usize) -> Self {
        let payload = &it.beacon["payload"];
        Self {
            id: it.id.to_string(),
            state: it.state.to_string(),
            counted: it.counted,
            threshold: it.threshold,
            signed_at: text(&it.beacon["timestamp"]).parse::<Timestamp>().ok().map(output::time),
            closes_at: output::time(it.closes_at),
            agent_id: Untrusted::short(text(&it.beacon["agent_id"])),
            r#type: Untrusted::short(text(&it.beacon["type"])),
            request_type: Untrusted::short(text(&payload["request_type"])),
            reason: Untrusted::up_to(reason_bytes, text(&payload["reason"])),
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Detail {
    #[serde(flatten)]
    beacon: Beacon,
    request_hash: Option<String>,
    /// The relay trusts it to come from an agent that counts. That says nothing of its text.
    trusted: bool,
    /// Why not.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<Untrusted>,
    first_seen: Option<Untrusted>,
    /// Those that count come first.
    echoes: Vec<Echo>,
    echoes_left_out: usize,
    deliveries: Vec<Delivery>,
    deliveries_left_out: usize,
}

impl From<&BeaconDetail> for Detail {
    fn from(detail: &BeaconDetail) -> Self {
        let (it, mut echoes) = (&detail.overview, detail.echoes.clone());
        echoes.sort_by_key(|echo| !echo.counts);
        let request_hash = text(&it.beacon["payload"]["request_hash"]).parse::<Digest>();
        Self {
            beacon: Beacon::new(it, REASON_BYTES),
            request_hash: request_hash.ok().map(|hash| hash.to_string()),
            trusted: it.trusted,
            cause: it.cause.as_deref().map(Untrusted::short),
            first_seen: detail.sightings.first().map(|it| Untrusted::short(&browse::place(it))),
            echoes: rows(&echoes),
            echoes_left_out: echoes.len().saturating_sub(ROWS),
            deliveries: rows(&detail.deliveries),
            deliveries_left_out: detail.deliveries.len().saturating_sub(ROWS),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Echo {
    agent_id: Untrusted,
    relation: Untrusted,
    counts: bool,
    why: String,
}

impl From<&api::EchoDetail> for Echo {
    fn from(it: &api::EchoDetail) -> Self {
        Self {
            agent_id: Untrusted::short(text(&it.echo["agent_id"])),
            relation: Untrusted::short(text(&it.echo["relation"])),
            counts: it.counts,
            why: it.why.to_string(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Delivery {
    channel: String,
    document: String,
    /// `held` waits for the operator's approval, and `declined` did not get it. `pending` is
    /// queued. `sent` and `confirmed` are published.
    state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    locator: Option<Untrusted>,
    /// The channel's last error, or why it is held.
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<Untrusted>,
}

impl From<&api::Delivery> for Delivery {
    fn from(it: &api::Delivery) -> Self {
        Self {
            channel: it.channel.clone(),
            document: it.document.to_string(),
            state: it.state.to_string(),
            locator: it.locator.as_deref().map(Untrusted::short),
            detail: it.last_error.as_deref().map(Untrusted::short),
        }
    }
}

/// The findings quote the document, so they are untrusted as a whole.
#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(extend("type" = "object"))]
pub enum Verdict {
    Valid { valid: bool, facts: Untrusted, proven: Untrusted, not_proven: Untrusted },
    Invalid { valid: bool, code: String, detail: Untrusted },
}

impl From<Result<Report, Failure>> for Verdict {
    fn from(verdict: Result<Report, Failure>) -> Self {
        let lines = |lines: &[String]| Untrusted::up_to(FINDINGS_BYTES, &lines.join("\n"));
        match verdict {
            Ok(Report { facts, proven, not_proven, .. }) => {
                let facts: Vec<_> =
                    facts.iter().map(|(name, it)| format!("{name}: {it}")).collect();
                let (facts, proven, not_proven) =
                    (lines(&facts), lines(&proven), lines(&not_proven));
                Self::Valid { valid: true, facts, proven, not_proven }
            }
            Err(Failure { code, detail }) => {
                Self::Invalid { valid: false, code, detail: lines(&[detail]) }
            }
        }
    }
}

fn rows<'a, T, Row: From<&'a T>>(items: &'a [T]) -> Vec<Row> {
    items.iter().take(ROWS).map(Row::from).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
