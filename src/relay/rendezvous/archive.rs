//! The inbox in an export, an import and an audit.

use std::io::Write;

use beacon_relay_client::api::Visibility;
use beacon_relay_protocol::{Code, Digest, Invalid};
use beacon_relay_rendezvous::{Protocol, Submission, receipt::Entry};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::letters::priority;
use crate::{
    relay::ledger::Outcome,
    store::{Reader, Result, Tx, inbox::Letter, log::Leaf},
};

/// The one member of an exported line.
pub const WRAPPER: &str = "inbox";
const ROWS_PER_READ: u32 = 100;

#[derive(Serialize, Deserialize)]
struct Exported {
    #[serde(flatten)]
    entry: Entry,
    handled_at: Option<Timestamp>,
    visibility: Visibility,
    submission: String,
}

/// Every entry, private and hidden ones too.
pub fn export(store: &Reader, out: &mut impl Write) -> anyhow::Result<()> {
    let mut after = 0;
    loop {
        let letters = store.read(|db| db.letters_after(after, ROWS_PER_READ))?;
        let Some(last) = letters.last() else { return Ok(()) };
        after = last.seq;
        for letter in letters {
            let (entry, Letter { handled_at, visibility, body, .. }) = (letter.entry()?, letter);
            let exported = Exported { entry, handled_at, visibility, submission: body };
            writeln!(out, "{}", json!({ WRAPPER: exported }))?;
        }
    }
}

/// A line of an export, checked.
pub struct Imported(Exported, Submission);

impl Imported {
    pub fn parse(member: &str) -> Result<Self, Invalid> {
        let exported: Exported = serde_json::from_str(member).map_err(|error| {
            Invalid::new(Code::BadField, format!("{WRAPPER} cannot be read: {error}"))
        })?;
        if Digest::of(&exported.submission) != exported.entry.sha256 {
            return Err(Invalid::new(Code::BadField, "inbox.submission does not match its sha256"));
        }
        let submission =
            Submission::parse(exported.entry.protocol, exported.submission.as_bytes())?;
        Ok(Self(exported, submission))
    }

    /// It is the operator's own act, so no quota applies. Like any import it publishes no text.
    pub fn restore(self, tx: &mut Tx<'_>) -> Result<Result<Outcome, Invalid>> {
        let Self(Exported { mut entry, handled_at, visibility, .. }, mut submission) = self;
        if let Some(known) = Letter::with_id(**tx, entry.receipt_id)? {
            let differs =
                || Invalid::new(Code::BadField, "another inbox entry has this receipt_id");
            return Ok((known.digest == entry.sha256)
                .then_some(Outcome::Duplicate)
                .ok_or_else(differs));
        }
        // Two relays took the same submission, and each gave a receipt that must stay good.
        if let Some(key) = submission.repeat_key
            && tx.letter_repeated_by(key)?.is_some()
        {
            submission.repeat_key = None;
        }
        // The log must have the time as the store will give it back.
        entry.received_at = Timestamp::from_microsecond(entry.received_at.as_microsecond())
            .unwrap_or(entry.received_at);
        let visibility = match (entry.protocol, visibility) {
            (Protocol::Beacon | Protocol::Lantern, _) => Visibility::Private,
            (_, Visibility::Unpublished | Visibility::Published) => Visibility::Unpublished,
            (_, Visibility::Hidden | Visibility::Private) => Visibility::Hidden,
        };
        Letter::file(tx, entry, submission, visibility, handled_at).map(|_| Ok(Outcome::New))
    }
}

/// Whether the store still holds what a leaf of the log says, or else what is wrong.
pub fn check(leaf: &Leaf, letter: &Result<Option<Letter>>) -> Result<(), String> {
    let fault = |what: &str| {
        format!("the inbox entry {} {what}", leaf.entry.split(' ').nth(2).unwrap_or_default())
    };
    let letter = match letter {
        Ok(Some(letter)) => letter,
        Ok(None) => return Err(fault("was removed")),
        Err(cause) => return Err(fault(&format!("was altered: {cause}"))),
    };
    let is_intact = letter.entry().is_ok_and(|entry| entry.to_string() == leaf.entry)
        && (letter.log_index, letter.digest) == (leaf.position, Digest::of(&letter.body))
        && letter.submission().is_ok_and(|it| priority(letter.seq, &it) == letter.priority);
    if is_intact { Ok(()) } else { Err(fault("was altered")) }
}
