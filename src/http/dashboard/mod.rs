//! The operator's pages. Each module fills one template in `templates/`.
//!
//! Every address in them is relative, so that they also work below a proxy's path.

mod actions;
mod agents;
mod assets;
mod beacon;
mod beacons;
mod channels;
mod chart;
mod frame;
mod guard;
mod inbox;
mod patterns;
mod review;
mod session;
mod text;
mod timeline;

use askama::Template;
use axum::{
    Json, Router,
    extract::{FromRequest, Request, State},
    middleware,
    response::{Html, IntoResponse, Redirect, Response},
    routing::{get, post},
};
use serde::{Deserialize, de::DeserializeOwned};

use super::{App, extract::Query, streams::long_poll};
use crate::{Refusal, store::Topic};

/// Health and closing windows make no event, so an open page asks again after this many seconds.
const REFRESH_SECONDS: f64 = 10.0;

type Answer = Result<Response, Refusal>;

pub fn routes(app: &App) -> Router<App> {
    Router::new()
        .route("/", get(beacons::page))
        .route("/beacons/{id}", get(beacon::page).post(beacon::retry))
        .route("/review", get(review::page).post(review::decide))
        .route("/channels", get(channels::page).post(channels::control))
        .route("/agents", get(agents::page))
        .route("/patterns", get(patterns::page))
        .route("/inbox", get(inbox::page).post(inbox::control))
        .route("/inbox/{id}", get(inbox::entry))
        .route("/actions", get(actions::page))
        .route("/changes", get(changes))
        .route_layer(middleware::from_fn_with_state(app.clone(), session::require))
        .route("/sign-in", get(session::page).post(session::sign_in))
        .route("/sign-out", post(session::sign_out))
        .merge(assets::routes())
        .route_layer(middleware::from_fn_with_state(app.clone(), guard::around))
}

#[derive(Deserialize)]
struct Seen {
    after: i64,
}

/// Answers once the latest event is another than `after`.
async fn changes(State(app): State<App>, Query(seen): Query<Seen>) -> Result<Json<i64>, Refusal> {
    let latest = || async { Ok(app.relay.store.read(|db| db.head()).await?.last_event) };
    long_poll(&app, Topic::Events, Some(REFRESH_SECONDS), latest, |it| *it == seen.after).await
}

fn render(page: &impl Template) -> Answer {
    let html = page.render().map_err(|error| Refusal::new(500, "internal", error.to_string()))?;
    Ok(Html(html).into_response())
}

/// A relative address, without the parameters that are empty.
fn address(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    format!("./{path}{}{query}", if query.is_empty() { "" } else { "?" })
}

/// Leads from a form to a page that says what was `done`.
fn go_on(path: &str, parameters: &[(&str, &str)], done: &str) -> Answer {
    let parameters = [parameters, &[("done", done)]].concat();
    Ok(Redirect::to(&address(path, &parameters)).into_response())
}

struct Form<T>(T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Form<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let form = axum::Form::from_request(request, state).await;
        form.map(|it| Self(it.0)).map_err(|error| Refusal::new(400, "malformed", error.body_text()))
    }
}
