//! Reads an export, or plain documents one to a line. Nothing is published and nobody is told.

use std::collections::BTreeMap;

use beacon_relay_client::api::{BadLine, ImportReport};
use beacon_relay_protocol::{
    Code, Document, DocumentKind, HandIn, Invalid, Keyring, Record, Summary, json, limits,
};
use bytes::Bytes;
use jiff::Timestamp;
use serde_json::value::RawValue;

use super::{
    Refusal, Relay,
    checked::Checked,
    export::{HISTORY_MEMBER, History},
    ledger::{Arrival, Ledger, Outcome},
    rendezvous::archive::{self, Imported},
};
use crate::store::{
    Result,
    records::Stored,
    sightings::{Attestation, Sighting},
    tallies::Tally,
};

type Line = Result<Contents, Invalid>;

enum Contents {
    Records(Vec<(Checked, Arrival)>),
    Letter(Box<Imported>),
}

impl Relay {
    pub async fn import(&self, lines: Bytes) -> Result<ImportReport, Refusal> {
        let (listing, now) = (self.listing(), self.clock().now());
        let mut report = ImportReport::default();
        let read = move |line: &[u8]| read_line(line, &listing.keyring, now);
        let count = |line, result: Result<Vec<Outcome>, Invalid>| match result {
            Ok(outcomes) => {
                let new = outcomes.iter().filter(|outcome| **outcome == Outcome::New).count();
                report.imported += new as u64;
                report.duplicates += (outcomes.len() - new) as u64;
            }
            Err(Invalid { code, detail }) => {
                report.bad_lines.push(BadLine { line, code: code.to_string(), detail })
            }
        };
        self.record_lines(lines, read, record_line, count).await?;
        Ok(report)
    }
}

fn read_line(line: &[u8], keyring: &Keyring, now: Timestamp) -> Line {
    limits::check_size("the line", line.len(), limits::DOCUMENT_BYTES)?;
    let mut members: BTreeMap<String, &RawValue> =
        serde_json::from_slice(json::skip_byte_order_mark(line)).unwrap_or_default();
    if let Some(letter) = members.get(archive::WRAPPER).filter(|_| members.len() == 1) {
        return Ok(Contents::Letter(Imported::parse(letter.get())?.into()));
    }
    let Some(history) = members.remove(HISTORY_MEMBER) else {
        let document = Document::parse(line)?;
        let records = document.records(None);
        if records.is_empty() {
            let detail = format!("this {} holds no beacon or echo", document.kind());
            return Err(Invalid::new(Code::BadField, detail));
        }
        let checked = records
            .into_iter()
            .map(|record| Checked::stripped(record?, keyring, now)?.seen_at(now).verified());
        let arrivals = checked.map(|checked| Ok((checked?, Arrival::Imported(None))));
        return arrivals.collect::<Result<_, _>>().map(Contents::Records);
    };
    let history: History = serde_json::from_str(history.get()).map_err(|error| {
        Invalid::new(Code::BadField, format!("{HISTORY_MEMBER} cannot be read: {error}"))
    })?;
    let checked =
        Checked::whole(HandIn::parse(json::to_string(&members).as_bytes(), None)?, keyring, now)
            .seen_at(history.seen_at.unwrap_or(history.recorded_at));
    // What a mirror kept without knowing its key comes back the same way.
    let kept_unverified = !history.verified
        && checked.verdict.as_ref().is_err_and(|flaw| flaw.code == Code::UnknownKey);
    let checked = if kept_unverified { checked } else { checked.verified()? };
    if let Some(summary) = &history.escalation {
        check_summary(summary, &checked, keyring, now)?;
    }
    Ok(Contents::Records(vec![(checked, Arrival::Imported(Some(Box::new(history))))]))
}

/// This relay will sign the summary, so it must be this beacon's and carry no forgery.
fn check_summary(
    summary: &RawValue,
    beacon: &Checked,
    keyring: &Keyring,
    now: Timestamp,
) -> Result<(), Invalid> {
    let fault =
        |code, what: &str| Invalid::new(code, format!("{HISTORY_MEMBER}.escalation {what}"));
    let summary: Summary = serde_json::from_str(summary.get())
        .map_err(|error| fault(Code::BadField, &format!("cannot be read: {error}")))?;
    if summary.digest != beacon.digest || beacon.record.kind() != DocumentKind::Beacon {
        return Err(fault(Code::BadField, "is the summary of another beacon"));
    }
    // It must stay within the limits under which it is read back.
    Document::parse(json::to_string(&BTreeMap::from([("summary", &summary)])).as_bytes())
        .map_err(|flaw| fault(flaw.code, &format!("cannot be kept: {}", flaw.detail)))?;
    for echo in summary.echoes()? {
        // An echo whose agent is not listed here is reported on its own line.
        if keyring.verify(&Record::Echo(echo), now).is_err_and(|it| it.code != Code::UnknownKey) {
            return Err(fault(Code::BadSignature, "carries an echo that does not verify"));
        }
    }
    Ok(())
}

fn record_line(ledger: &mut Ledger<'_, '_>, line: Line) -> Result<Result<Vec<Outcome>, Invalid>> {
    let records = match line {
        Ok(Contents::Records(records)) => records,
        Ok(Contents::Letter(letter)) => return Ok(letter.restore(ledger.tx)?.map(|it| vec![it])),
        Err(flaw) => return Ok(Err(flaw)),
    };
    let outcomes =
        records.into_iter().map(|(checked, arrival)| Ok(ledger.record(checked, &arrival)?.outcome));
    outcomes.collect::<Result<_>>().map(Ok)
}

impl Ledger<'_, '_> {
    /// Adds an export's sightings and escalation to what is stored.
    pub(super) fn restore(&mut self, row: &Stored, history: &History) -> Result<()> {
        for exported in history.sightings.iter().cloned() {
            let beacon_relay_client::api::Sighting { channel, locator, seen_at, attested_by } =
                exported.sighting;
            if let Some(node_key) = attested_by {
                self.tx.attest(&Attestation {
                    copy_key: row.copy_key,
                    node_key,
                    channel,
                    locator,
                    seen_at,
                })?;
            } else if self.tx.sighting(row.seq, &channel)?.is_none() {
                let (address, public, seen_at) =
                    (locator.unwrap_or_default(), exported.public, Some(seen_at));
                Sighting {
                    record: row.seq,
                    channel,
                    address,
                    public,
                    seen_at,
                    look_until: None,
                    removed: false,
                }
                .insert(self.tx)?;
            }
        }
        let Some(summary) = &history.escalation else { return Ok(()) };
        let summary: Summary = serde_json::from_str(summary.get()).map_err(|it| row.damaged(it))?;
        let escalated = Tally {
            threshold: summary.threshold,
            announced: true,
            escalated_at: Some(summary.escalated_at),
            summary: Some(summary.seal(&self.settings.node_key)),
            ..Tally::new(row)
        };
        match self.tx.tally(row.seq)? {
            Some(Tally { escalated_at: Some(_), .. }) => Ok(()),
            Some(Tally { counted, .. }) => Tally { counted, ..escalated }.update(self.tx),
            None => escalated.insert(self.tx),
        }
    }
}
