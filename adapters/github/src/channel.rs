//! Posting, finding and fetching, the same for issues and gists.

use beacon_relay_channel::{
    Abilities, Attempt, BroadcastChannel, ChannelError, Fault, Finding, Format, Listen, Locator,
    Outgoing, Page, Part, Prepared, Replies, Result, async_trait, post::Post,
};
use beacon_relay_protocol::time::plus;
use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    address::{Addresses, PostId},
    answer::Answer,
    api::Api,
    model::Comment,
};

/// A gist's comment takes this many; an issue and its comments take one more.
const BODY_CHARS: usize = 65_535;
/// What fits beside the prose even if every byte needs a six-character escape.
const ALWAYS_FITS_BYTES: usize = 10 * 1024;
/// GitHub cuts a request off after 10 seconds, and its lists may lag behind that.
const SETTLE: SignedDuration = SignedDuration::from_secs(30);
/// How far ahead of GitHub's clock the relay's may be without hiding its own post from it.
const CLOCK_MARGIN: SignedDuration = SignedDuration::from_hours(1);

/// Where a channel's threads are.
pub struct Site {
    pub api: Api,
    pub addresses: Addresses,
    /// Where threads are created. A thread and its comments are below it.
    pub route: String,
    /// Whether the operator lets anything be posted here.
    pub publishes: bool,
}

impl Site {
    pub fn comments_route(&self, thread: &str) -> String {
        format!("{}/{thread}/comments", self.route)
    }
}

/// An issue, a gist or a comment as it now stands.
pub struct Standing {
    pub text: String,
    pub locked: bool,
    pub public: bool,
}

/// What differs between issues and gists.
#[async_trait]
pub trait Forum: Send + Sync {
    /// One request finds the new comments on all threads, since comments can be listed by time.
    const LISTS_COMMENTS_BY_TIME: bool;
    /// The default poll when the quota is 60 requests an hour.
    const ANONYMOUS_POLL: SignedDuration;

    fn site(&self) -> &Site;

    fn comment_route(&self, thread: &str, comment: u64) -> String;

    /// The request that opens a thread.
    fn opening(&self, outgoing: &Outgoing, post: &Post) -> Result<Value>;

    /// The id of the thread that such a request opened.
    fn opened(&self, answer: &Answer) -> Result<String>;

    async fn opens_in_public(&self) -> Result<bool>;

    async fn thread(&self, id: &str) -> Result<Option<Standing>>;

    /// The id of the thread that the token's account opened with this document.
    async fn own_thread(&self, outgoing: &Outgoing, since: Timestamp) -> Result<Option<String>>;

    async fn check(&self) -> Result<Vec<String>>;

    async fn listen(&self, request: &Listen) -> Result<Page>;
}

pub struct Channel<F>(pub F);

impl<F: Forum> Channel<F> {
    fn request(&self, outgoing: &Outgoing) -> Result<Value> {
        let post = Post::new(outgoing, self.0.site().api.clock.now());
        match outgoing.parent {
            Some(_) => Ok(json!({ "body": body_of(&post)? })),
            None => self.0.opening(outgoing, &post),
        }
    }
}

/// Each member of a request, and each of a gist's files.
fn parts_of(request: &Value) -> Vec<Part> {
    let parts = |(name, value): (&String, &Value)| match value.get("content").unwrap_or(value) {
        Value::String(text) => vec![Part::new(name, text)],
        files @ Value::Object(_) => parts_of(files),
        other => vec![Part::new(name, other.to_string())],
    };
    request.as_object().into_iter().flatten().flat_map(parts).collect()
}

#[async_trait]
impl<F: Forum> BroadcastChannel for Channel<F> {
    fn describe(&self) -> Abilities {
        let (has_token, defaults) = (self.0.site().api.has_token(), Abilities::default());
        Abilities {
            publishes: has_token,
            listens: true,
            replies: Replies::Threaded,
            polls_posts: !F::LISTS_COMMENTS_BY_TIME,
            can_find: true,
            settle: SETTLE,
            max_document_bytes: ALWAYS_FITS_BYTES,
            poll: if has_token { defaults.poll } else { F::ANONYMOUS_POLL },
            ..defaults
        }
    }

    async fn check(&self) -> Result<Vec<String>> {
        self.0.check().await
    }

    fn preview(&self, outgoing: &Outgoing) -> Result<Vec<Part>> {
        let mut parts = parts_of(&self.request(outgoing)?);
        // The title and the labels come before the text.
        parts.sort_by_key(|part| part.text.len());
        Ok(parts)
    }

    async fn prepare(&self, outgoing: &Outgoing) -> Result<Prepared> {
        let bytes = self.request(outgoing)?.to_string().into_bytes();
        Ok(Prepared { bytes, ..Prepared::default() })
    }

    async fn send(&self, outgoing: &Outgoing, prepared: &Prepared) -> Result<Locator> {
        let site = self.0.site();
        if !site.api.has_token() {
            return Err(ChannelError::misconfigured("posting needs a `token`"));
        }
        let request = serde_json::from_slice(&prepared.bytes)
            .map_err(|_| ChannelError::refused("the post was not prepared by this channel"))?;
        if let Some(parent) = &outgoing.parent {
            return self.reply(&self.post_id(parent)?, &request).await;
        }
        let public = self.0.opens_in_public().await?;
        let thread = self.0.opened(&site.api.post(&site.route, &request).await?)?;
        Ok(site.addresses.locator(&thread, None, public))
    }

    async fn find(&self, outgoing: &Outgoing, attempt: &Attempt) -> Result<Finding> {
        let since = plus(attempt.first_tried_at, -CLOCK_MARGIN);
        let own = match (&attempt.address, &outgoing.parent) {
            (Some(address), _) => Some(self.post_id(address)?),
            (None, Some(parent)) => {
                self.own_comment(self.post_id(parent)?, outgoing, since).await?
            }
            (None, None) => {
                let thread = self.0.own_thread(outgoing, since).await?;
                thread.map(|thread| PostId { thread, comment: None })
            }
        };
        let Some(own) = own else { return Ok(Finding::Absent) };
        // A moderator who edits the document out has removed it too.
        let stands =
            |it: &Standing| !it.locked && outgoing.is_in(Format::Prose, it.text.as_bytes());
        Ok(self.standing(&own).await?.filter(stands).map_or(Finding::Removed, |it| {
            Finding::Present(self.0.site().addresses.locator(&own.thread, own.comment, it.public))
        }))
    }

    async fn fetch(&self, locator: &str) -> Result<Option<(Format, Bytes)>> {
        let standing = self.standing(&self.post_id(locator)?).await?;
        Ok(standing.map(|it| (Format::Prose, it.text.into())))
    }

    async fn listen(&self, request: &Listen) -> Result<Page> {
        self.0.listen(request).await
    }
}

impl<F: Forum> Channel<F> {
    fn post_id(&self, address: &str) -> Result<PostId> {
        self.0.site().addresses.parse(address).ok_or_else(|| {
            ChannelError::refused("the post is not at the place that this channel is now set to")
        })
    }

    async fn standing(&self, post: &PostId) -> Result<Option<Standing>> {
        let Some(thread) = self.0.thread(&post.thread).await? else { return Ok(None) };
        let Some(comment) = post.comment else { return Ok(Some(thread)) };
        let answer = self.0.site().api.get(&self.0.comment_route(&post.thread, comment)).await?;
        let comment = answer.json_unless_missing::<Comment>()?;
        Ok(comment.map(|it| Standing { text: it.body.unwrap_or_default(), ..thread }))
    }

    /// Looks first, because GitHub lets a collaborator comment in spite of a lock.
    async fn reply(&self, parent: &PostId, request: &Value) -> Result<Locator> {
        let gone = |how| ChannelError::new(Fault::Gone, format!("the beacon's post was {how}"));
        let standing = self.standing(parent).await?.ok_or_else(|| gone("deleted or moved"))?;
        if standing.locked {
            return Err(gone("locked"));
        }
        let site = self.0.site();
        let answer = site.api.post(&site.comments_route(&parent.thread), request).await?;
        let comment: Comment = answer.json()?;
        Ok(site.addresses.locator(&parent.thread, Some(comment.id), standing.public))
    }

    async fn own_comment(
        &self,
        PostId { thread, .. }: PostId,
        outgoing: &Outgoing,
        since: Timestamp,
    ) -> Result<Option<PostId>> {
        if self.0.thread(&thread).await?.is_none() {
            return Ok(None);
        }
        let site = self.0.site();
        let account = site.api.account().await?;
        let is_own = |it: &Comment| account.is(it.user.as_ref()) && holds(&it.body, outgoing);
        let since = F::LISTS_COMMENTS_BY_TIME.then_some(since);
        let found = site.api.search(&site.comments_route(&thread), since, is_own).await?;
        Ok(found.map(|comment| PostId { thread, comment: Some(comment.id) }))
    }
}

pub fn holds(body: &Option<String>, outgoing: &Outgoing) -> bool {
    body.as_ref().is_some_and(|body| outgoing.is_in(Format::Prose, body.as_bytes()))
}

/// The text of an issue or a comment.
pub fn body_of(post: &Post) -> Result<String> {
    post.whole(BODY_CHARS).ok_or_else(|| {
        ChannelError::refused(format!(
            "the document takes {} characters, and GitHub allows {BODY_CHARS} for the whole post",
            post.document().len()
        ))
    })
}
