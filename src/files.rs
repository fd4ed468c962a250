//! Small files that hold secrets: reading them, and writing them whole or not at all.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::Path,
};

use anyhow::{Context, Result};
use beacon_relay_protocol::SecretKey;
use tempfile::NamedTempFile;

pub fn read_line(path: &Path) -> io::Result<String> {
    Ok(fs::read_to_string(path)?.trim_start_matches('\u{feff}').trim().to_owned())
}

pub fn read_key(path: &Path) -> Result<SecretKey> {
    let read = || anyhow::Ok(SecretKey::from_pem(&fs::read_to_string(path)?)?);
    read().with_context(|| format!("cannot read the key {}", path.display()))
}

/// Writes a new file that only its owner can read. It appears whole or not at all.
pub fn write_private(path: &Path, text: &str) -> Result<()> {
    write_whole(path, text, |file| Ok(file.persist_noclobber(path)?)).map(drop)
}

/// Like [`write_private`], but replaces the file. It keeps its owner and permissions, so that an
/// edit under `sudo` does not lock the relay out.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    write_like(path, &fs::canonicalize(path)?, text)
}

/// Writes or replaces a file, with the owner and permissions of `model`.
pub fn write_like(model: &Path, path: &Path, text: &str) -> Result<()> {
    let old = fs::metadata(model)?;
    let persist = |file: NamedTempFile| {
        fchown(&file, Some(old.uid()), Some(old.gid()))?;
        file.as_file().set_permissions(old.permissions())?;
        Ok(file.persist(path)?)
    };
    write_whole(path, text, persist).map(drop)
}

pub fn write_whole(
    path: &Path,
    text: &str,
    persist: impl FnOnce(NamedTempFile) -> io::Result<File>,
) -> Result<File> {
    let write = || {
        let directory = std::path::absolute(path)?.with_file_name("");
        let mut file = NamedTempFile::new_in(&directory)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        let file = persist(file)?;
        File::open(directory)?.sync_all().map(|()| file)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
