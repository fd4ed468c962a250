//! Hands a notice to a webhook, an ntfy server or a mail server.

use std::fmt;

use beacon_relay_channel::{ChannelError, Clock, Outgoing, Result, http};
use beacon_relay_client::api::Checked;
use beacon_relay_protocol::{Digest, DocumentKind};
use futures_util::future::join_all;
use reqwest::{Client, Method};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::{EMAIL_LANE, NTFY_LANE, WEBHOOK_LANE, events, mail, wording::Message};
use crate::{
    config::{
        Config,
        contact::{Email, Ntfy, Webhook},
    },
    relay::{Refusal, Settings},
};

/// ntfy turns a message of over 4,096 bytes into an attachment, and reads 8 KiB of JSON at most.
const NTFY_BYTES: usize = 3000;

#[derive(Clone, Copy)]
pub enum Carrier<'a> {
    Webhook(&'a Webhook),
    Ntfy(&'a Ntfy),
    Email(&'a Email),
}

impl<'a> Carrier<'a> {
    /// Each way to the contact, with its lane.
    pub fn of_contact(config: &'a Config) -> impl Iterator<Item = (&'static str, Self)> {
        let all = config.contact.iter().flat_map(|contact| {
            [
                contact.webhook.as_ref().map(|it| (WEBHOOK_LANE, Self::Webhook(it))),
                contact.ntfy.as_ref().map(|it| (NTFY_LANE, Self::Ntfy(it))),
                contact.email.as_ref().map(|it| (EMAIL_LANE, Self::Email(it))),
            ]
        });
        all.flatten()
    }
}

/// The server, without any secret.
impl fmt::Display for Carrier<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Webhook(webhook) => webhook.url.fmt(formatter),
            Self::Ntfy(ntfy) => ntfy.server.fmt(formatter),
            Self::Email(email) => write!(formatter, "{}:{}", email.host, email.port),
        }
    }
}

/// Builds its HTTP client only when one is needed, since that loads the system's certificates.
#[derive(Default)]
pub struct Courier(OnceCell<Client>);

impl Courier {
    async fn client(&self) -> Result<&Client> {
        let built = self.0.get_or_try_init(|| async { http::client_builder().build() });
        built.await.map_err(http::transport_error)
    }

    pub async fn send(
        &self,
        carrier: Carrier<'_>,
        notice: &Outgoing,
        clock: &dyn Clock,
    ) -> Result<()> {
        let in_words = || {
            let parsed = serde_json::from_str(&notice.document);
            parsed.map(|it| Message::of(&it)).map_err(|it| ChannelError::refused(it.to_string()))
        };
        let (url, token, document) = match carrier {
            Carrier::Email(email) => return mail::send(email, in_words()?, notice.key).await,
            Carrier::Webhook(Webhook { url, token }) => (url, token, notice.document.clone()),
            Carrier::Ntfy(ntfy) => (&ntfy.server, &ntfy.token, for_ntfy(ntfy, &in_words()?)),
        };
        let request =
            http::with_token(self.client().await?.post(url.expose().clone()), token.as_ref());
        http::post_document(request, &Outgoing { document, ..notice.clone() }, clock).await
    }

    /// Reaches the server, and sends the person nothing.
    async fn check(&self, carrier: Carrier<'_>, clock: &dyn Clock) -> Result<String> {
        match carrier {
            Carrier::Webhook(Webhook { url, .. }) => {
                // Some webhooks fire on a GET or a HEAD as well.
                let request = self.client().await?.request(Method::OPTIONS, url.expose().clone());
                request.send().await.map_err(http::transport_error)?;
            }
            Carrier::Ntfy(ntfy) => self.check_ntfy(ntfy, clock).await?,
            Carrier::Email(email) => mail::check(email).await?,
        }
        Ok(format!("{carrier} answers; `beacon-relay test-notice` shows whether a notice arrives"))
    }

    /// A server with accounts refuses a wrong token on every route.
    async fn check_ntfy(&self, ntfy: &Ntfy, clock: &dyn Clock) -> Result<()> {
        let request = self.client().await?.get(ntfy.server.join("v1/health"));
        let answer = http::with_token(request, ntfy.token.as_ref()).send().await;
        let answer = answer.map_err(http::transport_error)?;
        if !answer.status().is_success() {
            return Err(http::status_error(answer.status(), answer.headers(), clock.now()));
        }
        match serde_json::from_slice::<Value>(&http::read_body(answer, 64 * 1024).await?) {
            Ok(health) if health["healthy"] == true => Ok(()),
            _ => Err(ChannelError::misconfigured("it does not answer as a healthy ntfy server")),
        }
    }
}

/// As JSON, so that no text goes into a header.
fn for_ntfy(ntfy: &Ntfy, message: &Message) -> String {
    let mut published = json!({
        "topic": ntfy.topic.expose(),
        "title": message.title,
        "message": message.text_within(NTFY_BYTES),
        "priority": if message.is_urgent { 4 } else { 3 },
    });
    if let Some(link) = &message.link {
        published["click"] = link.as_str().into();
    }
    published.to_string()
}

/// Tries each way to the contact, and sends nothing.
pub async fn check_contact(settings: &Settings) -> Vec<Checked> {
    let courier = &Courier::default();
    let checks = Carrier::of_contact(&settings.config).map(|(lane, carrier)| async move {
        verdict(lane, carrier, courier.check(carrier, &*settings.clock).await)
    });
    join_all(checks).await
}

/// Sends a test notice by each way to the contact.
pub async fn test_contact(settings: &Settings) -> Result<Vec<Checked>, Refusal> {
    if settings.config.contact.is_none() {
        return Err(Refusal::new(409, "no_contact", "the configuration has no [contact]"));
    }
    let document = events::linked(events::test(settings.clock.now()), &settings.config).to_string();
    let (kind, key, courier) = (DocumentKind::Notice, Digest::of(&document), &Courier::default());
    let notice = &Outgoing { kind, key, beacon_id: None, document, closes_at: None, parent: None };
    let sends = Carrier::of_contact(&settings.config).map(|(lane, carrier)| async move {
        let sent = courier.send(carrier, notice, &*settings.clock).await;
        verdict(lane, carrier, sent.map(|()| format!("{carrier} took the notice")))
    });
    Ok(join_all(sends).await)
}

fn verdict(lane: &str, carrier: Carrier<'_>, result: Result<String>) -> Checked {
    let (ok, detail) = (result.is_ok(), result.unwrap_or_else(|it| format!("{carrier}: {it}")));
    Checked { name: lane.into(), ok, details: vec![detail] }
}
