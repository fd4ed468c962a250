//! The `github-issue` and `github-gist` channels.
//!
//! Issues and gists are both threads that take comments. `channel` posts to and searches either
//! kind; `issues` and `gists` hold what differs, which is chiefly how news is found.

mod address;
mod answer;
mod api;
mod channel;
mod gists;
mod issues;
mod model;
mod permission;
mod quota;
mod sweep;

use std::sync::Arc;

use beacon_relay_channel::{BroadcastChannel, Setup, options::OptionError};

use crate::{channel::Channel, gists::Gists, issues::Issues};

/// One repository's issues. Without a token it only reads.
pub fn github_issue(setup: &Setup) -> Result<Arc<dyn BroadcastChannel>, OptionError> {
    Ok(Arc::new(Channel(Issues::new(setup)?)))
}

/// The gists of the token's account and of followed ones. Without a token it only reads.
pub fn github_gist(setup: &Setup) -> Result<Arc<dyn BroadcastChannel>, OptionError> {
    Ok(Arc::new(Channel(Gists::new(setup)?)))
}
