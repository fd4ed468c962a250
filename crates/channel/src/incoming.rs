//! What is heard on a channel.

use bytes::Bytes;
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::Locator;

#[derive(Clone, Debug, Default)]
pub struct Listen {
    /// What the last page returned. An adapter that holds state between calls must drop it when
    /// this is not the cursor it last gave.
    pub cursor: Option<String>,
    /// Without a cursor, what is older may be skipped. `None` asks for the whole history.
    pub since: Option<Timestamp>,
    /// Addresses of the beacons' posts whose replies are still owed a look, most urgent first.
    /// The channel has caught up only once each was looked at since it last caught up.
    pub owed: Vec<String>,
    /// The call may wait for news. Otherwise it returns what is there now.
    pub wait: bool,
}

impl Listen {
    /// A cursor that was written as JSON. One that cannot be read counts as none, so items repeat.
    pub fn cursor_as<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.cursor.as_deref()?).ok()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Page {
    pub items: Vec<Item>,
    /// Addresses of posts that are known to be deleted or locked.
    pub removed: Vec<String>,
    /// `None` keeps the cursor as it was.
    pub cursor: Option<String>,
    pub progress: Progress,
}

impl Page {
    /// A page ends with the item that takes it past this.
    pub const FULL_BYTES: usize = 4 * 1024 * 1024;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Progress {
    /// There is more to read now.
    More,
    /// All is read; ask again after the poll interval.
    #[default]
    CaughtUp,
    /// All is read, and the next call will itself wait for news.
    Live,
}

/// One post, file or entry of a feed.
#[derive(Clone, Debug)]
pub struct Item {
    pub format: Format,
    pub bytes: Bytes,
    pub locator: Locator,
    /// The address of the post that this one replies to.
    pub parent: Option<String>,
    /// When the service says this content appeared; for an edited post, the edit. Only a time
    /// that the author cannot choose.
    pub stamped_at: Option<Timestamp>,
}

impl Item {
    pub fn new(format: Format, bytes: impl Into<Bytes>, locator: Locator) -> Self {
        Self { format, bytes: bytes.into(), locator, parent: None, stamped_at: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One document, an array of them or JSON Lines. What does not parse is reported.
    Json,
    /// Text that people type, with documents anywhere in it. The rest is ignored.
    Prose,
    /// The adapter could not read the item, and the bytes say why.
    Unreadable,
}
