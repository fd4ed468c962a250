//! An entry of the inbox: how it joins the log, and the receipt that proves it.

use beacon_relay_client::api::Visibility;
use beacon_relay_protocol::Invalid;
use beacon_relay_rendezvous::{
    Submission,
    proof::Signed,
    receipt::{Entry, Receipt},
};
use jiff::Timestamp;
use uuid::Uuid;

use super::Lane;
use crate::{
    NodeKey,
    store::{
        Db, Result, StoreError, Tx,
        inbox::{IMMINENT, Letter},
    },
};

impl Letter {
    /// Stores a submission and logs `entry`, which describes it.
    pub(super) fn file(
        tx: &mut Tx<'_>,
        entry: Entry,
        submission: Submission,
        visibility: Visibility,
        handled_at: Option<Timestamp>,
    ) -> Result<Self> {
        let seq = tx.last_letter_seq()? + 1;
        let letter = Self {
            seq,
            id: entry.receipt_id.to_string(),
            protocol: entry.protocol,
            priority: priority(seq, &submission),
            received_at: entry.received_at,
            digest: entry.sha256,
            repeat_key: submission.repeat_key,
            log_index: tx.append_to_log(-seq, entry.to_string())?,
            body: submission.text,
            handled_at,
            visibility,
        };
        letter.insert(tx).map(|()| letter)
    }

    pub(super) fn with_id(db: Db<'_>, id: Uuid) -> Result<Option<Self>> {
        Ok(db.letters_starting(&id.to_string())?.pop())
    }

    pub(super) fn entry(&self) -> Result<Entry> {
        let receipt_id = self.id.parse().map_err(|cause| self.damaged(cause))?;
        let Self { protocol, digest: sha256, received_at, .. } = *self;
        Ok(Entry { protocol, receipt_id, sha256, received_at })
    }

    pub(super) fn submission(&self) -> Result<Submission, Invalid> {
        Submission::parse(self.protocol, self.body.as_bytes())
    }

    /// Its checkpoint ends with the entry, so the receipt is the same whenever it is asked for.
    pub(super) fn receipt(&self, db: Db<'_>, key: &NodeKey) -> Result<Signed<Receipt>> {
        let (index, size) = (self.log_index, self.log_index + 1);
        let (inclusion, checkpoint) = (db.inclusion(index, size)?, db.checkpoint_at(size)?);
        let node = key.identity().clone();
        Ok(Receipt::issue(self.entry()?, index, inclusion.proof, checkpoint, node, key))
    }

    pub(super) fn damaged(&self, cause: impl std::fmt::Display) -> StoreError {
        StoreError::Damaged(format!("inbox entry {}: {cause}", self.id))
    }
}

pub(super) fn priority(seq: i64, submission: &Submission) -> i64 {
    if Lane::of(submission).imminent { seq + IMMINENT } else { seq }
}
