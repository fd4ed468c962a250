//! What a document's signatures do and do not prove. The command and the MCP tool both say it.

use anyhow::Result;
use beacon_relay_protocol::{
    Beacon, Code, Document, DocumentKind, Invalid, Keyring, Manifest, PublicKey, Record, Signer,
    Summary, evidence, log::Checkpoint,
};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::cli::{Context, rendezvous::trust};

/// What must hold of a document beyond its signatures.
pub struct Demands {
    pub request: Option<Vec<u8>>,
    pub beacon: Option<String>,
    pub node_key: Option<PublicKey>,
}

#[derive(Default, Serialize)]
pub struct Report {
    valid: bool,
    #[serde(flatten)]
    pub facts: Map<String, Value>,
    pub proven: Vec<String>,
    /// For a relay's document, what is only that relay's word.
    pub not_proven: Vec<String>,
    #[serde(skip)]
    beacon: Option<Beacon>,
    #[serde(skip)]
    pub node_key: Option<PublicKey>,
}

impl Report {
    fn fact(&mut self, name: &str, value: impl Serialize) {
        self.facts.insert(name.into(), json!(value));
    }
}

pub struct Failure {
    pub code: String,
    pub detail: String,
}

impl From<Invalid> for Failure {
    fn from(invalid: Invalid) -> Self {
        Self { code: invalid.code.to_string(), detail: invalid.detail }
    }
}

/// The outer error is a fault of the configuration, and says nothing of the document.
pub fn verdict(
    context: &Context,
    bytes: &[u8],
    demands: &Demands,
) -> Result<Result<Report, Failure>> {
    let keyring = context.config_file()?.listing(&context.data_dir)?.keyring;
    let report = check(bytes, &keyring, demands.beacon.as_deref());
    if let Ok(Report { node_key: Some(key), .. }) = &report
        && trust::read(context)?.revoked.contains(key)
    {
        let detail =
            format!("node key {key} signed it, and `beacon-relay trust` lists that as revoked");
        return Ok(Err(Failure { code: "key_revoked".into(), detail }));
    }
    Ok(report.and_then(|report| meet_demands(report, demands)))
}

fn check(bytes: &[u8], keyring: &Keyring, beacon_id: Option<&str>) -> Result<Report, Failure> {
    let document = Document::parse(bytes)?;
    let mut report = Report { valid: true, ..Report::default() };
    report.fact("kind", document.kind());
    match document.kind() {
        DocumentKind::Evidence => {
            let findings = evidence::check(&document, keyring)?;
            report.fact("beacon_id", findings.beacon.id());
            report.fact("state", findings.state);
            report.fact("counted", findings.counted);
            report.fact("threshold", findings.threshold);
            (report.proven, report.not_proven) = (findings.proven, findings.relays_word);
            (report.beacon, report.node_key) = (Some(findings.beacon), Some(findings.node_key));
        }
        DocumentKind::Summary => {
            let (summary, key) = Summary::open(&document)?;
            report.fact("beacon_id", &summary.beacon_id);
            signed_by_relay(
                &mut report,
                key,
                "that these echoes came in time, and that the beacon escalated",
            );
            check_carried(&mut report, document.records(None), keyring)?;
        }
        DocumentKind::Manifest => {
            let (manifest, key) = Manifest::open(&document)?;
            report.fact("records", manifest.records.len());
            signed_by_relay(&mut report, key, "where and when each record was first seen");
        }
        DocumentKind::Checkpoint => {
            let (checkpoint, key) = Checkpoint::open(Checkpoint::note_in(&document)?)?;
            report.fact("log_size", checkpoint.size);
            signed_by_relay(&mut report, key, "that it shows everyone the same log");
        }
        _ => {
            check_record(&mut report, Record::parse(bytes, beacon_id)?, keyring)?;
            let carried = document.records(beacon_id).into_iter().skip(1);
            // An entry of `echoes` is unsigned baggage: a bad one is named, and spoils no beacon.
            for echo in carried {
                if let Err(cause) = check_carried(&mut report, [echo], keyring) {
                    report
                        .not_proven
                        .push(format!("an entry of `echoes`, which is invalid: {cause}"));
                }
            }
        }
    }
    Ok(report)
}

fn signed_by_relay(report: &mut Report, key: PublicKey, claim: &str) {
    report.proven.push(format!("node key {key} signed this file"));
    report.not_proven.push(claim.into());
    report.node_key = Some(key);
}

fn check_record(report: &mut Report, record: Record, keyring: &Keyring) -> Result<(), Invalid> {
    let verified = keyring.verify(&record, Timestamp::now())?;
    report.fact("beacon_id", record.beacon_id());
    report.fact("agent_id", record.agent_id());
    report.fact("digest", record.digest());
    report.fact("listed", verified.listed);
    if let Some(revoked_at) = verified.revoked_at {
        report.fact("key_revoked_at", revoked_at);
        report.not_proven.push("that it was signed before its key was revoked".into());
    }
    let (algorithm, signer) = match verified.signer {
        Signer::Ed25519(_) => ("ed25519", "the holder of this agent's key"),
        Signer::Hmac => ("hmac", "someone who holds this agent's shared secret"),
    };
    report.fact("algorithm", algorithm);
    let (signed, unsigned) = match record {
        Record::Beacon(beacon) => {
            report.beacon = Some(beacon);
            (
                "the time, the request's hash and the reason",
                "id, type, request_type, echoes and escalated",
            )
        }
        Record::Echo(_) => ("the beacon's id and the time", "relation"),
    };
    report.proven.push(format!("{signer} signed {signed}"));
    report.not_proven.extend([
        format!("{unsigned}: anyone can change what is not signed"),
        "that the signed time is true".into(),
    ]);
    Ok(())
}

fn check_carried(
    report: &mut Report,
    echoes: impl IntoIterator<Item = Result<Record, Invalid>>,
    keyring: &Keyring,
) -> Result<(), Invalid> {
    for echo in echoes {
        let echo = echo?;
        match keyring.verify(&echo, Timestamp::now()) {
            Ok(verified) if verified.revoked_at.is_some() => report
                .not_proven
                .push(format!("the echo of {}, whose key is revoked", echo.agent_id())),
            Ok(_) => report.proven.push(format!("{} signed its echo", echo.agent_id())),
            Err(cause) if cause.code == Code::UnknownKey => report
                .not_proven
                .push(format!("the echo of {}, whom you do not list", echo.agent_id())),
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}

/// A demand that cannot apply fails, and never passes unchecked.
fn meet_demands(mut report: Report, demands: &Demands) -> Result<Report, Failure> {
    let fail = |code: &str, detail: String| Err(Failure { code: code.into(), detail });
    match (demands.node_key, report.node_key) {
        (Some(expected), Some(actual)) if expected == actual => {
            report.proven.push("that is the node key you gave".into())
        }
        (Some(_), Some(actual)) => {
            return fail(
                "bad_signature",
                format!("it is signed by node key {actual}, not by the one given"),
            );
        }
        (Some(_), None) => {
            return fail(
                "bad_signature",
                "no relay signs this kind of document, so --node-key cannot hold".into(),
            );
        }
        (None, Some(_)) => report
            .not_proven
            .push("whose node key this is; give --node-key to demand one that you know".into()),
        (None, None) => {}
    }
    if let Some(key) = report.node_key {
        report.fact("node_key", key);
    }
    let named = report.facts.get("beacon_id").and_then(Value::as_str);
    if demands
        .beacon
        .as_ref()
        .is_some_and(|id| !named.is_some_and(|named| named.eq_ignore_ascii_case(id)))
    {
        return fail("bad_field", "beacon_id is not the id given with --beacon".into());
    }
    match (&demands.request, &report.beacon) {
        (Some(request), Some(beacon)) if beacon.refuses(request) => {
            report.fact("request_matches", true);
            report.proven.push("the given request is the one that was refused".into());
        }
        (Some(request), Some(beacon)) => {
            let hint = if beacon.refuses(request.trim_ascii_end()) {
                "; it would without the line end or spaces at its end"
            } else {
                ""
            };
            return fail(
                "request_hash_mismatch",
                format!("the request does not match payload.request_hash{hint}"),
            );
        }
        (Some(_), None) => {
            return fail("bad_field", "only a beacon or its evidence has a request_hash".into());
        }
        (None, _) => {}
    }
    Ok(report)
}
