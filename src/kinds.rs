//! Maps a channel's `kind` to its adapter. No other file of the relay names a service.

use std::{collections::BTreeMap, sync::Arc};

use beacon_relay_channel::{
    BroadcastChannel, Setup,
    options::{self, OptionError},
};

type Build = dyn Fn(&Setup) -> Result<Arc<dyn BroadcastChannel>, OptionError> + Send + Sync;

#[derive(Clone, Default)]
pub struct Kinds(BTreeMap<String, Arc<Build>>);

impl Kinds {
    /// `directory`, and the kinds whose cargo features are on.
    pub fn built_in() -> Self {
        let kinds = Self::default();
        #[cfg(feature = "arweave")]
        let kinds = kinds.with("arweave", beacon_relay_arweave::arweave);
        let kinds = kinds.with("directory", beacon_relay_directory::directory);
        #[cfg(feature = "discord")]
        let kinds = kinds.with("discord", beacon_relay_discord::discord);
        #[cfg(feature = "github")]
        let kinds = kinds.with("github-gist", beacon_relay_github::github_gist);
        #[cfg(feature = "github")]
        let kinds = kinds.with("github-issue", beacon_relay_github::github_issue);
        #[cfg(feature = "ipfs")]
        let kinds = kinds.with("ipfs", beacon_relay_ipfs::ipfs);
        #[cfg(feature = "json")]
        let kinds = kinds.with("json", beacon_relay_json::json);
        kinds
    }

    pub fn with(
        mut self,
        kind: &str,
        build: impl Fn(&Setup) -> Result<Arc<dyn BroadcastChannel>, OptionError> + Send + Sync + 'static,
    ) -> Self {
        self.0.insert(kind.to_owned(), Arc::new(build));
        self
    }

    pub(crate) fn build(
        &self,
        kind: &str,
        setup: &Setup,
    ) -> Result<Arc<dyn BroadcastChannel>, OptionError> {
        let build = self.0.get(kind).ok_or_else(|| {
            let suggestion = options::suggestion(kind, self.0.keys().map(String::as_str));
            setup.error("kind", format!("unknown kind; {suggestion}"))
        })?;
        build(setup)
    }
}
