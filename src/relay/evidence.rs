//! Gathers a beacon's evidence from the store.

use beacon_relay_protocol::{
    Document, PublicKey, SecretKey, Signer, Summary,
    escalation::State,
    evidence::{Evidence, Key, Provenance, PublicCopy},
    limits::CARRIED_ECHOES,
    log::Checkpoint,
};
use jiff::Timestamp;

use super::{
    Refusal, Relay,
    ledger::{self, Count},
    views,
};
use crate::store::{Db, Result, StoreError, records::Stored};

impl Relay {
    pub async fn evidence(&self, id: &str) -> Result<String, Refusal> {
        let (id, settings) = (id.to_owned(), self.settings());
        self.read(move |db, now| by_id(db, &id, &settings.node_key, now)).await
    }
}

pub fn by_id(
    db: Db<'_>,
    id: &str,
    node_key: &SecretKey,
    now: Timestamp,
) -> Result<String, Refusal> {
    let beacon = views::find(db, id)?;
    if beacon.log_index.is_none() || beacon.signer.is_none() {
        return Err(Refusal::new(
            409,
            "not_logged",
            "this beacon is unverified or only kept aside, so there is no evidence of it",
        ));
    }
    Ok(write(db, &beacon, node_key, now)?)
}

pub fn write(db: Db<'_>, beacon: &Stored, node_key: &SecretKey, now: Timestamp) -> Result<String> {
    let tally = db.tally(beacon.seq)?;
    let state = ledger::state_of(beacon, tally.as_ref(), now);
    let count = Count::of_trusted(db, beacon, tally.as_ref(), now)?;
    let records: Vec<&Stored> =
        [beacon].into_iter().chain(count.counted().take(CARRIED_ECHOES)).collect();
    let needed =
        records.iter().filter_map(|record| record.log_index).max().map_or(0, |index| index + 1);
    let (size, checkpoint, checkpoint_copies) = covering_checkpoint(db, needed, node_key)?;

    let signed = beacon.beacon()?;
    let form = if state == State::Escalated {
        count.final_form(beacon, &signed.to_json())?
    } else {
        signed.to_json()
    };
    // Signed again, like the checkpoint, since the node key may have been rotated meanwhile.
    let summary = tally.and_then(|tally| tally.summary).map(|text| {
        let (summary, _) = Summary::open(&Document::parse(text.as_bytes())?)?;
        anyhow::Ok(serde_json::from_str(&summary.seal(node_key))?)
    });
    let evidence = Evidence {
        beacon: views::inner(beacon, &form)?,
        state,
        threshold: count.verdict.threshold,
        rules: beacon.rules,
        echoes: count
            .carried()?
            .iter()
            .map(|echo| serde_json::json!(echo.carried_by(&signed)))
            .collect(),
        keys: records
            .iter()
            .map(|it| Ok((it.record()?.agent_id().to_owned(), key(it)?)))
            .collect::<Result<_>>()?,
        records: records
            .iter()
            .map(|record| provenance(db, record, size))
            .collect::<Result<_>>()?,
        summary: summary.transpose().map_err(|error| beacon.damaged(error))?,
        checkpoint,
        checkpoint_copies,
    };
    Ok(evidence.seal(node_key))
}

/// The earliest checkpoint with a public copy that covers `needed` entries, or else a new one.
fn covering_checkpoint(
    db: Db<'_>,
    needed: u64,
    node_key: &SecretKey,
) -> Result<(u64, String, Vec<String>)> {
    let mut archived = db.checkpoints_from(needed, 64)?;
    archived.retain(|delivery| delivery.public && delivery.state.is_delivered());
    let Some(first) = archived.first() else {
        let checkpoint = db.checkpoint()?;
        return Ok((checkpoint.size, checkpoint.sign(node_key), vec![]));
    };
    let copies =
        archived.iter().filter(|it| it.covers == first.covers).filter_map(|it| it.address.clone());
    let note = Document::parse(first.body.as_deref().unwrap_or_default().as_bytes())
        .and_then(|document| Checkpoint::open(Checkpoint::note_in(&document)?))
        .map(|(checkpoint, _)| checkpoint.sign(node_key))
        .map_err(|cause| StoreError::Damaged(format!("a checkpoint: {cause}")))?;
    Ok((first.covers.unwrap_or_default(), note, copies.collect()))
}

fn key(record: &Stored) -> Result<Key> {
    let Some(Signer::Ed25519(bytes)) = record.signer else { return Ok(Key::Hmac) };
    Ok(Key::Ed25519 {
        public_key: PublicKey::from_bytes(&bytes).map_err(|error| record.damaged(error))?,
    })
}

fn provenance(db: Db<'_>, record: &Stored, log_size: u64) -> Result<Provenance> {
    let seen = db.sightings(record.seq)?.into_iter().filter(|it| it.public && !it.removed);
    let mut copies: Vec<_> = seen
        .map(|it| PublicCopy { channel: it.channel, locator: it.address, seen_at: it.seen_at })
        .collect();
    for sent in db.deliveries_of(record.seq)? {
        if let Some(locator) = sent
            .address
            .filter(|_| sent.public && sent.kind == record.kind && sent.state.is_delivered())
            && copies.iter().all(|copy| copy.locator != locator)
        {
            copies.push(PublicCopy { channel: sent.channel, locator, seen_at: None });
        }
    }
    let inclusion = record.log_index.map(|index| db.inclusion(index, log_size)).transpose()?;
    Ok(Provenance {
        digest: record.digest,
        seen_at: record.seen_at.unwrap_or(record.recorded_at),
        copies,
        inclusion,
    })
}
