//! Checks the store against its log, and the log against earlier checkpoints.

use std::collections::BTreeMap;

use beacon_relay_protocol::{
    Code, Credential, Digest, Document, Keyring, PublicKey, Record, Signer, canonical_agent_id,
    log::{Checkpoint, Entry},
};
use jiff::Timestamp;
use rayon::prelude::*;

use super::{Audit, ROWS_PER_READ};
use crate::{
    relay::rendezvous::archive,
    store::{
        Db, Reader, Result,
        inbox::Letter,
        log::{self, Leaf},
        records::Stored,
    },
};

const STRAYS_PER_READ: i64 = 100_000;

impl Audit {
    /// `node_keys` are all that the node has had. `notes` are signed checkpoints kept elsewhere;
    /// those in the outbox are checked too.
    pub fn of_store(
        store: &Reader,
        node_keys: &[PublicKey],
        keyring: &Keyring,
        mut notes: Vec<String>,
    ) -> Result<Self> {
        let mut audit = Self::default();
        let (head, sent) =
            store.read(|db| Ok((db.checkpoint()?, db.checkpoints_from(0, u32::MAX)?)))?;
        let documents = sent.into_iter().filter_map(|it| Document::parse(it.body?.as_bytes()).ok());
        notes.extend(documents.map(|it| Checkpoint::note_in(&it).unwrap_or_default().to_owned()));
        let mut expected = BTreeMap::from([(head.size, vec![(head.root, "the store's own head")])]);
        for note in notes {
            audit.checkpoints += 1;
            match Checkpoint::open(&note) {
                Ok((_, key)) if !node_keys.contains(&key) => {
                    audit.problem(format!("a checkpoint is signed by another node key, {key}"))
                }
                Ok((checkpoint, _)) => expected
                    .entry(checkpoint.size)
                    .or_default()
                    .push((checkpoint.root, "a signed checkpoint")),
                Err(cause) => audit.problem(format!("a checkpoint does not verify: {cause}")),
            }
        }
        let mut frontier = vec![];
        while audit.log_entries < head.size {
            let page = store.read(|db| {
                let leaves = db
                    .leaves_from(audit.log_entries, ROWS_PER_READ)?
                    .into_iter()
                    .filter(|it| it.position < head.size);
                Ok(leaves.map(|leaf| (Logged::read(db, &leaf), leaf)).collect::<Vec<_>>())
            })?;
            if page.is_empty() {
                break;
            }
            let findings: Vec<_> =
                page.par_iter().map(|(logged, leaf)| logged.check(leaf, keyring)).collect();
            for ((_, leaf), finding) in page.iter().zip(findings) {
                audit.check_leaf(leaf, finding, &mut frontier);
                for (_, source) in expected
                    .remove(&audit.log_entries)
                    .iter()
                    .flatten()
                    .filter(|it| it.0 != log::root_of(&frontier))
                {
                    audit.problem(format!(
                        "the first {} log entries do not match {source}",
                        audit.log_entries
                    ));
                }
            }
        }
        for (size, sources) in expected.range(1..) {
            audit.problem(format!(
                "{} covers {size} entries, which the log does not have",
                sources[0].1
            ));
        }
        audit.find_strays(store)?;
        Ok(audit)
    }

    /// Finds what was put into the store without the log.
    fn find_strays(&mut self, store: &Reader) -> Result<()> {
        let last = store.read(|db| Ok(db.last_record_seq()?.max(db.last_letter_seq()?)))?;
        for after in (0..last).step_by(STRAYS_PER_READ as usize) {
            let up_to = after + STRAYS_PER_READ;
            let records = store.read(|db| db.records_missing_from_log(after, up_to))?;
            let letters = store.read(|db| db.letters_missing_from_log(after, up_to))?;
            let letters = letters.iter().map(|id| format!("the inbox entry {id}"));
            for stray in records.iter().map(name).chain(letters) {
                self.problem(format!("{stray} is not at its place in the log"));
            }
        }
        Ok(())
    }

    fn check_leaf(&mut self, leaf: &Leaf, finding: Result<bool, String>, frontier: &mut Vec<u8>) {
        if leaf.position != self.log_entries {
            self.problem(format!(
                "log entries {} to {} were removed",
                self.log_entries,
                leaf.position - 1
            ));
        }
        let hashes = log::grow(frontier, leaf.position, &leaf.entry);
        if hashes.first_chunk::<32>() != leaf.hashes.first_chunk() {
            self.problem(format!("log entry {} was altered: {}", leaf.position, leaf.entry));
        } else if hashes != leaf.hashes && self.problem_count == 0 {
            // The fault may lie in any entry below, and every later hash above it is wrong too.
            self.problem(format!("the hashes over log entries 0 to {} are wrong", leaf.position));
        }
        match finding {
            Ok(verified) => self.unverifiable += u64::from(!verified),
            Err(problem) => self.problem(format!("log entry {}: {problem}", leaf.position)),
        }
        self.log_entries = leaf.position + 1;
    }
}

/// The row that a leaf of the log stands for.
enum Logged {
    Record(Box<Result<Option<Stored>>>),
    Letter(Result<Option<Letter>>),
}

impl Logged {
    fn read(db: Db<'_>, leaf: &Leaf) -> Self {
        match leaf.record {
            ..0 => Self::Letter(db.letter(leaf.record.saturating_neg())),
            seq => Self::Record(db.record_if_kept(seq).into()),
        }
    }

    /// Whether its signature, if it needs one, was checked; or what is wrong.
    fn check(&self, leaf: &Leaf, keyring: &Keyring) -> Result<bool, String> {
        match self {
            Self::Record(row) => check_record(leaf, row, keyring),
            Self::Letter(letter) => archive::check(leaf, letter).map(|()| true),
        }
    }
}

fn name(row: &Stored) -> String {
    format!("the {} of {} by {}", row.kind, row.beacon_id, row.agent_id)
}

fn check_record(
    leaf: &Leaf,
    row: &Result<Option<Stored>>,
    keyring: &Keyring,
) -> Result<bool, String> {
    let entry: Entry = leaf.entry.parse().map_err(|_| "it cannot be read")?;
    let fault = |what: &str| {
        format!("the {} of {} (digest {:.16}) {what}", entry.kind, entry.beacon_id, entry.digest)
    };
    let row = row
        .as_ref()
        .map_err(|it| fault(&format!("was altered: {it}")))?
        .as_ref()
        .ok_or_else(|| fault("was removed"))?;
    if (row.kind, row.beacon_id, row.digest) != (entry.kind, entry.beacon_id, entry.digest) {
        return Err(fault(&format!("was altered or moved: {} stands in its place", name(row))));
    }
    // A hand-in of a record that was already stored gets a later entry, which is checked instead.
    if row.log_index > Some(leaf.position) {
        return Ok(true);
    }
    let record = row
        .record()
        .ok()
        .filter(|it| Digest::of(&row.document) == entry.document_hash && columns_match(row, it));
    let record = record.filter(|_| row.log_index.is_some()).ok_or_else(|| fault("was altered"))?;
    match (keyring.verify(&record, Timestamp::MAX), row.signer) {
        (_, None) => Ok(false),
        (Ok(verified), Some(signer)) if verified.signer == signer => Ok(true),
        // Its agent has since been taken off the list, or given another key or secret.
        (Err(flaw), Some(Signer::Hmac)) if flaw.code != Code::ReasonHashMismatch => Ok(false),
        (_, Some(Signer::Ed25519(key))) if verifies_under(&record, &key) => Ok(true),
        _ => Err(fault("does not verify")),
    }
}

fn columns_match(row: &Stored, record: &Record) -> bool {
    let request_type =
        if let Record::Beacon(beacon) = record { Some(beacon.request_type()) } else { None };
    (row.copy_key, row.signed_at, row.request_type.as_deref())
        == (record.copy_key(), record.signed_at(), request_type)
        && row.agent_id == canonical_agent_id(record.agent_id())
}

fn verifies_under(record: &Record, key: &[u8; 32]) -> bool {
    let mut keyring = Keyring::default();
    PublicKey::from_bytes(key)
        .map(|key| keyring.list(record.agent_id(), Credential::Ed25519(key)))
        .is_ok()
        && keyring.verify(record, Timestamp::MAX).is_ok()
}
