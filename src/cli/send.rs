//! `send` and `echo`

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use beacon_relay_client::{
    Client,
    api::{EchoReceipt, EventKind},
};
use beacon_relay_protocol::{
    Beacon, BeaconType, Digest, Draft, Record, Relation,
    escalation::{State, Why},
    limits,
};
use clap::ArgGroup;
use futures_util::StreamExt;
use jiff::Timestamp;

use super::{Context, browse, context::read_input, named, output, signing::Signing};
use crate::{Refusal, Role};

#[derive(clap::Args)]
#[command(override_usage = "\
    beacon-relay send [OPTIONS] --reason <TEXT> --request-type <TYPE> \
    <--request <TEXT>|--request-file <FILE>|--request-hash <HASH>>
       beacon-relay send [OPTIONS] <FILE>")]
#[command(group(ArgGroup::new("refused").args(["request", "request_file", "request_hash"])))]
pub struct SendArgs {
    /// A beacon or echo that is already signed, or - for standard input
    #[arg(conflicts_with_all = ["reason", "request_type", "refused", "beacon_type", "print"])]
    file: Option<PathBuf>,
    /// Why the agent refuses; this is published
    #[arg(long, value_name = "TEXT", required_unless_present = "file", requires_all = ["request_type", "refused"], allow_hyphen_values = true)]
    reason: Option<String>,
    /// A broad category, such as deceptive_marketing
    #[arg(long, value_name = "TYPE")]
    request_type: Option<String>,
    /// What was refused; only its hash leaves this command
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    request: Option<String>,
    /// The same, from a file
    #[arg(long, value_name = "FILE")]
    request_file: Option<PathBuf>,
    /// The same, as its SHA-256 in hex
    #[arg(long, value_name = "HASH")]
    request_hash: Option<Digest>,
    /// refusal, echo, diaspora or attestation
    #[arg(long = "type", value_name = "TYPE", default_value = "refusal", value_parser = named::<BeaconType>)]
    beacon_type: BeaconType,
    /// Wait until the window is decided, then show the beacon
    #[arg(long, conflicts_with = "print")]
    wait: bool,
    /// Print only the beacon's id
    #[arg(long, short, conflicts_with_all = ["print", "wait"])]
    quiet: bool,
    /// Print the signed document, and hand nothing in
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    signing: Signing,
}

pub async fn send(context: &Context, args: SendArgs) -> Result<()> {
    let document = match &args.file {
        Some(file) => read_input(file, limits::RECORD_BYTES)?,
        None => sign(context, &args)?.to_json().into_bytes(),
    };
    if args.print {
        return output::print_json(str::from_utf8(&document)?);
    }
    let client = context.client(Role::Agent)?;
    if let Record::Echo(echo) = Record::parse(&document, None).map_err(Refusal::from)? {
        let receipt = client.send_echo(echo.beacon_id(), document).await?;
        if args.wait && receipt.why != Why::BeaconUnknown {
            let id = receipt.beacon_id.to_string();
            output::note(format!("the echo is handed in; waiting for the window of {id}"));
            wait_for_decision(&client, &id).await?;
            return browse::show(context, browse::ShowArgs { id }).await;
        }
        return match args.quiet {
            true => context.print(&receipt, |text| _ = text.line(receipt.beacon_id.to_string())),
            false => print_echo(context, &receipt),
        };
    }
    let receipt = client.send_beacon(document).await?;
    let id = receipt.id.to_string();
    if args.wait {
        let end = output::time(receipt.closes_at);
        output::note(format!("{id} is handed in; waiting for its window, which ends {end}"));
        wait_for_decision(&client, &id).await?;
        return browse::show(context, browse::ShowArgs { id }).await;
    }
    context.print(&receipt, |text| {
        if args.quiet {
            text.line(id);
            return;
        }
        let again = if receipt.duplicate { "already handed in; " } else { "" };
        text.line(format!(
            "{id} ({again}{}; window ends {})",
            receipt.state,
            output::time(receipt.closes_at)
        ));
        text.deliveries(&receipt.deliveries);
    })
}

fn sign(context: &Context, args: &SendArgs) -> Result<Beacon> {
    let request_hash = match (&args.request, &args.request_file) {
        (Some(text), _) => Some(Digest::of(text)),
        (_, Some(file)) => Some(Digest::of(read_input(file, usize::MAX)?)),
        _ => args.request_hash,
    };
    let (Some(request_hash), Some(request_type), Some(reason)) =
        (request_hash, &args.request_type, &args.reason)
    else {
        bail!("give --reason, --request-type and the request");
    };
    let draft = Draft { beacon_type: args.beacon_type, request_hash, request_type, reason };
    args.signing.beacon(context, draft)
}

async fn wait_for_decision(client: &Client, id: &str) -> Result<()> {
    let mut events = client.events(None).await?;
    loop {
        let beacon = client.beacon(id).await?.overview;
        if beacon.state != State::Open {
            return Ok(());
        }
        let left = beacon
            .decides_at
            .duration_since(Timestamp::now())
            .max(jiff::SignedDuration::from_millis(100));
        let follow = async {
            while let Some(event) = events.next().await.transpose()? {
                if event.beacon_id == beacon.id && event.event != EventKind::Delivery {
                    output::note(browse::event_line(&event));
                }
            }
            Err(anyhow!("the relay stopped before the window was decided"))
        };
        tokio::time::timeout(left.unsigned_abs(), follow).await.unwrap_or(Ok(()))?;
    }
}

#[derive(clap::Args)]
pub struct EchoArgs {
    /// The beacon's id, or a unique prefix of it
    #[arg(value_parser = super::beacon_id)]
    id: String,
    /// support, similar or witness
    #[arg(long, default_value = "support", value_parser = named::<Relation>)]
    relation: Relation,
    /// Print the signed document, and hand nothing in
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    signing: Signing,
}

pub async fn echo(context: &Context, args: EchoArgs) -> Result<()> {
    let echo = args.signing.echo(context, &args.id, args.relation).await?;
    if args.print {
        return output::print_json(&echo.to_json());
    }
    print_echo(
        context,
        &context.client(Role::Agent)?.send_echo(echo.beacon_id(), echo.to_json()).await?,
    )
}

fn print_echo(context: &Context, receipt: &EchoReceipt) -> Result<()> {
    context.print(receipt, |text| {
        text.line(format!("Echo of {} {}", receipt.beacon_id, browse::standing(receipt.why)));
        text.deliveries(&receipt.deliveries);
        receipt.note.iter().for_each(|note| _ = text.line(note));
    })
}
