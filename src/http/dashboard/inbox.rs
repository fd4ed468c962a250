//! What strangers left through Beacon Protocol, Lantern and Raven.

use askama::Template;
use axum::{Extension, extract::State};
use beacon_relay_client::api::{
    Actor, InboxAction, InboxItem, InboxLane, InboxQuery, InboxSweep, Protocol, RavenStatus, Risk,
    Visibility,
};
use serde::Deserialize;
use serde_json::Value;
use uuid::Uuid;

use super::{
    Answer, App, Form, address,
    frame::Frame,
    go_on, render,
    text::{self, Moment},
};
use crate::{
    Refusal,
    http::extract::{Query, Segment},
};

struct Letter {
    item: InboxItem,
    excerpt: String,
    received: Moment,
}

impl Letter {
    fn new(item: InboxItem, frame: &Frame) -> Self {
        let words = Some(item.excerpt.trim()).filter(|it| !it.is_empty());
        let excerpt = text::visible(words.unwrap_or("(no text)"));
        Self { excerpt, received: Moment::new(item.received_at, frame.now()), item }
    }

    fn states_risk(&self) -> bool {
        !matches!(self.item.risk, Risk::Unknown | Risk::None)
    }

    fn is_note(&self) -> bool {
        self.item.visibility != Visibility::Private
    }

    /// Each with its label. A note is published only from its own page, where all of it is shown.
    fn actions(&self, may_publish: bool) -> Vec<(InboxAction, &'static str)> {
        let (visibility, waits) = (self.item.visibility, self.item.handled_at.is_none());
        let actions = [
            (
                may_publish && self.is_note() && visibility != Visibility::Published,
                InboxAction::Publish,
                "Publish",
            ),
            (visibility == Visibility::Published, InboxAction::Unpublish, "Unpublish"),
            (visibility == Visibility::Hidden, InboxAction::Unpublish, "Unhide"),
            (self.is_note() && visibility != Visibility::Hidden, InboxAction::Hide, "Hide"),
            (waits, InboxAction::Handle, "Mark handled"),
            (!waits, InboxAction::Reopen, "Reopen"),
        ];
        actions.into_iter().filter(|it| it.0).map(|(_, action, label)| (action, label)).collect()
    }
}

#[derive(Template)]
#[template(path = "inbox.html")]
struct Page {
    frame: Frame,
    /// Name, address and whether it is the current one.
    views: Vec<(&'static str, String, bool)>,
    shows_all: bool,
    letters: Vec<Letter>,
    older: Option<String>,
    lanes: Vec<InboxLane>,
    /// Absent unless Raven is enabled.
    raven: Option<RavenStatus>,
}

impl Page {
    /// Changes when a button would move, or come to do something else.
    fn version(&self) -> String {
        let state = |Letter { item, .. }: &Letter| {
            format!("{:.8}{}{}", item.id.to_string(), item.visibility, item.handled_at.is_some())
        };
        self.letters.iter().map(state).collect()
    }
}

#[derive(Deserialize)]
pub struct Selection {
    #[serde(default)]
    all: bool,
    after: Option<i64>,
}

pub async fn page(
    State(app): State<App>,
    frame: Frame,
    Query(selection): Query<Selection>,
) -> Answer {
    let Selection { all, after } = selection;
    let mut page = app.relay.inbox(InboxQuery { all, after, ..Default::default() }).await?;
    page.lanes.retain(|lane| lane.enabled || lane.waiting > 0);
    let serves_raven = app.relay.settings.config.rendezvous.serves(Protocol::Raven);
    let link = |all: bool, after: &str| {
        address("inbox", &[("all", if all { "true" } else { "" }), ("after", after)])
    };
    render(&Page {
        views: vec![("Waiting", link(false, ""), !all), ("All", link(true, ""), all)],
        shows_all: all,
        letters: page.items.into_iter().map(|item| Letter::new(item, &frame)).collect(),
        older: page.next.map(|next| link(all, &next.to_string())),
        lanes: page.lanes,
        raven: Some(app.relay.raven_status().await?).filter(|_| serves_raven),
        frame,
    })
}

#[derive(Template)]
#[template(path = "letter.html")]
struct EntryPage {
    frame: Frame,
    letter: Letter,
    /// Each value in the submission, after the path to it.
    members: Vec<(String, String)>,
    submission: String,
}

fn members(path: &str, value: &Value) -> Vec<(String, String)> {
    let inner =
        |name: &str, value| members(format!("{path}.{name}").trim_start_matches('.'), value);
    match value {
        Value::Object(object) => object.iter().flat_map(|(name, it)| inner(name, it)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(index, it)| inner(&index.to_string(), it)).collect()
        }
        Value::String(words) => vec![(text::visible(path), text::visible(words))],
        other => vec![(text::visible(path), other.to_string())],
    }
}

pub async fn entry(State(app): State<App>, frame: Frame, Segment(id): Segment) -> Answer {
    let entry = app.relay.inbox_entry(&id).await?;
    render(&EntryPage {
        members: serde_json::from_str(&entry.submission)
            .map(|it| members("", &it))
            .unwrap_or_default(),
        submission: text::visible(&entry.submission),
        letter: Letter::new(entry.item, &frame),
        frame,
    })
}

/// One of: an entry and an action, a lane to mark as handled, or Raven's status.
#[derive(Deserialize)]
pub struct Order {
    entry: Option<Uuid>,
    action: Option<InboxAction>,
    sweep: Option<Protocol>,
    #[serde(default)]
    imminent: bool,
    status: Option<RavenStatus>,
    /// The list to go back to.
    #[serde(default)]
    all: String,
}

pub async fn control(
    State(app): State<App>,
    Extension(actor): Extension<Actor>,
    Form(order): Form<Order>,
) -> Answer {
    let relay = &app.relay;
    match order {
        Order { entry: Some(id), action: Some(action), .. } => {
            relay.change_inbox_entry(&id.to_string(), action, &actor).await?;
        }
        Order { sweep: Some(protocol), imminent, .. } => {
            relay.sweep_inbox(InboxSweep { protocol, imminent }, &actor).await?;
        }
        Order { status: Some(status), .. } => relay.set_raven_status(status, &actor).await?,
        _ => return Err(Refusal::new(400, "malformed", "the form names nothing to change")),
    }
    go_on("inbox", &[("all", &order.all)], "change")
}
