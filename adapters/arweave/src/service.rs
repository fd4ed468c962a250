//! Paced and bounded requests to a gateway or a bundler.

use std::sync::Arc;

use beacon_relay_channel::{
    ChannelError, Clock, Fault, Limit, Pacer, Result, Setup, http, options::Endpoint,
};
use bytes::Bytes;
use jiff::SignedDuration;
use reqwest::{Client, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use url::Host;

/// Ample for any answer but a document. arlocal repeats a whole transaction in its answer.
const ANSWER_BYTES: usize = 2 * 1024 * 1024;
/// Public gateways state no limit, so this is a courtesy.
const REMOTE_LIMIT: Limit = Limit::new(10, SignedDuration::from_secs(1));
/// After a 429 that names no time.
const DEFAULT_PAUSE: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone)]
pub struct Service {
    role: &'static str,
    pub endpoint: Endpoint,
    client: Client,
    pacer: Pacer,
    clock: Arc<dyn Clock>,
}

pub struct Answer {
    pub status: StatusCode,
    pub body: Bytes,
    /// What the status means where the caller has no better reading of it.
    pub error: ChannelError,
}

impl Service {
    pub fn new(role: &'static str, endpoint: Endpoint, client: &Client, setup: &Setup) -> Self {
        let pacer = setup.pacers.get(&["arweave", &endpoint.to_string()], limits(&endpoint));
        Self { role, endpoint, client: client.clone(), pacer, clock: setup.clock.clone() }
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(self.endpoint.join(path))
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.client.post(self.endpoint.join(path))
    }

    pub async fn ask(&self, request: RequestBuilder) -> Result<Answer> {
        self.ask_within(request, ANSWER_BYTES).await
    }

    pub async fn ask_within(&self, request: RequestBuilder, limit: usize) -> Result<Answer> {
        self.pacer.wait().await;
        let response = request.send().await.map_err(|it| self.named(http::transport_error(it)))?;
        let status = response.status();
        let mut error = http::status_error(status, response.headers(), self.clock.now());
        if status == StatusCode::TOO_MANY_REQUESTS && error.fault == Fault::Retry {
            error.fault = Fault::WaitUntil(self.clock.after(DEFAULT_PAUSE));
        }
        if let Fault::WaitUntil(deadline) = error.fault {
            self.pacer.hold_until(deadline);
        }
        let body = http::read_body(response, limit).await.map_err(|it| self.named(it))?;
        // Other failures' pages may repeat the URL, which can hold a secret.
        if status == StatusCode::BAD_REQUEST {
            error.message = format!("{error}: {}", http::excerpt(&String::from_utf8_lossy(&body)));
        }
        Ok(Answer { status, body, error: self.named(error) })
    }

    /// The body of a successful answer, or `None` after a 404 or a 410.
    pub async fn look_up(&self, request: RequestBuilder) -> Result<Option<Bytes>> {
        let answer = self.ask(request).await.map_err(ChannelError::passing)?;
        match answer.status.as_u16() {
            200..300 => Ok(Some(answer.body)),
            404 | 410 => Ok(None),
            _ => Err(answer.error.passing()),
        }
    }

    /// The body of an answer that the service must have. `what` names it in an error.
    pub async fn read(&self, request: RequestBuilder, what: &str) -> Result<Bytes> {
        self.look_up(request).await?.ok_or_else(|| {
            self.named(ChannelError::misconfigured(format!("it has no {what}; check its URL")))
        })
    }

    pub async fn read_json<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        what: &str,
    ) -> Result<T> {
        self.parse(&self.read(request, what).await?, what)
    }

    pub fn parse<T: DeserializeOwned>(&self, body: &[u8], what: &str) -> Result<T> {
        serde_json::from_slice(body).map_err(|_| self.unreadable(what))
    }

    pub fn unreadable(&self, what: &str) -> ChannelError {
        self.named(ChannelError::retry(format!("its {what} is not in the expected form")))
    }

    pub fn named(&self, error: ChannelError) -> ChannelError {
        ChannelError::new(error.fault, format!("{} {}: {error}", self.role, self.endpoint))
    }
}

fn limits(endpoint: &Endpoint) -> &'static [Limit] {
    match endpoint.expose().host() {
        Some(Host::Domain("localhost")) => &[],
        Some(Host::Ipv4(address)) if address.is_loopback() => &[],
        Some(Host::Ipv6(address)) if address.is_loopback() => &[],
        _ => &[REMOTE_LIMIT],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_service_on_another_machine_is_paced() {
        let is_paced = |url: &str| !limits(&url.parse().unwrap()).is_empty();
        assert!(is_paced("https://gateway.example") && is_paced("http://localhost.example"));
        assert!(
            !["http://localhost:1", "http://127.0.0.1", "http://[::1]"].into_iter().any(is_paced)
        );
    }
}
