//! What the contact was last told.

use super::{Db, Result, Tx, deliveries::Delivery};

impl Db<'_> {
    pub fn latest_message(self, lane: &str, subject: &str) -> Result<Option<Delivery>> {
        let sql =
            "WHERE id = (SELECT delivery FROM latest_messages WHERE lane = ? AND subject = ?)";
        self.first(&Delivery::select(sql), &[&lane, &subject])
    }

    /// What the contact believes the channel to fail at.
    pub fn alarms(self, channel: &str) -> Result<Vec<String>> {
        self.all("SELECT doing FROM alarms WHERE channel = ?", &[&channel])
    }
}

impl Tx<'_> {
    pub fn set_latest_message(&self, lane: &str, subject: &str, delivery: i64) -> Result<()> {
        let sql = "INSERT INTO latest_messages VALUES (?, ?, ?)
                   ON CONFLICT (lane, subject) DO UPDATE SET delivery = excluded.delivery";
        self.execute(sql, &[&lane, &subject, &delivery])
    }

    pub fn set_alarm(&self, channel: &str, doing: &str, is_raised: bool) -> Result<()> {
        let sql = match is_raised {
            true => "INSERT INTO alarms VALUES (?, ?) ON CONFLICT DO NOTHING",
            false => "DELETE FROM alarms WHERE channel = ? AND doing = ?",
        };
        self.execute(sql, &[&channel, &doing])
    }
}
