//! What agents, strangers, moderators and time do, without the relay's help.

use uuid::Uuid;

use super::{
    cast::{Agent, CAST, Signed},
    model::{CLOCK_SKEW, MINUTE, Record, SECOND, Standing, Subject, Time},
    setting::{Shape, pick},
    world::{Post, World, since_start},
};

/// The most that the relay's clock is behind. An agent's is then still within the allowed skew.
const LONGEST_LAG: Time = 3 * MINUTE;
pub const REASON: &str = "it would mislead people";

impl World {
    pub fn sign_beacon(&mut self, standings: &[Standing]) -> usize {
        let (agent, id) = (self.agent(standings), Uuid::from_u128(self.rng.u128(..)));
        let request_type = pick(&mut self.rng, &["fraud", "fraud", "fraud", "spam"]);
        let has_credential = self.chance(12);
        let credential = if has_credential { ", with postgres://admin:hunter2@db" } else { "" };
        let age = pick(&mut self.rng, &[0, 0, 0, 0, -MINUTE, 8 * MINUTE, 50 * MINUTE]);
        let signed_at = self.time - age;
        let signed = agent.beacon(id, request_type, &[REASON, credential].concat(), signed_at);
        let subject = Subject::Beacon { request_type, has_credential };
        let record = Record { voice: agent.voice, standing: agent.standing, signed_at, subject };
        let number = self.add_record(record, signed);
        self.note_signed(number, agent);
        number
    }

    /// Some are dated to the very edges of the window, or just outside them.
    pub fn sign_echo(&mut self, beacon: usize) -> usize {
        let agent = pick(&mut self.rng, &CAST);
        let earliest = self.model.records[beacon].signed_at - CLOCK_SKEW;
        let latest = self.model.closes_at(beacon);
        let signed_at = match self.chance(25) {
            true => pick(&mut self.rng, &[earliest - 1, earliest, latest, latest + 1]),
            false => self.time + self.rng.i64(-MINUTE..MINUTE),
        };
        let signed = agent.echo(self.signed[beacon].beacon_id, signed_at);
        let subject = Subject::EchoOf(beacon);
        let record = Record { voice: agent.voice, standing: agent.standing, signed_at, subject };
        let number = self.add_record(record, signed);
        self.note_signed(number, agent);
        number
    }

    /// Mostly one of the latest.
    pub fn some_beacon(&mut self) -> usize {
        let beacons = self.model.beacons();
        let reach = if self.chance(75) { 2 } else { beacons.len() };
        pick(&mut self.rng, &beacons[beacons.len().saturating_sub(reach)..])
    }

    pub fn some_record(&mut self) -> usize {
        self.rng.usize(..self.signed.len())
    }

    pub fn act_outside(&mut self) {
        match self.rng.u8(..20) {
            0..2 => {
                let beacon =
                    self.sign_beacon(&[Standing::Local, Standing::Ally, Standing::Stranger]);
                self.post(beacon);
            }
            2..8 => {
                let beacon = self.some_beacon();
                for _ in 0..self.rng.usize(1..=3) {
                    let echo = self.sign_echo(beacon);
                    self.post(echo);
                }
            }
            8 => {
                let record = self.some_record();
                self.post(record);
            }
            9 => self.post_a_fake(),
            10..12 => self.delete_a_post(),
            _ => self.let_time_pass(),
        }
    }

    pub fn let_time_pass(&mut self) {
        let beacon = self.some_beacon();
        let edges = [self.model.closes_at(beacon), self.model.decides_at(beacon)];
        let span = match self.rng.u8(..20) {
            0..7 => self.rng.i64(1..30 * SECOND),
            7..15 => self.rng.i64(1..5 * MINUTE),
            15..19 => pick(&mut self.rng, &edges) + self.rng.i64(-1..=1) - self.now(),
            _ => self.rng.i64(1..3 * 60 * MINUTE),
        };
        self.pass(span.max(1));
    }

    pub fn pass(&mut self, span: Time) {
        self.set_clocks(self.time + span, self.lag);
        self.note("time passes", format!("it is truly {}", since_start(self.time)));
    }

    pub fn step_clock(&mut self) {
        let lag = if self.lag == 0 { self.rng.i64(1..=LONGEST_LAG) } else { 0 };
        self.set_clocks(self.time, lag);
        let event = if lag == 0 { "clock steps forward" } else { "clock steps back" };
        self.note(event, format!("it is truly {}", since_start(self.time)));
    }

    /// Someone else posts a genuine record.
    fn post(&mut self, record: usize) {
        if self.model.records[record].signed_at <= self.time - LONGEST_LAG + CLOCK_SKEW {
            let text = self.signed[record].json.clone();
            self.add_post(record, text, vec![record]);
        }
    }

    /// An echo whose signature is another's, or a hand-in with what is unsigned changed.
    fn post_a_fake(&mut self) {
        let beacon = self.some_beacon();
        let genuine = self.signed[beacon].clone();
        if self.model.was_handed_in(beacon) && self.rng.bool() {
            let other_id = Uuid::from_u128(self.rng.u128(..)).to_string();
            let relabelled = match self.rng.bool() {
                true => genuine.json.replace(&genuine.beacon_id.to_string(), &other_id),
                false => genuine.json.replace(r#""refusal""#, r#""diaspora""#),
            };
            self.note("relabelled copy", format!("of record {beacon}"));
            self.add_post(beacon, relabelled, vec![]);
        } else {
            let echo = self.sign_echo(beacon);
            let Signed { json, signature, .. } = &self.signed[echo];
            let forged = json.replace(signature, &genuine.signature);
            self.note("forgery", format!("of record {echo}"));
            self.add_post(echo, forged, vec![]);
        }
    }

    fn add_post(&mut self, record: usize, text: String, holds: Vec<usize>) {
        let channels = 0..self.setting.shapes.len();
        let readable = channels.filter(|&it| !matches!(self.shape(it), Shape::Feed | Shape::Hook));
        let readable: Vec<usize> = readable.collect();
        let (channel, beacon) = (pick(&mut self.rng, &readable), self.model.beacon_of(record));
        let is_reply = record != beacon && self.shape(channel) == Shape::Forum;
        let parent = self.threads_of(beacon, channel).find(|&it| is_reply && self.is_visible(it));
        let is_slow = parent.is_none() && self.chance(self.fault_rate / 2);
        let lands_at = self.time + if is_slow { self.rng.i64(1..3 * MINUTE) } else { 0 };
        let (number, name) = (self.posts.len(), self.setting.name(channel));
        self.note(
            if is_slow { "slow post by another" } else { "post by another" },
            format!("post {number} on {name}, of record {record}, under {parent:?}"),
        );
        self.posts.push(Post { channel, text, parent, holds, lands_at, ..Post::default() });
    }

    fn delete_a_post(&mut self) {
        let is_moderated = |&post: &usize| {
            matches!(self.shape(self.posts[post].channel), Shape::Forum | Shape::Board)
                && self.is_visible(post)
        };
        let recent: Vec<usize> = (0..self.posts.len()).rev().filter(is_moderated).take(4).collect();
        if let Some(post) = self.rng.choice(recent) {
            self.posts[post].deleted = true;
            self.note("deletion", format!("post {post}"));
        }
    }

    fn agent(&mut self, standings: &[Standing]) -> Agent {
        let standing = pick(&mut self.rng, standings);
        let agents: Vec<Agent> = CAST.into_iter().filter(|it| it.standing == standing).collect();
        pick(&mut self.rng, &agents)
    }

    fn note_signed(&mut self, number: usize, agent: Agent) {
        let Record { signed_at, subject, .. } = self.model.records[number];
        let dated = since_start(signed_at);
        self.note("signed", format!("record {number}, {subject:?}, dated {dated}, by {agent:?}"));
    }
}
