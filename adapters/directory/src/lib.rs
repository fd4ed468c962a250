//! The `directory` channel: one file a document, and whatever files others drop in.

mod watcher;

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use beacon_relay_channel::{
    Abilities, Attempt, BroadcastChannel, ChannelError, Finding, Format, Listen, Locator, Outgoing,
    Page, Prepared, Result, Setup, async_trait, options::OptionError,
};
use bytes::Bytes;
use serde::Deserialize;
use tokio::sync::Mutex;

use crate::watcher::Watcher;

const FILE_BYTES: u64 = 16 * 1024 * 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    path: PathBuf,
}

struct DirectoryChannel {
    path: Arc<Path>,
    publishes: bool,
    watcher: Mutex<Watcher>,
}

pub fn directory(setup: &Setup) -> Result<Arc<dyn BroadcastChannel>, OptionError> {
    let options: Options = setup.options()?;
    let path = std::path::absolute(setup.base_dir.join(options.path));
    let path: Arc<Path> = path.map_err(|error| setup.error("path", error.to_string()))?.into();
    let watcher = Mutex::new(Watcher::new(path.clone(), setup.clock.clone()));
    Ok(Arc::new(DirectoryChannel { path, publishes: setup.publishes, watcher }))
}

#[async_trait]
impl BroadcastChannel for DirectoryChannel {
    fn describe(&self) -> Abilities {
        Abilities { listens: true, can_find: true, concurrency: 16, ..Abilities::default() }
    }

    async fn check(&self) -> Result<Vec<String>> {
        let publishes = self.publishes;
        in_directory(&self.path, move |directory| {
            fs::create_dir_all(directory)?;
            fs::read_dir(directory)?;
            if publishes {
                let failed = |cause| io::Error::other(format!("cannot be written: {cause}"));
                tempfile::tempfile_in(directory).map_err(failed)?;
            }
            let access = if publishes { "read and written" } else { "read" };
            Ok(vec![format!("{} can be {access}", directory.display())])
        })
        .await
    }

    async fn send(&self, outgoing: &Outgoing, _prepared: &Prepared) -> Result<Locator> {
        let (name, line) = (outgoing.file_name(), format!("{}\n", outgoing.document));
        in_directory(&self.path, move |directory| {
            fs::create_dir_all(directory)?;
            // Readers skip the temporary name, which starts with a dot, so none sees half a file.
            let mut file =
                tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
            file.write_all(line.as_bytes())?;
            file.as_file().sync_data()?;
            file.persist(directory.join(&name))?;
            Ok(locator(&directory.join(name)))
        })
        .await
    }

    async fn find(&self, outgoing: &Outgoing, _attempt: &Attempt) -> Result<Finding> {
        let locator = locator(&self.path.join(outgoing.file_name()));
        Ok(match self.fetch(&locator.address).await? {
            Some((format, bytes)) if outgoing.is_in(format, &bytes) => Finding::Present(locator),
            _ => Finding::Absent,
        })
    }

    /// A new name survives a power cut only once its directory is synced.
    async fn flush(&self, _posted: &[Locator]) -> Result<()> {
        in_directory(&self.path, |directory| File::open(directory)?.sync_all()).await
    }

    async fn fetch(&self, locator: &str) -> Result<Option<(Format, Bytes)>> {
        let Some(name) = Path::new(locator).file_name().map(ToOwned::to_owned) else {
            return Ok(None);
        };
        in_directory(&self.path, move |directory| read(&directory.join(name))).await
    }

    async fn listen(&self, request: &Listen) -> Result<Page> {
        self.watcher.lock().await.next_page(request).await
    }
}

fn locator(file: &Path) -> Locator {
    Locator::private(file.to_string_lossy())
}

/// `None` if the file is gone.
fn read(file: &Path) -> io::Result<Option<(Format, Bytes)>> {
    let mut bytes = vec![];
    match File::open(file).and_then(|file| file.take(FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > FILE_BYTES => {
            Ok(Some((Format::Unreadable, "the file is larger than the limit of 16 MiB".into())))
        }
        Ok(_) => Ok(Some((Format::Json, bytes.into()))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// Runs blocking file work off the runtime's threads.
async fn in_directory<T: Send + 'static>(
    directory: &Arc<Path>,
    work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let moved = directory.clone();
    let done = tokio::task::spawn_blocking(move || work(&moved)).await.map_err(io::Error::other);
    done.flatten().map_err(|error| ChannelError::retry(format!("{}: {error}", directory.display())))
}
