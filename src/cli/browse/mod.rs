//! The commands that read a running relay's beacons.

mod list;
mod show;
mod watch;

use serde_json::Value;

pub use self::{
    list::{Filters, ListArgs, list},
    show::{ShowArgs, place, show, standing},
    watch::{WatchArgs, event_line, watch},
};

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
