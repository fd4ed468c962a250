//! One seed's run: the real relay, driven a step at a time, and then checked at rest.

use std::{fs, sync::Arc};

use beacon_relay::{DataDir, Kinds, Relay, Stepper, protocol::Digest};
use beacon_relay_testkit::sample;
use secrecy::ExposeSecret;
use tempfile::TempDir;
use tokio::sync::mpsc;

use super::{
    model::{FEED, MINUTE, Standing},
    notices::Recipients,
    service::{Interruption, LONGEST_MINING, Service},
    world::{OwnPost, Post, SharedWorld},
};
use crate::support::database;

const STEPS: usize = 36;

pub struct Run {
    pub world: SharedWorld,
    data_dir: DataDir,
    kinds: Kinds,
    recipients: Recipients,
    interruptions: mpsc::UnboundedReceiver<Interruption>,
    /// Both are `None` while it is down, and the stepper also while it is at work.
    relay: Option<Relay>,
    stepper: Option<Stepper>,
    feed_cursor: Option<String>,
    _directory: TempDir,
}

impl Run {
    pub async fn play(world: SharedWorld) {
        let mut run = Self::new(world).await;
        run.start().await;
        run.hand_in_beacon().await;
        for _ in 0..STEPS {
            run.step().await;
        }
        run.come_to_rest().await;
        run.check_at_rest().await;
    }

    async fn new(world: SharedWorld) -> Self {
        let (directory, recipients) = (TempDir::new().unwrap(), Recipients::start().await);
        let data_dir = DataDir::new(directory.path());
        database::assign(data_dir.path());
        for (file, key) in [("node.key", 200), ("agent.key", 201)] {
            fs::write(data_dir.path().join(file), sample::key(key).to_pem().expose_secret())
                .unwrap();
        }
        let (sender, interruptions) = mpsc::unbounded_channel();
        let mut kinds = Kinds::default();
        let setting = world.lock().setting.clone();
        fs::write(data_dir.config_file(), setting.config(&recipients.server.url)).unwrap();
        for channel in FEED + 1..setting.shapes.len() {
            let service = Service { world: world.clone(), channel, interruptions: sender.clone() };
            kinds = kinds.with(&setting.name(channel), move |_| Ok(Arc::new(service.clone())));
        }
        Self {
            world: world.clone(),
            data_dir,
            kinds,
            recipients,
            interruptions,
            relay: None,
            stepper: None,
            feed_cursor: None,
            _directory: directory,
        }
    }

    pub fn relay(&self) -> &Relay {
        self.relay.as_ref().unwrap()
    }

    pub fn id_of(&self, beacon: usize) -> String {
        self.world.lock().signed[beacon].beacon_id.to_string()
    }

    pub fn draw(&self, below: usize) -> usize {
        self.world.lock().rng.usize(..below)
    }

    async fn step(&mut self) {
        match self.draw(100) {
            0..37 => self.use_agent_token().await,
            37..75 => self.world.lock().act_outside(),
            75..93 => {
                self.settle().await;
                self.operate().await;
                self.read_feed().await;
            }
            93..97 => {
                // A deadline that had passed unworked would otherwise be undone.
                self.settle().await;
                self.world.lock().step_clock();
            }
            _ => self.restart().await,
        }
        if self.draw(100) < 50 {
            self.settle().await;
            let beacon = self.world.lock().some_beacon();
            self.check_verdict(beacon).await;
        }
    }

    async fn use_agent_token(&mut self) {
        match self.draw(10) {
            0..3 => self.hand_in_beacon().await,
            3..8 => {
                let beacon = self.world.lock().some_beacon();
                for _ in 0..=self.draw(3) {
                    let echo = self.world.lock().sign_echo(beacon);
                    self.submit(echo).await;
                }
            }
            // Again, as after a lost receipt, or after it was posted some other way.
            _ => {
                let record = self.world.lock().some_record();
                self.submit(record).await;
            }
        }
    }

    async fn hand_in_beacon(&mut self) {
        let beacon = self.world.lock().sign_beacon(&[Standing::Local]);
        self.submit(beacon).await;
    }

    async fn submit(&mut self, record: usize) {
        let json = self.world.lock().signed[record].json.clone();
        let answer = self.relay().hand_in(json.as_bytes()).await;
        {
            let world = &mut *self.world.lock();
            let event = match &answer {
                Ok(_) if world.model.was_handed_in(record) => "handed in again",
                Ok(_) => "acknowledged",
                Err(_) => "turned away",
            };
            world.note(event, format!("record {record}"));
            assert_eq!(answer.is_ok(), world.model.submit(record), "record {record}: {answer:?}");
        }
        self.read_feed().await;
    }

    async fn start(&mut self) {
        let clock = self.world.lock().clock.clone();
        let file = database::config_file(&self.data_dir);
        let relay = Relay::open_with_clock(self.data_dir.clone(), file, &self.kinds, clock);
        let relay = relay.await.unwrap();
        (self.stepper, self.relay) = (Some(relay.stepper()), Some(relay));
        self.world.lock().life += 1;
    }

    async fn restart(&mut self) {
        (self.stepper, self.relay) = (None, None);
        while self.interruptions.try_recv().is_ok() {}
        self.world.lock().note("down", "");
        for _ in 0..self.draw(4) {
            self.world.lock().act_outside();
        }
        self.world.lock().note("restart", "");
        self.start().await;
    }

    /// Until the relay gets through all that is due without being interrupted.
    async fn settle(&mut self) {
        loop {
            let mut stepper = self.stepper.take().unwrap();
            let (mut was_stalled, mut work) = (false, Box::pin(stepper.settle()));
            let crashed = loop {
                let interruption = tokio::select! {
                    biased;
                    Some(interruption) = self.interruptions.recv() => interruption,
                    done = &mut work => break done.map(|()| false).unwrap(),
                };
                let Interruption::Stall(_resumes_when_dropped) = interruption else { break true };
                self.act_during_a_call().await;
                was_stalled = true;
            };
            drop(work);
            self.stepper = Some(stepper);
            self.read_feed().await;
            if crashed {
                self.restart().await;
            } else if !was_stalled {
                return;
            }
        }
    }

    async fn act_during_a_call(&mut self) {
        self.read_feed().await;
        match self.draw(4) {
            0 => self.use_agent_token().await,
            1 => self.intervene().await,
            _ => self.world.lock().act_outside(),
        }
    }

    async fn read_feed(&mut self) {
        let page = self.relay().feed(self.feed_cursor.clone(), None).await.unwrap();
        self.feed_cursor = Some(page.next);
        let world = &mut *self.world.lock();
        for text in page.items.iter().map(|item| item.get()) {
            world.check_may_leave(text, FEED);
            let (document, key) = (world.identify(text), Digest::of(text));
            let own = OwnPost { document, key, order: vec![], answered_in: None, indexed: true };
            world.add_own_post(Post { text: text.into(), own: Some(own), ..Post::default() });
        }
    }

    async fn check_verdict(&self, beacon: usize) {
        let shown = match self.relay().beacon(&self.id_of(beacon)).await {
            Err(refusal) if refusal.0.status == 404 => None,
            shown => Some(shown.unwrap().overview),
        };
        self.world.lock().check_verdict(beacon, shown.as_ref());
    }

    /// Every window ends, the backlog meets some more faults, and then they stop. The operator
    /// resumes and retries but approves no more, so what was held for no reason stays missing.
    async fn come_to_rest(&mut self) {
        self.world.lock().pass(40 * MINUTE);
        self.resume(None).await;
        for _ in 0..5 {
            self.settle().await;
            self.world.lock().pass(MINUTE);
        }
        self.world.lock().fault_rate = 0;
        self.world.lock().pass(40 * MINUTE);
        self.resume(None).await;
        for _ in 0..3 {
            self.retry_all().await;
            self.settle().await;
            self.world.lock().pass(LONGEST_MINING);
        }
        self.settle().await;
    }

    async fn check_at_rest(&mut self) {
        let mut events = self.relay().events_after(0).await.unwrap();
        while let Some(last) = events.last()
            && let more = self.relay().events_after(last.id).await.unwrap()
            && !more.is_empty()
        {
            events.extend(more);
        }
        let (beacons, notices) = (self.world.lock().model.beacons(), self.recipients.received());
        for &beacon in &beacons {
            self.check_verdict(beacon).await;
        }
        let world = &mut *self.world.lock();
        world.check_all_was_read();
        (0..world.setting.shapes.len()).for_each(|channel| world.check_all_arrived(channel));
        notices.keys().for_each(|notice| world.check_notice(notice));
        for beacon in beacons {
            world.check_escalation(beacon, &events, &notices);
            let event = match world.model.verdict(beacon) {
                None => "ends untrusted".into(),
                Some(it) if it.state == "escalated" && it.counted < world.model.rules.threshold => {
                    "ends escalated by its pattern".into()
                }
                Some(verdict) => format!("ends {}", verdict.state),
            };
            world.note(&event, format!("record {beacon}"));
        }
    }
}
