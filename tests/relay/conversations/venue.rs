//! A place where relays and people talk, the same to a test whichever service it is on.

use std::sync::Arc;

use beacon_relay::{
    channel::{Format, finder},
    protocol::DocumentKind,
};
use beacon_relay_discord_standin::{self as discord, CHANNEL, Discord, PostFault};
use beacon_relay_github_standin::{GitHub, On, Repository, Switch};
use beacon_relay_testkit::TestClock;
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::support::channel;

pub const REPO: &str = "people/beacons";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Issues,
    Gists,
    /// Connects only in a relay that runs. One that is stepped catches up as after a downtime.
    Gateway,
    Polling,
}

enum Service {
    GitHub(GitHub),
    Discord(Discord),
}

pub struct Venue {
    pub clock: Arc<TestClock>,
    kind: Kind,
    service: Service,
}

impl Venue {
    pub async fn new(kind: Kind) -> Self {
        Self::on(&TestClock::skipping(), kind).await
    }

    pub async fn on(clock: &Arc<TestClock>, kind: Kind) -> Self {
        let service = if matches!(kind, Kind::Issues | Kind::Gists) {
            let github = GitHub::start(clock.clone()).await;
            github.repository(REPO, Repository::default());
            ["origin", "ally"].into_iter().for_each(|login| _ = github.token(login));
            Service::GitHub(github)
        } else {
            Service::Discord(Discord::start(clock.clone()).await)
        };
        Self { clock: clock.clone(), kind, service }
    }

    pub fn github(&self) -> &GitHub {
        let Service::GitHub(github) = &self.service else { panic!("not on GitHub") };
        github
    }

    pub fn discord(&self) -> &Discord {
        let Service::Discord(discord) = &self.service else { panic!("not on Discord") };
        discord
    }

    pub fn name(&self) -> String {
        format!("{:?}", self.kind).to_lowercase()
    }

    /// The channel by which the account `origin` or `ally` takes part.
    pub fn channel(&self, account: &str) -> String {
        let (kind, keys) = match &self.service {
            Service::Discord(discord) => {
                let mut keys = discord.bot_options(account);
                keys["gateway"] = (self.kind == Kind::Gateway).into();
                ("discord", keys)
            }
            Service::GitHub(github) => {
                let (url, token) = (&github.url, github.token(account));
                let other = if account == "ally" { "origin" } else { "ally" };
                match self.kind {
                    Kind::Issues => {
                        ("github-issue", json!({"url": url, "token": token, "repo": REPO}))
                    }
                    _ => (
                        "github-gist",
                        json!({"url": url, "token": token, "public": true, "follow": [other]}),
                    ),
                }
            }
        };
        channel(&self.name(), kind, &[keys, json!({"publish": "auto"})])
    }

    pub fn pass_minutes(&self, minutes: i64) {
        self.clock.advance(SignedDuration::from_mins(minutes));
    }

    /// The text of every post that stands, oldest first.
    pub fn texts(&self) -> Vec<String> {
        match &self.service {
            Service::GitHub(github) => github.posts().iter().map(|post| post.text()).collect(),
            Service::Discord(discord) => discord.posts().iter().map(|post| post.text()).collect(),
        }
    }

    /// How many beacons, echoes and summaries the posts hold.
    pub fn documents(&self) -> [usize; 3] {
        documents_among(&self.texts())
    }

    /// How often a relay has asked to post.
    pub fn writes(&self) -> usize {
        match &self.service {
            Service::GitHub(github) => {
                github.exchanges().iter().filter(|it| it.method == "POST").count()
            }
            Service::Discord(discord) => {
                discord.traffic().iter().filter(|it| it.method == "POST").count()
            }
        }
    }

    /// A person starts a conversation. Returns its address.
    pub fn post(&self, text: &str) -> String {
        match self.kind {
            Kind::Issues => self.github().open_issue(REPO, "person", text).address,
            Kind::Gists => self.github().create_gist("ally", true, text).address,
            Kind::Gateway | Kind::Polling => self.discord().say(CHANNEL, text).address(),
        }
    }

    /// A person replies. Returns the reply's address.
    pub fn reply(&self, to: &str, text: &str) -> String {
        match &self.service {
            Service::GitHub(github) => github.comment(&github.post_at(to), "person", text).address,
            Service::Discord(discord) => discord.reply(&self.message(to), text).address(),
        }
    }

    pub fn reply_from_a_deleted_account(&self, to: &str) {
        match &self.service {
            Service::GitHub(github) => {
                github.comment(&github.post_at(to), "leaver", "Goodbye.");
                github.delete_account("leaver");
            }
            Service::Discord(discord) => discord.make_odd(
                &discord.reply(&self.message(to), "Goodbye."),
                json!({"author": Value::Null}),
            ),
        }
    }

    pub fn edit(&self, address: &str, text: &str) {
        match &self.service {
            Service::GitHub(github) => github.edit(&github.post_at(address), text),
            Service::Discord(discord) => discord.edit(&self.message(address), text),
        }
    }

    pub fn delete(&self, address: &str) {
        match &self.service {
            Service::GitHub(github) => github.delete(&github.post_at(address)),
            Service::Discord(discord) => discord.delete(&self.message(address)),
        }
    }

    pub fn lock(&self, address: &str) {
        match &self.service {
            Service::GitHub(github) => github.lock(&github.post_at(address)),
            Service::Discord(discord) => {
                discord.lock_thread(discord.start_thread(&self.message(address)))
            }
        }
    }

    /// The next post is stored, and its answer is cut off.
    pub fn lose_next_answer(&self) {
        self.fail_next_post(Switch::StoreThenLoseReply, PostFault::LoseReply);
    }

    /// The next post is stored, and never answered. The future ends once it is stored.
    pub fn hang_next_post(&self) -> impl Future<Output = ()> {
        self.fail_next_post(Switch::StoreThenHang, PostFault::Hang);
        let before = self.texts().len();
        async move {
            match &self.service {
                Service::GitHub(github) => github.until_hanging().await,
                Service::Discord(discord) => discord.until(|it| it.posts().len() > before).await,
            }
        }
    }

    pub fn release(&self) {
        match &self.service {
            Service::GitHub(github) => github.release(),
            Service::Discord(discord) => discord.release(),
        }
    }

    fn fail_next_post(&self, on_github: Switch, on_discord: PostFault) {
        match &self.service {
            Service::GitHub(github) => github.fail(On::Writes, 1, on_github),
            Service::Discord(discord) => discord.fail_next_posts([on_discord]),
        }
    }

    fn message(&self, address: &str) -> discord::Post {
        self.discord().posts().into_iter().find(|post| post.address() == address).expect(address)
    }
}

/// How many beacons, echoes and summaries the texts hold.
pub fn documents_among(texts: &[String]) -> [usize; 3] {
    let found = texts.iter().flat_map(|text| finder::documents(Format::Prose, text.as_bytes()));
    let kinds: Vec<_> = found.map(|document| document.unwrap().kind()).collect();
    [DocumentKind::Beacon, DocumentKind::Echo, DocumentKind::Summary]
        .map(|kind| kinds.iter().filter(|it| **it == kind).count())
}
