//! The command line. Results go to stdout, and logs and progress to stderr.

mod agents;
mod archive;
mod backup;
mod browse;
mod check;
mod context;
mod controls;
mod logging;
mod mcp;
mod mirror;
#[cfg(feature = "postgres")]
mod move_store;
mod operate;
mod output;
mod reload;
mod rendezvous;
mod send;
mod serve;
mod setup;
mod signing;
mod verify;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use self::context::{Context, Globals};
use crate::Kinds;

/// Publishes agents' signed refusal beacons, hears their echoes, and escalates to a human when
/// enough agents agree.
#[derive(Parser)]
#[command(name = "beacon-relay", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Global options")]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    /// Run the relay
    Serve(serve::Args),
    /// Make the keys, the tokens and a configuration file to edit
    Init,
    /// Make an agent's Ed25519 key
    Keygen(setup::KeygenArgs),
    /// Sign a beacon and hand it in, or hand in a signed file
    Send(send::SendArgs),
    /// Sign an echo of a beacon and hand it in
    Echo(send::EchoArgs),
    /// Check a beacon, echo, summary or evidence file, with no relay
    Verify(verify::Args),
    /// Offer an agent's commands as Model Context Protocol tools, on stdin and stdout
    Mcp(signing::Signing),
    /// List beacons, newest first
    List(browse::ListArgs),
    /// Show a beacon with its echoes and deliveries
    Show(browse::ShowArgs),
    /// Print events as they happen
    Watch(browse::WatchArgs),
    /// Try the configuration and each channel, without posting
    Check(check::Args),
    /// Have the running relay read its configuration again
    Reload,
    /// List the agents whose records count, and change their keys and tokens
    Agents(agents::Args),
    #[command(flatten)]
    Operate(operate::Command),
    /// Write a beacon's signed evidence
    Evidence(browse::ShowArgs),
    /// Copy one channel's whole history to another
    Mirror(mirror::Args),
    /// Write the records as JSON Lines, or the beacons as CSV
    Export(archive::ExportArgs),
    /// Read an export, or documents one to a line
    Import(archive::ImportArgs),
    /// Check the store against its log and earlier checkpoints
    Audit(archive::AuditArgs),
    #[command(flatten)]
    Rendezvous(rendezvous::Command),
    /// Move the SQLite store to the PostgreSQL database of `database_url`
    #[cfg(feature = "postgres")]
    MoveStore,
    /// Print a shell's completion script
    Completions(setup::CompletionsArgs),
}

/// A failure that the command has already reported in its own output.
#[derive(Debug, thiserror::Error)]
#[error("failed")]
struct Reported;

/// The whole program. A binary of your own can call this with more `kinds` of channel.
pub fn main(kinds: Kinds) -> ExitCode {
    let matches = without_empty_variables(Cli::command()).get_matches();
    let Cli { command, globals } =
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let as_json = globals.json;
    let Err(error) = run(command, globals, kinds) else { return ExitCode::SUCCESS };
    if output::is_closed_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    if !error.is::<Reported>() {
        output::report(&error, as_json);
    }
    ExitCode::FAILURE
}

/// Service files and containers often set a variable to nothing in place of unsetting it.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    command
        .mut_args(|arg| match arg.get_env().and_then(std::env::var_os) {
            Some(value) if value.is_empty() => arg.env(None),
            _ => arg,
        })
        .mut_subcommands(without_empty_variables)
}

fn run(command: Command, globals: Globals, kinds: Kinds) -> Result<()> {
    // Packagers make completions where there is no home directory, and so no context.
    if let Command::Completions(args) = &command {
        return setup::completions(Cli::command(), args);
    }
    let mut runtime = match command {
        Command::Serve(_) | Command::Mirror(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    logging::start(if let Command::Serve(args) = &command { Some(args.log_format) } else { None })?;
    let context = Context::new(globals, kinds, matches!(command, Command::Init))?;
    // The store's writer needs a core of its own; sharing one with a worker costs a fifth of intake.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    runtime.worker_threads(cores.saturating_sub(1).max(1)).enable_all().build()?.block_on(async {
        match command {
            Command::Serve(args) => serve::run(&context, args).await,
            Command::Init => setup::init(&context),
            Command::Keygen(args) => setup::keygen(&context, args),
            Command::Send(args) => send::send(&context, args).await,
            Command::Echo(args) => send::echo(&context, args).await,
            Command::Verify(args) => verify::run(&context, args),
            Command::Mcp(signing) => mcp::run(context, signing).await,
            Command::List(args) => browse::list(&context, args).await,
            Command::Show(args) => browse::show(&context, args).await,
            Command::Watch(args) => browse::watch(&context, args).await,
            Command::Check(args) => check::run(&context, args).await,
            Command::Reload => reload::run(&context).await,
            Command::Agents(args) => agents::run(&context, args).await,
            Command::Operate(command) => operate::run(&context, command).await,
            Command::Rendezvous(command) => rendezvous::run(&context, command).await,
            Command::Evidence(args) => archive::evidence(&context, &args.id).await,
            Command::Mirror(args) => mirror::run(&context, args).await,
            Command::Export(args) => archive::export(&context, args),
            Command::Import(args) => archive::import(&context, args).await,
            Command::Audit(args) => archive::audit(&context, args).await,
            #[cfg(feature = "postgres")]
            Command::MoveStore => move_store::run(&context),
            Command::Completions(_) => unreachable!("it is answered above"),
        }
    })
}

/// An empty shell variable would otherwise name another route.
fn beacon_id(text: &str) -> Result<String, &'static str> {
    let id = Some(text.trim()).filter(|id| id.contains(char::is_alphanumeric));
    id.map(Into::into).ok_or("give a beacon's id, or the start of one")
}

/// Parses an argument by the name that its value has in JSON.
fn named<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, serde::de::value::Error> {
    T::deserialize(serde::de::value::StrDeserializer::new(text))
}
