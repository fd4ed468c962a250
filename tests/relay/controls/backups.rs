//! Backing up, and what a restored relay does about the time that it lost.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use beacon_relay::{
    DataDir, Role, backup,
    client::api::{DeliveryState::*, FeedQuery},
};
use beacon_relay_testkit::{Call, sample::agent};
use jiff::Timestamp;
use serde_json::json;

use super::{EVERYWHERE, on};
use crate::{
    rules::rig::*,
    support::{Home, database, listed},
};

/// Loses the store, and brings back the one in the backup. That is SQLite, whatever it was before.
async fn lose_and_restore(rig: &mut Rig, archive: &str) {
    rig.stop();
    for name in ["relay.db", "relay.db-wal", "relay.db-shm"] {
        _ = fs::remove_file(rig.path(name));
    }
    database::keep_on_sqlite(rig.data_dir.path());
    backup::restore(fs::File::open(archive).unwrap(), &rig.data_dir).unwrap();
    rig.restart().await;
}

#[tokio::test]
async fn after_a_restore_what_was_unfinished_is_looked_for_before_it_is_posted() {
    // It cannot be listened to, so only asking can show what is there.
    let abilities = beacon_relay::channel::Abilities { can_find: true, ..Default::default() };
    let [auto, review] = [(); 2].map(|()| beacon_relay_testkit::MemoryChannel::new(abilities));
    let places = [("auto", &auto, json!({})), ("review", &review, json!({"publish": "review"}))];
    let mut rig = Rig::start("", &places).await;
    let (went, stayed) = (rig.hand_in(AUTHOR, "went").await, rig.hand_in(AUTHOR, "stayed").await);
    let archive = rig.operator().backup().await.unwrap().path;
    rig.operator().approve(went.id_as_spelled(), EVERYWHERE).await.unwrap();
    rig.settle().await;
    assert_eq!((auto.sent().len(), review.sent().len(), auto.calls(Call::Find)), (2, 1, 0));

    lose_and_restore(&mut rig, &archive).await;
    assert_eq!(rig.states(&went, "auto").await, [Pending]);
    for beacon in [&went, &stayed] {
        rig.operator().approve(beacon.id_as_spelled(), EVERYWHERE).await.unwrap();
    }
    rig.settle().await;
    assert_eq!((auto.sent().len(), review.sent().len()), (2, 2));
    assert_eq!(rig.states(&went, "review").await, [Confirmed]);
    assert_eq!(rig.states(&stayed, "review").await, [Sent]);
}

#[tokio::test]
async fn after_a_restore_followers_miss_nothing_though_they_had_read_beyond_the_backup() {
    let mut rig = Rig::start("", &[]).await;
    rig.hand_in(AUTHOR, "kept").await;
    let archive = rig.operator().backup().await.unwrap().path;
    rig.hand_in(AUTHOR, "lost").await;
    let after = Some(rig.operator().feed(&FeedQuery::default()).await.unwrap().next);
    let last_event = rig.relay().events_after(0).await.unwrap().pop().unwrap().id;

    lose_and_restore(&mut rig, &archive).await;
    let new = [rig.hand_in(AUTHOR, "in its place").await, rig.hand_in(AUTHOR, "beyond").await];
    let page = rig.operator().feed(&FeedQuery { after, ..FeedQuery::default() }).await.unwrap();
    assert_eq!(page.items.len(), 3, "the new epoch starts the follower again");
    let bare = FeedQuery { after: Some("2".into()), ..FeedQuery::default() };
    assert_eq!(rig.operator().feed(&bare).await.unwrap().items.len(), 2);
    let events = rig.relay().events_after(last_event).await.unwrap();
    for beacon in new {
        assert!(page.items.iter().any(|item| item.get().contains(beacon.reason())));
        assert!(events.iter().any(|event| event.beacon_id == beacon.id()));
    }
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_taken_during_intake_restores_to_a_sound_relay_with_the_same_keys() {
    let config = "[limits]\nper_agent_per_minute = 0\n[contact]\nurl = { file = 'secrets/hook' }\n";
    let home = Home::with_config(&(config.to_owned() + &listed(&agent(1), true)));
    fs::create_dir(home.path("secrets")).unwrap();
    home.write("secrets/hook", "http://127.0.0.1:1/unused");
    home.write("other-agent.key", "kept as it is");
    let relay = home.serve();
    let (client, operator) = (relay.client(Role::Agent), relay.client(Role::Operator));
    operator.pause(&on("feed")).await.unwrap();
    let mut accepted = 0;
    let mut send = async || {
        let beacon = beacon_relay_testkit::sample::beacon(&agent(1), "no", Timestamp::now());
        client.send_beacon(beacon.to_json()).await.unwrap();
        accepted += 1;
    };
    send().await;
    let mut backing_up =
        home.command(&["backup", "b.tar"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    while backing_up.try_wait().unwrap().is_none() {
        send().await;
    }
    assert!(backing_up.wait().unwrap().success());
    assert_eq!(mode(&home.path("b.tar")), 0o600);

    let other = Home::new().on_sqlite();
    let restored = other.json(&["restore", home.path("b.tar").to_str().unwrap()]);
    for name in ["node.key", "operator.token", "other-agent.key", "config.toml", "secrets/hook"] {
        assert_eq!(fs::read(other.path(name)).unwrap(), fs::read(home.path(name)).unwrap());
        assert_eq!(mode(&other.path(name)), 0o600);
    }
    other.stdout(&["audit"]);
    let second = other.serve();
    let status = second.client(Role::Agent).status().await.unwrap();
    assert!((1..=accepted).contains(&status.log_size) && restored["log_size"] == status.log_size);
    assert_eq!((status.channels[0].paused, status.channels[0].pending), (true, status.log_size));
}

#[test]
fn neither_command_replaces_a_file_and_what_is_left_out_is_named() {
    let (home, elsewhere) = (Home::new(), Home::new());
    assert!(home.failure(&["backup", "b.tar"]).contains("there is no store"));
    home.serve().terminate();
    elsewhere.write("token", "secret");
    let token = elsewhere.path("token");
    home.write(
        "config.toml",
        format!("[contact]\nurl = {{ env = 'HOOK' }}\ntoken = {{ file = {token:?} }}"),
    );
    assert_eq!(home.json(&["backup", "b.tar"])["left_out"], json!(["$HOOK", token]));
    assert!(home.failure(&["backup", "node.key"]).contains("node.key exists"));
    assert!(home.failure(&["backup", "nowhere/b.tar"]).contains("cannot write nowhere/b.tar"));

    let (archive, other) = (home.path("b.tar"), Home::new().on_sqlite());
    let restore = ["restore", archive.to_str().unwrap()];
    other.write("node.key", "another relay's");
    assert!(other.failure(&restore).contains("node.key exists"));
    assert!(!other.path("relay.db").exists());
    fs::remove_file(other.path("node.key")).unwrap();
    other.stdout(&restore);
    assert!(other.failure(&restore).contains("relay.db exists"));
}

#[test]
fn a_restored_configuration_finds_its_store_and_its_files() {
    let (home, other) = (Home::new(), Home::new().on_sqlite());
    home.serve().terminate();
    home.write("hook.token", "http://127.0.0.1:1/unused");
    let outside = Home::new();
    std::os::unix::fs::symlink(home.path(""), outside.path("data")).unwrap();
    outside
        .write("relay.toml", "data_dir = 'data'\n[contact]\nurl = { file = 'data/hook.token' }\n");
    let (config, archive) = (outside.path("relay.toml"), home.path("b.tar"));
    home.stdout(&["backup", "b.tar", "--config", config.to_str().unwrap()]);

    other.stdout(&["restore", archive.to_str().unwrap()]);
    let restored = beacon_relay::config::ConfigFile::load(&other.path("config.toml")).unwrap();
    assert!(restored.data_dir().unwrap().path().join("relay.db").is_file());
    restored.config().unwrap();
    fs::remove_file(other.path("relay.db")).unwrap();
    other.stdout(&["restore", archive.to_str().unwrap()]);
}

#[tokio::test]
async fn a_damaged_archive_is_refused_with_the_cause_and_leaves_nothing() {
    let rig = Rig::start("", &[]).await;
    let whole = fs::read(rig.operator().backup().await.unwrap().path).unwrap();
    let mut archive = tar::Archive::new(&whole[..]);
    let mut entries = archive.entries().unwrap().map(Result::unwrap);
    let store = entries.find(|it| it.path().unwrap().ends_with("relay.db")).unwrap();
    let (start, size) = (store.raw_file_position() as usize, store.size() as usize);
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    let with_entry = |name: &str, kind| {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(0);
        header.set_cksum();
        [&header.as_bytes()[..], &whole].concat()
    };
    for (bytes, cause) in [
        (vec![], "not a backup"),
        (b"\x1f\x8b".repeat(1000), "decompress"),
        (flipped(start + 5000), "relay.db does not match"),
        (flipped(start - 500), "damaged or cut short between two files"),
        (whole[..start + 5000].to_vec(), "cut short in the middle of relay.db"),
        (whole[..start + size].to_vec(), "no SHA256SUMS"),
        ([&whole[..start - 512], &whole[start + size..]].concat(), "relay.db is missing"),
        (with_entry("added.key", tar::EntryType::Regular), "added.key does not match"),
        (with_entry("../outside", tar::EntryType::Regular), "leads out"),
        (with_entry("link", tar::EntryType::Symlink), "holds a link"),
    ] {
        let parent = tempfile::tempdir().unwrap();
        let data_dir = DataDir::new(parent.path().join("data"));
        let error = format!("{:#}", backup::restore(&bytes[..], &data_dir).unwrap_err());
        assert!(error.contains(cause), "{cause}: {error}");
        let left: Vec<_> =
            fs::read_dir(data_dir.path()).unwrap().map(|it| it.unwrap().file_name()).collect();
        assert_eq!(left, ["lock"]);
    }
}
