//! The review queue: what approval would post, and the operator's decision.

use askama::Template;
use axum::{Extension, extract::State};
use beacon_relay_client::api::Actor;
use beacon_relay_protocol::{Digest, DocumentKind};
use serde::Deserialize;
use uuid::Uuid;

use super::{Answer, App, Form, address, beacons::Card, frame::Frame, go_on, render, text};
use crate::{
    Decision,
    http::extract::Query,
    relay::views::review::{HeldPlace, HeldPost},
};

const PAGE_SIZE: usize = 10;

struct Thread {
    id: Uuid,
    card: Option<Card>,
    places: Vec<Place>,
    shown: Digest,
}

struct Place {
    channel: String,
    kind: String,
    /// The channel whose locator is added to the beacon, once it has one.
    after: Option<String>,
    posts: Vec<Post>,
    shown: Digest,
}

struct Post {
    kind: DocumentKind,
    cause: Option<String>,
    refusal: Option<String>,
    /// Name and text.
    parts: Vec<(String, String)>,
}

impl From<&HeldPlace> for Place {
    fn from(place: &HeldPlace) -> Self {
        let has_beacon = place.posts.iter().any(|post| post.kind == DocumentKind::Beacon);
        Self {
            channel: place.channel.name.clone(),
            kind: place.channel.kind.clone(),
            after: place.channel.policy.after.clone().filter(|_| has_beacon),
            posts: place.posts.iter().map(Post::from).collect(),
            shown: fingerprint(std::slice::from_ref(place)),
        }
    }
}

impl From<&HeldPost> for Post {
    fn from(post: &HeldPost) -> Self {
        let parts = post.parts.iter().flatten();
        Self {
            kind: post.kind,
            cause: post.cause.as_deref().map(text::visible),
            refusal: post.parts.as_ref().err().map(|it| text::visible(it)),
            parts: parts.map(|part| (part.name.clone(), text::visible(&part.text))).collect(),
        }
    }
}

/// Stands for what the operator was shown, so that a decision covers nothing that came after.
fn fingerprint(places: &[HeldPlace]) -> Digest {
    let posts = places.iter().flat_map(|place| &place.posts);
    Digest::of(posts.flat_map(|post| post.delivery.to_be_bytes()).collect::<Vec<_>>())
}

#[derive(Deserialize)]
pub struct Selection {
    /// Only this one.
    beacon: Option<Uuid>,
    #[serde(default)]
    skip: usize,
}

#[derive(Template)]
#[template(path = "review.html")]
struct Page {
    frame: Frame,
    threads: Vec<Thread>,
    is_single: bool,
    previous: Option<String>,
    next: Option<String>,
}

impl Page {
    /// Changes when the script should offer to show the queue anew.
    fn version(&self) -> Digest {
        Digest::of(self.threads.iter().flat_map(|thread| thread.shown.0).collect::<Vec<_>>())
    }
}

pub async fn page(
    State(app): State<App>,
    frame: Frame,
    Query(selection): Query<Selection>,
) -> Answer {
    let queue = selection.beacon.map_or_else(|| frame.attention.queue.clone(), |id| vec![id]);
    let skip = selection.skip.min(queue.len().saturating_sub(1));
    let ids = queue.iter().skip(skip).take(PAGE_SIZE).copied().collect();
    let threads = app.relay.held_threads(ids).await?.into_iter().map(|thread| Thread {
        id: thread.id,
        card: thread.beacon.map(|it| Card::new(&it, &frame)),
        places: thread.places.iter().map(Place::from).collect(),
        shown: fingerprint(&thread.places),
    });
    let from = |skip: usize| address("review", &[("skip", &skip.to_string())]);
    render(&Page {
        threads: threads.collect(),
        is_single: selection.beacon.is_some(),
        previous: (skip > 0).then(|| from(skip.saturating_sub(PAGE_SIZE))),
        next: (skip + PAGE_SIZE < queue.len()).then(|| from(skip + PAGE_SIZE)),
        frame,
    })
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Approve,
    Reject,
}

#[derive(Deserialize)]
pub struct Order {
    beacon: Uuid,
    /// Absent for all that were shown.
    channel: Option<String>,
    shown: Digest,
    verdict: Verdict,
}

pub async fn decide(
    State(app): State<App>,
    Extension(actor): Extension<Actor>,
    Form(order): Form<Order>,
) -> Answer {
    let threads = app.relay.held_threads(vec![order.beacon]).await?;
    let mut places: Vec<_> = threads.into_iter().flat_map(|thread| thread.places).collect();
    let held_on = places.len();
    places.retain(|place| order.channel.as_ref().is_none_or(|name| *name == place.channel.name));
    let id = order.beacon.to_string();
    let back = |done: &str, beacon: &str| go_on("review", &[("beacon", beacon)], done);
    if places.is_empty() || fingerprint(&places) != order.shown {
        return back("stale", &id);
    }
    let (decision, done) = match order.verdict {
        Verdict::Approve => (Decision::Approve, "approve"),
        Verdict::Reject => (Decision::Reject, "reject"),
    };
    for place in &places {
        app.relay.decide(&id, decision, Some(place.channel.name.clone()), &actor).await?;
    }
    // The operator stays with a beacon until all of its channels are decided.
    back(done, if places.len() < held_on { &id } else { "" })
}
