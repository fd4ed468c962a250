//! The few members of GitHub's objects that the channels read.
//!
//! octocrab's own models fail a whole page on one comment from a deleted account.

use std::collections::BTreeMap;

use beacon_relay_channel::{Format, Item, Locator};
use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};

#[derive(Deserialize)]
pub struct User {
    pub id: u64,
    pub login: String,
}

impl User {
    pub fn is(&self, author: Option<&User>) -> bool {
        author.is_some_and(|author| author.id == self.id)
    }
}

#[derive(Deserialize)]
pub struct Repository {
    pub url: String,
    pub full_name: String,
    pub private: bool,
    pub has_issues: bool,
    pub archived: bool,
    pub permissions: Option<Permissions>,
}

/// The account's role in a repository, which may be more than its token is allowed.
#[derive(Deserialize)]
pub struct Permissions {
    pub push: bool,
}

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub user: Option<User>,
    pub body: Option<String>,
    pub locked: bool,
    pub repository_url: String,
    pub pull_request: Option<IgnoredAny>,
    pub updated_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    pub user: Option<User>,
    pub body: Option<String>,
    /// Absent on a gist.
    pub issue_url: Option<String>,
    pub updated_at: Timestamp,
}

impl Comment {
    pub fn into_item(self, locator: Locator, parent: String) -> Option<Item> {
        Some(Item { parent: Some(parent), ..heard(self.body?, locator, self.updated_at) })
    }
}

#[derive(Deserialize)]
pub struct Gist {
    pub id: String,
    pub public: bool,
    pub files: BTreeMap<String, Option<File>>,
    #[serde(default)]
    truncated: bool,
    pub comments: u64,
    pub comments_enabled: Option<bool>,
    pub updated_at: Timestamp,
}

#[derive(Deserialize)]
pub struct File {
    #[serde(default)]
    pub size: usize,
    /// Absent in a list of gists.
    pub content: Option<String>,
    #[serde(default)]
    truncated: bool,
}

impl Gist {
    /// All its files, one after another.
    pub fn text(&self) -> String {
        let contents = self.files.values().flatten().filter_map(|file| file.content.as_deref());
        contents.collect::<Vec<_>>().join("\n")
    }

    pub fn size(&self) -> usize {
        self.files.values().flatten().map(|file| file.size).fold(0, usize::saturating_add)
    }

    pub fn is_cut_short(&self) -> bool {
        self.truncated || self.files.values().flatten().any(|file| file.truncated)
    }

    pub fn is_locked(&self) -> bool {
        self.comments_enabled == Some(false)
    }
}

/// The stamp is the last update, since an edit could otherwise backdate an echo.
pub fn heard(text: String, locator: Locator, updated_at: Timestamp) -> Item {
    Item { stamped_at: Some(updated_at), ..Item::new(Format::Prose, text, locator) }
}
