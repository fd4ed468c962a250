//! The directory channel on a real file system.

use std::{
    collections::HashSet,
    fs,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use beacon_relay_channel::{BroadcastChannel, Format, Listen, async_trait};
use beacon_relay_testkit::{
    TestClock,
    conformance::{self, catch_up},
    sample,
};
use jiff::Timestamp;
use serde_json::json;
use tempfile::TempDir;

fn connect(directory: &Path) -> Arc<dyn BroadcastChannel> {
    beacon_relay_directory::directory(&sample::setup(
        1,
        json!({"path": directory}),
        TestClock::manual(),
    ))
    .unwrap()
}

struct Shared(TempDir);

#[async_trait]
impl conformance::Place for Shared {
    async fn publisher(&self) -> Arc<dyn BroadcastChannel> {
        connect(&self.0.path().join("made on demand"))
    }

    async fn listener(&self) -> Arc<dyn BroadcastChannel> {
        self.publisher().await
    }

    fn now(&self) -> Timestamp {
        TestClock::START
    }
}

#[tokio::test]
async fn conforms() {
    conformance::check(&Shared(TempDir::new().unwrap())).await;
}

#[tokio::test]
async fn a_dropped_file_is_heard_at_once_and_unstamped() {
    let directory = TempDir::new().unwrap();
    let (channel, mut request) = (connect(directory.path()), Listen::default());
    catch_up(&*channel, &mut request).await.unwrap();
    fs::write(directory.path().join("echo.JSON"), "{}").unwrap();
    // The clock stands still, so no scan can find it: only a notification.
    request.wait = true;
    let page = tokio::time::timeout(Duration::from_secs(60), channel.listen(&request))
        .await
        .unwrap()
        .unwrap();
    assert_eq!((&page.items[0].bytes[..], page.items[0].stamped_at), (&b"{}"[..], None));
}

#[tokio::test]
async fn a_file_with_an_old_date_that_came_while_nobody_listened_is_heard() {
    let (directory, mut request) = (TempDir::new().unwrap(), Listen::default());
    catch_up(&*connect(directory.path()), &mut request).await.unwrap();
    fs::File::create(directory.path().join("old.json"))
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    assert_eq!(catch_up(&*connect(directory.path()), &mut request).await.unwrap().len(), 1);
}

#[tokio::test]
async fn only_plain_json_files_within_the_limit_are_read() {
    let (directory, elsewhere) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let file = |name: &str| directory.path().join(name);
    fs::write(elsewhere.path().join("private"), "{}").unwrap();
    std::os::unix::fs::symlink(elsewhere.path().join("private"), file("link.json")).unwrap();
    fs::create_dir(file("folder.json")).unwrap();
    for name in [".half-written.json", "notes.txt"] {
        fs::write(file(name), "{}").unwrap();
    }
    fs::File::create(file("huge.json")).unwrap().set_len(200 << 20).unwrap();
    let items = catch_up(&*connect(directory.path()), &mut Listen::default()).await.unwrap();
    assert_eq!(items.iter().map(|item| item.format).collect::<Vec<_>>(), [Format::Unreadable]);
}

fn holding(files: usize) -> TempDir {
    let directory = TempDir::new().unwrap();
    for number in 0..files {
        fs::File::create(directory.path().join(format!("{number}.json"))).unwrap();
    }
    directory
}

#[tokio::test]
async fn a_page_that_was_not_saved_comes_again_and_a_restart_midway_skips_nothing() {
    let directory = holding(1100);
    let channel = connect(directory.path());
    let first = channel.listen(&Listen::default()).await.unwrap();
    let mut midway = Listen { cursor: first.cursor, ..Listen::default() };
    assert!(!channel.listen(&midway).await.unwrap().items.is_empty());
    assert_eq!(catch_up(&*channel, &mut midway.clone()).await.unwrap().len(), 1100);
    assert_eq!(catch_up(&*connect(directory.path()), &mut midway).await.unwrap().len(), 1100);
}

#[tokio::test]
async fn more_files_than_one_pass_holds_are_each_read_once() {
    let directory = holding(33_000);
    let items = catch_up(&*connect(directory.path()), &mut Listen::default()).await.unwrap();
    let names: HashSet<_> = items.iter().map(|item| &item.locator.address).collect();
    assert_eq!((items.len(), names.len()), (33_000, 33_000));
}

#[tokio::test]
async fn the_cursor_does_not_run_ahead_of_the_file_systems_own_times() {
    // Nothing in it has changed for a while, as it seems when a file server's clock is behind.
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut request = Listen::default();
    catch_up(&*connect(&directory), &mut request).await.unwrap();
    let changed_at = std::os::unix::fs::MetadataExt::ctime(&directory.metadata().unwrap());
    assert!(request.cursor.unwrap().parse::<i64>().unwrap() <= changed_at + 3);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_file_that_fails_is_reported_and_keeps_the_cursor_back() {
    let root = TempDir::new().unwrap();
    // The directory can be listed, and the file's whole path is too long to open.
    let deep = root.path().join(vec!["d".repeat(199); 20].join("/"));
    fs::create_dir_all(&deep).unwrap();
    let short = root.path().join("short");
    std::os::unix::fs::symlink(&deep, &short).unwrap();
    fs::write(short.join("f".repeat(200) + ".json"), "{}").unwrap();

    let mut request = Listen::default();
    let items = catch_up(&*connect(&deep), &mut request).await.unwrap();
    assert_eq!((items[0].format, request.cursor.as_deref()), (Format::Unreadable, Some("0")));
    assert_eq!(catch_up(&*connect(&short), &mut request).await.unwrap()[0].bytes, "{}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn check_fails_where_the_channel_publishes_and_cannot_write() {
    let error = connect(Path::new("/proc/self")).check().await.unwrap_err();
    assert!(error.message.contains("cannot be written"), "{error}");
}
