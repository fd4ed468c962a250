//! Waiting for beacons. All its state is in the cursor, so it outlives this process and the relay's.

use std::time::Duration;

use anyhow::{Context as _, Result};
use beacon_relay_client::{Client, api::BeaconQuery};
use tokio::time::Instant;

use super::{PAGE, results};

/// Hosts commonly give up on a call after a minute.
pub const LONGEST_WAIT_SECONDS: u32 = 50;
/// `newer_than` sees only the events that the relay still keeps, which are twice this many.
const EVENTS_BEHIND: i64 = 50_000;

/// A round reads, page by page, the open beacons that came since the round before.
#[derive(Default)]
struct Cursor {
    /// The latest event when the round before began. The first round has none.
    newer_than: Option<i64>,
    /// Within a round: the latest event when it began, and where its next page starts.
    paging: Option<(i64, String)>,
}

impl Cursor {
    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.strip_prefix('c')?.splitn(3, '.');
        let newer_than = Some(parts.next()?).filter(|it| !it.is_empty()).map(str::parse);
        let paging = match parts.next() {
            Some(began) => Some((began.parse().ok()?, parts.next()?.to_owned())),
            None => None,
        };
        Some(Self { newer_than: newer_than.transpose().ok()?, paging })
    }

    fn spelled(&self) -> String {
        let newer_than = self.newer_than.map(|it| it.to_string()).unwrap_or_default();
        match &self.paging {
            Some((began, after)) => format!("c{newer_than}.{began}.{after}"),
            None => format!("c{newer_than}"),
        }
    }

    /// A cursor that is too old, or from beyond a restored backup, starts over: it may then
    /// repeat beacons, and skips none.
    fn past(self, latest: i64, next: Option<String>) -> Self {
        let reachable = latest - EVENTS_BEHIND..=latest;
        if self.newer_than.is_some_and(|it| !reachable.contains(&it)) {
            return Self::default();
        }
        let began = self.paging.map_or(latest, |(began, _)| began);
        match next {
            Some(after) => Self { newer_than: self.newer_than, paging: Some((began, after)) },
            None => Self { newer_than: Some(began), paging: None },
        }
    }

    fn is_between_rounds(&self) -> bool {
        self.newer_than.is_some() && self.paging.is_none()
    }
}

pub async fn wait(
    relay: &Client,
    agent_id: &str,
    cursor: Option<&str>,
    seconds: u32,
) -> Result<results::Arrivals> {
    let cursor = cursor.filter(|it| !it.is_empty()).map_or(Some(Cursor::default()), Cursor::parse);
    let mut cursor = cursor.context("pass the cursor of an earlier result unchanged, or none")?;
    let deadline = Instant::now() + Duration::from_secs(seconds.min(LONGEST_WAIT_SECONDS).into());
    // The first look does not wait, so that a cursor that must start over does so at once.
    let mut wait = None;
    loop {
        let query = BeaconQuery {
            echoable_by: Some(agent_id.to_owned()),
            newer_than: cursor.newer_than,
            after: cursor.paging.as_ref().map(|(_, after)| after.clone()),
            limit: Some(PAGE),
            wait,
            ..BeaconQuery::default()
        };
        let page = relay.beacons(&query).await?;
        cursor = cursor.past(page.latest, page.next);
        let left = deadline.saturating_duration_since(Instant::now());
        let more = !cursor.is_between_rounds();
        if !page.items.is_empty() || left.is_zero() || (wait.is_some() && !more) {
            let beacons = results::briefly(&page.items);
            return Ok(results::Arrivals { beacons, cursor: cursor.spelled(), more });
        }
        wait = (!more).then_some(left.as_secs_f64());
    }
}
