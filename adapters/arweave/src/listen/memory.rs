//! Spares downloading again what overlapping passes list again. Losing it costs only repeats.

use std::collections::HashMap;

use crate::{Id, index::Post};

/// How often a failing download holds up the posts behind it.
const TRIES: u8 = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Heard {
    Pending,
    /// Mined, and reported as unreadable. It is tried again while it is in the overlap.
    Unavailable,
    Mined,
}

/// What was handed to the relay about one post.
pub struct Note {
    pub id: Id,
    pub heard: Heard,
    pub height: u64,
}

#[derive(Default)]
pub struct Memory {
    /// The notes hold only for a relay that has stored this cursor.
    cursor: Option<String>,
    notes: HashMap<Id, Note>,
    failing: Option<(Id, u8)>,
}

impl Memory {
    pub fn resume_from(&mut self, cursor: Option<&str>) -> &mut Self {
        if self.cursor.as_deref() != cursor {
            self.cursor = cursor.map(Into::into);
            self.notes.clear();
        }
        self
    }

    pub fn heard(&self, id: Id) -> Option<Heard> {
        self.notes.get(&id).map(|note| note.heard)
    }

    /// Keeps the notes on a page, and forgets what no pass from `height` on will list.
    pub fn record(&mut self, cursor: &str, height: u64, notes: Vec<Note>) {
        self.cursor = Some(cursor.into());
        self.notes.extend(notes.into_iter().map(|note| (note.id, note)));
        self.notes.retain(|_, note| note.height >= height);
    }

    /// Counts a failed download, and says whether to go on without the post.
    pub fn gives_up_on(&mut self, post: &Post) -> bool {
        let earlier = self.failing.filter(|(id, _)| *id == post.id).map_or(0, |(_, count)| count);
        let failures = earlier.saturating_add(1);
        self.failing = Some((post.id, failures));
        failures >= TRIES
    }
}
