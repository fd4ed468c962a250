//! The feed and the events, from a cursor on.

use beacon_relay_client::api::{Event, FeedPage};
use beacon_relay_protocol::json;
use serde_json::value::RawValue;

use super::{PAGE_BYTES, bad_cursor, page_size};
use crate::{Refusal, Relay, store::StoreError};

pub const EVENTS_PER_READ: usize = 64;

impl Relay {
    pub async fn feed(
        &self,
        after: Option<String>,
        limit: Option<u32>,
    ) -> Result<FeedPage, Refusal> {
        let limit = page_size(limit, 500)?;
        self.read(move |db, _| {
            let head = db.head()?;
            let after = after.as_deref().filter(|text| !text.is_empty()).unwrap_or("0");
            let (epoch, position) =
                after.split_once('-').map_or((None, after), |(epoch, rest)| (Some(epoch), rest));
            let position: i64 = position.parse().map_err(|_| bad_cursor())?;
            // A cursor from another store, or from beyond a restored backup, starts again.
            let is_ours = epoch.is_none_or(|epoch| epoch == head.epoch.to_string())
                && position <= head.last_feed;
            let (mut position, mut items, mut bytes) =
                (if is_ours { position } else { 0 }, vec![], 0);
            while items.len() < limit as usize && bytes < PAGE_BYTES && position < head.last_feed {
                let rows = db.feed_after(position, (limit - items.len() as u32).min(32))?;
                position = rows.last().map_or(head.last_feed, |row| row.0);
                for (_, (published_at, document)) in rows {
                    bytes += document.len();
                    let item = RawValue::from_string(json::beside(
                        &document,
                        "published_at",
                        &published_at,
                    ));
                    items.push(item.map_err(|error| StoreError::Damaged(error.to_string()))?);
                }
            }
            Ok(FeedPage { items, next: format!("{}-{position}", head.epoch) })
        })
        .await
    }

    pub async fn events_after(&self, id: i64) -> Result<Vec<Event>, Refusal> {
        self.read(move |db, _| Ok(db.events_after(id, EVENTS_PER_READ as u32)?)).await
    }
}
