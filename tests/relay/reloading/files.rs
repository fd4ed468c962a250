//! Files that change in each of the ways that people and programs change them.

use std::os::unix::fs::symlink;

use beacon_relay::{DataDir, FileFollower, Kinds, Relay, config::ConfigFile};
use tempfile::TempDir;

use super::*;

fn with_channels(names: &[&str]) -> String {
    let table =
        |it| format!("[channels.{it}]\nkind = 'directory'\npath = '{it}'\npublish = 'auto'\n");
    names.iter().map(table).collect()
}

struct Followed {
    relay: Relay,
    follower: FileFollower,
    directory: TempDir,
}

impl Followed {
    async fn open(prepare: impl FnOnce(&std::path::Path)) -> Self {
        let directory = TempDir::new().unwrap();
        prepare(directory.path());
        let data_dir = DataDir::new(directory.path());
        let file = ConfigFile::of(&data_dir).unwrap();
        let relay = Relay::open(data_dir, file, &Kinds::built_in()).await.unwrap();
        Self { follower: relay.file_follower(), relay, directory }
    }

    async fn with(config: &str) -> Self {
        Self::open(|path| fs::write(path.join("config.toml"), config).unwrap()).await
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.directory.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// The channels after this many looks.
    async fn after(&mut self, looks: usize) -> String {
        for _ in 0..looks {
            self.follower.look().await;
        }
        let channels = self.relay.status().await.unwrap().channels;
        channels.iter().skip(1).map(|it| it.name.as_str()).collect::<Vec<_>>().join(" ")
    }

    fn error(&self) -> String {
        self.relay.reload_status().error.unwrap_or_default()
    }
}

#[tokio::test]
async fn a_file_is_applied_when_it_appears_is_rewritten_or_is_renamed_into_place() {
    let mut it = Followed::open(|_| {}).await;
    assert_eq!(it.after(2).await, "archive");
    it.write("config.toml", &with_channels(&["new"]));
    assert_eq!(it.after(2).await, "new");
    it.write("config.toml", with_channels(&["rewritten"]).replace('\n', "\r\n").trim_end());
    assert_eq!(it.after(2).await, "rewritten");
    it.write("config.toml.tmp", &with_channels(&["renamed"]));
    fs::rename(it.path("config.toml.tmp"), it.path("config.toml")).unwrap();
    assert_eq!(it.after(2).await, "renamed");

    // Its absence is no wish for the defaults.
    fs::remove_file(it.path("config.toml")).unwrap();
    assert_eq!(it.after(2).await, "renamed");
    assert_says(&it.error(), &["cannot read", "config.toml"]);
}

#[tokio::test]
async fn a_mounted_config_map_is_followed_through_its_links() {
    let mount = |root: &std::path::Path, version: &str| {
        fs::create_dir(root.join(version)).unwrap();
        fs::write(root.join(version).join("config.toml"), with_channels(&[version])).unwrap();
        symlink(version, root.join("..data_tmp")).unwrap();
        fs::rename(root.join("..data_tmp"), root.join("..data")).unwrap();
    };
    let mut it = Followed::open(|root| {
        mount(root, "v1");
        symlink("..data/config.toml", root.join("config.toml")).unwrap();
    })
    .await;
    mount(it.directory.path(), "v2");
    fs::remove_dir_all(it.path("v1")).unwrap();
    assert_eq!(it.after(2).await, "v2");
}

#[tokio::test]
async fn a_file_that_still_grows_or_was_cut_short_is_not_applied() {
    let old = with_channels(&["a", "b"]) + "[escalation]\nthreshold = 12\n";
    let mut it = Followed::with(&old).await;
    for names in [&["x"][..], &["x", "y"], &["x", "y", "z"]] {
        it.write("config.toml", &with_channels(names));
        assert_eq!(it.after(1).await, "a b");
    }
    for cut in ["", old.trim_end_matches("2\n")] {
        it.write("config.toml", cut);
        assert_eq!(it.after(2).await, "a b");
        assert_says(&it.error(), &["cut short", "beacon-relay reload"]);
    }
    // Deleting the last tables is an edit like any other.
    it.write("config.toml", &with_channels(&["a"]));
    assert_eq!((it.after(2).await, it.error()), ("a".into(), String::new()));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_writer_that_stalls_is_waited_for() {
    use std::io::Write;

    let (new, rewritten) =
        (Followed::open(|_| {}).await, Followed::with(&with_channels(&["archive"])).await);
    for mut it in [new, rewritten] {
        let mut file = fs::File::create(it.path("config.toml")).unwrap();
        file.write_all(with_channels(&["first"]).as_bytes()).unwrap();
        assert_eq!(it.after(5).await, "archive");
        file.write_all(with_channels(&["second"]).as_bytes()).unwrap();
        drop(file);
        // A child process of another test may hold the descriptor for a moment.
        in_time(async { while it.after(1).await == "archive" {} }).await;
        assert_eq!(it.after(0).await, "first second");
    }
}

#[tokio::test]
async fn a_missing_secret_is_noticed_when_it_appears_and_so_is_a_deleted_token() {
    let mut it = Followed::with(&with_channels(&["old"])).await;
    it.write("config.toml", &(with_channels(&["new"]) + "[metrics]\ntoken = { file = 'later' }"));
    assert_eq!(it.after(2).await, "old");
    assert_says(&it.error(), &["metrics.token", "cannot read"]);
    it.write("later", "a token for the scraper");
    assert_eq!((it.after(2).await, it.error()), ("new".into(), String::new()));

    let old = fs::read(it.path("feed.token")).unwrap();
    fs::remove_file(it.path("feed.token")).unwrap();
    it.after(2).await;
    assert_ne!(fs::read(it.path("feed.token")).unwrap(), old);
}

#[tokio::test]
async fn what_needs_a_restart_is_named_until_it_is_undone_and_the_rest_applies() {
    let mut it = Followed::with("").await;
    let fixed =
        "listen = '127.0.0.1:1'\ndata_dir = 'elsewhere'\ndatabase_url = 'postgres://127.0.0.1/x'\n";
    it.write("config.toml", &(fixed.to_owned() + &with_channels(&["a"])));
    let reloaded = it.relay.reload().await.unwrap();
    assert_eq!(reloaded.changed, ["channels.a"]);
    assert_eq!(reloaded.needs_restart, ["listen", "data_dir", "database_url"]);
    assert_eq!(it.relay.reload().await.unwrap().needs_restart, reloaded.needs_restart);
    it.write("config.toml", &with_channels(&["a"]));
    assert_eq!(it.after(2).await, "a");
    assert!(it.relay.reload_status().needs_restart.is_empty());
}
