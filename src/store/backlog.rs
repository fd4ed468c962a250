//! Deliveries that are held, pending or failed, taken many at a time. Each query keeps to one
//! state and one channel, which is how they are indexed.

use std::ops::Range;

use beacon_relay_client::api::DeliveryState;
use beacon_relay_protocol::DocumentKind;
use jiff::Timestamp;

use super::{
    Db, Result, Tx,
    deliveries::Delivery,
    sql::{FromRow, Row, ToColumn},
};

/// The oldest pending delivery is looked for among this many that were queued first.
const OLDEST_AMONG: u32 = 1000;

/// Takes the channel twice, and a limit. Given `channel = ?`, PostgreSQL would rather walk the whole
/// table in the order of its ids.
const OWED: &str = "WHERE state = 'pending' AND channel BETWEEN ? AND ? AND +wake_at IS NOT NULL
                    ORDER BY channel, id LIMIT ?";

/// One channel's deliveries in one state.
#[derive(Clone)]
pub struct Backlog {
    pub channel: String,
    pub state: DeliveryState,
}

impl Backlog {
    /// The state is spelled out, or the planner would not use the partial index.
    pub(super) fn condition(&self) -> String {
        format!("state = '{}' AND channel = ?", self.state)
    }
}

#[derive(Clone, Default)]
pub struct Filter {
    pub agent_id: Option<String>,
    pub received_by: Option<Timestamp>,
}

/// As much of a delivery as a report needs.
pub struct Brief {
    pub id: i64,
    pub kind: DocumentKind,
    pub record: Option<i64>,
    pub unsure: bool,
}

const BRIEF: &str = "id, kind, record, unsure";

impl FromRow for Brief {
    fn from_row(row: &mut Row<'_>) -> Result<Self> {
        let ((id, kind), (record, unsure)) = FromRow::from_row(row)?;
        Ok(Self { id, kind, record, unsure })
    }
}

impl From<&Delivery> for Brief {
    fn from(&Delivery { id, kind, record, unsure, .. }: &Delivery) -> Self {
        Self { id, kind, record, unsure }
    }
}

impl Filter {
    /// A condition on `deliveries`, with the values for its placeholders.
    fn within<'a>(
        &'a self,
        backlog: &'a Backlog,
        ids: &'a Range<i64>,
    ) -> (String, Vec<&'a dyn ToColumn>) {
        let mut sql = backlog.condition() + " AND id >= ? AND id < ?";
        let mut params: Vec<&dyn ToColumn> = vec![&backlog.channel, &ids.start, &ids.end];
        if let Some(agent_id) = &self.agent_id {
            sql += " AND (SELECT agent_id FROM records WHERE seq = record) = ?";
            params.push(agent_id);
        }
        if let Some(time) = &self.received_by {
            sql += " AND COALESCE((SELECT COALESCE(handed_in_at, recorded_at) FROM records WHERE seq = record), changed_at) <= ?";
            params.push(time);
        }
        (sql, params)
    }
}

impl Db<'_> {
    /// Also those of channels that are no longer configured.
    pub fn backlogs(self, state: DeliveryState) -> Result<Vec<Backlog>> {
        let sql = format!(
            "SELECT channel FROM deliveries WHERE state = '{state}' AND channel > ? ORDER BY channel LIMIT 1"
        );
        let mut backlogs: Vec<Backlog> = vec![];
        while let Some(channel) =
            self.first(&sql, &[&backlogs.last().map_or("", |it| it.channel.as_str())])?
        {
            backlogs.push(Backlog { channel, state });
        }
        Ok(backlogs)
    }

    /// Since when the channel owes a post. A reply that waits for its beacon is not owed yet.
    pub fn oldest_pending(self, channel: &str) -> Result<Option<Timestamp>> {
        let sql = format!(
            "SELECT MIN(changed_at) FROM (SELECT changed_at FROM deliveries {OWED}) earliest"
        );
        self.one(&sql, &[&channel, &channel, &OLDEST_AMONG])
    }

    /// Pending deliveries that wait for no other, oldest first.
    pub fn owed(self, channel: &str, limit: u32) -> Result<Vec<Delivery>> {
        self.all(&Delivery::select(OWED), &[&channel, &channel, &limit])
    }

    pub fn backlog_after(self, backlog: &Backlog, id: i64, limit: u32) -> Result<Vec<Delivery>> {
        let rest = format!("WHERE {} AND id > ? ORDER BY id LIMIT ?", backlog.condition());
        self.all(&Delivery::select(&rest), &[&backlog.channel, &id, &limit])
    }

    /// The id from which on `count` of the backlog lie below `end`, if so many do.
    pub fn start_of_last(self, backlog: &Backlog, count: u32, end: i64) -> Result<Option<i64>> {
        let sql = format!(
            "SELECT id FROM deliveries WHERE {} AND id < ? ORDER BY id DESC LIMIT 1 OFFSET ?",
            backlog.condition()
        );
        self.first(&sql, &[&backlog.channel, &end, &count.saturating_sub(1)])
    }

    pub fn matching(
        self,
        backlog: &Backlog,
        ids: &Range<i64>,
        filter: &Filter,
    ) -> Result<Vec<Brief>> {
        let (condition, params) = filter.within(backlog, ids);
        self.all(&format!("SELECT {BRIEF} FROM deliveries WHERE {condition}"), &params)
    }

    /// Declined deliveries among `ids` for which others still wait.
    pub fn declined_and_awaited(self, ids: &Range<i64>) -> Result<Vec<i64>> {
        let sql = "SELECT DISTINCT waits_for FROM deliveries waiting WHERE waits_for >= ? AND waits_for < ?
                   AND (SELECT state FROM deliveries WHERE id = waiting.waits_for) = 'declined'";
        self.all(sql, &[&ids.start, &ids.end])
    }
}

impl Tx<'_> {
    /// Declines what [`Db::matching`] would return. `causes` is for those of which no post can
    /// exist, then for the others.
    pub fn decline_matching(
        &self,
        backlog: &Backlog,
        ids: &Range<i64>,
        filter: &Filter,
        causes: [&str; 2],
        now: Timestamp,
    ) -> Result<Vec<Brief>> {
        let (condition, chosen) = filter.within(backlog, ids);
        // An order that the service has seen may be taken yet, whatever it answered.
        let sql = format!(
            "UPDATE deliveries SET state = 'declined', cleared = 0, approved = 0, wake_at = NULL,
             waits_for = NULL, prepared = NULL, changed_at = ?,
             unsure = CASE WHEN prepared IS NULL THEN unsure ELSE 1 END,
             last_error = CASE WHEN unsure = 0 AND prepared IS NULL THEN ? ELSE ? END
             WHERE {condition} RETURNING {BRIEF}"
        );
        let mut params: Vec<&dyn ToColumn> = vec![&now, &causes[0], &causes[1]];
        params.extend(chosen);
        let declined: Vec<Brief> = self.all(&sql, &params)?;
        let counted = declined.iter().filter(|it| it.id <= self.head.counted_through).count();
        self.resize(backlog, -(counted as i64))?;
        Ok(declined)
    }
}
