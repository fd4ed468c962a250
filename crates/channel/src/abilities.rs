//! What a channel can do, as data.

use beacon_relay_protocol::limits;
use jiff::SignedDuration;

/// The default is a channel that only publishes, one post at a time, and cannot be asked.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    pub publishes: bool,
    pub listens: bool,
    pub replies: Replies,
    /// Replies are found only by looking at each post, so `listen` needs [`Listen::owed`](crate::Listen::owed).
    pub polls_posts: bool,
    /// `find` can tell whether a post exists, so nothing is posted twice.
    pub can_find: bool,
    /// How long a post of unknown outcome may take to show up in `find`.
    pub settle: SignedDuration,
    /// A post that was accepted can still be dropped: ask `find` this often until it is present.
    pub confirm_every: Option<SignedDuration>,
    /// How many sends may be under way at once.
    pub concurrency: usize,
    /// A document up to this size is never refused for its size.
    pub max_document_bytes: usize,
    /// The pause after `listen` has caught up, unless the operator sets `poll`.
    pub poll: SignedDuration,
    /// The most that [`Prepared::cost`](crate::Prepared::cost) may add up to in any 24 hours.
    pub daily_budget: Option<u64>,
    /// Spells a cost for people, with its unit.
    pub show_cost: fn(u64) -> String,
    /// Locators with this prefix are content ids, which `fetch` can resolve for a pointer.
    pub content_scheme: Option<&'static str>,
    /// The options that say where the channel leads. When one of them changes, or this list does,
    /// the relay drops its cursor. The default has the usual names.
    pub place_keys: &'static [&'static str],
}

/// Where an echo or a summary goes, for a beacon on this channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replies {
    /// A post of its own.
    Standalone,
    /// Under the beacon's post.
    Threaded,
    /// What is read here is another party's feed, so replies to it go to the relay's own.
    OnOwnFeed,
}

impl Default for Abilities {
    fn default() -> Self {
        Self {
            publishes: true,
            listens: false,
            replies: Replies::Standalone,
            polls_posts: false,
            can_find: false,
            settle: SignedDuration::ZERO,
            confirm_every: None,
            concurrency: 1,
            max_document_bytes: limits::DOCUMENT_BYTES,
            poll: SignedDuration::from_secs(30),
            daily_budget: None,
            show_cost: |cost| cost.to_string(),
            content_scheme: None,
            place_keys: &["url", "feed_url", "path", "repo", "channel_id"],
        }
    }
}
