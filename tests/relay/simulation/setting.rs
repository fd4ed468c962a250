//! What a seed fixes before its run starts: the rules, the channels and their modes.

use std::fmt::Debug;

use fastrand::Rng;

use super::{
    cast::CAST,
    model::{FEED, MINUTE, Policy, Publish, Rules, SECOND, Trust},
};

/// How a service behaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The relay's own.
    Feed,
    /// Like GitHub: stamped posts, with replies that are found only by looking at each post.
    Forum,
    /// Like IPFS: posts without stamps, and an index that is written once a batch.
    Board,
    /// Like Arweave: signed orders, which are mined later or dropped.
    Chain,
    /// A bare webhook. It can be neither read nor asked.
    Hook,
}

#[derive(Clone)]
pub struct Setting {
    pub rules: Rules,
    pub shapes: Vec<Shape>,
    pub policies: Vec<Policy>,
    /// The last channel waits for the one before it.
    has_after: bool,
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// A value of the model as the configuration spells it.
pub fn spelled(value: impl Debug) -> String {
    format!("{value:?}").to_lowercase()
}

impl Setting {
    pub fn draw(rng: &mut Rng) -> Self {
        let threshold = rng.usize(2..=3);
        let rules = Rules {
            window: pick(rng, &[10, 30]) * MINUTE,
            grace: pick(rng, &[0, 2, 2]) * MINUTE,
            threshold,
            pattern_count: rng.usize(3..=5),
            pattern_window: pick(rng, &[1, 7 * 24]) * 60 * MINUTE,
            pattern_threshold: threshold - 1,
        };
        let mut shapes = vec![Shape::Forum, Shape::Board, Shape::Chain, Shape::Hook];
        rng.shuffle(&mut shapes);
        shapes.truncate(rng.usize(2..=3));
        shapes.insert(FEED, Shape::Feed);
        let policies = shapes.iter().map(|shape| draw_policy(rng, *shape)).collect();
        Self { rules, shapes, policies, has_after: rng.u8(..4) == 0 }
    }

    pub fn name(&self, channel: usize) -> String {
        spelled(self.shapes[channel])
    }

    /// The configuration without its agents and its contact.
    pub fn tables(&self) -> String {
        let Rules { threshold, pattern_count, pattern_threshold, .. } = self.rules;
        let [window, grace, pattern_window] =
            [self.rules.window, self.rules.grace, self.rules.pattern_window].map(|it| it / SECOND);
        let mut text = format!(
            "[escalation]\nwindow = \"{window}s\"\ngrace = \"{grace}s\"\nthreshold = {threshold}\n\
             pattern_count = {pattern_count}\npattern_window = \"{pattern_window}s\"\n\
             pattern_threshold = {pattern_threshold}\n"
        );
        for (channel, policy) in self.policies.iter().enumerate() {
            let name = self.name(channel);
            text += &match channel {
                FEED => "[feed]\n".into(),
                _ => format!("[channels.{name}]\nkind = {name:?}\narchive = {}\n", policy.archive),
            };
            let [publish, echoes] = [policy.publish, policy.publish_echoes].map(spelled);
            let trust = spelled(policy.trust);
            text +=
                &format!("publish = {publish:?}\npublish_echoes = {echoes:?}\ntrust = {trust:?}\n");
        }
        if self.has_after {
            text += &format!("after = {:?}\n", self.name(self.shapes.len() - 2));
        }
        text
    }

    pub fn config(&self, notices_url: &str) -> String {
        let agents: String = CAST.iter().filter_map(|agent| agent.entry(notices_url)).collect();
        format!("{}{agents}[contact]\nurl = \"{notices_url}/contact\"\n", self.tables())
    }
}

fn draw_policy(rng: &mut Rng, shape: Shape) -> Policy {
    use Publish::{Auto, Escalated, Off, Review};
    let publish = pick(rng, &[Auto, Auto, Auto, Auto, Review, Review, Escalated, Off]);
    let publish_echoes = match publish {
        Escalated => Off,
        _ => pick(rng, &[publish, publish, Auto, Review, Off]),
    };
    let trust = pick(rng, &[Trust::Listed, Trust::Listed, Trust::Anyone, Trust::Observe]);
    Policy { publish, publish_echoes, trust, archive: shape != Shape::Feed && rng.bool() }
}
