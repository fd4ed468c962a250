//! Mirrors and imports.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Which records a mirror copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CopyWhat {
    Trusted,
    /// Any whose signature verifies, strangers' too.
    Verified,
    /// Also those that are well-formed and whose key is unknown.
    All,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MirrorOrder {
    /// A channel, or `relay` for the relay's own records.
    pub from: String,
    /// A channel, or `relay` to keep the records and publish nothing.
    pub to: String,
    pub copy: CopyWhat,
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct MirrorReport {
    /// Records read from the source in this run.
    pub read: u64,
    /// In a dry run, those that would be.
    pub copied: u64,
    pub waiting: u64,
    /// For the operator's approval.
    pub held: u64,
    /// By cause.
    pub skipped: BTreeMap<String, u64>,
    /// Of what a dry run would copy or hold.
    pub bytes: u64,
    /// In the target's unit; winston on Arweave.
    pub cost: u64,
    /// The same for people, such as `0.02 AR`. Null where the relay pays no fee.
    pub cost_text: Option<String>,
    /// Locators of the manifests, then of the checkpoint.
    pub accounts: Vec<String>,
    pub done: bool,
    /// Why the run stopped short. Running it again resumes it.
    pub error: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ImportReport {
    pub imported: u64,
    pub duplicates: u64,
    pub bad_lines: Vec<BadLine>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct BadLine {
    /// Counted from 1.
    pub line: usize,
    pub code: String,
    pub detail: String,
}
