//! How far a channel has been read. A sweep's whole state is here, so any call can continue it.

use beacon_relay_channel::Listen;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serenity::model::id::ChannelId;

#[derive(Deserialize, Serialize)]
pub struct Cursor {
    /// What was written before this time, by Discord's clock, has been handed over.
    pub mark: Timestamp,
    /// Counts the gateway's pages, so that one which the relay did not store is noticed.
    pub pages: u64,
    pub sweep: Option<Sweep>,
}

/// One reading of the channel and its threads.
#[derive(Deserialize, Serialize)]
pub struct Sweep {
    pub next_mark: Timestamp,
    /// Messages with greater ids are read.
    pub floor: u64,
    /// Channels and threads, each with the id that it was read up to. The last is next.
    pub unread: Vec<(ChannelId, u64)>,
    pub archive: Archive,
}

/// How far the list of archived threads has been read.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub enum Archive {
    Before(Option<Timestamp>),
    Done,
}

impl Cursor {
    pub fn of(request: &Listen) -> Self {
        let mark = request.since.unwrap_or(Timestamp::UNIX_EPOCH);
        request.cursor_as().unwrap_or(Self { mark, pages: 0, sweep: None })
    }

    pub fn text(&self) -> String {
        serde_json::to_string(self).expect("plain data")
    }
}
