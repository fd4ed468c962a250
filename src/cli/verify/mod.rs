//! `verify`: checks a document with no relay.

mod report;

use std::path::PathBuf;

use anyhow::Result;
use beacon_relay_protocol::{PublicKey, limits};
pub use report::{Demands, Failure, Report, verdict};
use serde_json::json;

use super::{Context, Reported, context::read_input};

#[derive(clap::Args)]
pub struct Args {
    /// A beacon, echo, summary, evidence, manifest or checkpoint
    file: PathBuf,
    /// Also check that this file is the request that was refused
    #[arg(long, value_name = "FILE")]
    request: Option<PathBuf>,
    /// The beacon that an echo must answer, or that a bare echo does
    #[arg(long, value_name = "ID")]
    beacon: Option<String>,
    /// The relay that must have signed it
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    node_key: Option<PublicKey>,
}

pub fn run(context: &Context, args: Args) -> Result<()> {
    let bytes = read_input(&args.file, limits::DOCUMENT_BYTES)?;
    let request = args.request.as_deref().map(|file| read_input(file, usize::MAX)).transpose()?;
    let demands = Demands { request, beacon: args.beacon, node_key: args.node_key };
    match verdict(context, &bytes, &demands)? {
        Ok(report) => context.print(&report, |text| {
            text.line("valid");
            for (name, value) in &report.facts {
                text.row([
                    "",
                    &name.replace('_', " "),
                    &value.as_str().map_or_else(|| value.to_string(), str::to_owned),
                ]);
            }
            let unproven =
                if report.node_key.is_some() { "Only the relay's word:" } else { "Not proven:" };
            for (title, lines) in
                [("The signatures prove:", &report.proven), (unproven, &report.not_proven)]
            {
                text.line(title);
                lines.iter().for_each(|line| _ = text.line(format!("  - {line}")));
            }
        }),
        Err(Failure { code, detail }) => {
            context.print(&json!({"valid": false, "code": code, "detail": detail}), |text| {
                _ = text.line(format!("invalid: {code}: {detail}"))
            })?;
            Err(Reported.into())
        }
    }
}
