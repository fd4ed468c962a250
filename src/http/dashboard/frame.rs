//! What surrounds a page's own content.

use axum::{extract::FromRequestParts, http::request::Parts};
use jiff::Timestamp;

use super::{App, assets, text};
use crate::{Refusal, relay::views::attention::Attention};

/// Where a page is.
pub struct Place {
    /// The dashboard's top, as seen from the page.
    pub root: &'static str,
    /// The page, as seen from the top.
    pub here: String,
    pub assets: &'static str,
}

impl Place {
    pub fn of(request: &Parts) -> Self {
        let is_nested = request.uri.path().matches('/').count() > 1;
        Self {
            root: if is_nested { "../" } else { "./" },
            here: format!(".{}", request.uri.path_and_query().map_or("/", |it| it.as_str())),
            assets: assets::version(),
        }
    }
}

/// For the pages behind the sign-in.
pub struct Frame {
    pub place: Place,
    pub attention: Attention,
    pub links: Vec<Link>,
    /// What became of the form that led here.
    pub outcome: Option<&'static str>,
}

pub struct Link {
    pub name: &'static str,
    pub path: &'static str,
    pub is_current: bool,
    /// How many things there need the operator, and a word for them.
    pub badge: Option<(String, &'static str)>,
}

const OUTCOMES: &[(&str, &str)] = &[
    ("done=approve", "Approved."),
    ("done=reject", "Rejected."),
    ("done=pause", "Paused. Beacons are still taken in, and wait until you resume."),
    ("done=change", "Saved."),
    ("done=resume", "Resumed."),
    ("done=retry", "What had failed is queued again."),
    (
        "done=stale",
        "Nothing was decided, because what is held had changed. This is how it stands now.",
    ),
];

impl Frame {
    pub fn now(&self) -> Timestamp {
        self.attention.now
    }

    /// The length of the review queue.
    pub fn held(&self) -> String {
        text::count(self.attention.queue.len() as u64, self.attention.queue_is_cut)
    }
}

/// A badge for the first of `counts` that is not 0.
fn first_of(counts: [(u64, &'static str); 2]) -> Option<(String, &'static str)> {
    counts.into_iter().find(|it| it.0 > 0).map(|(count, word)| (text::number(count), word))
}

impl FromRequestParts<App> for Frame {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, app: &App) -> Result<Self, Refusal> {
        let attention = app.relay.attention().await?;
        let parameters = || request.uri.query().unwrap_or_default().split('&');
        let outcome = OUTCOMES.iter().find(|(mark, _)| parameters().any(|it| it == *mark));
        let (place, outcome) = (Place::of(request), outcome.map(|(_, text)| *text));
        let mut frame = Self { place, attention, links: vec![], outcome };

        let Attention { queue, failing, paused, inbox, .. } = &frame.attention;
        let channels = first_of([(*failing as u64, "failing"), (paused.len() as u64, "paused")]);
        let section = request.uri.path().split('/').nth(1).filter(|it| *it != "beacons");
        let link = |(name, path, badge)| Link {
            name,
            path,
            is_current: path == section.unwrap_or_default(),
            badge,
        };
        let mut links = vec![
            ("Beacons", "", None),
            ("Review", "review", (!queue.is_empty()).then(|| (frame.held(), "waiting"))),
            ("Channels", "channels", channels),
            ("Agents", "agents", None),
            ("Patterns", "patterns", None),
            ("Actions", "actions", None),
        ];
        if let Some(waiting) = inbox {
            let badge = first_of([(waiting.imminent, "imminent"), (waiting.all, "waiting")]);
            links.insert(2, ("Inbox", "inbox", badge));
        }
        frame.links = links.into_iter().map(link).collect();
        Ok(frame)
    }
}
