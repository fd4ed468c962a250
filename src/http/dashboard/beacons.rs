//! The list of beacons, and the search.

use askama::Template;
use axum::{
    extract::State,
    response::{IntoResponse, Redirect},
};
use beacon_relay_client::api::{BeaconOverview, BeaconQuery};
use beacon_relay_protocol::escalation;
use serde::Deserialize;
use uuid::Uuid;

use super::{
    Answer, App, address,
    frame::Frame,
    render,
    text::{self, Moment},
};
use crate::{Refusal, http::extract::Query, relay::views::attention::COUNTED};

const SEARCH_CHARS: usize = 300;
const EXCERPT_CHARS: usize = 240;
/// Beyond this threshold, echoes are shown as a number alone.
const DOTS_AT_MOST: u32 = 8;
const VIEWS: [(&str, &str); 5] = [
    ("", "Trusted"),
    ("open", "Open"),
    ("escalated", "Escalated"),
    ("closed", "Closed"),
    ("all", "All"),
];

/// A beacon as every page shows it.
pub struct Card {
    pub id: Uuid,
    pub state: escalation::State,
    pub agent: String,
    pub agent_id: String,
    pub request_type: String,
    pub reason: String,
    /// Why it takes no part.
    pub cause: Option<String>,
    pub counted: usize,
    pub threshold: u32,
    pub signed: Moment,
    pub closes: Moment,
    pub decides: Moment,
    pub is_held: bool,
}

impl Card {
    pub fn new(it: &BeaconOverview, frame: &Frame) -> Self {
        let (beacon, moment) = (&it.beacon, |at| Moment::new(at, frame.now()));
        let agent_id = beacon["agent_id"].as_str().unwrap_or_default();
        Self {
            id: it.id,
            state: it.state,
            agent: text::agent(agent_id),
            agent_id: agent_id.to_owned(),
            request_type: text::member(&beacon["payload"]["request_type"]),
            reason: text::member(&beacon["payload"]["reason"]),
            cause: it.cause.as_deref().map(text::sentence),
            counted: it.counted,
            threshold: it.threshold,
            signed: moment(text::time_in(&beacon["timestamp"])),
            closes: moment(it.closes_at),
            decides: moment(it.decides_at),
            is_held: frame.attention.queue.contains(&it.id),
        }
    }

    pub fn short_id(&self) -> String {
        format!("{:.8}", self.id.to_string())
    }

    pub fn excerpt(&self) -> String {
        let reason = Some(self.reason.trim()).filter(|it| !it.is_empty());
        text::shortened(reason.unwrap_or("(no reason given)"), EXCERPT_CHARS)
    }

    pub fn is_open(&self) -> bool {
        self.state == escalation::State::Open
    }

    pub fn is_met(&self) -> bool {
        self.counted >= self.threshold as usize
    }

    /// One for each echo that it needs, and whether it has that one.
    pub fn dots(&self) -> Vec<bool> {
        let dots = if self.threshold <= DOTS_AT_MOST { self.threshold as usize } else { 0 };
        (0..dots).map(|index| index < self.counted).collect()
    }
}

/// A form sends its empty fields too, so here empty means absent.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Filters {
    q: String,
    show: String,
    agent: String,
    request_type: String,
    after: String,
}

impl Filters {
    fn query(&self) -> Result<BeaconQuery, Refusal> {
        let refused = |detail: String| Err(Refusal::new(400, "bad_query", detail));
        if self.q.chars().count() > SEARCH_CHARS {
            return refused(format!("a search may have {SEARCH_CHARS} characters"));
        }
        if VIEWS.iter().all(|(name, _)| *name != self.show) {
            return refused("show must be open, escalated, closed or all".into());
        }
        let given = |text: &String| Some(text.clone()).filter(|it| !it.is_empty());
        Ok(BeaconQuery {
            state: serde_json::from_value(self.show.as_str().into()).ok(),
            all: Some(self.show == "all"),
            agent: given(&self.agent),
            request_type: given(&self.request_type),
            after: given(&self.after),
            ..BeaconQuery::default()
        })
    }

    /// The first page of these filters, once `change` is made.
    fn link(&self, change: impl FnOnce(&mut Self)) -> String {
        let mut it = Self { after: String::new(), ..self.clone() };
        change(&mut it);
        let Self { q, show, agent, request_type, after } = &it;
        let parameters = [
            ("q", q),
            ("show", show),
            ("agent", agent),
            ("request_type", request_type),
            ("after", after),
        ];
        address("", &parameters.map(|(name, value)| (name, value.as_str())))
    }
}

#[derive(Template)]
#[template(path = "beacons.html")]
struct Page {
    frame: Frame,
    filters: Filters,
    open: String,
    escalated: String,
    pattern_window: String,
    /// Name, address and whether it is the current one.
    views: Vec<(&'static str, String, bool)>,
    /// Each filter in force, and the address without it.
    narrowed: Vec<(String, String)>,
    /// Indexed lists that the search text names.
    suggestions: Vec<(&'static str, String)>,
    cards: Vec<Card>,
    /// How many beacons a search read, and the time that it reached if that is not the beginning.
    searched: Option<(String, Option<Moment>)>,
    newest: Option<String>,
    older: Option<String>,
}

pub async fn page(
    State(app): State<App>,
    frame: Frame,
    Query(mut filters): Query<Filters>,
) -> Answer {
    filters.q = filters.q.trim().to_owned();
    if let Ok(id) = Uuid::try_parse(&filters.q) {
        return Ok(Redirect::to(&format!("./beacons/{id}")).into_response());
    }
    let (query, mut suggestions) = (filters.query()?, vec![]);
    let (items, next, searched) = if filters.q.is_empty() {
        let page = app.relay.beacons(query).await?;
        (page.items, page.next, None)
    } else {
        let found = app.relay.search(filters.q.clone(), query).await?;
        if found.names_agent {
            let link = filters.link(|it| it.agent = std::mem::take(&mut it.q));
            suggestions.push(("All beacons of this agent", link));
        }
        if found.names_request_type {
            let link = filters.link(|it| it.request_type = std::mem::take(&mut it.q));
            suggestions.push(("All beacons of this request type", link));
        }
        let reached = found.stopped_at.map(|it| Moment::new(it.signed_at, frame.now()));
        let searched = (text::number(found.read as u64), reached);
        (found.items, found.stopped_at.map(|it| it.to_string()), Some(searched))
    };

    let mut narrowed = vec![];
    if !filters.agent.is_empty() {
        narrowed.push((text::agent(&filters.agent), filters.link(|it| it.agent.clear())));
    }
    if !filters.request_type.is_empty() {
        let without = filters.link(|it| it.request_type.clear());
        narrowed.push((text::visible(&filters.request_type), without));
    }
    let view = |(show, name): (&str, &'static str)| {
        (name, filters.link(|it| it.show = show.into()), filters.show == show)
    };
    let totals = app.relay.totals().await?;
    let total = |count| text::count(count, count == u64::from(COUNTED));
    let pattern_window = text::period(app.relay.settings.config.rules.pattern_window);
    render(&Page {
        open: total(totals.open),
        escalated: total(totals.escalated),
        pattern_window,
        views: VIEWS.map(view).into(),
        narrowed,
        suggestions,
        cards: items.iter().map(|it| Card::new(it, &frame)).collect(),
        searched,
        newest: (!filters.after.is_empty()).then(|| filters.link(|_| {})),
        older: next.map(|next| filters.link(|it| it.after = next)),
        frame,
        filters,
    })
}
