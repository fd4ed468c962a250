//! `receipt`

use std::path::{Path, PathBuf};

use anyhow::Result;
use beacon_relay_protocol::{PublicKey, limits::DOCUMENT_BYTES};
use beacon_relay_rendezvous::{
    SUBMISSION_BYTES, beacon,
    receipt::{self, Receipt},
    trust::TrustStore,
};
use serde_json::json;

use super::trust;
use crate::{
    Refusal,
    cli::{Context, Reported, context::read_input, output},
};

#[derive(clap::Args)]
pub struct Args {
    /// The receipt, or - for standard input
    file: PathBuf,
    /// Demand that it is for exactly these bytes
    #[arg(long, value_name = "FILE")]
    submission: Option<PathBuf>,
    /// Demand that it is signed by this key, or by another of the same node
    #[arg(long, value_name = "KEY")]
    node_key: Option<PublicKey>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let store = trust::read(context)?;
    let (receipt, origin) = or_invalid(context, check(&args, &store))?;
    let is_known = origin.is_some() || args.node_key.is_some();
    let mut report = json!(receipt.entry);
    let facts = [
        ("valid", json!(true)),
        ("node_id", json!(receipt.node.id())),
        ("node_key", json!(receipt.node.key())),
        ("log_index", json!(receipt.log_index)),
        ("key_known", json!(is_known)),
        ("origin", json!(origin)),
    ];
    facts.into_iter().for_each(|(name, value)| report[name] = value);
    context.print(&report, |text| {
        let receipt::Entry { protocol, receipt_id, sha256, received_at } = receipt.entry;
        text.line("The receipt is valid.")
            .row(["Receipt", &format!("{receipt_id} ({protocol})")])
            .row(["Received", &output::time(received_at)])
            .row(["SHA-256", &sha256.to_string()])
            .row(["Log entry", &receipt.log_index.to_string()])
            .row(["Node key", &receipt.node.key().to_string()])
            .line(match origin {
                Some(origin) => format!("That is a key of the node pinned for {origin}."),
                None if is_known => "That is a key of the node that you named.".into(),
                None => "Not proven: whose key that is. Probe the node, or give --node-key.".into(),
            });
        if args.submission.is_none() {
            text.line("Not proven: what it is for. Give --submission.");
        }
    })
}

fn check<'a>(args: &Args, store: &'a TrustStore) -> Result<(Receipt, Option<&'a str>)> {
    let receipt = read(&args.file)?;
    if let Some(file) = &args.submission {
        receipt.check_covers(&read_input(file, SUBMISSION_BYTES)?).map_err(Refusal::from)?;
    }
    let origin = store.origin_of(&receipt.node).map_err(trust::refused)?;
    // A receipt cannot know of the keys that came after it, but a pin does.
    let is_pinned = |key: &PublicKey| origin.is_some_and(|it| store.nodes[it].has_had(key));
    if let Some(key) = args.node_key.filter(|key| !is_pinned(key)) {
        store.check_descent(key, &receipt.node).map_err(trust::refused)?;
    }
    Ok((receipt, origin))
}

pub fn read(file: &Path) -> Result<Receipt> {
    let bytes = read_input(file, DOCUMENT_BYTES)?;
    if let Ok(bare) = beacon::Receipt::parse(&bytes) {
        let id = output::shortened(&bare.receipt_id, 64);
        let detail =
            format!("this receipt has no proof; its node has one at {}{id}", receipt::PATH);
        return Err(Refusal::new(422, "unsigned", detail).into());
    }
    Ok(Receipt::parse(&bytes).map_err(Refusal::from)?)
}

/// Reports a failed check in the form that `verify` does.
pub fn or_invalid<T>(context: &Context, checked: Result<T>) -> Result<T> {
    let Refusal(problem) = match checked {
        Ok(checked) => return Ok(checked),
        Err(error) => error.downcast()?,
    };
    let report = json!({"valid": false, "code": problem.code, "detail": problem.detail});
    context.print(&report, |text| _ = text.line(format!("Not valid: {problem}")))?;
    Err(Reported.into())
}
