//! Another party's node. It is sent no token, and no request leaves its origin.

use anyhow::{Context as _, Result, bail};
use beacon_relay_channel::{http, options::Endpoint};
use beacon_relay_client::api::Problem;
use beacon_relay_protocol::limits::DOCUMENT_BYTES;
use bytes::Bytes;
use reqwest::{RequestBuilder, header::CONTENT_TYPE};
use url::Url;

use crate::{Refusal, cli::output::shortened};

pub struct Remote {
    http: reqwest::Client,
    /// Such as `https://example.org`.
    pub origin: String,
}

impl Remote {
    pub fn new(node: &Endpoint) -> Result<Self> {
        let mut builder = http::client_builder();
        if node.expose().scheme() == "http" {
            builder = builder.tls_certs_only([]).no_proxy();
        }
        Ok(Self { http: builder.build()?, origin: node.to_string() })
    }

    /// `address` may be the node's own word.
    pub async fn get(&self, address: &str) -> Result<Bytes> {
        self.send(self.http.get(self.resolve(address)?)).await
    }

    pub async fn post(&self, address: &str, body: &[u8]) -> Result<Bytes> {
        let request = self.http.post(self.resolve(address)?).body(body.to_vec());
        self.send(request.header(CONTENT_TYPE, "application/json")).await
    }

    pub fn resolve(&self, address: &str) -> Result<Url> {
        let url = Url::parse(&self.origin)?.join(address).ok();
        let is_here = |url: &Url| {
            url.origin().ascii_serialization() == self.origin && !url.authority().contains('@')
        };
        url.filter(is_here).with_context(|| {
            let address = shortened(address, 100);
            format!(
                "the node names an address outside its origin, which is not followed: {address}"
            )
        })
    }

    async fn send(&self, request: RequestBuilder) -> Result<Bytes> {
        let no_answer = || format!("no answer from {}", self.origin);
        let response =
            request.send().await.map_err(http::transport_error).with_context(no_answer)?;
        let status = response.status();
        if status.is_redirection() {
            bail!("the node answered {status}, and redirects are not followed");
        }
        let body = http::read_body(response, DOCUMENT_BYTES).await?;
        if status.is_success() {
            return Ok(body);
        }
        let unexplained = || Problem::new(0, "refused", format!("the node answered {status}"));
        let said = serde_json::from_slice(&body).unwrap_or_else(|_| unexplained());
        let (code, detail) = (shortened(&said.code, 64), shortened(&said.detail, 500));
        Err(Refusal(Problem { status: status.as_u16(), code, detail, ..said }).into())
    }
}

/// What the node said, if `error` is its refusal.
pub fn refusal(error: &anyhow::Error) -> Option<&Problem> {
    error.downcast_ref().map(|Refusal(problem)| problem)
}
