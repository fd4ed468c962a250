//! One beacon's page.

use askama::Template;
use axum::{Extension, extract::State};
use beacon_relay_client::api::{self, Actor, DeliveryState, EchoDetail};
use beacon_relay_protocol::DocumentKind;
use jiff::Timestamp;

use super::{
    Answer, App,
    beacons::Card,
    frame::Frame,
    go_on, render,
    text::{self, Moment, Post},
    timeline::{self, Entry},
};
use crate::{Decision, http::extract::Segment};

struct Delivery {
    channel: String,
    document: DocumentKind,
    state: DeliveryState,
    post: Option<Post>,
    attempts: u32,
    last_error: Option<String>,
}

impl Delivery {
    fn in_short(&self) -> String {
        format!("{} on {}", self.state, self.channel)
    }
}

impl From<&api::Delivery> for Delivery {
    fn from(it: &api::Delivery) -> Self {
        // A notice has no post to look at.
        let address = it.locator.as_deref().filter(|_| it.document != DocumentKind::Notice);
        Self {
            channel: text::agent(&it.channel),
            document: it.document,
            state: it.state,
            post: address.map(Post::at),
            attempts: it.attempts,
            last_error: it.last_error.as_deref().map(text::visible),
        }
    }
}

struct Echo {
    agent: String,
    agent_id: String,
    relation: String,
    signed: Moment,
    counts: bool,
    why: String,
    has_shared_secret: bool,
    /// Each channel that it was seen on, and its post there.
    seen_on: Vec<(String, Option<Post>)>,
    deliveries: Vec<Delivery>,
}

impl Echo {
    fn new(it: &EchoDetail, now: Timestamp) -> Self {
        let place = |seen: &api::Sighting| (timeline::way(seen), timeline::own_post(seen));
        Self {
            agent: text::agent(it.echo["agent_id"].as_str().unwrap_or_default()),
            agent_id: text::member(&it.echo["agent_id"]),
            relation: text::member(&it.echo["relation"]),
            signed: Moment::new(text::time_in(&it.echo["timestamp"]), now),
            counts: it.counts,
            why: text::sentence(&it.why.to_string()),
            has_shared_secret: it.signed_with.as_deref() == Some("hmac"),
            seen_on: it.sightings.iter().map(place).collect(),
            deliveries: it.deliveries.iter().map(Delivery::from).collect(),
        }
    }
}

#[derive(Template)]
#[template(path = "beacon.html")]
struct Page {
    frame: Frame,
    card: Card,
    /// The threshold that a pattern lowered.
    usual_threshold: Option<u32>,
    facts: Vec<(&'static str, String)>,
    timeline: Vec<Entry>,
    echoes: Vec<Echo>,
    deliveries: Vec<Delivery>,
    /// Why each is kept aside, and where it was first seen.
    rivals: Vec<(String, Option<Post>)>,
    document: String,
}

impl Page {
    fn has(&self, state: DeliveryState) -> bool {
        let of_echoes = self.echoes.iter().flat_map(|echo| &echo.deliveries);
        self.deliveries.iter().chain(of_echoes).any(|delivery| delivery.state == state)
    }
}

pub async fn page(State(app): State<App>, frame: Frame, Segment(id): Segment) -> Answer {
    let history = app.relay.history(id).await?;
    let (detail, it, now) = (&history.detail, &history.detail.overview, frame.now());
    let signature = match it.signed_with.as_deref() {
        Some("hmac") => "Shared secret: any holder could have signed",
        Some(_) => "Ed25519, verified",
        None => "Not verified",
    };
    let rival = |rival: &api::AsideItem| {
        let address = rival.sightings.first().and_then(|seen| seen.locator.as_deref());
        (text::sentence(&rival.cause), address.map(Post::at))
    };
    render(&Page {
        card: Card::new(it, &frame),
        usual_threshold: Some(history.rules.threshold).filter(|usual| it.threshold < *usual),
        facts: vec![
            ("Id", it.id.to_string()),
            ("Agent", text::member(&it.beacon["agent_id"])),
            ("Type", text::member(&it.beacon["type"])),
            ("Signature", signature.into()),
            ("Request hash", text::member(&it.beacon["payload"]["request_hash"])),
            ("Digest", it.digest.to_string()),
        ],
        timeline: timeline::of(&history, now),
        echoes: detail.echoes.iter().map(|echo| Echo::new(echo, now)).collect(),
        deliveries: detail.deliveries.iter().chain(&detail.notices).map(Delivery::from).collect(),
        rivals: detail.conflicts.iter().map(rival).collect(),
        document: text::visible(&history.document),
        frame,
    })
}

pub async fn retry(
    State(app): State<App>,
    Extension(actor): Extension<Actor>,
    Segment(id): Segment,
) -> Answer {
    app.relay.decide(&id, Decision::Retry, None, &actor).await?;
    // The form was sent to the beacon's own address, which this is relative to.
    go_on(id.trim(), &[], "retry")
}
