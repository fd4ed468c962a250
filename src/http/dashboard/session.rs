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
#[derive(Clone, Copy)]
pub struct BrowserKey(Digest);

impl BrowserKey {
    pub fn in_form(form: &[u8]) -> Self {
        let key = url::form_urlencoded::parse(form).find(|(name, _)| name == "browser_key");
        Self(Digest::of(key.unwrap_or_default().1.as_bytes()))
    }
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
        let (node_key, now) = (app.relay.settings.node_key.clone(), app.relay.clock().now());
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

    fn open(&self, key: BrowserKey) -> String {
        let claim = format!("{}.{}", plus(self.now, LIFETIME).as_second(), key.0);
        format!("{claim}.{}", self.seal(&claim))
    }

    /// The key that a cookie was made for, if it is genuine and has not expired.
    fn key_of(&self, value: &str) -> Option<Digest> {
        let (claim, seal) = value.rsplit_once('.')?;
        let (expires, key) = claim.split_once('.')?;
        let is_genuine: bool = seal.parse::<Digest>().ok()?.0.ct_eq(&self.seal(claim).0).into();
        key.parse().ok().filter(|_| {
            is_genuine && expires.parse().is_ok_and(|it: i64| self.now.as_second() < it)
        })
    }

    fn keys_in(&self, headers: &HeaderMap) -> Vec<Digest> {
        let lines = headers.get_all(header::COOKIE).into_iter();
        // Another program on this host may have set a cookie that is not ASCII.
        let lines = lines.map(|line| String::from_utf8_lossy(line.as_bytes()).into_owned());
        let (name, cookies) = (self.name(), lines.flat_map(Cookie::split_parse).flatten());
        cookies.filter(|it| it.name() == name).filter_map(|it| self.key_of(it.value())).collect()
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

/// Lets in a session, or the operator's token as the API takes it.
pub async fn require(State(app): State<App>, request: Request, next: Next) -> Answer {
    let (mut parts, body) = request.into_parts();
    let keys = Sessions::of(&app)?.keys_in(&parts.headers);
    if keys.is_empty() {
        Bearer::from_request_parts(&mut parts, &app).await?.require(Role::Operator)?;
    } else if parts.extensions.get().is_some_and(|BrowserKey(key)| !keys.contains(key)) {
        let detail = "the browser no longer has the key of this session; sign out and in again";
        return Err(Refusal::new(403, "forbidden", detail));
    }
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
    tracing::info!("the operator signed in to the dashboard");
    let cookie = sessions.cookie(sessions.open(key), LIFETIME, &parts.headers);
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(&next)).into_response())
}

pub async fn sign_out(State(app): State<App>, headers: HeaderMap) -> Answer {
    let cookie = Sessions::of(&app)?.cookie(String::new(), SignedDuration::ZERO, &headers);
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to("./sign-in")).into_response())
}
