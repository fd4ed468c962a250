//! POSTs one document a request, signed as Standard Webhooks describes when there is a secret.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use beacon_relay_channel::{
    Clock, Locator, Outgoing, Result, Setup, http,
    options::{Endpoint, OptionError, Secret},
};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{Client, Method, RequestBuilder};
use sha2::Sha256;

use crate::Options;

pub struct Webhook {
    client: Client,
    url: Endpoint,
    token: Option<Secret>,
    signer: Option<Hmac<Sha256>>,
    clock: Arc<dyn Clock>,
}

impl Webhook {
    pub fn new(url: Endpoint, options: &Options, setup: &Setup) -> Result<Self, OptionError> {
        let signer = options.secret.as_ref().map(|secret| {
            signer(secret.expose()).ok_or_else(|| {
                setup.error(
                    "secret",
                    "must be whsec_ and 16 or more bytes in base64, or 16 or more bytes of text",
                )
            })
        });
        Ok(Self {
            client: http::client_builder()
                .build()
                .map_err(|it| setup.error("url", http::with_causes(&it)))?,
            url,
            token: options.token.clone(),
            signer: signer.transpose()?,
            clock: setup.clock.clone(),
        })
    }

    /// Only a POST would show whether the receiver takes one, so any answer will do.
    pub async fn check(&self) -> Result<String> {
        self.request(Method::OPTIONS).send().await.map_err(http::transport_error)?;
        Ok(format!("{} is reachable; only a post can show that it accepts one", self.url))
    }

    pub async fn post(&self, outgoing: &Outgoing) -> Result<Locator> {
        let mut request = self.request(Method::POST);
        if let Some(signer) = &self.signer {
            let second = self.clock.now().as_second();
            let signed = signer
                .clone()
                .chain_update(format!("{}.{second}.{}", outgoing.key, outgoing.document));
            request = request
                .header("webhook-id", outgoing.key.to_string())
                .header("webhook-timestamp", second)
                .header(
                    "webhook-signature",
                    format!("v1,{}", STANDARD.encode(signed.finalize().into_bytes())),
                );
        }
        http::post_document(request, outgoing, &*self.clock).await?;
        Ok(Locator::private(self.url.to_string()))
    }

    fn request(&self, method: Method) -> RequestBuilder {
        http::with_token(
            self.client.request(method, self.url.expose().clone()),
            self.token.as_ref(),
        )
    }
}

fn signer(secret: &str) -> Option<Hmac<Sha256>> {
    let key = match secret.strip_prefix("whsec_") {
        Some(encoded) => STANDARD.decode(encoded).ok()?,
        None => secret.as_bytes().to_vec(),
    };
    Hmac::new_from_slice(&key).ok().filter(|_| key.len() >= 16)
}
