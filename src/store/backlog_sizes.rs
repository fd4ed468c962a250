//! The size of each backlog, at a cost that does not grow with it. Totals are kept for the
//! deliveries up to `head.counted_through`, and the few after it are counted when asked for. So
//! queueing a delivery changes no total.

use beacon_relay_client::api::DeliveryState::{self, Failed, Held, Pending};

use super::{Db, Result, Tx, backlog::Backlog, deliveries::Delivery};

const UNFINISHED: [DeliveryState; 3] = [Held, Pending, Failed];
const UNCOUNTED_AT_MOST: i64 = 2048;

impl Db<'_> {
    /// `state` is held, pending or failed; the others are not indexed.
    pub fn count_unfinished(self, channel: &str, state: DeliveryState) -> Result<u64> {
        let sql = format!(
            "SELECT COALESCE((SELECT total FROM backlog_sizes WHERE state = '{state}' AND channel = ?), 0)
             + (SELECT COUNT(*) FROM deliveries WHERE state = '{state}' AND channel = ?
                AND id > (SELECT counted_through FROM head))"
        );
        self.one(&sql, &[&channel, &channel])
    }
}

impl Tx<'_> {
    /// Adds the deliveries that were queued lately to the totals, once they are many. Every id
    /// that was handed out must have its row by now.
    pub fn keep_backlogs_counted(&mut self) -> Result<()> {
        let (from, to) = (self.head.counted_through, self.head.last_delivery);
        if to - from < UNCOUNTED_AT_MOST {
            return Ok(());
        }
        for state in UNFINISHED {
            for backlog in self.backlogs(state)? {
                let sql = format!(
                    "SELECT COUNT(*) FROM deliveries WHERE {} AND id > ? AND id <= ?",
                    backlog.condition()
                );
                self.resize(&backlog, self.one(&sql, &[&backlog.channel, &from, &to])?)?;
            }
        }
        self.head.counted_through = to;
        Ok(())
    }

    /// Saves a delivery whose state may differ from the stored one.
    pub fn save_state(&self, delivery: &Delivery) -> Result<()> {
        if delivery.id <= self.head.counted_through {
            let before = self.one("SELECT state FROM deliveries WHERE id = ?", &[&delivery.id])?;
            for (state, change) in [(before, -1), (delivery.state, 1)] {
                if UNFINISHED.contains(&state) {
                    self.resize(&Backlog { channel: delivery.channel.clone(), state }, change)?;
                }
            }
        }
        delivery.update(self)
    }

    pub(super) fn resize(&self, backlog: &Backlog, change: i64) -> Result<()> {
        let sql = "INSERT INTO backlog_sizes VALUES (?, ?, ?) ON CONFLICT (state, channel)
                   DO UPDATE SET total = backlog_sizes.total + excluded.total";
        self.execute(sql, &[&backlog.state, &backlog.channel, &change])
    }
}
