//! What happened to a beacon, in order, and what is still to come.

use beacon_relay_client::api::{DeliveryState, EchoDetail, Sighting};
use beacon_relay_protocol::{DocumentKind, escalation::State};
use jiff::Timestamp;

use super::{
    actions,
    text::{self, Moment, Post},
};
use crate::{relay::views::history::History, store::deliveries::Delivery};

/// The page's table has the others.
const ECHOES_SHOWN: usize = 50;

pub struct Entry {
    pub when: Moment,
    pub what: String,
    pub post: Option<Post>,
    /// It decides the beacon's state, or a person did it.
    pub is_milestone: bool,
    pub is_first_of_its_day: bool,
}

/// How a record came, to follow "Beacon" or "Echo".
pub fn way(sighting: &Sighting) -> String {
    match (sighting.channel.as_str(), &sighting.attested_by) {
        (channel, Some(relay)) => {
            format!("seen on {}, says relay {}", text::visible(channel), text::agent(relay))
        }
        ("hand-in", _) => "handed in".into(),
        ("import", _) => "imported".into(),
        (channel, _) => format!("seen on {}", text::visible(channel)),
    }
}

/// Where the relay itself saw it. Another relay could name any address.
pub fn own_post(sighting: &Sighting) -> Option<Post> {
    sighting.locator.as_deref().filter(|_| sighting.attested_by.is_none()).map(Post::at)
}

fn first_seen(echo: &EchoDetail) -> Timestamp {
    let own = echo.sightings.iter().find(|seen| seen.attested_by.is_none());
    own.map_or_else(|| text::time_in(&echo.echo["timestamp"]), |seen| seen.seen_at)
}

fn delivery(it: &Delivery) -> String {
    let (kind, channel) = (it.kind, text::agent(&it.channel));
    match it.state {
        DeliveryState::Sent if kind == DocumentKind::Notice => format!("Notice sent to {channel}"),
        DeliveryState::Pending => format!("The {kind} is queued for {channel}"),
        DeliveryState::Held => format!("The {kind} is held for {channel}"),
        DeliveryState::Failed => format!("The {kind} was refused by {channel}"),
        state => format!("The {kind} was {state} on {channel}"),
    }
}

pub fn of(history: &History, now: Timestamp) -> Vec<Entry> {
    let (detail, it) = (&history.detail, &history.detail.overview);
    let step = |at, what: String| Entry {
        when: Moment::new(at, now),
        what,
        post: None,
        is_milestone: false,
        is_first_of_its_day: false,
    };
    let milestone = |at, what: &str| Entry { is_milestone: true, ..step(at, what.into()) };

    let mut entries = vec![milestone(text::time_in(&it.beacon["timestamp"]), "Signed")];
    entries.extend(detail.sightings.iter().map(|seen| Entry {
        post: own_post(seen),
        ..step(seen.seen_at, format!("Beacon {}", way(seen)))
    }));
    entries.extend(history.actions.iter().rev().map(|action| {
        milestone(action.at, &format!("{} by {}", actions::what(action), actions::who(action)))
    }));
    let (own, following): (Vec<_>, Vec<_>) =
        history.deliveries.iter().partition(|it| it.kind == DocumentKind::Beacon);
    entries.extend(own.iter().map(|it| step(it.changed_at, delivery(it))));
    entries.extend(detail.echoes.iter().take(ECHOES_SHOWN).map(|echo| {
        let agent = text::agent(echo.echo["agent_id"].as_str().unwrap_or_default());
        let standing = if echo.counts { "" } else { ", not counted" };
        step(first_seen(echo), format!("Echo from {agent}{standing}"))
    }));

    let mut counted: Vec<_> = detail.echoes.iter().filter(|it| it.counts).map(first_seen).collect();
    counted.sort();
    let reached = counted.get((it.threshold as usize).saturating_sub(1));
    entries.extend(reached.map(|at| milestone(*at, &format!("Threshold of {} met", it.threshold))));
    let close = if it.closes_at > now { "The window closes" } else { "The window closed" };
    entries.push(milestone(it.closes_at, close));
    entries.push(match (history.escalated_at, it.state) {
        (Some(at), _) => milestone(at, "Escalated"),
        (_, State::Closed) => milestone(it.decides_at, "Closed without escalating"),
        _ if reached.is_some() => milestone(it.decides_at, "It escalates"),
        _ => milestone(it.decides_at, "It escalates if it has enough echoes"),
    });
    entries.extend(following.iter().map(|it| step(it.changed_at, delivery(it))));
    // The sort is stable, so what happened at one instant keeps the order of its causes.
    entries.sort_by_key(|entry| entry.when.at);
    let mut day = String::new();
    for entry in &mut entries {
        entry.is_first_of_its_day = std::mem::replace(&mut day, entry.when.date()) != day;
    }
    entries
}
