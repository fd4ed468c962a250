//! The cursor of a gist channel: what is known, and what is left of the present round of looks.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::sweep::Sweep;

/// One request.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Look {
    List { route: String },
    Gist { id: String },
    Comments { id: String, public: bool, page: usize },
}

#[derive(Default, Deserialize, Serialize)]
pub struct Round {
    /// By the route of an account's gists.
    pub lists: BTreeMap<String, Sweep>,
    /// The last update of gists lately read, so that overlapping lists cost no second read.
    pub lately_read: BTreeMap<String, Timestamp>,
    /// By id, the gists whose comments are owed a look.
    pub watched: BTreeMap<String, Watched>,
    /// What the looks so far have led to.
    pub follow_ups: VecDeque<Look>,
    /// Looks that failed, and open the next round.
    #[serde(default)]
    pub put_off: BTreeSet<Look>,
    /// The gists and lists that have had their turn.
    begun: BTreeSet<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Watched {
    pub public: bool,
    pub pages: BTreeMap<usize, CommentPage>,
}

#[derive(Deserialize, Serialize)]
pub struct CommentPage {
    pub etag: Option<String>,
    /// A full page stays unchanged however many comments follow it.
    pub full: bool,
}

impl Round {
    /// Open windows first, in the order given, and then the accounts' lists.
    pub fn next_look(&mut self, owed: &[String], lists: &[String]) -> Option<Look> {
        // One gist's comments are read to the end before another's are begun.
        if let Some(Look::Comments { .. }) = self.follow_ups.front() {
            return self.follow_ups.pop_front();
        }
        if let Some(id) = owed.iter().find(|id| !self.begun.contains(*id)).cloned() {
            self.begun.insert(id.clone());
            return Some(match self.watched.get(&id) {
                Some(watched) => Look::Comments { public: watched.public, page: 1, id },
                None => Look::Gist { id },
            });
        }
        self.follow_ups.pop_front().or_else(|| {
            let route = lists.iter().find(|route| !self.begun.contains(*route))?.clone();
            self.begun.insert(route.clone());
            Some(Look::List { route })
        })
    }

    /// A look from before a downtime must not pass for a window's last.
    pub fn look_again_at(&mut self, owed: &[String]) {
        self.begun.retain(|id| !owed.contains(id));
    }

    /// Ends the round, and forgets what is no longer watched or followed.
    pub fn finish(&mut self, owed: &[String], lists: &[String]) {
        self.begun.clear();
        self.follow_ups.extend(std::mem::take(&mut self.put_off));
        self.watched.retain(|id, _| owed.contains(id));
        self.lists.retain(|route, _| lists.contains(route));
    }
}
