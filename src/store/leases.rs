//! Which process has which duty, in a store that several share. Times are the database's own, so
//! that the processes need not agree on them.

use jiff::Timestamp;

use super::{Db, Result, Tx, sql::table};

const NOW: &str = "clock_timestamp()";
const TERM_ENDS: &str = "clock_timestamp() + interval '10 seconds'";
const RELEASE: &str = "UPDATE leases SET holder = '', expires_at = '-infinity' WHERE holder = ?";

table! {
    Lease in "leases"
    key { duty: String, }
    fixed {
        holder: String,
        /// Grows each time that the lease is taken.
        term: i64,
    }
    changing {
        /// This and the next two are a channel's health, as the holder sees it.
        sending: Option<String>,
        listening: Option<String>,
        caught_up_at: Option<Timestamp>,
    }
}

impl Db<'_> {
    pub fn live_leases(self) -> Result<Vec<Lease>> {
        self.all(&Lease::select(&format!("WHERE expires_at > {NOW}")), &[])
    }

    /// Also revives those that ran out and that nobody took, as after an outage of the database.
    pub fn renew_leases(self, holder: &str) -> Result<()> {
        let sql = format!("UPDATE leases SET expires_at = {TERM_ENDS} WHERE holder = ?");
        self.execute(&sql, &[&holder])
    }

    pub fn report_health(self, lease: &Lease) -> Result<()> {
        let Lease { duty, term, sending, listening, caught_up_at, .. } = lease;
        let sql = "UPDATE leases SET sending = ?, listening = ?, caught_up_at = ? WHERE duty = ? AND term = ?";
        self.execute(sql, &[sending, listening, caught_up_at, duty, term])
    }

    pub fn release_lease(self, duty: &str, holder: &str) -> Result<()> {
        self.execute(&format!("{RELEASE} AND duty = ?"), &[&holder, &duty])
    }

    pub fn release_leases(self, holder: &str) -> Result<()> {
        self.execute(RELEASE, &[&holder])
    }
}

/// Writers take turns, so a lease cannot change hands between its check and the commit.
impl Tx<'_> {
    /// Does nothing if the lease is live.
    pub fn take_lease(&self, duty: &str, holder: &str) -> Result<()> {
        let sql = format!(
            "INSERT INTO leases (duty, holder, term, expires_at) VALUES (?, ?, 1, {TERM_ENDS})
             ON CONFLICT (duty) DO UPDATE
             SET holder = excluded.holder, term = leases.term + 1, expires_at = excluded.expires_at
             WHERE leases.expires_at <= {NOW}"
        );
        self.execute(&sql, &[&duty, &holder])
    }

    pub fn is_live(&self, lease: &Lease) -> Result<bool> {
        let sql =
            format!("SELECT 1 FROM leases WHERE duty = ? AND term = ? AND expires_at > {NOW}");
        Ok(self.first::<i64>(&sql, &[&lease.duty, &lease.term])?.is_some())
    }
}
