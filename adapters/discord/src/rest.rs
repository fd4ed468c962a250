//! Sends REST requests: paced by credential, bounded, and never again with a dead credential.

use std::sync::{Arc, OnceLock};

use beacon_relay_channel::{
    ChannelError, Clock, Fault, Limit, Pacer, Pacers, Setup, http,
    options::{OptionError, Secret},
};
use jiff::{SignedDuration, Timestamp};
use reqwest::{Client, RequestBuilder, StatusCode, header::HeaderMap};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::failure::{self, Failure};

const USER_AGENT: &str = concat!("DiscordBot (beacon-relay, ", env!("CARGO_PKG_VERSION"), ")");

/// Room for 100 of the longest messages, each quoting the one it replies to.
pub const ANSWER_BYTES: usize = 8 * 1024 * 1024;

/// Discord allows a bot 50.
const ALL_ROUTES: [Limit; 1] = [Limit::new(40, SignedDuration::from_secs(1))];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Bot,
    Webhook,
}

pub struct Rest {
    /// Carries no credential by itself.
    pub client: Client,
    pub clock: Arc<dyn Clock>,
    pacers: Pacers,
    holder: Holder,
    credential: Secret,
    /// Set once Discord rejects the credential: it bans addresses that keep trying.
    rejected: OnceLock<ChannelError>,
}

pub struct Answer<T> {
    pub value: T,
    /// By Discord's clock.
    pub at: Timestamp,
}

impl Rest {
    pub fn new(setup: &Setup, holder: Holder, credential: Secret) -> Result<Self, OptionError> {
        let client = http::client_builder().user_agent(USER_AGENT).build();
        Ok(Self {
            client: client.map_err(|error| setup.error("url", http::with_causes(&error)))?,
            clock: setup.clock.clone(),
            pacers: setup.pacers.clone(),
            holder,
            credential,
            rejected: OnceLock::new(),
        })
    }

    /// The pacer that all channels with this credential share for one kind of request.
    pub fn pacer(&self, route: &str, limits: &[Limit]) -> Pacer {
        self.pacers.get(&["discord", self.credential.expose(), route], limits)
    }

    /// Makes every later request fail without leaving.
    pub fn reject(&self) -> ChannelError {
        let advice = match self.holder {
            Holder::Bot => {
                "Discord rejects the bot's token: reset it in the Developer Portal under Bot, \
                put it in `token` and restart the relay"
            }
            Holder::Webhook => {
                "Discord knows no such webhook: create one in the channel's settings under \
                Integrations, put its URL in `webhook_url` and restart the relay"
            }
        };
        self.rejected.get_or_init(|| ChannelError::misconfigured(advice)).clone()
    }

    pub fn usable(&self) -> Result<(), ChannelError> {
        self.rejected.get().cloned().map_or(Ok(()), Err)
    }

    /// A request that changes nothing, so that no outcome of it is unknown or a refusal.
    pub async fn read<T: DeserializeOwned>(
        &self,
        route: &str,
        request: RequestBuilder,
    ) -> Result<Answer<T>, Failure> {
        self.send(&self.pacer(route, &[]), request).await.map_err(|mut failure| {
            failure.error = failure.error.passing();
            failure
        })
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        route: &Pacer,
        request: RequestBuilder,
    ) -> Result<Answer<T>, Failure> {
        let all_routes = self.pacer("all routes", &ALL_ROUTES);
        self.usable()?;
        route.wait().await;
        all_routes.wait().await;
        self.usable()?;

        let response = request.send().await.map_err(http::transport_error)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let now = self.clock.now();
        if let Some(wait) = until_refilled(&headers) {
            route.hold_until(now + wait);
        }
        if status == StatusCode::UNAUTHORIZED
            || (status == StatusCode::NOT_FOUND && self.holder == Holder::Webhook)
        {
            return Err(self.reject().into());
        }
        let body = http::read_body(response, ANSWER_BYTES).await;
        if status.is_success() {
            let unreadable = |_| ChannelError::unknown("the answer is not what Discord documents");
            let value = serde_json::from_slice(&body?).map_err(unreadable)?;
            return Ok(Answer { value, at: http::date(&headers).unwrap_or(now) });
        }

        let body: Value = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
        let failure = Failure::of(status, &headers, &body, now);
        if let Fault::WaitUntil(deadline) = failure.error.fault {
            // A pause that names no route, such as Cloudflare's, is for all of them.
            let held = if body["global"] == false { route } else { &all_routes };
            held.hold_until(deadline);
        }
        Err(failure)
    }
}

/// How long the route's bucket stays empty, if it is.
fn until_refilled(headers: &HeaderMap) -> Option<SignedDuration> {
    let number = |name| headers.get(name)?.to_str().ok()?.parse::<f64>().ok();
    number("x-ratelimit-remaining").filter(|remaining| *remaining < 1.0)?;
    failure::seconds(number("x-ratelimit-reset-after")?)
}
