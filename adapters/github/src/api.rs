//! Paced, bounded requests to GitHub's REST API.

use std::sync::Arc;

use beacon_relay_channel::{
    ChannelError, Clock, Fault, Result, Setup,
    http::{USER_AGENT, client_builder, read_body, transport_error, with_causes},
    options::{Endpoint, OptionError, Secret},
};
use http::{Method, StatusCode, header};
use jiff::Timestamp;
use octocrab::Octocrab;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use crate::{
    answer::{Answer, doubt},
    model::User,
    quota::Quota,
};

pub const PER_PAGE: usize = 100;

const GITHUB_COM: &str = "https://api.github.com";
const API_VERSION: &str = "2022-11-28";
/// Above a page of the longest comments with every character escaped, so that nobody can stop a
/// channel by posting those.
const ANSWER_BYTES: usize = 48 * 1024 * 1024;
const MOST_REDIRECTS: usize = 3;
const MOST_PAGES_SEARCHED: usize = 100;

pub struct Api {
    pub root: Url,
    pub clock: Arc<dyn Clock>,
    pub quota: Quota,
    token: Option<Secret>,
    /// Made on first use, because octocrab spawns a task and a factory may have no runtime.
    client: OnceCell<Octocrab>,
    account: OnceCell<User>,
}

impl Api {
    pub fn new(
        setup: &Setup,
        url: Option<Endpoint>,
        token: Option<Secret>,
    ) -> Result<Self, OptionError> {
        let root = url.map_or_else(|| GITHUB_COM.parse().expect("a URL"), |it| it.expose().clone());
        let plain = root.origin().ascii_serialization() + root.path();
        if root.as_str() != plain || root.host_str() == Some("github.com") {
            let problem = "must be the API's address and no more, such as \
                https://git.example.org/api/v3; leave it out for github.com";
            return Err(setup.error("url", problem));
        }
        let secret = token.as_ref().map(Secret::expose);
        if secret.is_some_and(|it| !it.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(setup.error("token", "must be the token alone, in ASCII with no spaces"));
        }
        let quota = Quota::new(&setup.pacers, root.authority(), secret);
        let (client, account) = (OnceCell::new(), OnceCell::new());
        Ok(Self { root, clock: setup.clock.clone(), quota, token, client, account })
    }

    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// The account that the token posts as.
    pub async fn account(&self) -> Result<&User> {
        self.account.get_or_try_init(async || self.get("/user").await?.json()).await
    }

    /// Fails only if there is no answer or it is throttled; any other status is the caller's.
    pub async fn get(&self, route: &str) -> Result<Answer> {
        self.get_if_changed(route, None).await
    }

    pub async fn get_if_changed(&self, route: &str, etag: Option<&str>) -> Result<Answer> {
        self.request(Method::GET, route, etag, None).await
    }

    pub async fn post(&self, route: &str, body: &Value) -> Result<Answer> {
        self.request(Method::POST, route, None, Some(body)).await
    }

    /// The first wanted entry of a list, on whichever page.
    pub async fn search<T: DeserializeOwned>(
        &self,
        list: &str,
        since: Option<Timestamp>,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<Option<T>> {
        for page in 1..=MOST_PAGES_SEARCHED {
            let answer = self.get(&page_of(list, since, page)).await?;
            let found = answer.entries()?.into_iter().find(&is_wanted);
            if found.is_some() || !answer.has_next_page() {
                return Ok(found);
            }
        }
        Err(ChannelError::retry(format!(
            "the post is not in the first {MOST_PAGES_SEARCHED} pages"
        )))
    }

    async fn request(
        &self,
        method: Method,
        route: &str,
        etag: Option<&str>,
        body: Option<&Value>,
    ) -> Result<Answer> {
        let url = format!("{}{route}", self.root.as_str().trim_end_matches('/'));
        let mut answer = self.exchange(&method, &url, etag, body).await?;
        for _ in 0..MOST_REDIRECTS {
            let Some(target) = self.redirect_target(&answer) else { break };
            answer = self.exchange(&method, target.as_str(), etag, body).await?;
            answer.redirected = true;
        }
        Ok(answer)
    }

    /// A renamed repository redirects. Neither the token nor a post may go to another host, and a
    /// POST is repeated only where the status asks for just that.
    fn redirect_target(&self, answer: &Answer) -> Option<Url> {
        let follow = match answer.status {
            StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => true,
            StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => answer.method == Method::GET,
            _ => false,
        };
        let target = self.root.join(answer.header("location")?).ok()?;
        (follow && target.origin() == self.root.origin()).then_some(target)
    }

    async fn exchange(
        &self,
        method: &Method,
        url: &str,
        etag: Option<&str>,
        body: Option<&Value>,
    ) -> Result<Answer> {
        let client = self.client.get_or_try_init(async || self.new_client()).await?;
        let mut request = http::Request::builder()
            .method(method)
            .uri(url)
            .header(header::ACCEPT, "application/vnd.github+json")
            .header(header::USER_AGENT, USER_AGENT)
            .header("x-github-api-version", API_VERSION);
        if let Some(etag) = etag {
            request = request.header(header::IF_NONE_MATCH, etag);
        }
        let request = client.build_request(request, body).map_err(client_error)?;
        let unanswered = |error: ChannelError| match error.fault {
            Fault::Unknown => ChannelError { fault: doubt(method), ..error },
            _ => error,
        };

        self.quota.wait(method).await;
        let response = client.execute(request).await.map_err(client_error).map_err(unanswered)?;
        let response = reqwest::Response::from(response.map(reqwest::Body::wrap));
        let answer = Answer {
            method: method.clone(),
            status: response.status(),
            headers: response.headers().clone(),
            body: read_body(response, ANSWER_BYTES).await.map_err(unanswered)?,
            received_at: self.clock.now(),
            redirected: false,
        };
        self.quota.obey(&answer)?;
        Ok(answer)
    }

    fn new_client(&self) -> Result<Octocrab> {
        let mut builder = Octocrab::builder().base_uri(self.root.as_str()).map_err(client_error)?;
        if let Some(token) = &self.token {
            builder = builder.personal_token(token.expose());
        }
        let transport = client_builder().build().map_err(transport_error)?;
        builder.build_with_reqwest(transport).map_err(client_error)
    }
}

/// The route of one page of a list, which may have a query already.
pub fn page_of(list: &str, since: Option<Timestamp>, page: usize) -> String {
    let joint = if list.contains('?') { '&' } else { '?' };
    let since = since.map(|it| format!("&since={:.0}", it.max(Timestamp::UNIX_EPOCH)));
    format!("{list}{joint}per_page={PER_PAGE}&page={page}{}", since.unwrap_or_default())
}

fn client_error(error: octocrab::Error) -> ChannelError {
    match error {
        octocrab::Error::Reqwest { source, .. } => transport_error(source),
        octocrab::Error::Service { source, .. } => match source.downcast() {
            Ok(inner) => client_error(*inner),
            Err(other) => ChannelError::unknown(with_causes(&*other)),
        },
        other => ChannelError::misconfigured(with_causes(&other)),
    }
}
