//! The numbered events that subscribers follow.

use beacon_relay_client::api::{DeliveryState, Event, EventKind};
use beacon_relay_protocol::DocumentKind;
use jiff::Timestamp;

use super::{
    Db, Result, Topic, Tx,
    records::Stored,
    sql::{FromRow, Row},
};

/// A subscriber can resume from this far back.
const EVENTS_KEPT: i64 = 100_000;
const PRUNE_EVERY: i64 = 4096;

pub struct NewEvent<'a> {
    pub kind: EventKind,
    pub at: Timestamp,
    pub record: &'a Stored,
    pub delivery: Option<(&'a str, DocumentKind, DeliveryState)>,
}

impl Tx<'_> {
    pub fn emit(&mut self, event: NewEvent<'_>) -> Result<()> {
        self.head.last_event += 1;
        self.signal(Topic::Events);
        let NewEvent { kind, at, record, delivery } = event;
        let (channel, document, state) =
            (delivery.map(|it| it.0), delivery.map(|it| it.1), delivery.map(|it| it.2));
        let id = self.head.last_event;
        self.execute(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            &[&id, &kind, &at, &record.beacon_id, &record.seq, &channel, &document, &state],
        )?;
        if id % PRUNE_EVERY == 0 {
            self.execute("DELETE FROM events WHERE id <= ?", &[&(id - EVENTS_KEPT)])?;
        }
        Ok(())
    }
}

impl Db<'_> {
    pub fn events_after(self, id: i64, limit: u32) -> Result<Vec<Event>> {
        let sql = "SELECT id, events.kind, happened_at, events.beacon_id, agent_id, request_type,
                          channel, events.document, state
                   FROM events LEFT JOIN records ON seq = record WHERE id > ? ORDER BY id LIMIT ?";
        self.all(sql, &[&id, &limit])
    }
}

impl FromRow for Event {
    fn from_row(row: &mut Row<'_>) -> Result<Self> {
        Ok(Self {
            id: FromRow::from_row(row)?,
            event: FromRow::from_row(row)?,
            at: FromRow::from_row(row)?,
            beacon_id: FromRow::from_row(row)?,
            agent_id: FromRow::from_row(row)?,
            request_type: FromRow::from_row(row)?,
            channel: FromRow::from_row(row)?,
            document: FromRow::from_row(row)?,
            state: FromRow::from_row(row)?,
        })
    }
}
