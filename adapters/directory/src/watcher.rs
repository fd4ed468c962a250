//! Finds the files that are new: from the system's notifications, and by scanning now and then.
//!
//! A scan goes by each file's change time, which `mv` and `cp -p` cannot backdate. The cursor's time
//! moves only when a scan is fully read, so a missed notification delays a file and never loses it.
//! That time follows the files' own, since a file server's clock may be behind this machine's.

use std::{
    collections::BTreeSet,
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use beacon_relay_channel::{Clock, Format, Item, Listen, Page, Progress, Result};
use jiff::{SignedDuration, Timestamp};
use notify::{
    EventKind, RecommendedWatcher, RecursiveMode, Watcher as _,
    event::{AccessKind, AccessMode, ModifyKind},
};
use tokio::sync::mpsc;

use crate::{in_directory, locator, read};

/// Network file systems send no notifications.
const SCAN_EVERY: SignedDuration = SignedDuration::from_secs(30);
/// Covers file systems that keep coarse times.
const OVERLAP_SECONDS: i64 = 2;
/// How many names are kept at once. A larger scan goes through the directory several times.
const PASS_FILES: usize = 32_768;
const PAGE_FILES: usize = 512;

pub struct Watcher {
    directory: Arc<Path>,
    clock: Arc<dyn Clock>,
    notifications: Option<(RecommendedWatcher, mpsc::Receiver<PathBuf>)>,
    /// The cursor last given: a second and, in the middle of a reading, a mark after a space.
    given: Option<String>,
    /// The cursor to give when all is read.
    earned: Option<String>,
    unread: BTreeSet<PathBuf>,
    /// The last name of a pass that had no room for all.
    more_after: Option<PathBuf>,
    next_scan: Timestamp,
    latest_change: LatestChange,
}

/// The latest change time that a scan met, and when it was first met.
#[derive(Clone, Copy)]
struct LatestChange {
    second: i64,
    met_at: Instant,
}

impl LatestChange {
    fn meet(&mut self, metadata: &Metadata) {
        if metadata.ctime() > self.second {
            *self = Self { second: metadata.ctime(), met_at: Instant::now() };
        }
    }

    /// A second that the file system's clock has reached. It stops once the overlap is cleared.
    fn reached(self) -> i64 {
        self.second + self.met_at.elapsed().as_secs().cast_signed().min(OVERLAP_SECONDS + 1)
    }
}

impl Watcher {
    pub fn new(directory: Arc<Path>, clock: Arc<dyn Clock>) -> Self {
        let (notifications, given, earned, unread, more_after) = Default::default();
        let next_scan = Timestamp::MIN;
        let latest_change = LatestChange { second: 0, met_at: Instant::now() };
        Self {
            directory,
            clock,
            notifications,
            given,
            earned,
            unread,
            more_after,
            next_scan,
            latest_change,
        }
    }

    pub async fn next_page(&mut self, request: &Listen) -> Result<Page> {
        if request.cursor != self.given {
            (self.unread, self.more_after) = Default::default();
            (self.given, self.next_scan) = (request.cursor.clone(), Timestamp::MIN);
        }
        let is_resumed = self.more_after.is_some();
        if self.unread.is_empty() && request.wait && !is_resumed {
            self.wait_for_news().await;
        }
        let is_due = is_resumed || !request.wait || self.clock.now() >= self.next_scan;
        if self.unread.is_empty() && is_due {
            self.scan().await?;
        }
        let files: Vec<PathBuf> = self.unread.iter().take(PAGE_FILES).cloned().collect();
        let batch = in_directory(&self.directory, |_| Ok(read_batch(files))).await?;
        for _ in 0..batch.files_done {
            self.unread.pop_first();
        }
        if batch.needs_another_try {
            self.earned = Some(self.since().to_string());
        }
        let is_all = self.unread.is_empty() && self.more_after.is_none();
        self.given = match is_all {
            true => self.earned.clone(),
            // Each page has a cursor of its own, so that it shows when one was not saved.
            false => Some(format!("{} {}", self.since(), Timestamp::now().as_nanosecond())),
        };
        let progress = if is_all { Progress::Live } else { Progress::More };
        Ok(Page { items: batch.items, cursor: self.given.clone(), progress, ..Page::default() })
    }

    /// When the last scan that was fully read began.
    fn since(&self) -> i64 {
        let second = self.given.as_deref().and_then(|cursor| cursor.split(' ').next());
        second.and_then(|second| second.parse().ok()).unwrap_or(0)
    }

    async fn wait_for_news(&mut self) {
        let mut files = vec![];
        match &mut self.notifications {
            Some((_, news)) => tokio::select! {
                1.. = news.recv_many(&mut files, PAGE_FILES) => {}
                () = self.clock.sleep_until(self.next_scan) => {}
            },
            None => self.clock.sleep_until(self.next_scan).await,
        }
        // Only a steady stream of files could put the scan off, and it must not.
        if self.clock.now() < self.next_scan {
            self.unread.extend(files);
        }
    }

    async fn scan(&mut self) -> Result<()> {
        let (since, after) = (self.since(), self.more_after.clone());
        let watching = self.notifications.is_some();
        let mut latest = self.latest_change;
        let (notifications, (files, started), latest) =
            in_directory(&self.directory, move |directory| {
                fs::create_dir_all(directory)?;
                let notifications = (!watching).then(|| subscribe(directory).ok()).flatten();
                Ok((notifications, changed_files(directory, since, after, &mut latest)?, latest))
            })
            .await?;
        self.latest_change = latest;
        self.notifications = self.notifications.take().or(notifications);
        if self.more_after.is_none() {
            self.earned = Some(started.to_string());
        }
        self.more_after = files.last().filter(|_| files.len() == PASS_FILES).cloned();
        self.unread = files;
        self.next_scan = self.clock.after(SCAN_EVERY);
        Ok(())
    }
}

fn subscribe(directory: &Path) -> notify::Result<(RecommendedWatcher, mpsc::Receiver<PathBuf>)> {
    let (sender, receiver) = mpsc::channel(4096);
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let is_whole = |event: &notify::Event| {
            matches!(
                event.kind,
                EventKind::Access(AccessKind::Close(AccessMode::Write))
                    | EventKind::Modify(ModifyKind::Name(_))
            )
        };
        let files = event.into_iter().filter(is_whole).flat_map(|event| event.paths);
        // What does not fit is left to the next scan.
        files.filter(|file| is_document(file)).for_each(|file| _ = sender.try_send(file));
    })?;
    watcher.watch(directory, RecursiveMode::NonRecursive)?;
    Ok((watcher, receiver))
}

/// The first files, by name, of those changed since an earlier scan began, and a second no later
/// than the one at which this pass did.
fn changed_files(
    directory: &Path,
    since: i64,
    after: Option<PathBuf>,
    latest: &mut LatestChange,
) -> io::Result<(BTreeSet<PathBuf>, i64)> {
    // Files are dated by a system's clock, whatever clock the relay was given.
    let now = Timestamp::now().as_second();
    let since = if since <= now { since } else { i64::MIN };
    latest.meet(&fs::metadata(directory)?);
    let started = latest.reached().max(since).min(now);
    let mut is_new = |metadata: Metadata| {
        latest.meet(&metadata);
        metadata.ctime() >= since.saturating_sub(OVERLAP_SECONDS)
    };
    let mut files = BTreeSet::new();
    for entry in fs::read_dir(directory)? {
        let (file, entry) = entry.map(|entry| (entry.path(), entry))?;
        let has_room = files.len() < PASS_FILES || Some(&file) < files.last();
        let is_in_pass = has_room && Some(&file) > after.as_ref();
        if is_in_pass && is_document(&file) && entry.metadata().map_or(true, &mut is_new) {
            files.insert(file);
            if files.len() > PASS_FILES {
                files.pop_last();
            }
        }
    }
    Ok((files, started))
}

fn is_document(file: &Path) -> bool {
    let hidden = file.file_name().is_none_or(|name| name.as_encoded_bytes().starts_with(b"."));
    let extension = file.extension().unwrap_or_default();
    !hidden && ["json", "jsonl", "ndjson"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// What as many files as fit a page held.
#[derive(Default)]
struct Batch {
    items: Vec<Item>,
    files_done: usize,
    needs_another_try: bool,
}

fn read_batch(files: Vec<PathBuf>) -> Batch {
    let (mut batch, mut size) = (Batch::default(), 0);
    for file in files {
        batch.files_done += 1;
        // A link could lead anywhere, and opening a pipe would block.
        let read_if_plain = |it: Metadata| if it.is_file() { read(&file) } else { Ok(None) };
        let content = match fs::symlink_metadata(&file).and_then(read_if_plain) {
            Ok(content) => content,
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                // Mending a file's permissions renews its change time.
                batch.needs_another_try |= error.kind() != io::ErrorKind::PermissionDenied;
                Some((Format::Unreadable, error.to_string().into()))
            }
        };
        if let Some((format, bytes)) = content {
            size += bytes.len();
            batch.items.push(Item::new(format, bytes, locator(&file)));
        }
        if size >= Page::FULL_BYTES {
            break;
        }
    }
    batch
}
