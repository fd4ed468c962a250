//! Chooses what a backup holds, and writes it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File, Permissions},
    io::BufWriter,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use beacon_relay_client::api::{Actor, Backup};
use jiff::Timestamp;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{CONFIG_FILE, FORMAT, LABEL_FILE, Label, STORE_FILE, archive};
use crate::{DataDir, Refusal, Relay, config::ConfigFile, location, relay::Deed};

/// Files in the data directory with these endings are keys and tokens, or go with them.
const EXTENSIONS: [&str; 5] = ["key", "token", "pem", "jwk", "json"];

/// Writes a backup to the new file `target`, for its owner alone. It appears whole or not at all.
pub fn write(data_dir: &DataDir, config: &ConfigFile, target: &Path) -> Result<Backup> {
    let store = location::open_reader(data_dir, config)?;
    // A backup without a usable key could not be restored.
    let node_key = data_dir.node_key()?.public_key();
    ensure!(fs::symlink_metadata(target).is_err(), "{} exists; give a new name", target.display());
    let write = || {
        let target = std::path::absolute(target)?;
        let directory = target.with_file_name("");
        let work = tempfile::Builder::new()
            .prefix(".backup-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(&directory)?;
        let [store_copy, label_file] = [STORE_FILE, LABEL_FILE].map(|name| work.path().join(name));
        let mut contents = Contents::of(data_dir, config)?;
        let label = Label {
            format: FORMAT,
            taken_at: Timestamp::now(),
            log_size: store.snapshot(&store_copy)?,
            from_postgresql: config.database()?.is_some(),
            left_out: contents.left_out.into_iter().collect(),
        };
        fs::write(&label_file, serde_json::to_string_pretty(&label)? + "\n")?;
        contents.files.insert(STORE_FILE.into(), store_copy);
        let names = contents.files.keys().cloned().collect();
        contents.files.insert(LABEL_FILE.into(), label_file);
        ensure!(contents.files.len() <= archive::FILES_AT_MOST, "there are too many key files");

        let file = NamedTempFile::new_in(work.path())?;
        let modified = label.taken_at.as_second().unsigned_abs();
        archive::pack(
            &contents.files,
            modified,
            BufWriter::with_capacity(1 << 20, file.as_file()),
        )?;
        let is_same_key = data_dir.node_key()?.public_key() == node_key;
        ensure!(is_same_key, "the node key was rotated meanwhile; try again");
        file.as_file().sync_all()?;
        file.persist_noclobber(&target)?;
        File::open(directory)?.sync_all()?;
        Ok(label.report(&target, names))
    };
    write().with_context(|| format!("cannot write {}", target.display()))
}

/// Like [`write`], to a file in `backups/` of the data directory that is named for the time.
pub fn write_dated(data_dir: &DataDir, config: &ConfigFile) -> Result<Backup> {
    // A mistyped data directory must not be created.
    data_dir.node_key()?;
    let name = Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ.tar").to_string();
    let target = data_dir.path().join("backups").join(name);
    archive::create_parent(&target)
        .with_context(|| format!("cannot write {}", target.display()))?;
    write(data_dir, config, &target)
}

impl Relay {
    /// Writes a backup inside the data directory. It holds the keys, so no route hands it out.
    pub async fn backup(&self, actor: &Actor) -> Result<Backup, Refusal> {
        let (data_dir, config) = (self.data_dir.clone(), self.config_file.clone());
        let written = crate::relay::compute(move || write_dated(&data_dir, &config)).await;
        let backup = written.map_err(|it| Refusal::new(503, "storage", format!("{it:#}")))?;
        self.note_action(actor, Deed { detail: Some(backup.path.clone()), ..Deed::new("backup") })
            .await?;
        Ok(backup)
    }
}

#[derive(Default)]
struct Contents {
    /// By their names in the archive.
    files: BTreeMap<String, PathBuf>,
    left_out: BTreeSet<String>,
}

impl Contents {
    fn of(data_dir: &DataDir, config: &ConfigFile) -> Result<Self> {
        let mut contents = Self::default();
        if config.path().exists() {
            contents.add(Path::new(CONFIG_FILE), config.path().to_owned());
        }
        for entry in fs::read_dir(data_dir.path())? {
            let name = PathBuf::from(entry?.file_name());
            if name.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known)) {
                contents.add(&name, data_dir.path().join(&name));
            }
        }
        // The file may have changed since a running relay opened it.
        let latest = ConfigFile::load(config.path());
        contents.add_named_in(latest.as_ref().unwrap_or(config).table(), config.base_dir());
        Ok(contents)
    }

    /// Any text in the configuration that names a file: a secret's, a wallet, whatever an adapter reads.
    fn add_named_in(&mut self, value: &Value, base_dir: &Path) {
        if let Some(variable) = value["env"].as_str() {
            self.left_out.insert(format!("${variable}"));
            return;
        }
        match value {
            Value::String(text) => self.add(Path::new(text), base_dir.join(text)),
            Value::Array(items) => items.iter().for_each(|it| self.add_named_in(it, base_dir)),
            Value::Object(table) => table.values().for_each(|it| self.add_named_in(it, base_dir)),
            _ => {}
        }
    }

    /// A restore writes only inside the data directory, so a file elsewhere is reported instead.
    fn add(&mut self, name: &Path, path: PathBuf) {
        let Some(file) = fs::metadata(&path).ok().filter(|it| it.is_file()) else { return };
        let real = |path: &Path| fs::canonicalize(path).ok();
        let is_same = |known: &PathBuf| real(known) == real(&path);
        let entry = archive::entry_name(name);
        // The configuration will look for it under this name, whatever other name it has.
        let is_in = match &entry {
            Some(entry) => self.files.get(entry).is_some_and(is_same),
            None => self.files.values().any(|it| it.file_name() == path.file_name() && is_same(it)),
        };
        if is_in {
            return;
        }
        let is_free = |name: &String| {
            ![STORE_FILE, LABEL_FILE, archive::SUMS_FILE].contains(&name.as_str())
                && !self.files.contains_key(name)
        };
        match entry.filter(is_free) {
            Some(name) if file.len() <= archive::SMALL_FILE_BYTES => {
                _ = self.files.insert(name, path)
            }
            _ => _ = self.left_out.insert(path.display().to_string()),
        }
    }
}
