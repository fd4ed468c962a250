//! What the stand-in holds.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use beacon_relay_channel::Clock;
use jiff::Timestamp;

use crate::{Exchange, limits::Usage, switches::Armed};

/// GitHub's ids no longer fit 32 bits.
const FIRST_ID: u64 = 5_000_000_000;

/// What a token may do.
#[derive(Clone, Copy, Debug)]
pub enum Grant {
    /// With these scopes.
    Classic(&'static [&'static str]),
    /// With these permissions, such as `issues=read`, `issues=write` and `gists=write`.
    FineGrained(&'static [&'static str]),
    /// An app installation's, which has no account to ask about.
    Installation,
}

/// The default is a public repository where anyone may open issues and only the owner may push.
#[derive(Clone, Debug, Default)]
pub struct Repository {
    pub private: bool,
    pub archived: bool,
    pub issues_off: bool,
    /// The accounts with push access, beside the owner.
    pub collaborators: Vec<String>,
}

pub struct Hosted {
    /// The present name is the last.
    pub names: Vec<String>,
    pub settings: Repository,
}

impl Hosted {
    pub fn name(&self) -> &str {
        self.names.last().unwrap()
    }

    pub fn owner(&self) -> &str {
        self.name().split('/').next().unwrap()
    }

    pub fn lets_push(&self, login: &str) -> bool {
        self.owner() == login || self.settings.collaborators.iter().any(|it| it == login)
    }
}

#[derive(Clone, Debug)]
pub struct Post {
    pub id: u64,
    /// Its page on the website when it was made, which is also a channel's address for it.
    pub address: String,
    pub kind: Kind,
    /// `None` once the account is deleted.
    pub author: Option<String>,
    /// An issue's title, or a gist's description.
    pub title: String,
    /// By name. An issue or a comment has one, with no name.
    pub files: BTreeMap<String, String>,
    pub labels: Vec<String>,
    pub locked: bool,
    pub closed: bool,
    pub(crate) deleted: bool,
    /// The issue that this one was transferred to.
    pub(crate) moved_to: Option<u64>,
    pub(crate) created_at: Timestamp,
    pub(crate) updated_at: Timestamp,
    pub(crate) listed_from: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Issue { repository: usize, number: usize, pull_request: bool },
    Gist { public: bool },
    Comment { on: u64 },
}

impl Post {
    /// The body, or all of a gist's files.
    pub fn text(&self) -> String {
        self.files.values().cloned().collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn gist_id(&self) -> String {
        format!("{:032x}", self.id)
    }
}

pub struct World {
    clock: Arc<dyn Clock>,
    pub website: String,
    pub prefix: &'static str,
    last_id: u64,
    pub accounts: HashMap<String, u64>,
    pub tokens: HashMap<String, (String, Grant)>,
    /// A repository's id is its place here.
    pub repositories: Vec<Hosted>,
    pub posts: BTreeMap<u64, Post>,
    usage: HashMap<Option<String>, Usage>,
    pub switches: Vec<Armed>,
    pub exchanges: Vec<Exchange>,
}

impl World {
    pub fn new(clock: Arc<dyn Clock>, prefix: &'static str) -> Self {
        Self {
            clock,
            website: String::new(),
            prefix,
            last_id: FIRST_ID,
            accounts: HashMap::new(),
            tokens: HashMap::new(),
            repositories: vec![],
            posts: BTreeMap::new(),
            usage: HashMap::new(),
            switches: vec![],
            exchanges: vec![],
        }
    }

    /// GitHub tells time in whole seconds.
    pub fn now(&self) -> Timestamp {
        Timestamp::from_second(self.clock.now().as_second()).unwrap()
    }

    pub fn api(&self) -> String {
        format!("{}{}", self.website, self.prefix)
    }

    pub fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn sign_up(&mut self, login: &str) {
        let id = self.next_id();
        self.accounts.entry(login.into()).or_insert(id);
    }

    /// The quota belongs to the account, whichever of its tokens is used.
    pub fn usage_of(&mut self, login: Option<&str>) -> &mut Usage {
        self.usage.entry(login.map(Into::into)).or_insert_with(|| Usage::new(login.is_some()))
    }

    /// By any name that it has had.
    pub fn repository_named(&self, name: &str) -> Option<usize> {
        let has_name = |it: &Hosted| it.names.iter().any(|it| it.eq_ignore_ascii_case(name));
        self.repositories.iter().position(has_name)
    }

    pub fn standing(&self) -> impl DoubleEndedIterator<Item = &Post> {
        self.posts.values().filter(|post| !post.deleted)
    }

    pub fn comments_on(&self, on: u64) -> impl Iterator<Item = &Post> {
        self.standing().filter(move |post| post.kind == Kind::Comment { on })
    }

    pub fn post_mut(&mut self, id: u64) -> &mut Post {
        self.posts.get_mut(&id).expect("the id of a post")
    }

    pub fn next_issue(&self, repository: usize, pull_request: bool) -> Kind {
        let number = self.posts.values().filter(|it| it.kind.is_issue_of(repository)).count() + 1;
        Kind::Issue { repository, number, pull_request }
    }

    pub fn add(&mut self, kind: Kind, author: &str, body: &str) -> &mut Post {
        self.sign_up(author);
        let (id, now) = (self.next_id(), self.now());
        let address = match kind {
            Kind::Issue { repository, number, .. } => {
                format!("{}/{}/issues/{number}", self.website, self.repositories[repository].name())
            }
            Kind::Gist { .. } => format!("{}/gist/{id:032x}", self.website),
            Kind::Comment { on } => match self.post_mut(on) {
                gist @ Post { kind: Kind::Gist { .. }, .. } => {
                    format!("{}#gistcomment-{id}", gist.address)
                }
                issue => {
                    issue.updated_at = now;
                    format!("{}#issuecomment-{id}", issue.address)
                }
            },
        };
        self.posts.entry(id).or_insert(Post {
            id,
            address,
            kind,
            author: Some(author.into()),
            title: "Untitled".into(),
            files: [(String::new(), body.into())].into(),
            labels: vec![],
            locked: false,
            closed: false,
            deleted: false,
            moved_to: None,
            created_at: now,
            updated_at: now,
            listed_from: now,
        })
    }
}

impl Kind {
    pub(crate) fn is_issue_of(self, id: usize) -> bool {
        matches!(self, Self::Issue { repository, .. } if repository == id)
    }
}
