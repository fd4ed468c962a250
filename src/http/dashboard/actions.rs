//! The record of who did what.

use askama::Template;
use axum::extract::State;
use beacon_relay_client::api::{Action, ActionQuery, Via};
use serde::Deserialize;

use super::{
    Answer, App, address,
    frame::Frame,
    render,
    text::{self, Moment},
};
use crate::http::extract::Query;

pub fn what(action: &Action) -> String {
    let (verb, preposition) = match action.action.as_str() {
        "approve" => ("Approved", " for"),
        "reject" => ("Rejected", " for"),
        "retry" => ("Retried", " on"),
        "cancel" => ("Cancelled", " on"),
        "pause" => ("Paused", ""),
        "resume" => ("Resumed", ""),
        "rescan" => ("Rescanned", ""),
        other => return format!("Ran {}", text::visible(other)),
    };
    let channel = action.channel.as_deref().map_or("all channels".into(), text::agent);
    format!("{verb}{preposition} {channel}")
}

pub fn who(action: &Action) -> String {
    action.actor.name.as_deref().map_or("the operator".into(), text::visible)
}

fn how(action: &Action) -> &'static str {
    match action.actor.via {
        Via::Api => "the API",
        Via::Command => "a command",
        Via::Dashboard => "the dashboard",
        Via::Library => "the library",
    }
}

struct Row {
    when: Moment,
    what: String,
    who: String,
    how: &'static str,
    detail: Option<String>,
    action: Action,
}

#[derive(Template)]
#[template(path = "actions.html")]
struct Page {
    frame: Frame,
    rows: Vec<Row>,
    older: Option<String>,
}

#[derive(Deserialize)]
pub struct Start {
    after: Option<i64>,
}

pub async fn page(State(app): State<App>, frame: Frame, Query(start): Query<Start>) -> Answer {
    let page = app.relay.actions(ActionQuery { after: start.after, ..Default::default() }).await?;
    let rows = page.items.into_iter().map(|action| Row {
        when: Moment::new(action.at, frame.now()),
        what: what(&action),
        who: who(&action),
        how: how(&action),
        detail: action.detail.as_deref().map(text::visible),
        action,
    });
    let older = page.next.map(|next| address("actions", &[("after", &next.to_string())]));
    render(&Page { rows: rows.collect(), older, frame })
}
