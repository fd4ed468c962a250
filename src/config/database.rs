//! `database_url`, from the environment or else from the file.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use beacon_relay_channel::options::Secret;

use super::ConfigFile;
use crate::store::Engine;

const VARIABLE: &str = "BEACON_RELAY_DATABASE_URL";

impl ConfigFile {
    /// `None` if the store is SQLite.
    pub(crate) fn database(&self) -> Result<Option<Arc<dyn Engine>>> {
        #[cfg(feature = "postgres")]
        return Ok(self.postgres()?.map(|it| Arc::new(it) as _));
        #[cfg(not(feature = "postgres"))]
        self.with_database_url(|_| Err("needs a build with the `postgres` feature".into()))
    }

    #[cfg(feature = "postgres")]
    pub(crate) fn postgres(&self) -> Result<Option<crate::store::Postgres>> {
        self.with_database_url(|url| crate::store::Postgres::new(url, self.base_dir()))
    }

    fn with_database_url<T>(&self, read: impl Fn(&str) -> Result<T, String>) -> Result<Option<T>> {
        let (source, url) = match std::env::var(VARIABLE) {
            Ok(url) if !url.trim().is_empty() => (VARIABLE.into(), Some(Secret::from(url.trim()))),
            _ => (
                format!("{}: database_url", self.path().display()),
                self.in_file(self.section("database_url"))?,
            ),
        };
        url.map(|url| read(url.expose()).map_err(|problem| anyhow!("{source}: {problem}")))
            .transpose()
    }
}
