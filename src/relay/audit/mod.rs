//! What an audit finds. It only reads, so it can run beside a relay.
//!
//! - `store`: the store against its log, and the log against earlier checkpoints.
//! - `copies`: the posts on channels against what was sent.

mod copies;
mod store;

use serde::Serialize;

const ROWS_PER_READ: u32 = 1000;
const PROBLEMS_LISTED: usize = 1000;

#[derive(Debug, Default, Serialize)]
pub struct Audit {
    pub log_entries: u64,
    pub checkpoints: u64,
    /// Records whose signature could not be checked again, for want of their key or secret.
    pub unverifiable: u64,
    pub copies_read: u64,
    /// Posts on channels that cannot be read back, or that are no longer configured.
    pub copies_not_read: u64,
    pub problem_count: u64,
    /// The first thousand.
    pub problems: Vec<String>,
}

impl Audit {
    fn problem(&mut self, text: String) {
        self.problem_count += 1;
        if self.problems.len() < PROBLEMS_LISTED {
            self.problems.push(text);
        }
    }
}
