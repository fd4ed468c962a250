//! Each channel's health and backlog, and the controls over them.

use askama::Template;
use axum::{Extension, extract::State};
use beacon_relay_client::api::{Actor, ChannelStatus, Status};
use serde::Deserialize;

use super::{
    Answer, App, Form,
    frame::Frame,
    go_on, render,
    text::{self, Moment},
};

struct Row {
    status: ChannelStatus,
    name: String,
    last_error: Option<String>,
    caught_up: Option<Moment>,
    oldest_pending: Option<Moment>,
    /// Held, pending and failed.
    backlog: [String; 3],
}

#[derive(Template)]
#[template(path = "channels.html")]
struct Page {
    frame: Frame,
    rows: Vec<Row>,
    status: Status,
    loaded: Moment,
    log_size: String,
}

impl Page {
    /// Changes when one of the buttons would come to do something else.
    fn version(&self) -> String {
        let rows = self.rows.iter().map(|row| format!("{} {}", row.status.name, row.status.paused));
        rows.chain([self.status.all_paused.to_string()]).collect::<Vec<_>>().join(" ")
    }
}

pub async fn page(State(app): State<App>, frame: Frame) -> Answer {
    let mut status = app.relay.status().await?;
    let row = |status: ChannelStatus| Row {
        name: text::agent(&status.name),
        last_error: status.last_error.as_deref().map(text::visible),
        caught_up: status.caught_up_at.map(|at| Moment::new(at, frame.now())),
        oldest_pending: status.oldest_pending_at.map(|at| Moment::new(at, frame.now())),
        backlog: [status.held, status.pending, status.failed].map(text::number),
        status,
    };
    let rows = std::mem::take(&mut status.channels).into_iter().map(row).collect();
    let loaded = Moment::new(status.reload.loaded_at, frame.now());
    render(&Page { rows, loaded, log_size: text::number(status.log_size), status, frame })
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Control {
    Pause,
    Resume,
    Retry,
}

#[derive(Deserialize)]
pub struct Order {
    /// Absent for all.
    channel: Option<String>,
    control: Control,
}

pub async fn control(
    State(app): State<App>,
    Extension(actor): Extension<Actor>,
    Form(order): Form<Order>,
) -> Answer {
    let done = match order.control {
        Control::Pause => app.relay.pause(order.channel, &actor).await.map(|_| "pause"),
        Control::Resume => app.relay.resume(order.channel, &actor).await.map(|_| "resume"),
        Control::Retry => app.relay.retry(order.channel, &actor).await.map(|_| "retry"),
    };
    go_on("channels", &[], done?)
}
