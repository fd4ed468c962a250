//! `reentry`. Neither side of it talks to a node.

use std::path::{Path, PathBuf};

use anyhow::Result;
use beacon_relay_channel::options::Period;
use beacon_relay_protocol::{PublicKey, json, limits::DOCUMENT_BYTES, time::plus};
use beacon_relay_rendezvous::{
    SUBMISSION_BYTES,
    lantern::{Authorization, Denial, Signal},
    proof::Provable,
};
use jiff::Timestamp;

use super::{receipt, trust};
use crate::{
    Refusal,
    cli::{Context, context::read_input, output},
    files,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// As a reviewer, let the sender of a signal go back to work
    Authorize {
        /// The signal's exact bytes, as `inbox show ID --raw` writes them, or - for standard input
        signal: PathBuf,
        /// The reviewer's private key, which should never be on the node's machine
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
        /// Something that the agent may do until its checks have passed; may be repeated
        #[arg(long, value_name = "ACTION")]
        scope: Vec<String>,
        /// A check that must pass; may be repeated
        #[arg(long, value_name = "NAME")]
        check: Vec<String>,
        #[arg(long, value_name = "TIME", default_value = "1h")]
        valid_for: Period,
    },
    /// As an agent, check an authorization
    Check {
        /// The authorization, or - for standard input
        file: PathBuf,
        /// The receipt of the agent's signal
        #[arg(long, value_name = "FILE")]
        receipt: PathBuf,
        /// A reviewer's public key; may be repeated
        #[arg(long, value_name = "KEY", required = true)]
        reviewer: Vec<PublicKey>,
    },
}

pub fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Authorize { signal, key, scope, check, valid_for } => {
            let (signal, now) = (read_input(&signal, SUBMISSION_BYTES)?, Timestamp::now());
            Signal::parse(&signal).map_err(Refusal::from)?;
            let authorization =
                Authorization::new(&signal, scope, check, now, plus(now, valid_for.0));
            output::print_json(&json::to_string(&authorization.sign(&files::read_key(&key)?)))
        }
        Command::Check { file, receipt, reviewer } => {
            let granted = receipt::or_invalid(context, check(context, &file, &receipt, reviewer))?;
            let mut report = serde_json::json!(granted);
            report["valid"] = true.into();
            context.print(&report, |text| {
                let until = output::time(granted.validity.expires_at);
                text.line(format!("Re-entry is authorized until {until}."));
                granted.scope.iter().for_each(|action| _ = text.row(["May", action]));
                granted.checks.iter().for_each(|check| _ = text.row(["Must pass", check]));
            })
        }
    }
}

fn check(
    context: &Context,
    file: &Path,
    receipt: &Path,
    mut reviewers: Vec<PublicKey>,
) -> Result<Authorization> {
    let (bytes, receipt) = (read_input(file, DOCUMENT_BYTES)?, receipt::read(receipt)?);
    let store = trust::read(context)?;
    let pin = store.origin_of(&receipt.node).map_err(trust::refused)?.map(|it| &store.nodes[it]);
    // A receipt cannot know of the node's later keys, but a pin does.
    reviewers.retain(|key| !store.revoked.contains(key) && !pin.is_some_and(|it| it.has_had(key)));
    let (signal, now) = (receipt.entry.sha256, Timestamp::now());
    Authorization::verify(&bytes, signal, &receipt.node, &reviewers, now).map_err(|denial| {
        let code = match denial {
            Denial::Invalid(flaw) => return Refusal::from(flaw).into(),
            Denial::SignedByNode => "signed_by_node",
            Denial::UnknownReviewer => "unknown_reviewer",
            Denial::OtherSignal => "other_signal",
            Denial::OutOfTime => "out_of_time",
        };
        Refusal::new(403, code, denial.to_string()).into()
    })
}
