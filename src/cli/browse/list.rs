//! `list`, and the filters that it shares with `export`

use anyhow::Result;
use beacon_relay_channel::options::Period;
use beacon_relay_client::api::BeaconQuery;
use beacon_relay_protocol::{escalation::State, time::plus};
use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::string;
use crate::{
    Role,
    cli::{
        Context, named,
        output::{self, shortened},
    },
};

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
            let beacon = &item.beacon;
            let mark = match (item.disputed, item.trusted) {
                (true, _) => ", disputed",
                (false, false) => ", untrusted",
                (false, true) => "",
            };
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
