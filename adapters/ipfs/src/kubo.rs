//! Calls to Kubo's RPC, each with a time limit and a bound on its answer.

use std::{fmt, time::Duration};

use beacon_relay_channel::{
    ChannelError, Fault, Result, http,
    options::{Endpoint, Secret},
};
use bytes::Bytes;
use reqwest::{
    Client, RequestBuilder, Response,
    multipart::{Form, Part},
};
use serde::{
    Deserialize,
    de::{DeserializeOwned, IgnoredAny},
};

/// Requests under way at once, for sending and for reading.
pub const CONCURRENCY: usize = 16;

/// What Kubo says of a network command while it runs with `--offline`.
pub const OFFLINE: &str = "must be run in online mode";

const ANSWER_BYTES: usize = 64 * 1024;
/// A busy public node lists thousands of peers.
pub const PEER_LIST_BYTES: usize = 8 * 1024 * 1024;

#[derive(Clone)]
pub struct Kubo {
    client: Client,
    url: Endpoint,
    token: Option<Secret>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Offline,
    Peers(usize),
}

impl fmt::Display for Reach {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Offline => formatter.write_str("offline, so no other node can read from it"),
            Self::Peers(0) => formatter.write_str("no peers; try `ipfs swarm connect ADDRESS`"),
            Self::Peers(count) => write!(formatter, "peers: {count}"),
        }
    }
}

impl Kubo {
    pub fn new(url: Endpoint, token: Option<Secret>) -> Result<Self> {
        // The name's private key travels over this connection, so no proxy may see it.
        let client = http::client_builder().no_proxy().build().map_err(http::transport_error)?;
        Ok(Self { client, url, token })
    }

    pub fn call(&self, command: &'static str) -> Call<'_> {
        let request = self.client.post(self.url.join(&format!("api/v0/{command}")));
        let request = http::with_token(request, self.token.as_ref());
        Call { url: &self.url, command, request, limit: ANSWER_BYTES }
    }

    pub async fn version(&self) -> Result<String> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct About {
            version: String,
        }
        Ok(http::excerpt(&self.call("version").json::<About>().await?.version))
    }

    pub async fn reach(&self) -> Result<Reach> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Swarm {
            peers: Option<Vec<IgnoredAny>>,
        }
        let answer = self.call("swarm/peers").at_most(PEER_LIST_BYTES).unless(&[OFFLINE]).await?;
        let Some(answer) = answer else { return Ok(Reach::Offline) };
        Ok(Reach::Peers(parse::<Swarm>(&answer)?.peers.map_or(0, |peers| peers.len())))
    }
}

/// Whether an error is about the node itself, and not about the one name or block asked for.
pub fn stops_everything(error: &ChannelError) -> bool {
    !matches!(error.fault, Fault::Unknown | Fault::Refused)
}

pub struct Call<'a> {
    url: &'a Endpoint,
    command: &'static str,
    request: RequestBuilder,
    limit: usize,
}

impl Call<'_> {
    pub fn arg(self, value: impl ToString) -> Self {
        self.with("arg", value)
    }

    pub fn with(self, option: &str, value: impl ToString) -> Self {
        Self { request: self.request.query(&[(option, value.to_string())]), ..self }
    }

    pub fn file(self, bytes: &[u8]) -> Self {
        self.files([bytes.to_vec()])
    }

    pub fn files(self, files: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let form =
            files.into_iter().fold(Form::new(), |form, it| form.part("file", Part::bytes(it)));
        Self { request: self.request.multipart(form), ..self }
    }

    pub fn within(self, time: Duration) -> Self {
        Self { request: self.request.timeout(time), ..self }
    }

    pub fn at_most(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T> {
        parse(&self.bytes().await?)
    }

    pub async fn bytes(self) -> Result<Bytes> {
        Ok(self.unless(&[]).await?.unwrap_or_default())
    }

    /// The answer, or `None` if the command failed with one of the `expected` phrases. Kubo's
    /// errors have no codes.
    pub async fn unless(self, expected: &[&str]) -> Result<Option<Bytes>> {
        let limit = self.limit;
        match self.open(expected).await? {
            Some(response) => http::read_body(response, limit).await.map(Some),
            None => Ok(None),
        }
    }

    /// Like `unless`, with the answer unread.
    pub async fn open(self, expected: &[&str]) -> Result<Option<Response>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Failure {
            message: String,
        }
        let Self { url, command, request, .. } = self;
        let failed = |fault, cause: &str| {
            ChannelError::new(fault, format!("`{command}` on Kubo at {url}: {cause}"))
        };
        let response =
            request.send().await.map_err(|error| match http::transport_error(error) {
                ChannelError { fault: Fault::Retry, message } => failed(
                    Fault::Retry,
                    &format!("{message}; start `ipfs daemon`, or correct `url`"),
                ),
                ChannelError { fault, message } => failed(fault, &message),
            })?;
        let status = response.status();
        let (fault, cause) = match status.as_u16() {
            200 => return Ok(Some(response)),
            500 => {
                let body = http::read_body(response, ANSWER_BYTES).await?;
                let message = parse::<Failure>(&body)?.message;
                if expected.iter().any(|phrase| message.contains(phrase)) {
                    return Ok(None);
                }
                (Fault::Unknown, http::excerpt(&message))
            }
            401 | 403 => {
                let fix =
                    "set `token` to a secret in `API.Authorizations` that allows this command";
                (Fault::Misconfigured, format!("{status}; {fix}"))
            }
            300..=405 => {
                let fix = "`url` must be the node's RPC address (`Addresses.API`), not its gateway";
                (Fault::Misconfigured, format!("{status}; {fix}"))
            }
            429 => (Fault::Retry, status.to_string()),
            _ => (Fault::Unknown, status.to_string()),
        };
        Err(failed(fault, &cause))
    }
}

pub fn parse<T: DeserializeOwned>(answer: &[u8]) -> Result<T> {
    serde_json::from_slice(answer)
        .map_err(|_| ChannelError::unknown("the answer is not one that Kubo gives; check `url`"))
}
