//! A channel in memory, which a test can write to, break, hang and moderate.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use beacon_relay_channel::{
    Abilities, Attempt, BroadcastChannel, ChannelError, Fault, Finding, Format, Item, Listen,
    Locator, Outgoing, Page, Prepared, Result, Setup, async_trait, options::OptionError,
};
use beacon_relay_protocol::Digest;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    Check,
    Prepare,
    Send,
    Find,
    Listen,
}

#[derive(Clone, Debug)]
pub struct Post {
    pub address: String,
    pub text: String,
    pub parent: Option<String>,
    /// What it was sent as. `None` for a post that the test wrote.
    pub sent: Option<(Digest, Prepared)>,
    stamped_at: Option<Timestamp>,
    removed: bool,
}

#[derive(Default)]
struct State {
    posts: Vec<Post>,
    calls: Vec<Call>,
    faults: HashMap<Call, VecDeque<Fault>>,
    findings: VecDeque<Finding>,
    hangs: bool,
}

/// Clones share their posts, so they outlive a relay's restart.
#[derive(Clone)]
pub struct MemoryChannel {
    abilities: Abilities,
    public: bool,
    price: Option<u64>,
    state: Arc<watch::Sender<State>>,
}

impl MemoryChannel {
    pub fn new(abilities: Abilities) -> Self {
        Self { abilities, public: false, price: None, state: Arc::default() }
    }

    pub fn public(self) -> Self {
        Self { public: true, ..self }
    }

    /// Each post is then a binding order of this cost, and no two orders are alike.
    pub fn priced(self, price: u64) -> Self {
        Self { price: Some(price), ..self }
    }

    /// What `Kinds::with` takes.
    pub fn factory(
        &self,
    ) -> impl Fn(&Setup) -> Result<Arc<dyn BroadcastChannel>, OptionError> + use<> {
        let channel = self.clone();
        move |_| Ok(Arc::new(channel.clone()))
    }

    /// Posts as someone else, and returns the address.
    pub fn write(&self, text: impl ToString) -> String {
        self.add(text.to_string(), None, None, None)
    }

    /// Posts as someone else, with a time that the service vouches for.
    pub fn write_stamped(&self, text: impl ToString, stamped_at: Timestamp) -> String {
        self.add(text.to_string(), None, Some(stamped_at), None)
    }

    /// Deletes a post as a moderator would.
    pub fn remove(&self, address: &str) {
        self.state.send_modify(|state| {
            state.posts.iter_mut().find(|post| post.address == address).unwrap().removed = true;
        });
    }

    /// Fails this many more such calls. A send that fails as [`Fault::Unknown`] is posted.
    pub fn fail(&self, call: Call, fault: Fault, times: usize) {
        self.state.send_modify(|state| {
            state.faults.entry(call).or_default().extend(std::iter::repeat_n(fault, times));
        });
    }

    /// Forgets the faults that are still to come.
    pub fn mend(&self) {
        self.state.send_modify(|state| state.faults.clear());
    }

    /// One more `find` gives this answer, whatever was posted.
    pub fn find_next(&self, finding: Finding) {
        self.state.send_modify(|state| state.findings.push_back(finding));
    }

    /// While set, a send is posted and not answered, and `listen` does not answer either.
    pub fn set_hanging(&self, hangs: bool) {
        self.state.send_modify(|state| state.hangs = hangs);
    }

    pub fn calls(&self, call: Call) -> usize {
        self.state.borrow().calls.iter().filter(|it| **it == call).count()
    }

    /// The relays' own posts, in order, the removed ones too.
    pub fn sent(&self) -> Vec<Post> {
        self.state.borrow().posts.iter().filter(|post| post.sent.is_some()).cloned().collect()
    }

    pub fn documents(&self) -> Vec<Value> {
        self.sent().iter().map(|post| serde_json::from_str(&post.text).unwrap()).collect()
    }

    pub async fn until(&self, holds: impl Fn(&Self) -> bool) {
        let mut changes = self.state.subscribe();
        while !holds(self) {
            changes.changed().await.unwrap();
        }
    }

    fn add(
        &self,
        text: String,
        parent: Option<String>,
        stamped_at: Option<Timestamp>,
        sent: Option<(Digest, Prepared)>,
    ) -> String {
        let mut address = format!("memory://{}/", if self.public { "public" } else { "private" });
        self.state.send_modify(|state| {
            address += &state.posts.len().to_string();
            let address = address.clone();
            state.posts.push(Post { address, text, parent, sent, stamped_at, removed: false });
        });
        address
    }

    fn locator(&self, address: &str) -> Locator {
        Locator { address: address.into(), public: self.public }
    }

    fn enter(&self, call: Call) -> Result<()> {
        let mut fault = None;
        self.state.send_modify(|state| {
            state.calls.push(call);
            fault = state.faults.get_mut(&call).and_then(VecDeque::pop_front);
        });
        fault.map_or(Ok(()), |it| Err(ChannelError::new(it, format!("{call:?} failed: {it:?}"))))
    }

    async fn hang(&self) {
        self.until(|channel| !channel.state.borrow().hangs).await;
    }
}

#[async_trait]
impl BroadcastChannel for MemoryChannel {
    fn describe(&self) -> Abilities {
        self.abilities
    }

    async fn check(&self) -> Result<Vec<String>> {
        self.enter(Call::Check).map(|()| vec![])
    }

    async fn prepare(&self, _outgoing: &Outgoing) -> Result<Prepared> {
        self.enter(Call::Prepare)?;
        let bytes = self.calls(Call::Prepare).to_string().into_bytes();
        Ok(self.price.map(|cost| Prepared { bytes, cost, binding: true }).unwrap_or_default())
    }

    async fn send(&self, outgoing: &Outgoing, prepared: &Prepared) -> Result<Locator> {
        let answer = match self.enter(Call::Send) {
            Err(error) if error.fault != Fault::Unknown => return Err(error),
            answer => answer,
        };
        let Outgoing { document, parent, key, .. } = outgoing.clone();
        let is_gone = |post: &Post| post.removed && Some(&post.address) == parent.as_ref();
        if self.state.borrow().posts.iter().any(is_gone) {
            return Err(ChannelError::new(Fault::Gone, "no such post"));
        }
        let address = self.add(document, parent, None, Some((key, prepared.clone())));
        self.hang().await;
        answer.map(|()| self.locator(&address))
    }

    async fn find(&self, outgoing: &Outgoing, _attempt: &Attempt) -> Result<Finding> {
        self.enter(Call::Find)?;
        let mut scripted = None;
        self.state.send_modify(|state| scripted = state.findings.pop_front());
        let is_own = |post: &&Post| post.sent.as_ref().is_some_and(|(key, _)| *key == outgoing.key);
        Ok(scripted.unwrap_or_else(|| match self.sent().iter().rfind(is_own) {
            None => Finding::Absent,
            Some(post) if post.removed => Finding::Removed,
            Some(post) => Finding::Present(self.locator(&post.address)),
        }))
    }

    async fn listen(&self, request: &Listen) -> Result<Page> {
        self.enter(Call::Listen)?;
        self.hang().await;
        let posts = &self.state.borrow().posts;
        let read = request.cursor.as_ref().map_or(0, |cursor| cursor.parse().unwrap());
        let item = |post: &Post| Item {
            parent: post.parent.clone(),
            stamped_at: post.stamped_at,
            ..Item::new(Format::Json, post.text.clone(), self.locator(&post.address))
        };
        let removed = posts.iter().filter(|post| post.removed).map(|post| post.address.clone());
        Ok(Page {
            items: posts[read..].iter().filter(|post| !post.removed).map(item).collect(),
            removed: removed.filter(|address| request.owed.contains(address)).collect(),
            cursor: Some(posts.len().to_string()),
            ..Page::default()
        })
    }
}
