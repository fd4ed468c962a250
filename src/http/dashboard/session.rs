//! Signing in. A session is a cookie that the relay can check without having stored it, so it
//! outlasts a restart and holds on every process that has the same node key and operator token.

use askama::Template;
use axum::{
    Extension,
    extract::{FromRequestParts, Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Redirect},
};
use beacon_relay_client::api::{Actor, Via};
use beacon_relay_protocol::{Digest, SecretKey, time::plus};
use cookie::{Cookie, SameSite};
use jiff::SignedDuration;
use serde::Deserialize;
use subtle::ConstantTimeEq;

use super::{Answer, App, Form, frame::Place, guard, render};
use crate::{
    Refusal, Role,
    http::{auth::Bearer, connections::vouch},
};

const LIFETIME: SignedDuration = SignedDuration::from_hours(12);

/// The hash of a secret that the script keeps, and adds to every form. A browser sends the cookie
/// to every port of a host but keeps the secret for one, so another server there cannot act with
/// the cookie. Without the script the secret is empty.
#[derive(Clone, Copy, PartialEq)]
pub struct BrowserKey(Digest);

impl BrowserKey {
    pub fn in_form(form: &[u8]) -> Self {
        let key = url::form_urlencoded::parse(form).find(|(name, _)| name == "browser_key");
        Self(Digest::of(key.unwrap_or_default().1.as_bytes()))
    }
}

struct Session {
    key: BrowserKey,
    actor: Actor,
}

struct Sessions {
    token: Digest,
    node_key: SecretKey,
    now: jiff::Timestamp,
}

impl Sessions {
    /// Reads the token anew, so that replacing it ends every session at once.
    fn of(app: &App) -> Result<Self, Refusal> {
        let token = app.relay.data_dir.token(Role::Operator).map_err(|error| {
            tracing::warn!("nobody can sign in: {error:#}");
            Refusal::new(503, "storage", "the relay cannot read operator.token; its log says why")
        })?;
        let (node_key, now) =
            (SecretKey::clone(&app.relay.settings.node_key), app.relay.clock().now());
        Ok(Self { token: Digest::of(token), node_key, now })
    }

    /// Two relays on one host share the browser's cookies, so each names its own.
    fn name(&self) -> String {
        format!("beacon_relay_{:.8}", Digest::of(self.node_key.public_key().to_bytes()))
    }

    /// The signature is never shown, so its hash is a code that only this relay can make.
    fn seal(&self, claim: &str) -> Digest {
        let text = format!("beacon-relay dashboard session {} {claim}", self.token);
        Digest::of(self.node_key.sign(text.as_bytes()))
    }

    fn write(&self, session: Session) -> String {
        let name = hex::encode(session.actor.name.unwrap_or_default());
        let claim = format!("{}.{}.{name}", plus(self.now, LIFETIME).as_second(), session.key.0);
        format!("{claim}.{}", self.seal(&claim))
    }

    /// `None` unless the cookie is genuine and has not expired.
    fn read(&self, value: &str) -> Option<Session> {
        let (claim, seal) = value.rsplit_once('.')?;
        let [expires, key, name] = claim.split('.').collect::<Vec<_>>()[..] else { return None };
        let is_genuine: bool = seal.parse::<Digest>().ok()?.0.ct_eq(&self.seal(claim).0).into();
        if !is_genuine || expires.parse::<i64>().ok()? <= self.now.as_second() {
            return None;
        }
        let name = String::from_utf8(hex::decode(name).ok()?).ok().filter(|it| !it.is_empty());
        let actor = Actor { via: Via::Dashboard, name };
        Some(Session { key: BrowserKey(key.parse().ok()?), actor })
    }

    fn find(&self, headers: &HeaderMap) -> Option<Session> {
        let lines = headers.get_all(header::COOKIE).into_iter();
        // Another program on this host may have set a cookie that is not ASCII.
        let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()).into_owned());
        let (name, cookies) = (self.name(), lines.flat_map(Cookie::split_parse).flatten());
        cookies.filter(|it| it.name() == name).find_map(|it| self.read(it.value()))
    }

    /// With no `Path`, it goes to the directory that the dashboard is served in.
    fn cookie(&self, value: String, lifetime: SignedDuration, request: &HeaderMap) -> String {
        let over_tls = guard::text(request, "origin").is_some_and(|it| it.starts_with("https:"));
        let cookie = Cookie::build((self.name(), value))
            .http_only(true)
            .same_site(SameSite::Strict)
            .secure(over_tls)
            .max_age(cookie::time::Duration::seconds(lifetime.as_secs()));
        cookie.to_string()
    }
}

/// Lets in a session, or the operator's token as the API takes it. The pages get an [`Actor`].
pub async fn require(State(app): State<App>, request: Request, next: Next) -> Answer {
    let (mut parts, body) = request.into_parts();
    let actor = match Sessions::of(&app)?.find(&parts.headers) {
        Some(session)
            if parts.extensions.get::<BrowserKey>().is_some_and(|key| *key != session.key) =>
        {
            let detail = "the browser no longer has the key of this session; sign out and in again";
            return Err(Refusal::new(403, "forbidden", detail));
        }
        Some(session) => session.actor,
        None => {
            Bearer::from_request_parts(&mut parts, &app).await?.require(Role::Operator)?;
            Actor::unnamed(Via::Dashboard)
        }
    };
    parts.extensions.insert(actor);
    vouch();
    Ok(next.run(Request::from_parts(parts, body)).await)
}

#[derive(Template)]
#[template(path = "sign-in.html")]
struct SignInPage {
    place: Place,
    next: String,
    was_refused: bool,
    /// A link from another site brings no cookie, even if the browser has one.
    may_have_session: bool,
}

/// The form, in place of a page that needs a session.
pub fn ask(place: Place, may_have_session: bool) -> Answer {
    render(&SignInPage { next: place.here.clone(), place, was_refused: false, may_have_session })
}

pub async fn page(parts: Parts) -> Answer {
    ask(Place { here: "./".into(), ..Place::of(&parts) }, false)
}

#[derive(Deserialize)]
pub struct SignIn {
    token: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    next: String,
}

pub async fn sign_in(
    State(app): State<App>,
    Extension(key): Extension<BrowserKey>,
    parts: Parts,
    Form(form): Form<SignIn>,
) -> Answer {
    let sessions = Sessions::of(&app)?;
    // Whatever follows `./` is a path on this host.
    let is_local = form.next.starts_with("./") && HeaderValue::from_str(&form.next).is_ok();
    let next = if is_local { form.next } else { "./".into() };
    if !bool::from(Digest::of(form.token.trim()).0.ct_eq(&sessions.token.0)) {
        tracing::warn!("a sign-in to the dashboard was refused");
        let place = Place::of(&parts);
        let page = SignInPage { place, next, was_refused: true, may_have_session: false };
        return Ok((StatusCode::FORBIDDEN, render(&page)?).into_response());
    }
    let actor = match form.name.trim() {
        "" => Actor::unnamed(Via::Dashboard),
        name => Actor::named(Via::Dashboard, name)
            .map_err(|error| Refusal::new(400, "malformed", error.to_string()))?,
    };
    tracing::info!(by = actor.name, "the operator signed in to the dashboard");
    let cookie = sessions.cookie(sessions.write(Session { key, actor }), LIFETIME, &parts.headers);
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&next)).into_response())
}

pub async fn sign_out(State(app): State<App>, headers: HeaderMap) -> Answer {
    let cookie = Sessions::of(&app)?.cookie(String::new(), SignedDuration::ZERO, &headers);
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to("./sign-in")).into_response())
}
