//! Reads another relay's feed by long poll, or a static file by conditional requests.
//!
//! The answer says which it is: a feed is `{"items": [...], "next": ...}`.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use beacon_relay_channel::{
    ChannelError, Clock, Format, Item, Listen, Locator, Page, Progress, Result, Setup, http,
    options::{Endpoint, OptionError, Secret},
};
use beacon_relay_protocol::{Digest, json};
use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use reqwest::{
    Client, StatusCode,
    header::{ETAG, HeaderMap, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED},
    redirect,
};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::value::RawValue;

use crate::Options;

const ANSWER_BYTES: usize = 16 * 1024 * 1024;
/// An item takes memory however short it is. Real documents reach the limit on bytes first.
const FEED_ITEMS: usize = 100_000;
const CURSOR_BYTES: usize = 4096;
/// Below the 30 seconds after which many proxies drop a silent request.
const LONG_POLL_SECONDS: &str = "25";

pub struct Reader {
    client: Client,
    url: Endpoint,
    token: Option<Secret>,
    trust_times: bool,
    /// The last request to wait was answered at once, and with nothing.
    was_let_go: AtomicBool,
    clock: Arc<dyn Clock>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Cursor {
    Feed { after: String },
    File { etag: Option<String>, modified: Option<String>, content: Digest },
}

#[derive(Deserialize)]
struct FeedPage<'a, I = &'a RawValue> {
    items: Vec<I>,
    #[serde(borrow)]
    next: Option<&'a RawValue>,
}

impl<'a> FeedPage<'a> {
    /// `None` if `body` is not a feed.
    fn read(body: &'a [u8]) -> Result<Option<Self>> {
        let body = json::skip_byte_order_mark(body);
        let Ok(outline) = serde_json::from_slice::<FeedPage<'_, IgnoredAny>>(body) else {
            return Ok(None);
        };
        if outline.items.len() > FEED_ITEMS {
            return Err(ChannelError::retry("the page has more than the limit of 100,000 items"));
        }
        if outline.next.is_some_and(|next| next.get().len() > CURSOR_BYTES) {
            return Err(ChannelError::retry("the page's `next` is over the limit of 4 KiB"));
        }
        Ok(serde_json::from_slice(body).ok())
    }
}

#[derive(Deserialize)]
struct Stamp {
    published_at: Timestamp,
}

impl Reader {
    pub fn new(url: Endpoint, options: &Options, setup: &Setup) -> Result<Self, OptionError> {
        let client = http::client_builder()
            .timeout(Duration::from_secs(60))
            .redirect(redirect::Policy::limited(5));
        Ok(Self {
            client: client
                .build()
                .map_err(|error| setup.error("feed_url", http::with_causes(&error)))?,
            url,
            token: options.token.clone(),
            trust_times: options.trust_times,
            was_let_go: AtomicBool::new(false),
            clock: setup.clock.clone(),
        })
    }

    pub async fn check(&self) -> Result<String> {
        self.read(&Listen::default()).await?;
        Ok(format!("{} can be read", self.url))
    }

    pub async fn read(&self, listen: &Listen) -> Result<Page> {
        let cursor = listen.cursor_as();
        let asked_at = self.clock.now();
        let Some((headers, body)) = self.get(cursor.as_ref(), listen.wait).await? else {
            return Ok(Page::default());
        };
        match FeedPage::read(&body)? {
            Some(feed) => {
                let was_held =
                    self.clock.now().duration_since(asked_at) >= SignedDuration::from_secs(1);
                // A relay that is stopping does that once; a server that ignores `wait`, every time.
                let is_let_go = listen.wait && !was_held && feed.items.is_empty();
                let ignores_wait = self.was_let_go.swap(is_let_go, Ordering::Relaxed) && is_let_go;
                Ok(self.feed_page(feed, &body, cursor, !ignores_wait))
            }
            None => self.file_page(&headers, body, cursor),
        }
    }

    /// `None` if the file has not changed.
    async fn get(&self, cursor: Option<&Cursor>, wait: bool) -> Result<Option<(HeaderMap, Bytes)>> {
        let mut request =
            http::with_token(self.client.get(self.url.expose().clone()), self.token.as_ref());
        match cursor {
            Some(Cursor::Feed { after }) => {
                let wait = if wait { LONG_POLL_SECONDS } else { "0" };
                request = request.query(&[("after", after.as_str()), ("wait", wait)]);
            }
            Some(Cursor::File { etag: Some(etag), .. }) => {
                request = request.header(IF_NONE_MATCH, etag)
            }
            Some(Cursor::File { modified: Some(date), .. }) => {
                request = request.header(IF_MODIFIED_SINCE, date)
            }
            _ => {}
        }
        let response = request.send().await.map_err(http::transport_error)?;
        match response.status() {
            StatusCode::NOT_MODIFIED => Ok(None),
            status if status.is_success() => Ok(Some((
                response.headers().clone(),
                http::read_body(response, ANSWER_BYTES).await?,
            ))),
            status => Err(http::status_error(status, response.headers(), self.clock.now())),
        }
    }

    /// `may_hold` is false for a server that ignored `wait`, which must be polled at intervals.
    fn feed_page(
        &self,
        feed: FeedPage<'_>,
        body: &Bytes,
        old: Option<Cursor>,
        may_hold: bool,
    ) -> Page {
        let after = feed.next.map(|next| {
            serde_json::from_str::<String>(next.get()).unwrap_or_else(|_| next.get().to_owned())
        });
        let stands_still =
            matches!(&old, Some(Cursor::Feed { after: old }) if Some(old) == after.as_ref());
        let progress = match after {
            Some(_) if !feed.items.is_empty() && !stands_still => Progress::More,
            Some(_) if feed.items.is_empty() && may_hold => Progress::Live,
            _ => Progress::CaughtUp,
        };
        let items = feed.items.iter().map(|entry| {
            let stamp =
                self.trust_times.then(|| serde_json::from_str::<Stamp>(entry.get()).ok()).flatten();
            Item {
                stamped_at: stamp.map(|it| it.published_at),
                ..self.item(body.slice_ref(entry.get().as_bytes()))
            }
        });
        let cursor = after.map(|after| json::to_string(&Cursor::Feed { after }));
        Page { items: items.collect(), cursor, progress, ..Page::default() }
    }

    fn file_page(&self, headers: &HeaderMap, body: Bytes, old: Option<Cursor>) -> Result<Page> {
        // A proxy's error page must not cost the place in the feed.
        if matches!(old, Some(Cursor::Feed { .. })) || body.trim_ascii_start().starts_with(b"<") {
            return Err(ChannelError::retry(
                "the answer is neither a feed nor JSON documents; is `feed_url` right?",
            ));
        }
        let header =
            |name| headers.get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        let content = Digest::of(&body);
        let unchanged = matches!(old, Some(Cursor::File { content: old, .. }) if old == content);
        // A file could change again within the second that it is dated, so that date proves nothing.
        let modified = header(LAST_MODIFIED)
            .filter(|date| Some(date) != header(reqwest::header::DATE).as_ref());
        let cursor = Cursor::File { etag: header(ETAG), modified, content };
        let items = if unchanged { vec![] } else { vec![self.item(body)] };
        Ok(Page { items, cursor: Some(json::to_string(&cursor)), ..Page::default() })
    }

    fn item(&self, bytes: Bytes) -> Item {
        Item::new(Format::Json, bytes, Locator::private(self.url.to_string()))
    }
}
