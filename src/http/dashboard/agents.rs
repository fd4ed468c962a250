//! The listed agents, and those whose records are kept aside.

use askama::Template;
use axum::extract::State;
use beacon_relay_protocol::PublicKey;
use serde::Deserialize;
use uuid::Uuid;

use super::{
    Answer, App, address,
    frame::Frame,
    render,
    text::{self, Moment, Post},
    timeline,
};
use crate::{
    config::Key,
    http::extract::Query,
    relay::views::agents::{ASIDE_SHOWN, AsideAgent},
};

struct Listed {
    id: String,
    /// The kind of each, and its state unless it is valid.
    keys: Vec<(&'static str, Option<&'static str>)>,
    is_local: bool,
    is_notified: bool,
    last_beacon: Option<Moment>,
}

struct Aside {
    id: String,
    is_listed: bool,
    records: String,
    cause: String,
    latest: Moment,
    beacon: Option<Uuid>,
    way: Option<String>,
    post: Option<Post>,
    command: Option<String>,
}

struct Unreadable {
    seen: Moment,
    channel: String,
    post: Post,
    cause: String,
}

#[derive(Template)]
#[template(path = "agents.html")]
struct Page {
    frame: Frame,
    listed: Vec<Listed>,
    more: Option<String>,
    aside: Vec<Aside>,
    aside_is_cut: bool,
    unreadable: Vec<Unreadable>,
}

/// A stranger chose the id and the operator pastes the command, so there is none for an id that
/// some shell would not take as it stands within single quotes.
fn command_to_list(id: &str) -> Option<String> {
    if id.starts_with("ed25519:") && id.parse::<PublicKey>().is_ok_and(|key| key.agent_id() == id) {
        return Some(format!("beacon-relay agents add {id}"));
    }
    let is_quotable = id.chars().all(|it| it.is_alphanumeric() || " @._-+:/=".contains(it));
    is_quotable.then(|| format!("beacon-relay agents add --public-key KEY -- '{id}'"))
}

#[derive(Deserialize)]
pub struct Start {
    #[serde(default)]
    after: String,
}

pub async fn page(State(app): State<App>, frame: Frame, Query(start): Query<Start>) -> Answer {
    let agents = app.relay.agents(start.after).await?;
    let now = frame.now();
    let moment = |at| Moment::new(at, now);
    let key = |key: &Key| {
        let kind = if key.public_key.is_some() { "Ed25519" } else { "shared secret" };
        (kind, Some(key.state(now)).filter(|state| *state != "valid"))
    };
    let listed = agents.listed.into_iter().map(|(agent, last_beacon)| Listed {
        keys: agent.keys.iter().map(key).collect(),
        is_local: agent.local,
        is_notified: agent.notify_url.is_some(),
        last_beacon: last_beacon.map(moment),
        id: agent.id,
    });
    let aside = |it: &AsideAgent| {
        let seen = it.latest.sightings.first();
        Aside {
            id: text::visible(&it.id),
            is_listed: it.is_listed,
            records: text::number(it.records),
            cause: text::sentence(&it.latest.cause),
            latest: moment(it.latest_at),
            beacon: it.latest.beacon_id.filter(|_| it.has_beacon),
            way: seen.map(timeline::way),
            post: seen.and_then(|seen| seen.locator.as_deref()).map(Post::at),
            command: command_to_list(&it.id),
        }
    };
    let unreadable = agents.unreadable.into_iter().map(|it| Unreadable {
        seen: moment(it.seen_at),
        channel: it.channel,
        post: Post::at(&it.address),
        cause: text::visible(&it.cause),
    });
    render(&Page {
        listed: listed.collect(),
        more: agents.more_after.map(|last| address("agents", &[("after", &last)])),
        aside: agents.aside.iter().map(aside).collect(),
        aside_is_cut: agents.aside.len() == ASIDE_SHOWN as usize,
        unreadable: unreadable.collect(),
        frame,
    })
}
