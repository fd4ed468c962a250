//! The types of a relay's HTTP API, and a client for it.

pub mod api;
mod inbox;

use std::time::Duration;

use beacon_relay_protocol::Record;
use futures_util::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::{Body, Method, RequestBuilder, Response, header::CONTENT_TYPE};
use serde::de::DeserializeOwned;
use url::Url;
use uuid::Uuid;

use crate::api::*;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The relay answered, and said no.
    #[error(transparent)]
    Refused(#[from] Problem),
    #[error("no answer from the relay")]
    Transport(#[source] reqwest::Error),
    #[error("the answer is not a relay's: {0}")]
    Unexpected(String),
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        Self::Transport(error.without_url())
    }
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: String,
    actor: Option<Actor>,
}

impl Client {
    pub fn new(base: Url, token: impl Into<String>) -> Result<Self> {
        let builder = http_builder(&base).read_timeout(Duration::from_secs(MAX_WAIT_SECONDS + 30));
        Ok(Self { http: builder.build()?, base, token: token.into(), actor: None })
    }

    /// Has the relay record this client's actions under a name.
    pub fn acting_as(self, actor: Actor) -> Self {
        Self { actor: Some(actor), ..self }
    }

    /// Hands in a signed beacon. Repeating it is harmless.
    pub async fn send_beacon(&self, document: impl Into<Body>) -> Result<BeaconReceipt> {
        json(self.post_document(&["beacons"], document)).await
    }

    /// Hands in a signed echo. Repeating it is harmless.
    pub async fn send_echo(
        &self,
        beacon_id: Uuid,
        document: impl Into<Body>,
    ) -> Result<EchoReceipt> {
        json(self.post_document(&["beacons", &beacon_id.to_string(), "echoes"], document)).await
    }

    /// Hands in many records at once, and returns one result for each.
    pub async fn send_all(&self, records: &[Record]) -> Result<Vec<LineResult>> {
        let lines: String = records.iter().map(|record| record.to_json() + "\n").collect();
        let request =
            self.request(Method::POST, &["beacons"]).header(CONTENT_TYPE, JSON_LINES).body(lines);
        send(request).await?.text().await?.lines().map(parse).collect()
    }

    /// `id` may be shortened to a unique prefix.
    pub async fn beacon(&self, id: &str) -> Result<BeaconDetail> {
        json(self.request(Method::GET, &["beacons", id])).await
    }

    pub async fn beacons(&self, query: &BeaconQuery) -> Result<BeaconPage> {
        json(self.request(Method::GET, &["beacons"]).query(query)).await
    }

    pub async fn evidence(&self, id: &str) -> Result<String> {
        Ok(send(self.request(Method::GET, &["beacons", id, "evidence"])).await?.text().await?)
    }

    pub async fn feed(&self, query: &FeedQuery) -> Result<FeedPage> {
        json(self.request(Method::GET, &["feed"]).query(query)).await
    }

    /// The events after number `after`, or from now on. The stream ends when the relay stops.
    pub async fn events(&self, after: Option<i64>) -> Result<BoxStream<'static, Result<Event>>> {
        messages(self.request(Method::GET, &["events"]).query(&EventQuery { after })).await
    }

    pub async fn status(&self) -> Result<Status> {
        json(self.request(Method::GET, &["status"])).await
    }

    pub async fn aside(&self) -> Result<Vec<AsideItem>> {
        json(self.request(Method::GET, &["aside"])).await
    }

    /// Releases what is held of a beacon and its replies, on one channel or on all.
    pub async fn approve(&self, id: &str, scope: &Scope) -> Result<Vec<Delivery>> {
        json(self.request(Method::POST, &["beacons", id, "approve"]).query(scope)).await
    }

    pub async fn reject(&self, id: &str, scope: &Scope) -> Result<Vec<Delivery>> {
        json(self.request(Method::POST, &["beacons", id, "reject"]).query(scope)).await
    }

    /// Queues a beacon's failed deliveries again.
    pub async fn retry(&self, id: &str, scope: &Scope) -> Result<Vec<Delivery>> {
        json(self.request(Method::POST, &["beacons", id, "retry"]).query(scope)).await
    }

    /// Queues every failed delivery again, on one channel or on all.
    pub async fn retry_all(&self, scope: &Scope) -> Result<Changed> {
        json(self.patiently()?.request(Method::POST, &["retry"]).query(scope)).await
    }

    /// Declines deliveries that are held, pending or failed. It cannot be undone.
    pub async fn cancel(&self, order: &CancelOrder) -> Result<Changed> {
        json(self.patiently()?.request(Method::POST, &["cancel"]).query(order)).await
    }

    /// Stops sending to one channel or to all. Intake goes on.
    pub async fn pause(&self, scope: &Scope) -> Result<Paused> {
        json(self.request(Method::POST, &["pause"]).query(scope)).await
    }

    pub async fn resume(&self, scope: &Scope) -> Result<Paused> {
        json(self.request(Method::POST, &["resume"]).query(scope)).await
    }

    /// Has the relay send its contact a test notice by each way.
    pub async fn test_notice(&self) -> Result<Vec<Checked>> {
        json(self.request(Method::POST, &["contact", "test"])).await
    }

    /// Has the relay write a backup inside its own data directory.
    pub async fn backup(&self) -> Result<Backup> {
        json(self.patiently()?.request(Method::POST, &["backups"])).await
    }

    /// The record of what operators did, newest first.
    pub async fn actions(&self, query: &ActionQuery) -> Result<ActionPage> {
        json(self.request(Method::GET, &["actions"]).query(query)).await
    }

    /// Has the relay read its configuration, secrets and tokens again.
    pub async fn reload(&self) -> Result<Reloaded> {
        json(self.request(Method::POST, &["reload"])).await
    }

    /// Has the relay read a channel's whole history again.
    pub async fn rescan(&self, channel: &str) -> Result<()> {
        send(self.request(Method::POST, &["channels", channel, "rescan"])).await.map(drop)
    }

    /// Imports up to 16 MiB of JSON Lines. Nothing is published and nobody is told.
    pub async fn import(&self, lines: Vec<u8>) -> Result<ImportReport> {
        json(self.request(Method::POST, &["import"]).header(CONTENT_TYPE, JSON_LINES).body(lines))
            .await
    }

    /// Runs a mirror once. The last report is the one that is `done`, or has an `error`.
    pub async fn mirror(
        &self,
        order: &MirrorOrder,
    ) -> Result<BoxStream<'static, Result<MirrorReport>>> {
        messages(self.request(Method::POST, &["mirror"]).json(order)).await
    }

    fn post_document(&self, path: &[&str], document: impl Into<Body>) -> RequestBuilder {
        self.request(Method::POST, path).header(CONTENT_TYPE, "application/json").body(document)
    }

    /// For work that takes as long as the store is large, and so has no time limit.
    fn patiently(&self) -> Result<Self> {
        Ok(Self { http: http_builder(&self.base).build()?, ..self.clone() })
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        let request = self.http.request(method, url).bearer_auth(&self.token);
        let Some(Actor { via, name }) = &self.actor else { return request };
        let request = request.header(VIA_HEADER, via.to_string());
        name.iter().fold(request, |request, name| request.header(ACTOR_HEADER, name.as_bytes()))
    }
}

fn http_builder(base: &Url) -> reqwest::ClientBuilder {
    #[allow(
        deprecated,
        reason = "ring is the provider that builds with a C compiler alone, and quickly"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(10))
        .redirect(reqwest::redirect::Policy::none());
    if base.scheme() == "http" {
        // Loading the system's roots would take longer than the request, and a proxy would
        // see the token.
        builder = builder.tls_certs_only([]).no_proxy();
    }
    builder
}

async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    Err(response
        .json::<Problem>()
        .await
        .map_or_else(|_| Error::Unexpected(status.to_string()), Error::Refused))
}

async fn json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    parse(&send(request).await?.text().await?)
}

/// The data of each server-sent event.
async fn messages<T: DeserializeOwned + Send + 'static>(
    request: RequestBuilder,
) -> Result<BoxStream<'static, Result<T>>> {
    let messages = sse_stream::SseByteStream::new(send(request).await?.bytes_stream());
    let messages = messages.map_err(|error| Error::Unexpected(error.to_string()));
    Ok(messages
        .try_filter_map(|it| std::future::ready(it.data.as_deref().map(parse).transpose()))
        .boxed())
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| Error::Unexpected(error.to_string()))
}
