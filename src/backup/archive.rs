//! A tar archive of plain files, with a list of their hashes that `sha256sum --check` reads too.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

pub const SUMS_FILE: &str = "SHA256SUMS";
pub const FILES_AT_MOST: usize = 10_000;
/// For each file but the store.
pub const SMALL_FILE_BYTES: u64 = 16 * 1024 * 1024;

/// The name of a file inside an archive. `None` if the path could lead out of a directory.
pub fn entry_name(path: &Path) -> Option<String> {
    let parts =
        path.components().filter(|part| *part != Component::CurDir).map(|part| match part {
            Component::Normal(name) => {
                name.to_str().filter(|name| !name.contains(char::is_control))
            }
            _ => None,
        });
    Some(parts.collect::<Option<Vec<_>>>()?.join("/")).filter(|name| !name.is_empty())
}

/// `files` maps each name in the archive to where it is read from.
pub fn pack(files: &BTreeMap<String, PathBuf>, modified: u64, out: impl Write) -> Result<()> {
    let (mut archive, mut sums) = (tar::Builder::new(out), String::new());
    let mut append = |name: &str, size: u64, contents: &mut dyn Read| {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        header.set_mtime(modified);
        let mut contents = Hashing::new(contents.take(size));
        archive.append_data(&mut header, name, &mut contents)?;
        ensure!(contents.bytes == size, "it changed while it was read");
        Ok(contents.hash())
    };
    for (name, path) in files {
        let mut add = || {
            let mut file = File::open(path)?;
            append(name, file.metadata()?.len(), &mut file)
        };
        let hash = add().with_context(|| format!("cannot add {}", path.display()))?;
        sums += &format!("{hash}  {name}\n");
    }
    append(SUMS_FILE, sums.len() as u64, &mut sums.as_bytes())?;
    Ok(archive.into_inner()?.flush()?)
}

/// Unpacks into an empty directory, and returns the names if every file is as it was packed.
pub fn unpack(input: impl Read, directory: &Path) -> Result<Vec<String>> {
    const NOT_ONE: &str =
        "it is not a backup, or its start is damaged; decompress a compressed one first";
    let (mut archive, mut found) = (tar::Archive::new(input), BTreeMap::new());
    for entry in archive.entries()? {
        // The library's own words would quote the bytes.
        let Ok(entry) = entry else {
            bail!(if found.is_empty() {
                NOT_ONE
            } else {
                "it is damaged or cut short between two files"
            });
        };
        let kind = entry.header().entry_type();
        if kind.is_dir() {
            continue;
        }
        let name = entry_name(&entry.path()?).filter(|_| kind.is_file());
        let name =
            name.context("it holds a link, or a path that leads out of the data directory")?;
        ensure!(
            found.len() <= FILES_AT_MOST,
            "it holds more than the limit of {FILES_AT_MOST} files"
        );
        let (size, mut contents) = (entry.size(), Hashing::new(entry));
        ensure!(
            name == super::STORE_FILE || size <= SMALL_FILE_BYTES,
            "{name} is over the limit of 16 MiB"
        );
        write_new(&directory.join(&name), &mut contents)
            .with_context(|| format!("cannot unpack {name}"))?;
        ensure!(contents.bytes == size, "it is cut short in the middle of {name}");
        found.insert(name, contents.hash());
    }
    ensure!(!found.is_empty(), NOT_ONE);
    found.remove(SUMS_FILE).context("it has no SHA256SUMS, so it is cut short or not a backup")?;
    let sums = String::from_utf8_lossy(&fs::read(directory.join(SUMS_FILE))?).into_owned();
    let listed = sums.lines().map(|line| line.split_once("  ").map(|(hash, name)| (name, hash)));
    let listed: BTreeMap<_, _> =
        listed.collect::<Option<_>>().context("its SHA256SUMS is damaged")?;
    for (name, hash) in &found {
        let is_intact = listed.get(name.as_str()) == Some(&hash.as_str());
        ensure!(is_intact, "it is damaged: {name} does not match SHA256SUMS");
    }
    if let Some(name) = listed.keys().find(|name| !found.contains_key(**name)) {
        bail!("it is damaged: {name} is missing");
    }
    Ok(found.into_keys().collect())
}

pub fn create_parent(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path.with_file_name(""))
}

fn write_new(path: &Path, contents: &mut impl Read) -> io::Result<()> {
    create_parent(path)?;
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    io::copy(contents, &mut file)?;
    file.sync_all()
}

struct Hashing<R> {
    inner: R,
    hasher: Sha256,
    bytes: u64,
}

impl<R> Hashing<R> {
    fn new(inner: R) -> Self {
        Self { inner, hasher: Sha256::new(), bytes: 0 }
    }

    fn hash(self) -> String {
        hex::encode(self.hasher.finalize())
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        self.bytes += count as u64;
        Ok(count)
    }
}
