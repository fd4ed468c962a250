//! Checking evidence, and telling what is proven from what is only claimed.

use jiff::Timestamp;
use serde::Serialize;

use super::{Evidence, Key, Provenance};
use crate::{
    Beacon, Code, Credential, Document, DocumentKind, Invalid, Keyring, PublicKey, Record, Signer,
    Summary, Verified, canonical_agent_id, document,
    escalation::{self, Facts, State, Trusted},
    keyring,
    log::{Checkpoint, Entry},
    seal,
};

#[derive(Clone, Debug, Serialize)]
pub struct Findings {
    #[serde(skip)]
    pub beacon: Beacon,
    pub state: State,
    pub counted: usize,
    pub threshold: u32,
    pub node_key: PublicKey,
    /// What follows from signatures, whoever the relay is.
    pub proven: Vec<String>,
    /// What holds only if the relay is honest.
    pub relays_word: Vec<String>,
}

/// Checks every signature, proof and count. `listed` holds the agents that the reader knows.
pub fn check(document: &Document, listed: &Keyring) -> Result<Findings, Invalid> {
    let (evidence, node_key) = seal::open::<Evidence>(DocumentKind::Evidence, document)?;
    if document.object().len() > 1 + usize::from(document.object().contains_key("published_at")) {
        return Err(contradiction("has unsigned members beside it"));
    }
    let (beacon, records) = read_records(&evidence)?;
    let (checkpoint, checkpoint_key) = Checkpoint::open(&evidence.checkpoint)?;
    if checkpoint_key != node_key {
        return Err(contradiction("carries another relay's checkpoint"));
    }
    let mut findings = Findings {
        beacon,
        state: evidence.state,
        counted: evidence.echoes.len(),
        threshold: evidence.threshold,
        node_key,
        proven: vec![],
        relays_word: vec![],
    };
    let mut signers = vec![];
    for (record, provenance) in records.iter().zip(&evidence.records) {
        signers.push(check_signature(
            record,
            provenance.seen_at,
            &evidence,
            listed,
            &mut findings,
        )?);
        check_inclusion(record, provenance, &checkpoint)?;
    }
    check_count(&evidence, &records, &signers)?;
    check_summary(&evidence, &findings)?;

    let logged = evidence.records.iter().filter(|it| it.inclusion.is_some()).count();
    findings.proven.push(format!(
        "node key {node_key} signed this file, and a checkpoint of {} log entries that includes {logged} of these {} records",
        checkpoint.size,
        records.len(),
    ));
    findings.relays_word.extend([
        "when and where each record was seen; an agent can sign any time it likes".to_owned(),
        format!("the window, and that the threshold was {}", evidence.threshold),
        "the beacon's id, type and request type, and each echo's relation, which no agent signs"
            .to_owned(),
        "that different keys belong to different parties".to_owned(),
    ]);
    Ok(findings)
}

fn contradiction(cause: &str) -> Invalid {
    Invalid::field("the evidence", cause)
}

/// The beacon, and the records in the order of `evidence.records`.
fn read_records(evidence: &Evidence) -> Result<(Beacon, Vec<Record>), Invalid> {
    let object = evidence.beacon.as_object().ok_or_else(|| contradiction("holds no beacon"))?;
    let beacon = Beacon::read(object)?;
    let carried = object["echoes"].as_array().map_or(&[][..], Vec::as_slice);
    if !evidence.echoes.starts_with(carried)
        || object["escalated"] != (evidence.state == State::Escalated)
    {
        return Err(contradiction("disagrees with the beacon's own `echoes` or `escalated`"));
    }
    let mut records = vec![Record::Beacon(beacon.clone())];
    for entry in &evidence.echoes {
        records.push(Record::Echo(document::read_carried_echo(entry, beacon.id_as_spelled())?));
    }
    if records.iter().any(|record| record.beacon_id() != beacon.id()) {
        return Err(contradiction("holds an echo of another beacon"));
    }
    if !records.iter().map(Record::digest).eq(evidence.records.iter().map(|it| it.digest)) {
        return Err(contradiction("lists other records than it holds"));
    }
    Ok((beacon, records))
}

fn check_signature(
    record: &Record,
    seen_at: Timestamp,
    evidence: &Evidence,
    listed: &Keyring,
    findings: &mut Findings,
) -> Result<Signer, Invalid> {
    let (agent, kind) = (record.agent_id(), record.kind());
    let verify = |keyring: &Keyring| {
        let verified = keyring.verify(record, Timestamp::MAX);
        verified
            .and_then(|it| it.if_seen_at(seen_at))
            .map_err(|it| Invalid::new(it.code, format!("the {kind} of {agent:?}: {}", it.detail)))
    };
    if listed.lists(agent) || keyring::whole_key(agent).is_some() {
        let Verified { signer, revoked_at, .. } = verify(listed)?;
        findings.relays_word.extend(revoked_at.map(|at| {
            format!("that the {kind} of {agent} was seen before its key was revoked, at {at:.0}")
        }));
        findings.proven.push(match signer {
            Signer::Ed25519(_) => format!("{agent} signed its {kind}"),
            Signer::Hmac => {
                format!("a holder of the secret you list for {agent} signed its {kind}")
            }
        });
        return Ok(signer);
    }
    match evidence.keys.get(agent) {
        Some(Key::Ed25519 { public_key }) => {
            let mut given = Keyring::default();
            given.list(agent, Credential::Ed25519(*public_key));
            findings.proven.push(format!("key {public_key} signed the {kind} of {agent}"));
            findings.relays_word.push(format!("that key {public_key} belongs to {agent}"));
            verify(&given).map(|it| it.signer)
        }
        Some(Key::Hmac) => {
            record.check_reason_hash()?;
            findings
                .relays_word
                .push(format!("the {kind} of {agent}, signed with a secret you do not list"));
            Ok(Signer::Hmac)
        }
        None => {
            Err(Invalid::new(Code::UnknownKey, format!("the evidence gives no key for {agent:?}")))
        }
    }
}

fn check_inclusion(
    record: &Record,
    provenance: &Provenance,
    checkpoint: &Checkpoint,
) -> Result<(), Invalid> {
    let Some(inclusion) = &provenance.inclusion else { return Ok(()) };
    let entry: Entry = inclusion.entry.parse()?;
    let names_record = (entry.kind, entry.beacon_id, entry.digest)
        == (record.kind(), record.beacon_id(), record.digest());
    if names_record && checkpoint.includes(inclusion.index, &inclusion.entry, &inclusion.proof) {
        return Ok(());
    }
    Err(contradiction(&format!(
        "does not prove that log entry {} is its {}",
        inclusion.index,
        record.kind()
    )))
}

/// Judges the beacon again, taking the relay's word for times of sight and for the pattern.
fn check_count(evidence: &Evidence, records: &[Record], signers: &[Signer]) -> Result<(), Invalid> {
    let agents: Vec<_> =
        records.iter().map(|record| canonical_agent_id(record.agent_id())).collect();
    let facts: Vec<Facts<'_>> = (0..records.len())
        .map(|index| Facts {
            agent_id: &agents[index],
            signed_at: records[index].signed_at(),
            trust: Ok(Trusted {
                signer: signers[index],
                seen_at: evidence.records[index].seen_at,
                listed_at: None,
            }),
        })
        .collect();
    let rules = &evidence.rules;
    let pattern = if evidence.threshold == rules.threshold { 0 } else { rules.pattern_count };
    let verdict = escalation::judge(rules, &facts[0], &facts[1..], pattern, Timestamp::MAX);
    if let Some(why) = verdict.why.iter().find(|why| **why != escalation::Why::Counted) {
        return Err(contradiction(&format!("counts an echo although {why}")));
    }
    let reached = verdict.state == State::Escalated && !verdict.counted.is_empty();
    if evidence.state == State::Escalated && !(reached && verdict.threshold == evidence.threshold) {
        return Err(contradiction("says escalated, but its echoes do not reach the threshold"));
    }
    Ok(())
}

fn check_summary(evidence: &Evidence, findings: &Findings) -> Result<(), Invalid> {
    let object = evidence.summary.as_ref().and_then(|summary| summary.as_object());
    let summary =
        object.map(|it| Summary::open(&Document::from_object(it.clone())?)).transpose()?;
    let expected = (findings.beacon.digest(), evidence.threshold, findings.node_key);
    let stated = summary.map(|(summary, key)| (summary.digest, summary.threshold, key));
    if stated == (evidence.state == State::Escalated).then_some(expected) {
        return Ok(());
    }
    Err(contradiction("disagrees with its summary"))
}
