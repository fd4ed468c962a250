//! SIGKILL at random moments under load.

use std::{
    collections::{BTreeSet, HashMap},
    ffi::OsString,
    fs,
    os::unix::fs::MetadataExt,
    process::Stdio,
    sync::Arc,
};

use beacon_relay::{
    channel::SystemClock,
    client::{Client, Error, api::Scope},
};
use beacon_relay_github_standin::{GitHub, On, Repository, Switch};
use beacon_relay_testkit::Webhook;
use serde_json::json;
use tokio::{sync::mpsc, task::JoinSet, time::sleep};

use super::*;
use crate::support::{channel, documents_in, whole_feed};

const CLIENTS: usize = 16;
const REPO: &str = "people/beacons";

/// Hands in beacons and echoes until the relay is gone, and reports each that was acknowledged.
async fn load(client: Client, acknowledged: mpsc::UnboundedSender<String>) {
    let (author, [ally, ..]) = (author(), allies());
    let ended: Result<(), Error> = async {
        loop {
            let beacon = beacon_by(&author);
            client.send_beacon(beacon.to_json()).await?;
            acknowledged.send(signature_in(&beacon.to_json())).unwrap();
            if fastrand::u8(..4) == 0 {
                let echo = sample::echo(&beacon, &ally, Timestamp::now()).to_json();
                client.send_echo(beacon.id(), echo.clone()).await?;
                acknowledged.send(signature_in(&echo)).unwrap();
            }
        }
    }
    .await;
    assert!(matches!(ended, Err(Error::Transport(_))), "{ended:?}");
}

async fn a_random_while(milliseconds: u64) {
    sleep(Duration::from_micros(fastrand::u64(..milliseconds * 1000))).await
}

/// A relay that posts to `files`, which can be asked what it has, and to `hook`, which cannot.
struct Victim {
    home: Home,
    hook: Webhook,
    acknowledged: BTreeSet<String>,
    /// A second post of a document would replace its file, and show only in these.
    file_identities: HashMap<OsString, (u64, i64)>,
}

impl Victim {
    async fn new(more_config: &str) -> Self {
        let hook = Webhook::start().await;
        let config = [
            listing(),
            channel("hook", "json", &[json!({"url": hook.url, "publish": "auto"})]),
            channel("files", "directory", &[json!({"path": "files", "publish": "auto"})]),
            more_config.into(),
        ];
        let home = Home::with_config(&config.concat());
        fs::create_dir(home.path("files")).unwrap();
        Self { home, hook, acknowledged: BTreeSet::new(), file_identities: HashMap::new() }
    }

    async fn kill_while_starting(&mut self) {
        let mut command = self.home.command(&["serve", "--listen", "127.0.0.1:0"]);
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        a_random_while(40).await;
        assert_eq!(child.try_wait().unwrap(), None, "the relay ended by itself");
        child.kill().unwrap();
        child.wait().unwrap();
        self.assert_no_file_was_written_twice();
    }

    async fn kill_under_load(&mut self, last_act: impl AsyncFnOnce(&Daemon)) {
        let daemon = self.home.serve();
        let (sender, mut acknowledged) = mpsc::unbounded_channel();
        let clients: JoinSet<_> =
            std::iter::repeat_n((daemon.client(Role::Agent), sender), CLIENTS)
                .map(|(client, sender)| load(client, sender))
                .collect();
        for _ in 0..fastrand::u32(1..100) {
            let next = in_time(acknowledged.recv()).await;
            self.acknowledged.insert(next.expect("the relay died by itself"));
        }
        last_act(&daemon).await;
        a_random_while(10).await;
        drop(daemon);
        clients.join_all().await;
        self.acknowledged.extend(std::iter::from_fn(|| acknowledged.try_recv().ok()));
        self.assert_no_file_was_written_twice();
    }

    fn assert_no_file_was_written_twice(&mut self) {
        for file in fs::read_dir(self.home.path("files")).unwrap().map(Result::unwrap) {
            let (name, metadata) = (file.file_name(), file.metadata().unwrap());
            let identity = (metadata.ino(), metadata.mtime_nsec());
            let first = self.file_identities.entry(name.clone()).or_insert(identity);
            assert_eq!(*first, identity, "{name:?} was posted again");
        }
    }

    /// Kills it once more, with a post sure to be under way, and then lets it finish.
    async fn assert_nothing_is_lost_or_doubled(mut self) {
        let daemon = self.home.serve();
        until_delivered(&daemon).await;
        self.hook.set_hanging(true);
        let (before, last) = (self.hook.requests().len(), beacon_by(&author()).to_json());
        daemon.client(Role::Agent).send_beacon(last.clone()).await.unwrap();
        self.acknowledged.insert(signature_in(&last));
        in_time(self.hook.until(|all| all.len() > before)).await;
        drop(daemon);
        self.hook.set_hanging(false);
        let daemon = self.home.serve();
        until_delivered(&daemon).await;
        self.assert_no_file_was_written_twice();

        let stored = exported(&self.home);
        let lost = self.acknowledged.iter().filter(|it| stored.binary_search(it).is_err());
        assert_eq!(lost.count(), 0, "acknowledged records were lost");
        assert!(signatures(&documents_in(&self.home.path("files"))) == stored);
        assert!(signatures(&whole_feed(&daemon.client(Role::Feed)).await) == stored);
        let (requests, mut keys) = (self.hook.requests(), HashMap::new());
        for request in &requests {
            let key = &request.headers["idempotency-key"];
            assert_eq!(*keys.entry(signature(&request.body).unwrap()).or_insert(key), key);
        }
        assert!(BTreeSet::from_iter(keys.keys()) == BTreeSet::from_iter(&stored));
        assert_eq!(BTreeSet::from_iter(keys.values()).len(), stored.len());
        assert!(requests.len() > stored.len(), "no post was repeated");
        assert_audit_is_clean(&self.home, stored.len());
        let (acknowledged, repeats) = (self.acknowledged.len(), requests.len() - stored.len());
        println!("{acknowledged} acknowledged, {} stored, {repeats} repeats", stored.len());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn kill_9_under_load_loses_nothing_and_repeats_only_under_one_key() {
    let mut victim = Victim::new("").await;
    for _ in 0..3 {
        victim.kill_while_starting().await;
        victim.kill_under_load(async |_| {}).await;
    }
    victim.assert_nothing_is_lost_or_doubled().await;
}

/// Here a repository takes part too. It takes one post a second, so only some beacons are approved.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes minutes; .ci/long.d/kills runs it"]
async fn long_200_kills_under_load_lose_and_double_nothing() {
    let github = GitHub::start(Arc::new(SystemClock)).await;
    github.repository(REPO, Repository::default());
    let keys = json!({"url": github.url, "token": github.token("origin"), "repo": REPO});
    let repository = channel("repository", "github-issue", &[keys, json!({"publish": "review"})]);
    let (mut victim, mut approved) = (Victim::new(&repository).await, vec![]);
    for life in 0..200 {
        if life % 8 == 0 {
            victim.kill_while_starting().await;
        }
        let post_an_issue = async |daemon: &Daemon| {
            if life % 10 != 0 {
                return;
            }
            // Every other time the issue is sure to be made, and its answer to be lost.
            let hangs = life % 20 == 0;
            github.fail(On::Writes, hangs.into(), Switch::StoreThenHang);
            let (operator, beacon) = (daemon.client(Role::Operator), beacon_by(&author()));
            operator.send_beacon(beacon.to_json()).await.unwrap();
            operator.approve(beacon.id_as_spelled(), &Scope::default()).await.unwrap();
            approved.push(signature_in(&beacon.to_json()));
            if hangs {
                in_time(github.until_hanging()).await;
            }
        };
        victim.kill_under_load(post_an_issue).await;
        github.release();
    }
    victim.assert_nothing_is_lost_or_doubled().await;
    let issues: Vec<_> = github.posts().iter().map(|post| post.text()).collect();
    let copies = |signature| issues.iter().filter(|text| text.contains(signature)).count();
    assert_eq!(approved.iter().map(copies).collect::<Vec<_>>(), [1; 20]);
    assert_eq!(issues.len(), 20);
}
