//! A place in a list that takes `since`, kept in the cursor from one poll to the next.

use beacon_relay_channel::Result;
use beacon_relay_protocol::time::plus;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    answer::Answer,
    api::{Api, page_of},
};

/// A post can show up in a list later than its stamp, so each pass goes back this far.
pub const OVERLAP: SignedDuration = SignedDuration::from_secs(60);

#[derive(Default, Deserialize, Serialize)]
pub struct Sweep {
    since: Option<Timestamp>,
    pages_read: usize,
    /// Of the only page, since an unchanged first page says nothing of a second.
    etag: Option<String>,
    /// While a pass has pages left: the `since` of the pass after it.
    next_since: Option<Timestamp>,
}

impl Sweep {
    pub fn from(since: Option<Timestamp>) -> Self {
        Self { since, ..Self::default() }
    }

    pub fn has_pages_left(&self) -> bool {
        self.next_since.is_some()
    }

    pub async fn ask(&self, api: &Api, list: &str) -> Result<Answer> {
        let route = page_of(list, self.since, self.pages_read + 1);
        api.get_if_changed(&route, self.etag.as_deref()).await
    }

    /// The entries in the answer to [`Self::ask`], after moving past them.
    pub fn advance<T: DeserializeOwned>(&mut self, answer: &Answer) -> Result<Vec<T>> {
        if answer.is_unchanged() {
            return Ok(vec![]);
        }
        let entries = answer.entries()?;
        let just_before = plus(answer.date(), -OVERLAP);
        let next_since = self.next_since.or(self.since.max(Some(just_before)));
        if answer.has_next_page() {
            *self =
                Self { since: self.since, pages_read: self.pages_read + 1, etag: None, next_since };
        } else if entries.is_empty() && !self.has_pages_left() {
            // Only while the address stays the same can the next request be conditional.
            self.etag = answer.etag();
        } else {
            *self = Self::from(next_since);
        }
        Ok(entries)
    }

    /// For a list in order of update. An edit moves its post to the end and shifts the rest, so
    /// the next page is asked for by time, and by number only while one second fills a page.
    pub fn continue_from(&mut self, last_read: Option<Timestamp>) {
        let since = last_read.map(|it| plus(it, SignedDuration::from_secs(-1)));
        if self.has_pages_left() && since > self.since {
            (self.since, self.pages_read) = (since, 0);
        }
    }
}
