//! Where a configuration's values come from, and whether they are still the same.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use beacon_relay_protocol::Digest;
use serde_json::Value;

use super::ConfigFile;

/// The one key whose file an adapter reads by itself.
const WALLET: &str = "wallet";

impl ConfigFile {
    /// The files that hold its secrets.
    pub(crate) fn named_files(&self) -> Vec<PathBuf> {
        let (mut files, mut values) = (vec![], vec![self.table()]);
        while let Some(value) = values.pop() {
            let names = ["file", WALLET].into_iter().filter_map(|key| value[key].as_str());
            files.extend(names.map(|name| self.base_dir().join(name)));
            values.extend(value.as_object().into_iter().flat_map(|table| table.values()));
            values.extend(value.as_array().into_iter().flatten());
        }
        files
    }

    /// One for each channel and each other section, by the name that errors give it.
    pub(crate) fn fingerprints(&self) -> BTreeMap<String, Digest> {
        let entries = |table: &'_ Value, prefix: &str| -> Vec<(String, Digest)> {
            let entries = table.as_object().into_iter().flatten();
            entries
                .map(|(key, value)| (format!("{prefix}{key}"), fingerprint(value, self.base_dir())))
                .collect()
        };
        let mut fingerprints = BTreeMap::from_iter(entries(self.table(), ""));
        fingerprints.remove("channels");
        fingerprints.extend(entries(&self.table()["channels"], "channels."));
        fingerprints
    }
}

/// Of a table whose secrets are filled in.
pub fn fingerprint(table: &Value, base_dir: &Path) -> Digest {
    let wallet = table[WALLET].as_str().and_then(|name| regular_file(&base_dir.join(name)));
    let mut table = table.clone();
    table.sort_all_objects();
    Digest::of([table.to_string().into_bytes(), wallet.unwrap_or_default()].concat())
}

/// A pipe is left alone, since reading it would block or use it up.
pub fn regular_file(path: &Path) -> Option<Vec<u8>> {
    path.is_file().then(|| fs::read(path).ok()).flatten()
}
