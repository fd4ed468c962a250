//! Pages of beacons, newest first. Each filter has an index that also gives that order.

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

const DECIDED: &str =
    "SELECT 1 FROM tallies WHERE beacon = seq AND (escalated_at IS NOT NULL OR due_at IS NOT NULL)";

#[derive(Default)]
struct Conditions {
    sql: String,
    params: Vec<Box<dyn ToColumn>>,
}

impl Conditions {
    /// Adds `condition` if there is a value, which then fills each of its placeholders.
    fn and(&mut self, condition: &str, value: Option<impl ToColumn + Clone + 'static>) {
        let Some(value) = value else { return };
        self.sql += &format!(" AND {condition}");
        self.params
            .extend(condition.matches('?').map(|_| Box::new(value.clone()) as Box<dyn ToColumn>));
    }
}

impl Db<'_> {
    pub fn beacons(
        self,
        query: &BeaconQuery,
        after: Option<Position>,
        limit: u32,
        now: Timestamp,
    ) -> Result<Vec<Stored>> {
        let in_state = |state: State| (query.state == Some(state)).then_some(now);
        let canonical =
            |agent: &Option<String>| agent.as_deref().map(|it| canonical_agent_id(it).into_owned());
        let is_escalated = query.state == Some(State::Escalated);
        // The table that leads, and whose index then gives the order.
        let (time, seq) = if is_escalated {
            ("tallies.signed_at", "beacon")
        } else {
            ("records.signed_at", "seq")
        };
        let led_by_other_rows =
            query.newer_than.is_some() || query.held == Some(true) || is_escalated;
        let (since, until) = self.signed_between(query, after, now)?;

        let mut all = Conditions::default();
        all.and(
            "trusted = ?",
            (query.all != Some(true) && query.held != Some(true)).then_some(true),
        );
        all.and("agent_id = ?", canonical(&query.agent));
        all.and("request_type = ?", query.request_type.clone());
        all.and(&format!("{time} >= ?"), since);
        all.and(&format!("{time} < ?"), until);
        if let Some(Position { signed_at, seq: last }) = after {
            all.and(&format!("({time} < ? OR seq < {last})"), Some(signed_at));
        }
        let undecided = "EXISTS (SELECT 1 FROM tallies WHERE beacon = seq AND due_at IS NOT NULL)";
        all.and(&format!("(decides_at > ? OR {undecided})"), in_state(State::Open));
        all.and(&format!("decides_at <= ? AND NOT EXISTS ({DECIDED})"), in_state(State::Closed));
        all.and(
            "agent_id <> ? AND rivalry IS NULL AND NOT EXISTS (SELECT 1 FROM records echoes
             WHERE echoes.beacon_id = records.beacon_id AND echoes.kind = 'echo' AND echoes.trusted = 1 AND echoes.agent_id = ?)",
            canonical(&query.echoable_by),
        );
        all.and("records.decides_at > ?", query.echoable_by.as_ref().map(|_| now));
        all.and(
            "seq IN (SELECT record FROM events WHERE id > ? AND kind = 'beacon')",
            query.newer_than,
        );
        all.and(
            "seq IN (SELECT beacon FROM deliveries WHERE state = 'held')",
            query.held.filter(|held| *held),
        );

        // A unary plus keeps the planner from walking all beacons when few rows can match.
        let kind = if led_by_other_rows || query.request_type.is_some() { "+kind" } else { "kind" };
        let rest = format!(
            "WHERE {kind} = 'beacon'{} ORDER BY {time} DESC, {seq} DESC LIMIT {limit}",
            all.sql
        );
        let mut sql = Stored::select(&rest);
        if is_escalated {
            let join = "FROM tallies CROSS JOIN records WHERE beacon = seq AND escalated_at IS NOT NULL AND";
            sql = sql.replacen("FROM records WHERE", join, 1);
        }
        self.all(&sql, &all.params.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }

    /// The tightest bounds on the signed time, so that no page walks beacons in another state.
    fn signed_between(
        self,
        query: &BeaconQuery,
        after: Option<Position>,
        now: Timestamp,
    ) -> Result<(Option<Timestamp>, Option<Timestamp>)> {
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
