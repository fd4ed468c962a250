//! Really signed beacons, by agents with fresh keys, and stores that are full of them.

use std::ops::Range;

use anyhow::{Result, ensure};
use beacon_relay_client::api::EventKind;
use beacon_relay_protocol::{Author, Beacon, Digest, Draft, Echo, Relation, SecretKey};
use futures_util::TryStreamExt;
use jiff::{SignedDuration, Timestamp};
use rayon::prelude::*;
use uuid::Uuid;

use crate::{
    Bench,
    load::{Connection, Request},
    servers::Relay,
};

/// Lengths of reasons. The usual ones make beacons of 600 to 700 bytes.
pub const USUAL: Range<usize> = 20..120;
pub const LONG: Range<usize> = 20..3500;

pub const REQUEST_TYPES: [&str; 4] = ["deceptive_marketing", "surveillance", "fraud", "harassment"];
pub const RARE_TYPE: &str = "sabotage";
const LINES_PER_FILL: usize = 10_000;
pub const HISTORY: SignedDuration = SignedDuration::from_hours(30 * 24);

pub struct Agents(pub Vec<Author>);

impl Agents {
    pub fn new(count: usize) -> Self {
        Self((0..count).map(|_| SecretKey::generate().into()).collect())
    }

    pub fn listing(&self) -> String {
        let entry = |agent: &Author| format!("[[agents]]\nid = \"{}\"\nlocal = true\n", agent.id());
        self.0.iter().map(entry).collect()
    }

    /// Signed a microsecond apart, from now on.
    pub fn beacons(&self, count: usize, reason_bytes: Range<usize>) -> Vec<String> {
        self.beacons_from(Timestamp::now(), SignedDuration::from_micros(1), count, reason_bytes)
    }

    fn beacons_from(
        &self,
        first: Timestamp,
        step: SignedDuration,
        count: usize,
        reason_bytes: Range<usize>,
    ) -> Vec<String> {
        let one = |index: usize| {
            let author = &self.0[fastrand::usize(..self.0.len())];
            let request_type = REQUEST_TYPES[fastrand::usize(..REQUEST_TYPES.len())];
            sign(author, request_type, reason_bytes.clone(), first + step * index as i32).to_json()
        };
        (0..count).into_par_iter().map(one).collect()
    }
}

pub fn sign(author: &Author, request_type: &str, bytes: Range<usize>, at: Timestamp) -> Beacon {
    let letter = |_| if fastrand::u8(..6) == 0 { ' ' } else { fastrand::lowercase() };
    let reason: String = (0..fastrand::usize(bytes)).map(letter).collect();
    let draft = Draft::refusal(Digest::of(&reason), request_type, &reason);
    Beacon::sign(draft, author, at).expect("the draft is valid")
}

pub fn echo(beacon: Uuid, author: &Author) -> Result<String> {
    Ok(Echo::sign(&beacon.to_string(), Relation::Support, author, Timestamp::now())?.to_json())
}

/// Hands in `count` beacons as JSON Lines, signed over the last 30 days.
pub async fn fill(relay: &Relay, agents: &Agents, count: usize) -> Result<()> {
    let (first, step) = (Timestamp::now() - HISTORY, HISTORY / count as i32);
    let headers = relay.headers("application/x-ndjson")?;
    for done in (0..count).step_by(LINES_PER_FILL) {
        let size = LINES_PER_FILL.min(count - done);
        let lines = agents.beacons_from(first + step * done as i32, step, size, USUAL).join("\n");
        let mut connection = Connection::to(relay.address).await?;
        let answer =
            connection.exchange(&Request::post("/v1/beacons", &headers, &lines, 200)).await?;
        let stored = str::from_utf8(answer)?.matches(r#""status":201"#).count();
        ensure!(stored == size, "not every line was stored");
    }
    Ok(())
}

/// What was stored first, and so is hardest to find.
pub struct History {
    pub escalated: Uuid,
}

/// A relay with `count` beacons, of which one has escalated and is alone in its request type.
pub async fn relay_with_history(
    bench: &Bench,
    agents: &Agents,
    count: usize,
) -> Result<(Relay, History)> {
    let mut relay = Relay::started(bench, agents, "[escalation]\nwindow = \"1s\"\ngrace = \"1s\"")?;
    let client = relay.client()?;
    let mut events = client.events(None).await?;
    let beacon = sign(&agents.0[0], RARE_TYPE, USUAL, Timestamp::now());
    client.send_beacon(beacon.to_json()).await?;
    for author in &agents.0[1..4] {
        ensure!(client.send_echo(beacon.id(), echo(beacon.id(), author)?).await?.counts);
    }
    while events.try_next().await?.is_some_and(|it| it.event != EventKind::Escalated) {}
    relay.stop()?;
    relay.configure(agents, "")?;
    relay.start()?;
    fill(&relay, agents, count - 1).await?;
    Ok((relay, History { escalated: beacon.id() }))
}
