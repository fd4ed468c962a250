//! Each channel's health and backlog.

use askama::Template;
use axum::extract::State;
use beacon_relay_client::api::{ChannelStatus, Status};

use super::{
    Answer, App,
    frame::Frame,
    render,
    text::{self, Moment},
};

struct Row {
    status: ChannelStatus,
    name: String,
    last_error: Option<String>,
    caught_up: Option<Moment>,
    /// Held, pending and failed.
    backlog: [String; 3],
}

#[derive(Template)]
#[template(path = "channels.html")]
struct Page {
    frame: Frame,
    rows: Vec<Row>,
    status: Status,
    log_size: String,
}

pub async fn page(State(app): State<App>, frame: Frame) -> Answer {
    let mut status = app.relay.status().await?;
    let row = |status: ChannelStatus| Row {
        name: text::agent(&status.name),
        last_error: status.last_error.as_deref().map(text::visible),
        caught_up: status.caught_up_at.map(|at| Moment::new(at, frame.now())),
        backlog: [status.held, status.pending, status.failed].map(text::number),
        status,
    };
    let rows = std::mem::take(&mut status.channels).into_iter().map(row).collect();
    render(&Page { rows, log_size: text::number(status.log_size), status, frame })
}
