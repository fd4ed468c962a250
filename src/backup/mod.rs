//! Backing a relay up, whether or not it runs, and restoring it.
//!
//! A backup is a plain tar archive: the store as one SQLite file, the keys, the tokens, the
//! configuration, a label, and the SHA-256 of each.

mod archive;
mod restoring;
mod taking;

use jiff::Timestamp;
pub use restoring::restore;
use serde::{Deserialize, Serialize};
pub use taking::{write, write_dated};

const FORMAT: u32 = 1;
const LABEL_FILE: &str = "backup.json";
const STORE_FILE: &str = "relay.db";
const CONFIG_FILE: &str = "config.toml";

#[derive(Serialize, Deserialize)]
struct Label {
    format: u32,
    taken_at: Timestamp,
    log_size: u64,
    from_postgresql: bool,
    left_out: Vec<String>,
}

impl Label {
    fn report(
        self,
        path: &std::path::Path,
        files: Vec<String>,
    ) -> beacon_relay_client::api::Backup {
        let Self { taken_at, log_size, from_postgresql, left_out, .. } = self;
        let path = path.display().to_string();
        beacon_relay_client::api::Backup {
            path,
            taken_at,
            log_size,
            from_postgresql,
            files,
            left_out,
        }
    }
}
