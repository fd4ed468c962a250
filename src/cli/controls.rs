//! `approve`, `reject`, `retry`, `cancel`, `pause`, `resume` and `actions`
//!
//! All work whether or not the relay runs, so that a backlog can be stopped before it starts.

use anyhow::{Result, bail};
use beacon_relay_channel::options::Period;
use beacon_relay_client::api::{
    ActionQuery, Actor, BadName, CancelOrder, Changed, Paused, Scope, Via,
};

use super::{
    Context,
    context::Access::{self, Own, Running},
    output::{self, Text},
};
use crate::Decision;

const IDS_PRINTED: usize = 10;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Release a held beacon and its held replies
    Approve(DecisionArgs),
    /// Decline a held beacon and its held replies
    Reject(DecisionArgs),
    /// Queue failed deliveries again: all, one channel's or one beacon's
    Retry(RetryArgs),
    /// Decline waiting deliveries for good, by agent, channel or age
    Cancel(CancelArgs),
    /// Stop sending to one channel, or to all; intake goes on
    Pause(PauseArgs),
    /// Send again to one paused channel, or to all
    Resume(PauseArgs),
    /// Show who approved, rejected, paused, resumed, retried or cancelled what
    Actions(ActionsArgs),
}

#[derive(clap::Args)]
pub struct By {
    /// The name under which this is recorded [default: the system user]
    #[arg(long, value_name = "NAME", env = "BEACON_RELAY_BY", value_parser = named_actor)]
    by: Option<Actor>,
}

fn named_actor(name: &str) -> Result<Actor, BadName> {
    Actor::named(Via::Command, name)
}

impl By {
    pub fn actor(&self) -> Actor {
        let from = |variable| named_actor(&std::env::var(variable).ok()?).ok();
        // Under sudo the person is whoever called it, and not the relay's account.
        let user = || ["SUDO_USER", "USER", "LOGNAME"].into_iter().find_map(from);
        self.by.clone().or_else(user).unwrap_or_else(|| Actor {
            via: Via::Command,
            name: Some(format!("uid {}", rustix::process::getuid().as_raw())),
        })
    }
}

#[derive(clap::Args)]
pub struct DecisionArgs {
    /// The beacon's id, or a unique prefix of it
    #[arg(value_parser = super::beacon_id)]
    id: String,
    /// Only on this channel
    #[arg(long)]
    channel: Option<String>,
    #[command(flatten)]
    by: By,
}

#[derive(clap::Args)]
pub struct RetryArgs {
    /// Only this beacon and its replies; its id, or a unique prefix of it
    #[arg(value_parser = super::beacon_id)]
    id: Option<String>,
    /// Only on this channel
    #[arg(long)]
    channel: Option<String>,
    #[command(flatten)]
    by: By,
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
pub struct CancelArgs {
    /// Only this agent's beacons and echoes
    #[arg(long, value_name = "ID", group = "which")]
    agent: Option<String>,
    /// Only on this channel
    #[arg(long, group = "which")]
    channel: Option<String>,
    /// Only what the relay received at least this long ago, such as 90m or 2d
    #[arg(long, value_name = "AGE", group = "which", value_parser = age)]
    older_than: Option<String>,
    /// Everything that is held, pending or failed, except notices
    #[arg(long, group = "which", conflicts_with_all = ["agent", "channel", "older_than"])]
    all: bool,
    /// Show what would be cancelled, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    by: By,
}

fn age(text: &str) -> Result<String, &'static str> {
    text.parse::<Period>().map(|_| text.to_owned())
}

#[derive(clap::Args)]
pub struct PauseArgs {
    /// A channel, or `feed` [default: all]
    #[arg(value_name = "CHANNEL")]
    name: Option<String>,
    /// The same, spelled as in the other commands
    #[arg(long, conflicts_with = "name")]
    channel: Option<String>,
    #[command(flatten)]
    by: By,
}

#[derive(clap::Args)]
pub struct ActionsArgs {
    /// Only those that named this beacon; its id, or a unique prefix of it
    #[arg(value_parser = super::beacon_id)]
    id: Option<String>,
    /// How many to show, 1000 at most
    #[arg(long, default_value_t = 50)]
    limit: u32,
    /// Continue after the action with this number
    #[arg(long, value_name = "NUMBER")]
    after: Option<i64>,
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Approve(args) => decide(context, Decision::Approve, args).await,
        Command::Reject(args) => decide(context, Decision::Reject, args).await,
        Command::Retry(RetryArgs { id: Some(id), channel, by }) => {
            decide(context, Decision::Retry, DecisionArgs { id, channel, by }).await
        }
        Command::Retry(RetryArgs { id: None, channel, by }) => retry(context, channel, by).await,
        Command::Cancel(args) => cancel(context, args).await,
        Command::Pause(args) => set_paused(context, true, args).await,
        Command::Resume(args) => set_paused(context, false, args).await,
        Command::Actions(args) => actions(context, args).await,
    }
}

/// A mistyped `--data-dir` must not pause a new, empty relay and report success.
async fn existing_relay(context: &Context) -> Result<Access> {
    if !context.has_relay() {
        context.store()?;
    }
    context.access().await
}

async fn access_as(context: &Context, actor: &Actor) -> Result<Access> {
    Ok(match existing_relay(context).await? {
        Running(client) => Running(client.acting_as(actor.clone())),
        own => own,
    })
}

async fn decide(context: &Context, decision: Decision, args: DecisionArgs) -> Result<()> {
    let (id, scope, actor) = (&args.id, Scope { channel: args.channel }, args.by.actor());
    let deliveries = match (access_as(context, &actor).await?, decision) {
        (Running(client), Decision::Approve) => client.approve(id, &scope).await?,
        (Running(client), Decision::Reject) => client.reject(id, &scope).await?,
        (Running(client), Decision::Retry) => client.retry(id, &scope).await?,
        (Own(relay), _) => relay.decide(id, decision, scope.channel, &actor).await?,
    };
    if deliveries.is_empty() {
        let needed = if decision == Decision::Retry { "has failed" } else { "is held" };
        bail!("nothing of this beacon {needed}; `beacon-relay show {id}` has its deliveries");
    }
    context.print(&deliveries, |text| _ = text.deliveries(&deliveries))
}

async fn retry(context: &Context, channel: Option<String>, by: By) -> Result<()> {
    let actor = by.actor();
    let changed = match access_as(context, &actor).await? {
        Running(client) => client.retry_all(&Scope { channel }).await?,
        Own(relay) => relay.retry(channel, &actor).await?,
    };
    context.print(&changed, |text| describe(text, "Queued again", &changed))
}

async fn cancel(context: &Context, args: CancelArgs) -> Result<()> {
    let CancelArgs { agent, channel, older_than, all, dry_run, by } = args;
    let (order, actor) = (CancelOrder { agent, channel, older_than, all, dry_run }, by.actor());
    let changed = match access_as(context, &actor).await? {
        Running(client) => client.cancel(&order).await?,
        Own(relay) => relay.cancel(&order, &actor).await?,
    };
    context.print(&changed, |text| {
        describe(text, if dry_run { "Would cancel" } else { "Cancelled" }, &changed);
        if changed.maybe_posted > 0 {
            text.line(format!(
                "Of these, {} had been tried and may be posted all the same.",
                changed.maybe_posted
            ));
        }
    })
}

fn describe(text: &mut Text, verb: &str, changed: &Changed) {
    let noun = if changed.total == 1 { "delivery" } else { "deliveries" };
    text.line(format!("{verb}: {} {noun}", changed.total));
    for it in &changed.counts {
        text.row(["", &it.channel, &it.document.to_string(), &it.count.to_string()]);
    }
    if !changed.beacon_ids.is_empty() {
        text.line(if changed.beacon_ids.len() > IDS_PRINTED {
            "Beacons, among others:"
        } else {
            "Beacons:"
        });
    }
    for id in changed.beacon_ids.iter().take(IDS_PRINTED) {
        text.line(format!("  {id}"));
    }
}

async fn set_paused(context: &Context, pause: bool, args: PauseArgs) -> Result<()> {
    let (channel, actor) = (args.name.or(args.channel), args.by.actor());
    let paused: Paused = match (access_as(context, &actor).await?, pause) {
        (Running(client), true) => client.pause(&Scope { channel }).await?,
        (Running(client), false) => client.resume(&Scope { channel }).await?,
        (Own(relay), true) => relay.pause(channel, &actor).await?,
        (Own(relay), false) => relay.resume(channel, &actor).await?,
    };
    context.print(&paused, |text| {
        let later = paused.all.then_some("any channel that is added");
        let names: Vec<&str> = paused.channels.iter().map(String::as_str).chain(later).collect();
        if names.is_empty() {
            text.line("Nothing is paused.");
        } else {
            text.line(format!("Paused: {}.", names.join(", ")));
            text.line("Beacons are still taken in, and wait for `beacon-relay resume`.");
        }
    })
}

async fn actions(context: &Context, args: ActionsArgs) -> Result<()> {
    let query = ActionQuery { beacon: args.id, after: args.after, limit: Some(args.limit) };
    let page = match existing_relay(context).await? {
        Running(client) => client.actions(&query).await?,
        Own(relay) => relay.actions(query).await?,
    };
    context.print(&page, |text| {
        text.row(["NUMBER", "TIME", "BY", "VIA", "ACTION", "DELIVERIES", "WHAT"]);
        for it in &page.items {
            let beacon = it.beacon_id.map(|id| id.to_string());
            let channel = it.channel.as_ref().map(|name| format!("on {name}"));
            let what: Vec<_> = [beacon, it.detail.clone(), channel].into_iter().flatten().collect();
            text.row([
                it.id.to_string(),
                output::time(it.at),
                it.actor.name.clone().unwrap_or("-".into()),
                it.actor.via.to_string(),
                it.action.clone(),
                if it.deliveries == 0 { "-".into() } else { it.deliveries.to_string() },
                if what.is_empty() { "all".into() } else { what.join(" ") },
            ]);
        }
        if let Some(next) = page.next {
            text.line(format!("There are more: add --after {next}"));
        }
    })
}
