//! Records that come by request: checked on the caller's core, then recorded.

use beacon_relay_channel::Locator;
use beacon_relay_client::api::{self, BeaconReceipt, EchoReceipt};
use beacon_relay_protocol::{
    Code, Digest, DocumentKind, HandIn, Invalid, canonical_agent_id, escalation::Why, json,
    parse_id,
};
use bytes::Bytes;
use serde::Serialize;

use super::{
    Refusal, Relay,
    checked::Checked,
    ledger::{self, Arrival, Count, Heard, Ledger, Outcome, Recorded},
};
use crate::{config::Listing, store};

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Receipt {
    Beacon(BeaconReceipt),
    Echo(EchoReceipt),
}

impl Receipt {
    pub(crate) fn status(&self) -> u16 {
        let (Self::Beacon(BeaconReceipt { duplicate, .. })
        | Self::Echo(EchoReceipt { duplicate, .. })) = self;
        if *duplicate { 200 } else { 201 }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// Holds the agent token, and so may hand in local agents' records.
    Agent,
    /// Holds one agent's own token, of which this is the hash.
    OneAgent(Digest),
    Public,
}

/// What the route that a document came by says of it.
#[derive(Clone, Copy)]
pub enum Expected<'a> {
    Any,
    Beacon,
    EchoOf(&'a str),
}

impl Relay {
    /// Hands in a local agent's signed beacon or echo. Once this returns, the record and its
    /// deliveries are on disk.
    pub async fn hand_in(&self, document: &[u8]) -> Result<Receipt, Refusal> {
        self.current().accept(document, Expected::Any, Caller::Agent).await
    }

    pub(crate) async fn accept(
        &self,
        document: &[u8],
        expected: Expected<'_>,
        caller: Caller,
    ) -> Result<Receipt, Refusal> {
        let answer = async {
            let (checked, arrival) = self.admit(document, expected, caller, &self.listing())?;
            self.write(move |ledger| record(ledger, checked, &arrival)).await?
        };
        let answer = answer.await;
        self.counters.count_intake(&answer);
        answer
    }

    /// Answers in JSON Lines, with a `LineResult` for each line that is not blank.
    pub(crate) async fn hand_in_lines(
        &self,
        body: Bytes,
        caller: Caller,
    ) -> Result<String, Refusal> {
        let (relay, mut results) = (self.clone(), String::new());
        // A long request may outlast a revocation.
        let admit = move |line: &[u8]| relay.admit(line, Expected::Any, caller, &relay.listing());
        let record_admitted = |ledger: &mut Ledger<'_, '_>, admitted| match admitted {
            Ok((checked, arrival)) => record(ledger, checked, &arrival),
            Err(refusal) => Ok(Err(refusal)),
        };
        let report = |line, answer| {
            self.counters.count_intake(&answer);
            results.extend([line_result(line, &answer).as_str(), "\n"]);
        };
        self.record_lines(body, admit, record_admitted, report).await?;
        Ok(results)
    }

    fn admit(
        &self,
        document: &[u8],
        expected: Expected<'_>,
        caller: Caller,
        listing: &Listing,
    ) -> Result<(Checked, Arrival), Refusal> {
        let now = self.clock().now();
        let context = if let Expected::EchoOf(id) = expected { Some(id) } else { None };
        let hand_in = HandIn::parse(document, context)?;
        let (record, agent_id) = (&hand_in.record, hand_in.record.agent_id());
        let misplaced = match (expected, record.kind()) {
            (Expected::Beacon, DocumentKind::Echo) => {
                Some("this is an echo; POST it to /v1/beacons/{id}/echoes")
            }
            (Expected::EchoOf(_), DocumentKind::Beacon) => {
                Some("this is a beacon; POST it to /v1/beacons")
            }
            (Expected::EchoOf(id), _) if parse_id(id) != Some(record.beacon_id()) => {
                Some("beacon_id is not the id in the route")
            }
            _ => None,
        };
        if let Some(detail) = misplaced {
            return Err(Invalid::new(Code::BadField, detail).into());
        }
        if matches!(caller, Caller::OneAgent(token) if !listing.has_token(agent_id, token)) {
            return Err(Refusal::new(
                403,
                "forbidden",
                "this token hands in only its own agent's records",
            ));
        }
        if caller != Caller::Public && listing.is_local(agent_id) {
            let checked = Checked::whole(hand_in, &listing.keyring, now).seen_at(now).verified()?;
            let limit = self.settings.config.limits.per_agent_per_minute;
            self.settings.rate_limit.take(
                &canonical_agent_id(checked.record.agent_id()).into_owned(),
                format_args!("this agent is over limits.per_agent_per_minute, which is {limit}"),
            )?;
            return Ok((checked, Arrival::HandIn));
        }
        let checked =
            Checked::stripped(hand_in.record, &listing.keyring, now)?.seen_at(now).verified()?;
        if checked.record.kind() == DocumentKind::Beacon {
            return Err(not_local(checked.record.agent_id()));
        }
        let (channel, locator) =
            (self.settings().channels[0].clone(), Locator::private("/v1/beacons"));
        Ok((
            checked,
            Arrival::Heard(Heard {
                channel,
                locator,
                stamped_at: None,
                heard_at: now,
                mirror: None,
            }),
        ))
    }
}

fn not_local(agent_id: &str) -> Refusal {
    let quoted = agent_id.replace('\'', r"'\''");
    let detail = format!(
        "this agent may not publish here; the operator allows it with `beacon-relay agents add '{quoted}' --local`"
    );
    Refusal::new(403, "not_local", detail)
}

fn record(
    ledger: &mut Ledger<'_, '_>,
    checked: Checked,
    arrival: &Arrival,
) -> store::Result<Result<Receipt, Refusal>> {
    let Recorded { stored, outcome, mut deliveries, .. } = ledger.record(checked, arrival)?;
    if outcome == Outcome::Conflict {
        let detail = "an earlier hand-in has this id or these signed fields, and differs in id, digest, type or request type";
        return Ok(Err(Refusal::new(409, "conflict", detail)));
    }
    ledger.conclude()?;
    let (db, now, duplicate) = (**ledger.tx, ledger.now, outcome == Outcome::Duplicate);
    if duplicate {
        deliveries = db.deliveries_of(stored.seq)?;
    }
    let deliveries: Vec<_> =
        deliveries.iter().filter(|it| it.kind == stored.kind).map(api::Delivery::from).collect();
    if stored.kind == DocumentKind::Beacon {
        let tally = if now < stored.decides_at { None } else { db.tally(stored.seq)? };
        let (state, closes_at) =
            (ledger::state_of(&stored, tally.as_ref(), now), stored.window().closes_at);
        let receipt = BeaconReceipt {
            id: stored.beacon_id,
            digest: stored.digest,
            duplicate,
            state,
            closes_at,
            deliveries,
        };
        return Ok(Ok(Receipt::Beacon(receipt)));
    }
    let beacons = db.beacons_with_id(stored.beacon_id)?;
    let count = ledger::leader(&beacons)
        .map(|it| Count::of_trusted(db, it, db.tally(it.seq)?.as_ref(), now))
        .transpose()?;
    let why = Count::why(count.as_ref(), &stored);
    let note = (stored.handed_in_at.is_some() && deliveries.is_empty())
        .then(|| "no route yet: an echo goes only where its beacon was sent or seen, and `publish_echoes` allows".into());
    Ok(Ok(Receipt::Echo(EchoReceipt {
        beacon_id: stored.beacon_id,
        duplicate,
        counts: why == Why::Counted,
        why,
        deliveries,
        note,
    })))
}

fn line_result(line: usize, answer: &Result<Receipt, Refusal>) -> String {
    #[derive(Serialize)]
    struct Numbered<'a, T> {
        line: usize,
        /// A problem has its own.
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<u16>,
        #[serde(flatten)]
        body: &'a T,
    }

    match answer {
        Ok(body) => json::to_string(&Numbered { line, status: Some(body.status()), body }),
        Err(Refusal(body)) => json::to_string(&Numbered { line, status: None, body }),
    }
}
