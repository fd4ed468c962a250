//! All that is outside the relay and survives its crashes: the time, the posts, the model, and
//! the history of the run.

use std::{
    collections::BTreeMap,
    fmt::Display,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use beacon_relay::protocol::Digest;
use beacon_relay_testkit::TestClock;
use fastrand::Rng;
use serde_json::Value;

use super::{
    cast::Signed,
    clock::{SeedingClock, timestamp},
    model::{Document, Model, Record, Time},
    setting::{Setting, Shape},
};

const START: Time = 1_780_000_000_000_000;

/// How often each kind of event happened.
pub type Reached = BTreeMap<String, usize>;

#[derive(Clone)]
pub struct SharedWorld(Arc<Mutex<World>>);

pub struct World {
    pub rng: Rng,
    pub setting: Setting,
    pub model: Model,
    /// The model's records, by the same numbers.
    pub signed: Vec<Signed>,
    pub posts: Vec<Post>,
    /// The true time, which services stamp. The relay's clock is `lag` behind it.
    pub time: Time,
    pub lag: Time,
    pub clock: Arc<SeedingClock>,
    /// The share of sends that go wrong, in percent.
    pub fault_rate: u8,
    /// How often the relay has started.
    pub life: usize,
    pub history: Vec<String>,
    pub reached: Reached,
}

#[derive(Default)]
pub struct Post {
    pub channel: usize,
    pub text: String,
    pub parent: Option<usize>,
    /// The genuine records in it.
    pub holds: Vec<usize>,
    /// Until then nobody can see it.
    pub lands_at: Time,
    /// It was accepted, and will vanish instead of landing.
    pub doomed: bool,
    pub deleted: bool,
    pub was_read: bool,
    /// `None` for someone else's post.
    pub own: Option<OwnPost>,
}

pub struct OwnPost {
    /// `None` for a checkpoint.
    pub document: Option<Document>,
    pub key: Digest,
    pub order: Vec<u8>,
    /// The life of the relay that was told of its success.
    pub answered_in: Option<usize>,
    pub indexed: bool,
}

impl SharedWorld {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let setting = Setting::draw(&mut rng);
        let mut world = World {
            fault_rate: rng.u8(15..=70),
            rng,
            model: Model::new(setting.rules, setting.policies.clone(), START),
            history: vec![setting.tables()],
            setting,
            signed: vec![],
            posts: vec![],
            time: START,
            lag: 0,
            clock: Arc::new(SeedingClock { wall: TestClock::manual(), truly: TestClock::manual() }),
            life: 0,
            reached: Reached::new(),
        };
        world.set_clocks(START, 0);
        Self(Arc::new(Mutex::new(world)))
    }

    /// A broken invariant panics, and the history is wanted afterwards.
    pub fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl World {
    /// By the relay's clock.
    pub fn now(&self) -> Time {
        self.time - self.lag
    }

    pub fn set_clocks(&mut self, time: Time, lag: Time) {
        (self.time, self.lag) = (time, lag);
        self.clock.wall.set(timestamp(self.now()));
        self.clock.truly.set(timestamp(time));
        self.model.set_clock(self.now());
    }

    pub fn note(&mut self, event: &str, detail: impl Display) {
        self.history.push(format!("{:>14}  {event}: {detail}", since_start(self.now())));
        *self.reached.entry(event.into()).or_default() += 1;
    }

    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn shape(&self, channel: usize) -> Shape {
        self.setting.shapes[channel]
    }

    /// The same agent signing at the same instant makes the same record.
    pub fn add_record(&mut self, record: Record, signed: Signed) -> usize {
        self.signed.iter().position(|it| it.signature == signed.signature).unwrap_or_else(|| {
            self.signed.push(signed);
            self.model.add(record)
        })
    }

    pub fn is_visible(&self, post: usize) -> bool {
        let post = &self.posts[post];
        post.lands_at <= self.time && !post.doomed && !post.deleted
    }

    pub fn posts_on(&self, channel: usize) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.posts.len()).filter(move |&post| self.posts[post].channel == channel)
    }

    /// The posts that replies to a beacon could go under.
    pub fn threads_of(&self, beacon: usize, channel: usize) -> impl Iterator<Item = usize> {
        self.posts_on(channel).filter(move |&post| {
            self.posts[post].parent.is_none() && self.posts[post].holds.contains(&beacon)
        })
    }

    pub fn records_in(&self, text: &str) -> Vec<usize> {
        (0..self.signed.len()).filter(|&it| text.contains(&self.signed[it].signature)).collect()
    }

    /// Tells by its text, and not by what the relay calls it. `None` for a checkpoint.
    pub fn identify(&self, text: &str) -> Option<Document> {
        let document: Value = serde_json::from_str(text).unwrap();
        // A beacon was signed before the echoes that it carries.
        let first = || *self.records_in(text).first().expect("the relay made a record up");
        let wrappers = ["beacon", "echo", "summary", "evidence", "checkpoint"];
        match wrappers.into_iter().find(|wrapper| document.get(wrapper).is_some()) {
            Some("summary") => Some(Document::SummaryOf(self.model.beacon_of(first()))),
            Some("evidence") => Some(Document::EvidenceOf(first())),
            Some("checkpoint") => None,
            _ => Some(Document::Record(first())),
        }
    }
}

/// In seconds.
pub fn since_start(time: Time) -> String {
    format!("{:.6}", (time - START) as f64 / 1e6)
}
