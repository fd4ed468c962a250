//! Checks a backup to its end, and only then puts its files in place.

use std::{
    fs::{self, File, Permissions},
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use beacon_relay_client::api::Backup;
use jiff::Timestamp;

use super::{CONFIG_FILE, FORMAT, LABEL_FILE, Label, STORE_FILE, archive};
use crate::{
    DataDir, location,
    store::{snapshot, wal},
};

/// Restores into a data directory that has no store. It replaces no file.
pub fn restore(backup: impl Read, data_dir: &DataDir) -> Result<Backup> {
    let (directory, store) = (data_dir.path(), data_dir.store_file());
    archive::create_parent(&store)
        .with_context(|| format!("cannot create {}", directory.display()))?;
    let _lock = data_dir.try_lock()?.context("a relay is running in this data directory")?;
    for file in [store.clone(), wal::file_of(&store), location::moved_file(data_dir)] {
        refuse_if_taken(&file)?;
    }
    let work = tempfile::Builder::new()
        .prefix(".restore-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(directory)?;
    let mut names = archive::unpack(backup, work.path())?;
    let label = read_label(work.path())?;
    names.retain(|name| name != LABEL_FILE);
    ensure!(names.iter().any(|name| name == STORE_FILE), "it holds no store");
    DataDir::new(work.path()).node_key().context("it holds no usable node key")?;
    let age = Timestamp::now().duration_since(label.taken_at);
    snapshot::allow_for_lost_time(&work.path().join(STORE_FILE), age)?;

    let config = work.path().join(CONFIG_FILE);
    if fs::read(directory.join(CONFIG_FILE)).ok() != fs::read(&config).ok() {
        keep_data_beside(&config)?;
    }

    let mut missing = vec![];
    for name in &names {
        let (unpacked, place) = (work.path().join(name), directory.join(name));
        // After the loss of the store alone, the keys are still there.
        if !place.is_file() || fs::read(&place)? != fs::read(&unpacked)? {
            refuse_if_taken(&place)?;
            missing.push((unpacked, place));
        }
    }
    // A relay refuses a store without its node key, so a restore that is cut short cannot be run.
    missing.sort_by_key(|(_, place)| (*place != store, place.ends_with("node.key")));
    for (unpacked, place) in missing {
        let put = archive::create_parent(&place).and_then(|()| fs::rename(unpacked, &place));
        put.with_context(|| format!("cannot write {}", place.display()))?;
    }
    File::open(directory)?.sync_all()?;
    Ok(label.report(directory, names))
}

/// The old `data_dir` would lead away from the restored store, and start an empty relay.
fn keep_data_beside(config: &Path) -> Result<()> {
    let text = fs::read_to_string(config).unwrap_or_default();
    let mut document: toml_edit::DocumentMut = text.parse().unwrap_or_default();
    let Some(data_dir) = document.get_mut("data_dir") else { return Ok(()) };
    *data_dir = toml_edit::value(".");
    let mut file = File::create(config)?;
    file.write_all(document.to_string().as_bytes())?;
    Ok(file.sync_all()?)
}

fn refuse_if_taken(path: &Path) -> Result<()> {
    if fs::symlink_metadata(path).is_ok() {
        bail!("{} exists; move it away, or give another --data-dir", path.display());
    }
    Ok(())
}

fn read_label(directory: &Path) -> Result<Label> {
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(directory.join(LABEL_FILE))?)?);
    let label: serde_json::Value =
        read().context("it is not a backup: its label cannot be read")?;
    ensure!(label["format"] == FORMAT, "a newer beacon-relay wrote it; upgrade to restore it");
    serde_json::from_value(label).context("its label is damaged")
}
