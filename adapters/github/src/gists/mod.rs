//! Gists as a channel.

mod round;
mod watch;

use std::sync::atomic::AtomicBool;

use beacon_relay_channel::{
    ChannelError, Listen, Outgoing, Page, Result, Setup, async_trait,
    options::{Endpoint, OptionError, Secret},
    post::Post,
};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    address::{Addresses, is_name},
    answer::Answer,
    api::Api,
    channel::{Forum, Site, Standing},
    model::Gist,
    permission::{self, Need},
};

/// The API cuts a file off at about a megabyte.
const FILE_BYTES: usize = 900 * 1024;
/// A gist shows its files in order of name, and this one comes before any document's.
const PROSE_FILE: &str = "0-about.md";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    token: Option<Secret>,
    url: Option<Endpoint>,
    #[serde(default)]
    public: bool,
    #[serde(default)]
    follow: Vec<String>,
}

pub struct Gists {
    site: Site,
    public: bool,
    follow: Vec<String>,
    /// Until then, the cursor may be from before a downtime.
    has_listened: AtomicBool,
}

impl Gists {
    pub fn new(setup: &Setup) -> Result<Self, OptionError> {
        let Options { token, url, public, follow } = setup.options()?;
        if !follow.iter().all(|account| is_name(account)) {
            return Err(
                setup.error("follow", r#"must be a list of account names, such as ["example"]"#)
            );
        }
        if token.is_none() && follow.is_empty() {
            return Err(setup.error("token", "is needed to publish; to read only, set `follow`"));
        }
        let api = Api::new(setup, url, token)?;
        let addresses = Addresses::of_gists(&api.root);
        let site = Site { api, addresses, route: "/gists".into(), publishes: setup.publishes };
        Ok(Self { site, public, follow, has_listened: AtomicBool::new(false) })
    }

    async fn gist(&self, id: &str) -> Result<Answer> {
        self.site.api.get(&format!("{}/{id}", self.site.route)).await
    }
}

fn public_gists_of(account: &str) -> String {
    format!("/users/{account}/gists")
}

#[async_trait]
impl Forum for Gists {
    const LISTS_COMMENTS_BY_TIME: bool = false;
    const ANONYMOUS_POLL: SignedDuration = SignedDuration::from_mins(5);

    fn site(&self) -> &Site {
        &self.site
    }

    fn comment_route(&self, thread: &str, comment: u64) -> String {
        format!("{}/{comment}", self.site.comments_route(thread))
    }

    fn opening(&self, outgoing: &Outgoing, post: &Post) -> Result<Value> {
        let size = outgoing.document.len();
        let prose = post.prose(FILE_BYTES).filter(|_| size <= FILE_BYTES).ok_or_else(|| {
            let limit = FILE_BYTES / 1024;
            ChannelError::refused(format!("the document is {size} bytes; a gist takes {limit} KiB"))
        })?;
        let files = json!({
            PROSE_FILE: { "content": prose },
            outgoing.file_name(): { "content": outgoing.document },
        });
        Ok(json!({ "description": post.title, "public": self.public, "files": files }))
    }

    fn opened(&self, answer: &Answer) -> Result<String> {
        Ok(answer.json::<Gist>()?.id)
    }

    async fn opens_in_public(&self) -> Result<bool> {
        Ok(self.public)
    }

    async fn thread(&self, id: &str) -> Result<Option<Standing>> {
        let gist = self.gist(id).await?.json_unless_missing::<Gist>()?;
        Ok(gist.map(|it| Standing { text: it.text(), locked: it.is_locked(), public: it.public }))
    }

    /// A gist of the other visibility is the post of another channel on the same account.
    async fn own_thread(&self, outgoing: &Outgoing, since: Timestamp) -> Result<Option<String>> {
        let name = outgoing.file_name();
        let is_own = |it: &Gist| it.public == self.public && it.files.contains_key(&name);
        Ok(self.site.api.search(&self.site.route, Some(since), is_own).await?.map(|gist| gist.id))
    }

    async fn check(&self) -> Result<Vec<String>> {
        let (api, mut lines) = (&self.site.api, vec![]);
        if api.has_token() && self.site.publishes {
            let need = Need {
                scopes: &["gist"],
                permission: "the account permission `Gists: Read and write`",
                route: &self.site.route,
                blank_post: json!({ "files": {} }),
            };
            let visibility = if self.public { "public" } else { "secret" };
            lines.push(format!(
                "posts {visibility} gists as {}",
                permission::check(api, need).await?
            ));
        } else if api.has_token() {
            api.get(&format!("{}?per_page=1", self.site.route)).await?.entries::<Gist>()?;
            lines.push("reads those of its account's gists that the token may list".into());
        }
        for account in &self.follow {
            let answer = api.get(&format!("{}?per_page=1", public_gists_of(account))).await?;
            if answer.is_missing() {
                let problem = format!("there is no account {account}; correct it in `follow`");
                return Err(ChannelError::misconfigured(problem));
            }
            answer.entries::<Gist>()?;
            lines.push(format!("reads the public gists of {account}"));
        }
        Ok(lines)
    }

    async fn listen(&self, request: &Listen) -> Result<Page> {
        self.news(request).await
    }
}
