//! Reloads when a file has changed. It compares contents, so it does not matter whether the file
//! was rewritten, renamed into place or reached by a link that now leads elsewhere.

use std::{path::PathBuf, time::Duration};

use anyhow::bail;
use beacon_relay_protocol::Digest;

use super::writers::Writers;
use crate::{
    DataDir, Relay, Role,
    config::{ConfigFile, regular_file},
    relay::compute,
};

/// Real time, like the programs that write the files.
const BETWEEN_LOOKS: Duration = Duration::from_secs(1);

/// Follows the configuration file, the files that it names, the tokens and `agent.key`.
pub struct FileFollower {
    relay: Relay,
    writers: Writers,
    /// What the last look found.
    latest: Contents,
    /// What was last reloaded, or refused.
    tried: Contents,
    has_said_it_waits: bool,
}

#[derive(Clone, Default, PartialEq)]
struct Contents {
    /// `None` while it cannot be read.
    config: Option<Vec<u8>>,
    others: Vec<(PathBuf, Option<Digest>)>,
}

impl Relay {
    /// Changes count from now on.
    pub fn file_follower(&self) -> FileFollower {
        let file = self.in_force().file.clone();
        let latest = Contents::default().again(&file, &self.data_dir);
        // The file may have changed while the relay was opening.
        let config = latest.config.as_ref().map(|_| file.text().into());
        FileFollower {
            relay: self.clone(),
            writers: Writers::of(file.path()),
            tried: Contents { config, ..latest.clone() },
            latest,
            has_said_it_waits: false,
        }
    }
}

impl FileFollower {
    /// Looks every second, until dropped.
    pub async fn run(mut self) {
        loop {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            self.look().await;
        }
    }

    /// Reloads if the files have changed, are as the last look found them, and are closed.
    pub async fn look(&mut self) {
        let (relay, before) = (self.relay.clone(), self.latest.clone());
        let now = compute(move || before.again(&relay.config_file, &relay.data_dir)).await;
        let is_open = self.writers.are_at_work();
        let is_steady = std::mem::replace(&mut self.latest, now) == self.latest;
        if !is_steady || self.latest == self.tried {
            return;
        }
        if is_open {
            if !std::mem::replace(&mut self.has_said_it_waits, true) {
                tracing::info!("the configuration is reloaded once its writer has closed it");
            }
            return;
        }
        (self.tried, self.has_said_it_waits) = (self.latest.clone(), false);
        let steady = self.latest.config.clone();
        // The outcome is in the log and the status.
        _ = self.relay.reload_from(move |running| whole(running, steady)).await;
    }
}

/// The file as it was seen to be steady, unless its writer seems to have died half way.
fn whole(running: &ConfigFile, bytes: Option<Vec<u8>>) -> anyhow::Result<ConfigFile> {
    let Some(text) = bytes.and_then(|it| String::from_utf8(it).ok()) else {
        return running.reread();
    };
    let line_ends = ['\r', '\n'];
    let is_cut_in_a_line = !text.ends_with(line_ends)
        && running.text().strip_prefix(&text).is_some_and(|rest| {
            !rest.is_empty() && (text.is_empty() || !rest.starts_with(line_ends))
        });
    if is_cut_in_a_line {
        bail!(
            "{} is empty or cut short; if that is meant, `beacon-relay reload` applies it",
            running.path().display()
        );
    }
    ConfigFile::parse(&text, running.path())
}

impl Contents {
    fn again(self, file: &ConfigFile, data_dir: &DataDir) -> Self {
        let config = regular_file(file.path());
        let paths = if config == self.config && !self.others.is_empty() {
            self.others.into_iter().map(|(path, _)| path).collect()
        } else {
            // Those that the new text names, so that a missing secret is noticed when it appears.
            let text = config.as_deref().map(String::from_utf8_lossy).unwrap_or_default();
            let mut named =
                ConfigFile::parse(&text, file.path()).map_or(vec![], |it| it.named_files());
            named.extend(Role::ALL.map(|role| data_dir.path().join(role.token_file())));
            named.push(data_dir.agent_key_file());
            named
        };
        let with_digest = |path: PathBuf| {
            let digest = regular_file(&path).map(Digest::of);
            (path, digest)
        };
        Self { config, others: paths.into_iter().map(with_digest).collect() }
    }
}
