//! Whether the store takes writes. A full disk can still be read, so reading does not tell.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use jiff::Timestamp;
use tokio::sync::Mutex;

use super::{Result, Store, Tx, readings::Reading};

/// More than any hand-in writes. A disk that is full often has room for a small change.
const TRIAL_BYTES: usize = 256 * 1024;
/// No channel's name has a space.
const TRIAL_ROW: &str = "trial write";

#[derive(Default)]
pub(super) struct Health {
    is_in_doubt: AtomicBool,
    one_trial_at_a_time: Mutex<()>,
}

impl Health {
    pub fn note_failed_write(&self) {
        self.is_in_doubt.store(true, Relaxed);
    }
}

impl Store {
    /// After a failed write it makes one of its own, so that it also learns of the recovery while
    /// a load balancer keeps all traffic away.
    pub async fn check(&self) -> Result<()> {
        self.read(|db| db.head()).await?;
        let _turn = self.health.one_trial_at_a_time.lock().await;
        if self.health.is_in_doubt.load(Relaxed) {
            let cursor = Some(" ".repeat(TRIAL_BYTES));
            let row = Reading { cursor, ..Reading::new(TRIAL_ROW, Timestamp::UNIX_EPOCH) };
            self.write(move |tx| drop_trial_row(tx).and_then(|()| row.insert(tx))).await?;
            self.write(drop_trial_row).await?;
            self.health.is_in_doubt.store(false, Relaxed);
        }
        Ok(())
    }
}

fn drop_trial_row(tx: &mut Tx<'_>) -> Result<()> {
    tx.execute("DELETE FROM readers WHERE name = ?", &[&TRIAL_ROW])
}
