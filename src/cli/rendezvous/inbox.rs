//! `inbox` and `raven-status`

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use beacon_relay_client::{
    Client,
    api::{InboxAction, InboxItem, InboxQuery, InboxSweep, Protocol, RavenStatus},
};
use beacon_relay_protocol::json;

use crate::{
    Role,
    cli::{
        Context,
        controls::By,
        output::{self, Text},
    },
};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_value_name = "ACTION")]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: ListArgs,
}

#[derive(clap::Args)]
struct ListArgs {
    /// Only beacon, lantern or raven
    #[arg(long)]
    protocol: Option<Protocol>,
    /// Only those whose risk is imminent, or with false only the others
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    imminent: Option<bool>,
    /// Those that were handled too
    #[arg(long)]
    all: bool,
    /// 200 at most
    #[arg(long, default_value_t = 50)]
    limit: u32,
    /// Go on from where an earlier listing stopped
    #[arg(long, value_name = "NEXT")]
    after: Option<i64>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List what waits, with imminent risk first; the same as `inbox` alone
    List(ListArgs),
    /// Show a whole submission
    Show {
        #[command(flatten)]
        entry: Entry,
        /// Write only its exact bytes; a terminal gets them escaped
        #[arg(long)]
        raw: bool,
    },
    /// Write an entry's signed receipt
    Receipt(Entry),
    /// Mark an entry as handled, which makes room in the inbox
    Handle(Change),
    /// Let an entry wait again
    Reopen(Change),
    /// Show a Raven note's text to anyone, in the feed
    Publish(Change),
    /// List a Raven note in the feed without its text, as when it came
    Unpublish(Change),
    /// Take a Raven note out of the feed and the events
    Hide(Change),
    /// Mark all that waits from one protocol as handled, except the imminent
    Sweep {
        /// beacon, lantern or raven
        protocol: Protocol,
        /// The imminent ones instead
        #[arg(long)]
        imminent: bool,
        #[command(flatten)]
        by: By,
    },
}

#[derive(clap::Args)]
struct Entry {
    /// The entry's id, or a unique prefix of it
    #[arg(value_parser = entry_id)]
    id: String,
}

#[derive(clap::Args)]
struct Change {
    #[command(flatten)]
    entry: Entry,
    #[command(flatten)]
    by: By,
}

fn entry_id(text: &str) -> Result<String, &'static str> {
    crate::cli::beacon_id(text).or(Err("give an entry's id, or the start of one"))
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let client = context.client(Role::Operator)?;
    let (Change { entry, by }, action) = match args.command.unwrap_or(Command::List(args.list)) {
        Command::List(args) => return list(context, &client, args).await,
        Command::Show { entry, raw } => return show(context, &client, &entry.id, raw).await,
        Command::Receipt(entry) => {
            return output::print_json(&client.inbox_receipt(&entry.id).await?);
        }
        Command::Sweep { protocol, imminent, by } => {
            let client = client.acting_as(by.actor());
            let swept = client.sweep_inbox(InboxSweep { protocol, imminent }).await?;
            let line = format!("Marked as handled: {}.", swept.handled);
            return context.print(&swept, |text| _ = text.line(line));
        }
        Command::Handle(change) => (change, InboxAction::Handle),
        Command::Reopen(change) => (change, InboxAction::Reopen),
        Command::Publish(change) => (change, InboxAction::Publish),
        Command::Unpublish(change) => (change, InboxAction::Unpublish),
        Command::Hide(change) => (change, InboxAction::Hide),
    };
    let item = client.acting_as(by.actor()).change_inbox_entry(&entry.id, action).await?;
    context.print(&item, |text| _ = text.line(format!("{} is {}.", item.id, state(&item))))
}

async fn list(context: &Context, client: &Client, args: ListArgs) -> Result<()> {
    let ListArgs { protocol, imminent, all, limit, after } = args;
    let page =
        client.inbox(&InboxQuery { protocol, imminent, all, limit: Some(limit), after }).await?;
    context.print(&page, |text| {
        text.row(["ID", "RECEIVED", "PROTOCOL", "KIND", "RISK", "STATE", "TEXT"]);
        for it in &page.items {
            text.row([
                format!("{:.8}", it.id.to_string()),
                output::time(it.received_at),
                it.protocol.to_string(),
                it.kind.clone(),
                it.risk.to_string(),
                state(it),
                output::shortened(&it.excerpt, 50),
            ]);
        }
    })?;
    if let Some(next) = page.next.filter(|_| !context.json) {
        output::note(format!("there are more; add --after {next}"));
    }
    for lane in page.lanes.iter().filter(|lane| lane.enabled && lane.waiting >= lane.quota) {
        let imminent = if lane.imminent { " --imminent" } else { "" };
        output::note(format!(
            "with {} waiting, the inbox refuses more of one kind; `inbox --protocol {}{imminent}` lists them",
            lane.waiting, lane.protocol
        ));
    }
    if !page.lanes.iter().any(|lane| lane.enabled) {
        output::note("nothing new can come: no protocol under [rendezvous] is enabled");
    }
    Ok(())
}

async fn show(context: &Context, client: &Client, id: &str, raw: bool) -> Result<()> {
    let entry = client.inbox_entry(id).await?;
    if raw {
        let mut out = io::stdout();
        let text = if out.is_terminal() {
            output::plain(&entry.submission) + "\n"
        } else {
            entry.submission
        };
        out.write_all(text.as_bytes())?;
        return Ok(out.flush()?);
    }
    context.print(&entry, |text: &mut Text| {
        let item = &entry.item;
        text.row(["Id", &item.id.to_string()])
            .row(["Protocol", &format!("{} ({})", item.protocol, item.kind)])
            .row(["Risk", &item.risk.to_string()])
            .row(["Received", &output::time(item.received_at)])
            .row(["State", &state(item)])
            .row(["Signed by", &item.signer.map_or("nobody".into(), |key| key.to_string())])
            .row(["SHA-256", &item.sha256.to_string()])
            .line("")
            .line("A stranger wrote what follows.");
        let object = json::parse_object(entry.submission.as_bytes());
        let laid_out = object.map(|it| format!("{:#}", serde_json::Value::Object(it)));
        laid_out.as_ref().unwrap_or(&entry.submission).lines().for_each(|line| _ = text.line(line));
    })
}

fn state(item: &InboxItem) -> String {
    let handling = if item.handled_at.is_some() { "handled" } else { "waiting" };
    format!("{handling}, {}", item.visibility)
}

#[derive(clap::Args)]
pub struct StatusArgs {
    /// open, quiet, maintenance or closed; only open takes acknowledgements
    status: Option<RavenStatus>,
    #[command(flatten)]
    by: By,
}

pub async fn raven_status(context: &Context, args: StatusArgs) -> Result<()> {
    let client = context.client(Role::Operator)?;
    let state = match args.status {
        Some(status) => client.acting_as(args.by.actor()).set_raven_status(status).await?,
        None => client.raven_status().await?,
    };
    context.print(&state, |text| _ = text.line(state.status.to_string()))
}
