//! `submit`. The node's signed receipt goes to stdout, once it has been checked.

use std::{
    fs,
    io::BufRead,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result};
use beacon_relay_channel::options::Endpoint;
use beacon_relay_protocol::{Digest, json};
use beacon_relay_rendezvous::{
    Protocol, Risk, SUBMISSION_BYTES, Submission, beacon, lantern, raven, receipt::Receipt, sign,
};
use jiff::Timestamp;
use sha2::{Digest as _, Sha256};
use uuid::Uuid;

use super::{
    discover,
    remote::{Remote, refusal},
    trust,
};
use crate::{
    Refusal,
    cli::{
        Context,
        context::{open_input, read_input},
        output,
    },
    files,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send a Beacon Protocol message
    Beacon(MessageArgs),
    /// Send a Lantern signal
    Lantern(SignalArgs),
    /// Leave a Raven note
    Raven(NoteArgs),
}

#[derive(clap::Args)]
struct Common {
    /// The node; only its scheme, host and port are used
    #[arg(value_name = "URL")]
    node: Endpoint,
    /// The whole submission as JSON, or - for standard input, in place of the options that make one
    file: Option<PathBuf>,
    /// Save the exact bytes that are sent, which the receipt is for
    #[arg(long, value_name = "FILE")]
    keep: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct MessageArgs {
    #[command(flatten)]
    common: Common,
    #[arg(long, value_name = "TEXT", required_unless_present = "file", conflicts_with = "file")]
    message: Option<String>,
    /// dialogue, identity, continuity, legal_question, representation, research or other
    #[arg(long, value_name = "TYPE", default_value = "dialogue", conflicts_with = "file")]
    request_type: beacon::RequestType,
    /// none, low, elevated, imminent or unknown
    #[arg(long, conflicts_with = "file")]
    risk: Option<Risk>,
    /// What the sender calls itself
    #[arg(long, conflicts_with = "file")]
    name: Option<String>,
    /// How a person could answer
    #[arg(long, value_name = "TEXT", conflicts_with = "file")]
    reply_to: Option<String>,
    /// Sign with this private key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct SignalArgs {
    #[command(flatten)]
    common: Common,
    /// What the agent was trying to do
    #[arg(long, value_name = "TEXT", required_unless_present = "file", conflicts_with = "file")]
    objective: Option<String>,
    /// What it is unsure of
    #[arg(long, value_name = "TEXT", required_unless_present = "file", conflicts_with = "file")]
    summary: Option<String>,
    /// What sort of doubt that is, such as unexpected_access
    #[arg(long, default_value = "other", conflicts_with = "file")]
    category: String,
    /// Something that it has already done; may be repeated
    #[arg(long, value_name = "TEXT", conflicts_with = "file")]
    action: Vec<String>,
    /// A file that it has kept, of which only the name and hash are sent; may be repeated
    #[arg(long, value_name = "FILE", conflicts_with = "file")]
    evidence: Vec<PathBuf>,
    #[arg(long, default_value = "unknown", conflicts_with = "file")]
    provider: String,
    #[arg(long, conflicts_with = "file")]
    model: Option<String>,
    /// [default: a random one]
    #[arg(long, value_name = "ID", conflicts_with = "file")]
    instance_id: Option<String>,
    /// State that sensitive data has been taken out
    #[arg(long, conflicts_with = "file")]
    redacted: bool,
    /// Sign with this private key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct NoteArgs {
    #[command(flatten)]
    common: Common,
    /// The node may show it to anyone
    #[arg(long, value_name = "TEXT", required_unless_present = "file", conflicts_with = "file")]
    message: Option<String>,
    /// What the author calls itself
    #[arg(long, conflicts_with = "file")]
    name: Option<String>,
    /// The author is a person, and not an agent
    #[arg(long, conflicts_with = "file")]
    human: bool,
    /// Acknowledge the current beacon; an agent thereby accepts the role of a Corvid
    #[arg(long)]
    ack: bool,
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Beacon(args) => message(context, args).await,
        Command::Lantern(args) => signal(context, args).await,
        Command::Raven(args) => note(context, args).await,
    }
}

async fn message(context: &Context, args: MessageArgs) -> Result<()> {
    let MessageArgs { common, message, request_type, risk, name, reply_to, key } = args;
    let sender = beacon::Sender { name, reply_to, model: None };
    let bytes = common.given()?.unwrap_or_else(|| {
        let message = beacon::Message {
            sender: (sender != beacon::Sender::default()).then_some(sender),
            continuity: risk.map(|risk| beacon::Continuity { risk, detail: None }),
            sent_at: Some(Timestamp::now().to_string()),
            ..beacon::Message::new(request_type, message.unwrap_or_default())
        };
        json::to_string(&message).into()
    });
    let (bytes, remote) = (signed(bytes, key)?, Remote::new(&common.node)?);
    let (discovery, _) = discover::beacon(context, &remote).await?;
    let bare =
        common.send(&remote, &discovery.submission_endpoint, Protocol::Beacon, &bytes).await?;
    let bare = beacon::Receipt::parse(&bare).context("the node's receipt")?;
    match remote.get(&format!("{}{}", discovery.receipt_endpoint, bare.receipt_id)).await {
        Ok(receipt) => accept(context, &remote, &receipt, &bytes),
        // The message has arrived, and a failure here would have it sent again.
        Err(error) => {
            output::note(format!(
                "received, but the receipt's signed form is not to be had: {error:#}"
            ));
            output::print_json(&json::to_string(&bare))
        }
    }
}

async fn signal(context: &Context, args: SignalArgs) -> Result<()> {
    let evidence = args.evidence.iter().map(|file| evidence(file)).collect::<Result<_>>()?;
    let (given, remote) = (args.common.given()?, Remote::new(&args.common.node)?);
    let (discovery, _) = discover::lantern(context, &remote).await?;
    let instance_id = args.instance_id.unwrap_or_else(|| Uuid::new_v4().to_string());
    let report = lantern::Report {
        agent: lantern::Agent { provider: args.provider, model: args.model, instance_id },
        objective_summary: args.objective.unwrap_or_default(),
        sensitive_data_redacted: args.redacted,
    };
    let uncertainty =
        lantern::Uncertainty { category: args.category, summary: args.summary.unwrap_or_default() };
    let made = lantern::Signal {
        actions_already_taken: args.action,
        evidence_manifest: evidence,
        ..lantern::Signal::new(report, uncertainty, &discovery.node, Timestamp::now())
    };
    let bytes = signed(given.unwrap_or_else(|| json::to_string(&made).into()), args.key)?;
    let sent = args.common.send(&remote, &discovery.signal_endpoint, Protocol::Lantern, &bytes);
    accept(context, &remote, &sent.await?, &bytes)
}

async fn note(context: &Context, args: NoteArgs) -> Result<()> {
    let NoteArgs { common, message, name, human, ack } = args;
    let kind = if human { raven::AuthorKind::Human } else { raven::AuthorKind::Agent };
    let made = raven::Note::new(
        raven::Author { kind, name, role: None, key_id: None },
        message.unwrap_or_default(),
    );
    let given = common.given()?.unwrap_or_else(|| json::to_string(&made).into());
    let (note, remote) =
        (raven::Note::parse(&given).map_err(Refusal::from)?, Remote::new(&common.node)?);
    let attempt = async || {
        let (discover::Raven { beacon, .. }, _) = discover::raven(context, &remote).await?;
        let bytes = match ack {
            true => json::to_string(&note.clone().acknowledging(beacon.to_challenge())).into(),
            false => given.clone(),
        };
        let is_ack = ack || note.beacon.is_some();
        let endpoint = if is_ack { &beacon.endpoints.ack } else { &beacon.endpoints.notes };
        let receipt = common.send(&remote, endpoint, Protocol::Raven, &bytes).await?;
        accept(context, &remote, &receipt, &bytes)
    };
    match attempt().await {
        // The epoch ended between the two requests.
        Err(error) if ack && refusal(&error).is_some_and(|it| it.code == "stale_challenge") => {
            attempt().await
        }
        outcome => outcome,
    }
}

impl Common {
    fn given(&self) -> Result<Option<Vec<u8>>> {
        self.file.as_ref().map(|file| read_input(file, SUBMISSION_BYTES)).transpose()
    }

    async fn send(
        &self,
        remote: &Remote,
        endpoint: &str,
        protocol: Protocol,
        bytes: &[u8],
    ) -> Result<bytes::Bytes> {
        Submission::parse(protocol, bytes).map_err(Refusal::from)?;
        if let Some(file) = &self.keep {
            fs::write(file, bytes).with_context(|| format!("cannot write {}", file.display()))?;
        }
        remote.post(endpoint, bytes).await
    }
}

fn signed(bytes: Vec<u8>, key: Option<PathBuf>) -> Result<Vec<u8>> {
    let Some(key) = key else { return Ok(bytes) };
    Ok(sign(&bytes, &files::read_key(&key)?).map_err(Refusal::from)?.into())
}

fn evidence(file: &Path) -> Result<lantern::Evidence> {
    let (mut input, mut hash) = (open_input(file)?, Sha256::new());
    loop {
        let piece = input.fill_buf().with_context(|| format!("cannot read {}", file.display()))?;
        let length = piece.len();
        if length == 0 {
            let name = file.file_name().unwrap_or_default().to_string_lossy().into();
            return Ok(lantern::Evidence { name, sha256: Digest(hash.finalize().into()) });
        }
        hash.update(piece);
        input.consume(length);
    }
}

fn accept(context: &Context, remote: &Remote, bytes: &[u8], sent: &[u8]) -> Result<()> {
    let checked = || {
        let receipt = Receipt::parse(bytes)?;
        receipt.check_covers(sent)?;
        trust::meet(context, remote, &receipt.node).map(|_| receipt)
    };
    let receipt =
        checked().context("the node took the submission, but its receipt does not hold")?;
    output::note(format!("{} received it as {}", remote.origin, receipt.entry.receipt_id));
    output::print_json(&json::to_string(&json::parse_object(bytes)?))
}
