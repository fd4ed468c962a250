//! Pages of beacons, newest first. An index leads to the rows of each filter.

use std::{fmt, str::FromStr};

use beacon_relay_client::api::BeaconQuery;
use beacon_relay_protocol::{canonical_agent_id, escalation::State, time::plus};
use jiff::{SignedDuration, Timestamp};

use super::{Db, Result, records::Stored, sql::ToColumn};

/// Where a page ended.
#[derive(Clone, Copy)]
pub struct Position {
    pub signed_at: Timestamp,
    pub seq: i64,
}

impl From<&Stored> for Position {
    fn from(row: &Stored) -> Self {
        Self { signed_at: row.signed_at, seq: row.seq }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}_{}", self.signed_at.as_microsecond(), self.seq)
    }
}

impl FromStr for Position {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (time, seq) = text.split_once('_').ok_or(())?;
        let signed_at = Timestamp::from_microsecond(time.parse().or(Err(()))?).or(Err(()))?;
        Ok(Self { signed_at, seq: seq.parse().or(Err(()))? })
    }
}

const DUE: &str = "EXISTS (SELECT 1 FROM tallies WHERE beacon = seq AND due_at IS NOT NULL)";
const DUE_OR_ESCALATED: &str = "EXISTS (SELECT 1 FROM tallies
    WHERE beacon = seq AND (escalated_at IS NOT NULL OR due_at IS NOT NULL))";

struct Statement {
    sql: String,
    params: Vec<Box<dyn ToColumn>>,
}

impl Statement {
    /// Appends `sql`, with `value` for each of its placeholders.
    fn push(&mut self, sql: &str, value: impl ToColumn + Clone + 'static) {
        self.sql += sql;
        self.params.extend(sql.matches('?').map(|_| Box::new(value.clone()) as Box<dyn ToColumn>));
    }

    fn params(&self) -> Vec<&dyn ToColumn> {
        self.params.iter().map(AsRef::as_ref).collect()
    }

    /// Adds `condition` if there is a value for it.
    fn and(&mut self, condition: &str, value: Option<impl ToColumn + Clone + 'static>) {
        if let Some(value) = value {
            self.push(&format!(" AND {condition}"), value);
        }
    }
}

/// From and before which signed time a page may reach.
type Span = (Option<Timestamp>, Option<Timestamp>);

/// Selects the `seq` of each beacon on a page, in order.
fn page(
    query: &BeaconQuery,
    (since, until): Span,
    after: Option<Position>,
    limit: u32,
    now: Timestamp,
) -> Statement {
    let in_state = |state: State| (query.state == Some(state)).then_some(now);
    let canonical =
        |agent: &Option<String>| agent.as_deref().map(|it| canonical_agent_id(it).into_owned());
    let is_held = query.held == Some(true);
    // The table that leads, and whose index then gives the order.
    let (source, time, seq) = if query.state == Some(State::Escalated) {
        let source =
            "tallies CROSS JOIN records WHERE beacon = seq AND escalated_at IS NOT NULL AND +kind";
        (source, "tallies.signed_at", "beacon")
    } else if query.newer_than.is_some() || is_held || query.request_type.is_some() {
        // A unary plus keeps the planner from walking all beacons when few rows can match.
        ("records WHERE +kind", "signed_at", "seq")
    } else {
        ("records WHERE kind", "signed_at", "seq")
    };

    let mut page =
        Statement { sql: format!("SELECT seq FROM {source} = 'beacon'"), params: vec![] };
    page.and("trusted = ?", (query.all != Some(true) && !is_held).then_some(true));
    page.and("agent_id = ?", canonical(&query.agent));
    page.and("request_type = ?", query.request_type.clone());
    page.and(&format!("{time} >= ?"), since);
    page.and(&format!("{time} < ?"), until);
    if let Some(after) = after {
        page.push(&format!(" AND ({time} < ?"), after.signed_at);
        page.push(" OR seq < ?)", after.seq);
    }
    page.and(&format!("(decides_at > ? OR {DUE})"), in_state(State::Open));
    page.and(&format!("decides_at <= ? AND NOT {DUE_OR_ESCALATED}"), in_state(State::Closed));
    page.and(
        "agent_id <> ? AND rivalry IS NULL AND NOT EXISTS (SELECT 1 FROM records echoes
         WHERE echoes.beacon_id = records.beacon_id AND echoes.kind = 'echo' AND echoes.trusted = 1 AND echoes.agent_id = ?)",
        canonical(&query.echoable_by),
    );
    page.and("records.decides_at > ?", query.echoable_by.as_ref().map(|_| now));
    page.and(
        "seq IN (SELECT record FROM events WHERE id > ? AND kind = 'beacon')",
        query.newer_than,
    );
    page.and(
        "seq IN (SELECT beacon FROM deliveries WHERE state = 'held')",
        is_held.then_some(true),
    );
    page.push(&format!(" ORDER BY {time} DESC, {seq} DESC LIMIT ?"), limit);
    page
}

impl Db<'_> {
    pub fn beacons(
        self,
        query: &BeaconQuery,
        after: Option<Position>,
        limit: u32,
        now: Timestamp,
    ) -> Result<Vec<Stored>> {
        let page = page(query, self.signed_between(query, after, now)?, after, limit, now);
        // Only numbers are sorted, and only the page's own documents are read.
        let sql = format!("WHERE seq IN ({}) ORDER BY signed_at DESC, seq DESC", page.sql);
        self.all(&Stored::select(&sql), &page.params())
    }

    /// The `seq` of each beacon on the first page.
    pub fn beacon_seqs(self, query: &BeaconQuery, limit: u32, now: Timestamp) -> Result<Vec<i64>> {
        let page = page(query, self.signed_between(query, None, now)?, None, limit, now);
        self.all(&page.sql, &page.params())
    }

    /// The tightest bounds on the signed time, so that no page walks beacons in another state.
    fn signed_between(
        self,
        query: &BeaconQuery,
        after: Option<Position>,
        now: Timestamp,
    ) -> Result<Span> {
        let shifted =
            |time: Timestamp, micros: i64| plus(time, SignedDuration::from_micros(micros));
        let (mut since, mut until) =
            (vec![query.since], vec![query.until, after.map(|it| shifted(it.signed_at, 1))]);
        if query.state == Some(State::Open) || query.echoable_by.is_some() {
            // A beacon stays open until its deadline is worked, however late that is.
            let earliest_decision = self.next_deadline()?.map_or(now, |deadline| deadline.min(now));
            since.push(Some(shifted(earliest_decision, -self.head()?.longest_open)));
        }
        if query.state == Some(State::Closed) {
            until.push(Some(shifted(now, 1 - self.head()?.shortest_open.unwrap_or(0))));
        }
        Ok((since.into_iter().flatten().max(), until.into_iter().flatten().min()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::store::engine::MIGRATIONS;

    #[test]
    fn each_filter_is_served_by_its_index_on_the_first_page_and_on_later_ones() {
        let store = rusqlite::Connection::open_in_memory().unwrap();
        MIGRATIONS.iter().for_each(|step| store.execute_batch(step).unwrap());
        let now = Timestamp::UNIX_EPOCH;
        let later = ((Some(now), Some(now)), Some(Position { signed_at: now, seq: 1 }));
        for (filter, index) in [
            (json!({}), "records_by_time"),
            (json!({"all": true}), "records_by_time"),
            (json!({"state": "open"}), "records_by_time"),
            (json!({"state": "closed"}), "records_by_time"),
            (json!({"echoable_by": "a"}), "records_by_time"),
            (json!({"state": "escalated"}), "tallies_escalated"),
            (json!({"state": "escalated", "agent": "a"}), "tallies_escalated"),
            (json!({"agent": "a"}), "beacons_by_agent"),
            (json!({"request_type": "t"}), "beacons_by_request_type"),
            (json!({"request_type": "t", "agent": "a"}), "beacons_by_request_type"),
            (json!({"held": true}), "deliveries_unfinished"),
            (json!({"newer_than": 1}), "events USING INTEGER PRIMARY KEY"),
        ] {
            let query = serde_json::from_value(filter.clone()).unwrap();
            for (span, after) in [((None, None), None), later] {
                let sql = format!("EXPLAIN QUERY PLAN {}", page(&query, span, after, 50, now).sql);
                let mut statement = store.prepare(&sql).unwrap();
                let steps = statement.raw_query().mapped(|row| row.get::<_, String>(3));
                let steps: Vec<String> = steps.map(|step| step.unwrap()).collect();
                assert!(steps.iter().any(|step| step.contains(index)), "{filter}: {steps:#?}");
                let walks_a_table = |it: &String| it.starts_with("SCAN") && !it.contains("INDEX");
                assert!(!steps.iter().any(walks_a_table), "{filter}: {steps:#?}");
            }
        }
    }
}
