//! `list`, `show` and `watch`

use std::time::Duration;

use anyhow::Result;
use beacon_relay_channel::options::Period;
use beacon_relay_client::{
    self as client,
    api::{BeaconDetail, BeaconQuery, Event, Sighting},
};
use beacon_relay_protocol::{
    escalation::{State, Why},
    time::plus,
};
use futures_util::StreamExt;
use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde_json::Value;

use super::{
    Context, named,
    output::{self, Text, shortened},
};
use crate::Role;

#[derive(clap::Args)]
pub struct Filters {
    /// open, closed or escalated
    #[arg(long, value_parser = named::<State>)]
    pub state: Option<State>,
    /// Only this agent's beacons
    #[arg(long, value_name = "ID")]
    pub agent: Option<String>,
    /// Only beacons of this category
    #[arg(long, value_name = "TYPE")]
    pub request_type: Option<String>,
    /// Signed at or after this time, this UTC date, or this long ago, such as 7d
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub since: Option<Timestamp>,
    /// Signed before it
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub until: Option<Timestamp>,
}

fn moment(text: &str) -> Result<Timestamp, &'static str> {
    let date = || {
        text.parse::<Date>()
            .ok()
            .filter(|_| text.len() == 10)
            .and_then(|it| TimeZone::UTC.to_timestamp(it.into()).ok())
    };
    let ago = || text.parse().ok().map(|Period(period)| plus(Timestamp::now(), -period));
    text.parse().ok().or_else(date).or_else(ago).ok_or(
        "give a time such as 2026-05-28T00:30:00Z, a date such as 2026-05-28, or an age such as 7d",
    )
}

#[derive(clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    filters: Filters,
    /// Only open beacons that this agent has not written or echoed
    #[arg(long, value_name = "ID")]
    echoable_by: Option<String>,
    /// Only beacons that wait for approval
    #[arg(long)]
    held: bool,
    /// Include beacons that are not trusted
    #[arg(long)]
    all: bool,
    /// How many to show, 1000 at most
    #[arg(long, default_value_t = 50)]
    limit: u32,
    /// Go on from an earlier page
    #[arg(long, value_name = "CURSOR", allow_hyphen_values = true)]
    after: Option<String>,
}

pub async fn list(context: &Context, args: ListArgs) -> Result<()> {
    let ListArgs {
        filters: Filters { state, agent, request_type, since, until },
        echoable_by,
        held,
        all,
        limit,
        after,
    } = args;
    let (held, all, limit) = (held.then_some(true), all.then_some(true), Some(limit));
    let query = BeaconQuery {
        state,
        agent,
        request_type,
        since,
        until,
        echoable_by,
        held,
        all,
        limit,
        after,
        ..Default::default()
    };
    let page = context.client(Role::Agent)?.beacons(&query).await?;
    context.print(&page, |text| {
        text.row(["ID", "STATE", "ECHOES", "SIGNED", "AGENT", "REQUEST TYPE", "REASON"]);
        for item in &page.items {
            let (beacon, mark) = (
                &item.beacon,
                if item.disputed {
                    ", disputed"
                } else if item.trusted {
                    ""
                } else {
                    ", untrusted"
                },
            );
            text.row([
                item.id.to_string(),
                format!("{}{mark}", item.state),
                format!("{}/{}", item.counted, item.threshold),
                string(&beacon["timestamp"]).parse().map(output::time).unwrap_or_default(),
                shortened(string(&beacon["agent_id"]), 24),
                shortened(string(&beacon["payload"]["request_type"]), 24),
                shortened(string(&beacon["payload"]["reason"]), 40),
            ]);
        }
    })?;
    if let Some(next) = page.next.filter(|_| !context.json) {
        output::note(format!("There are more: add --after {next}"));
    }
    Ok(())
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[derive(clap::Args)]
pub struct ShowArgs {
    /// The beacon's id, or a unique prefix of it
    #[arg(value_parser = super::beacon_id)]
    pub id: String,
}

pub async fn show(context: &Context, args: ShowArgs) -> Result<()> {
    let detail = context.client(Role::Agent)?.beacon(&args.id).await?;
    context.print(&detail, |text| describe(&detail, text))
}

fn describe(detail: &BeaconDetail, text: &mut Text) {
    let (it, beacon) = (&detail.overview, &detail.overview.beacon);
    let origin = if it.origin { "handed in here" } else { "from elsewhere" };
    text.row(["Beacon", &format!("{} ({}, {origin})", it.id, string(&beacon["type"]))])
        .row([
            "State",
            &format!(
                "{}, with {} of {} echoes; window ends {}",
                it.state,
                it.counted,
                it.threshold,
                output::time(it.closes_at)
            ),
        ])
        .row(["Trust", it.cause.as_deref().unwrap_or("trusted")])
        .row(["Agent", &format!("{}{}", string(&beacon["agent_id"]), secret_mark(&it.signed_with))])
        .row(["Signed", string(&beacon["timestamp"])])
        .row(["Request type", string(&beacon["payload"]["request_type"])]);
    for (index, line) in string(&beacon["payload"]["reason"]).lines().enumerate() {
        text.row([if index == 0 { "Reason" } else { "" }, line]);
    }
    let mut section = |title: &str, is_empty: bool, write: &dyn Fn(&mut Text)| {
        if !is_empty {
            write(text.line("").line(title));
        }
    };
    section("Deliveries", detail.deliveries.is_empty(), &|text| {
        _ = text.deliveries(&detail.deliveries)
    });
    section("Notices", detail.notices.is_empty(), &|text| _ = text.deliveries(&detail.notices));
    section("Seen", detail.sightings.is_empty(), &|text| {
        detail
            .sightings
            .iter()
            .for_each(|it| _ = text.row(["", &output::time(it.seen_at), &place(it)]));
    });
    section("Echoes", detail.echoes.is_empty(), &|text| {
        for it in &detail.echoes {
            let agent = format!("{}{}", string(&it.echo["agent_id"]), secret_mark(&it.signed_with));
            text.line(format!("  {agent} ({}) {}", string(&it.echo["relation"]), standing(it.why)));
            text.deliveries_under("  ", &it.deliveries);
        }
    });
    section("Other copies", detail.conflicts.is_empty(), &|text| {
        for it in &detail.conflicts {
            text.row([
                "",
                &it.beacon_id.unwrap_or_default().to_string(),
                &it.cause,
                &it.sightings.first().map(place).unwrap_or_default(),
            ]);
        }
    });
}

fn secret_mark(signed_with: &Option<String>) -> &'static str {
    if signed_with.as_deref() == Some("hmac") {
        " (shared secret: any holder could have signed)"
    } else {
        ""
    }
}

pub fn standing(why: Why) -> String {
    if why == Why::Counted { "counts".into() } else { format!("does not count: {why}") }
}

pub fn place(sighting: &Sighting) -> String {
    let locator = sighting.locator.iter().map(|locator| format!(" at {locator}"));
    let word = sighting.attested_by.iter().map(|key| format!(" (says the manifest of {key})"));
    [sighting.channel.clone()].into_iter().chain(locator).chain(word).collect()
}

#[derive(clap::Args)]
pub struct WatchArgs {
    /// Start after this event instead of now
    #[arg(long, value_name = "NUMBER")]
    after: Option<i64>,
}

/// Carries on without a gap when the relay restarts.
pub async fn watch(context: &Context, args: WatchArgs) -> Result<()> {
    let newest = BeaconQuery { limit: Some(1), ..BeaconQuery::default() };
    let latest = context.client(Role::Agent)?.beacons(&newest).await?.latest;
    let mut after = args.after.unwrap_or(latest);
    loop {
        if let Ok(client) = context.client(Role::Agent) {
            match client.events(Some(after)).await {
                Ok(mut events) => {
                    while let Some(Ok(event)) = events.next().await {
                        after = event.id;
                        context.print_or_stop(&event, |text| _ = text.line(event_line(&event)))?;
                    }
                    output::note("The relay went away; waiting for it.");
                }
                Err(client::Error::Refused(problem)) if problem.status < 500 => {
                    return Err(client::Error::Refused(problem).into());
                }
                Err(_) => {}
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

pub fn event_line(event: &Event) -> String {
    let detail = match (&event.channel, event.document, event.state) {
        (Some(channel), Some(document), Some(state)) => format!("{document} {state} on {channel}"),
        _ => {
            event.agent_id.iter().chain(&event.request_type).cloned().collect::<Vec<_>>().join("  ")
        }
    };
    format!(
        "{}  {:13}  {}  {detail}",
        output::time(event.at),
        event.event.to_string(),
        event.beacon_id
    )
}
