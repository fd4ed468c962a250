//! A repository's issues as a channel.

mod check;
mod watch;

use beacon_relay_channel::{
    Listen, Outgoing, Page, Result, Setup, async_trait,
    options::{Endpoint, OptionError, Secret},
    post::Post,
};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{
    address::{Addresses, is_name},
    answer::Answer,
    api::Api,
    channel::{Forum, Site, Standing, body_of, holds},
    model::{Issue, Repository},
};

const LABEL_CHARS: usize = 50;
/// How long it may go unnoticed that the repository was made private, or public.
const VISIBILITY_LASTS: SignedDuration = SignedDuration::from_mins(10);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    repo: String,
    token: Option<Secret>,
    url: Option<Endpoint>,
    label: Option<String>,
}

pub struct Issues {
    site: Site,
    repo: String,
    label: Option<String>,
    /// Whether the repository is public, and until when that is believed.
    visibility: Mutex<Option<(bool, Timestamp)>>,
}

impl Issues {
    pub fn new(setup: &Setup) -> Result<Self, OptionError> {
        let Options { repo, token, url, label } = setup.options()?;
        if !repo.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name)) {
            return Err(
                setup.error("repo", r#"must be an owner and a name, such as "example/beacons""#)
            );
        }
        if label.as_ref().is_some_and(|it| !(1..=LABEL_CHARS).contains(&it.trim().chars().count()))
        {
            return Err(setup.error("label", format!("must be 1 to {LABEL_CHARS} characters")));
        }
        let api = Api::new(setup, url, token)?;
        let addresses = Addresses::of_issues(&api.root, &repo);
        let route = format!("/repos/{repo}/issues");
        let site = Site { api, addresses, route, publishes: setup.publishes };
        Ok(Self { site, repo, label, visibility: Mutex::default() })
    }

    async fn repository(&self) -> Result<Answer> {
        self.site.api.get(&format!("/repos/{}", self.repo)).await
    }

    async fn is_public(&self) -> Result<bool> {
        let api = &self.site.api;
        if !api.has_token() {
            return Ok(true);
        }
        let known = *self.visibility.lock().await;
        if let Some((public, _)) = known.filter(|(_, until)| api.clock.now() < *until) {
            return Ok(public);
        }
        let public = !self.repository().await?.json::<Repository>()?.private;
        *self.visibility.lock().await = Some((public, api.clock.after(VISIBILITY_LASTS)));
        Ok(public)
    }
}

#[async_trait]
impl Forum for Issues {
    const LISTS_COMMENTS_BY_TIME: bool = true;
    const ANONYMOUS_POLL: SignedDuration = SignedDuration::from_mins(3);

    fn site(&self) -> &Site {
        &self.site
    }

    fn comment_route(&self, _thread: &str, comment: u64) -> String {
        format!("{}/comments/{comment}", self.site.route)
    }

    fn opening(&self, _outgoing: &Outgoing, post: &Post) -> Result<Value> {
        let mut issue = json!({ "title": post.title, "body": body_of(post)? });
        if let Some(label) = &self.label {
            issue["labels"] = json!([label]);
        }
        Ok(issue)
    }

    fn opened(&self, answer: &Answer) -> Result<String> {
        Ok(answer.json::<Issue>()?.number.to_string())
    }

    async fn opens_in_public(&self) -> Result<bool> {
        self.is_public().await
    }

    async fn thread(&self, id: &str) -> Result<Option<Standing>> {
        let answer = self.site.api.get(&format!("{}/{id}", self.site.route)).await?;
        let Some(issue) = answer.json_unless_missing::<Issue>()? else { return Ok(None) };
        // A transferred issue redirects just as one in a renamed repository does, but following
        // it would post in a repository that the operator never chose.
        if answer.redirected
            && self.repository().await?.json::<Repository>()?.url != issue.repository_url
        {
            return Ok(None);
        }
        let (text, locked) = (issue.body.unwrap_or_default(), issue.locked);
        Ok(Some(Standing { text, locked, public: self.is_public().await? }))
    }

    async fn own_thread(&self, outgoing: &Outgoing, since: Timestamp) -> Result<Option<String>> {
        let account = self.site.api.account().await?;
        let list = format!("{}?state=all&creator={}", self.site.route, account.login);
        let is_own = |it: &Issue| account.is(it.user.as_ref()) && holds(&it.body, outgoing);
        let found = self.site.api.search(&list, Some(since), is_own).await?;
        Ok(found.map(|issue| issue.number.to_string()))
    }

    async fn check(&self) -> Result<Vec<String>> {
        self.check_access().await
    }

    async fn listen(&self, request: &Listen) -> Result<Page> {
        self.news(request).await
    }
}
