//! `evidence`, `export`, `import` and `audit`. They work whether or not a relay runs.

use std::{
    io::{self, BufRead, BufWriter, Read, Write},
    path::PathBuf,
};

use anyhow::{Context as _, Result};
use beacon_relay_client::api::{BadLine, ImportReport};
use beacon_relay_protocol::{json, limits};
use jiff::Timestamp;

use super::{
    Context, Reported,
    browse::Filters,
    context::{Access, open_input, read_input},
    output,
};
use crate::{
    Role,
    relay::{audit::Audit, evidence, export},
};

const IMPORT_CHUNK_BYTES: usize = 8 * 1024 * 1024;
const IMPORT_CHUNK_LINES: usize = 50_000;
const BAD_LINES_LISTED: usize = 1000;

pub async fn evidence(context: &Context, id: &str) -> Result<()> {
    if context.url.is_some() {
        return output::print_json(&context.client(Role::Agent)?.evidence(id).await?);
    }
    let (store, node_key) = (context.store()?, context.data_dir.node_key()?);
    output::print_json(&store.read(|db| Ok(evidence::by_id(db, id, &node_key, Timestamp::now())))??)
}

#[derive(clap::Args)]
pub struct ExportArgs {
    #[command(flatten)]
    filters: Filters,
    /// csv has one row a beacon, for spreadsheets, and cannot be imported
    #[arg(long, default_value = "jsonl")]
    format: Format,
    /// Add the whole inbox, with its private messages and hidden notes; not for publishing
    #[arg(long, conflicts_with = "format")]
    inbox: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Jsonl,
    Csv,
}

pub fn export(context: &Context, args: ExportArgs) -> Result<()> {
    let Filters { state, agent, request_type, since, until } = args.filters;
    let (store, filter) =
        (context.store()?, export::Filter { state, agent, request_type, since, until });
    let mut out = BufWriter::new(io::stdout().lock());
    match args.format {
        Format::Jsonl => export::json_lines(&store, &filter, Timestamp::now(), &mut out)?,
        Format::Csv => export::csv(&store, &filter, Timestamp::now(), &mut out)?,
    }
    if args.inbox {
        export::inbox(&store, &mut out)?;
    } else if store.read(|db| db.last_letter_seq())? > 0 {
        output::note("the inbox is private, and was left out; --inbox adds it");
    }
    Ok(out.flush()?)
}

#[derive(clap::Args)]
pub struct ImportArgs {
    /// JSON Lines, or - for standard input
    file: PathBuf,
}

pub async fn import(context: &Context, args: ImportArgs) -> Result<()> {
    let mut input = open_input(&args.file)?;
    let access = context.access().await?;
    let (mut total, mut lines_done, mut bad_count) = (ImportReport::default(), 0, 0);
    while let (chunk, lines @ 1..) =
        read_lines(&mut input).with_context(|| format!("cannot read {}", args.file.display()))?
    {
        let report = match &access {
            Access::Running(client) => client.import(chunk).await?,
            Access::Own(relay) => relay.import(chunk.into()).await?,
        };
        (total.imported, total.duplicates) =
            (total.imported + report.imported, total.duplicates + report.duplicates);
        for bad in report.bad_lines {
            let bad = BadLine { line: lines_done + bad.line, ..bad };
            output::note(format!(
                "line {}: {}: {}",
                bad.line,
                bad.code,
                output::plain(&bad.detail)
            ));
            total.bad_lines.extend((bad_count < BAD_LINES_LISTED).then_some(bad));
            bad_count += 1;
        }
        lines_done += lines;
    }
    context.print(&total, |text| {
        text.line(format!(
            "{} records imported, {} already there, {bad_count} bad lines",
            total.imported, total.duplicates
        ));
    })?;
    if bad_count == 0 { Ok(()) } else { Err(Reported.into()) }
}

/// Some megabytes of whole lines, and how many. Of an overlong line only enough is kept to refuse it.
fn read_lines(input: &mut dyn BufRead) -> io::Result<(Vec<u8>, usize)> {
    let (mut chunk, mut lines) = (vec![], 0);
    while chunk.len() < IMPORT_CHUNK_BYTES
        && lines < IMPORT_CHUNK_LINES
        && input.take(limits::DOCUMENT_BYTES as u64 + 1).read_until(b'\n', &mut chunk)? > 0
    {
        lines += 1;
        if !chunk.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            chunk.push(b'\n');
        }
    }
    Ok((chunk, lines))
}

#[derive(clap::Args)]
pub struct AuditArgs {
    /// An earlier checkpoint, or evidence that carries one; may be repeated
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
    /// Also read back every post, and list the missing or altered
    #[arg(long)]
    channels: bool,
}

pub async fn audit(context: &Context, args: AuditArgs) -> Result<()> {
    let (store, node_keys) = (context.store()?, context.data_dir.node_key()?.identity().keys());
    let keyring = context.config_file()?.listing(&context.data_dir)?.keyring;
    let notes = args.checkpoint.iter().map(|file| {
        signed_note(&read_input(file, limits::DOCUMENT_BYTES)?)
            .with_context(|| file.display().to_string())
    });
    let mut audit = Audit::of_store(&store, &node_keys, &keyring, notes.collect::<Result<_>>()?)?;
    if args.channels {
        audit.of_channels(&store, &context.settings()?).await?;
    }
    let mut report = serde_json::json!(audit);
    report["ok"] = (audit.problem_count == 0).into();
    context.print(&report, |text| {
        audit.problems.iter().for_each(|problem| _ = text.line(problem));
        text.line(format!(
            "Checked {} log entries and {} earlier checkpoints.",
            audit.log_entries, audit.checkpoints
        ));
        if audit.unverifiable > 0 {
            text.line(format!(
                "{} records match the log, but no listed key or secret can check their signatures.",
                audit.unverifiable
            ));
        }
        if args.channels {
            text.line(format!(
                "Read back {} posts; {} are on channels that cannot be asked.",
                audit.copies_read, audit.copies_not_read
            ));
        }
        text.line(if audit.problem_count == 0 {
            "The audit is clean.".into()
        } else {
            format!("The audit FAILED; problems: {}.", audit.problem_count)
        });
    })?;
    if audit.problem_count == 0 { Ok(()) } else { Err(Reported.into()) }
}

/// From a bare note, a checkpoint document, evidence, or what `status --json` prints.
fn signed_note(bytes: &[u8]) -> Result<String> {
    let bytes = json::skip_byte_order_mark(bytes);
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Ok(str::from_utf8(bytes)?.replace("\r\n", "\n").trim().to_owned() + "\n");
    }
    let object: serde_json::Value = serde_json::from_slice(bytes)?;
    let note = ["/checkpoint/note", "/evidence/checkpoint", "/checkpoint"]
        .into_iter()
        .find_map(|place| object.pointer(place)?.as_str());
    Ok(note.context("it holds no checkpoint")?.to_owned())
}
