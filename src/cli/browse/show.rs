//! `show`

use anyhow::Result;
use beacon_relay_client::api::{BeaconDetail, Sighting};
use beacon_relay_protocol::escalation::Why;

use super::string;
use crate::{
    Role,
    cli::{
        Context, beacon_id,
        output::{self, Text},
    },
};

#[derive(clap::Args)]
pub struct ShowArgs {
    /// The beacon's id, or a unique prefix of it
    #[arg(value_parser = beacon_id)]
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
