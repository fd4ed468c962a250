//! The five promises, each checked against the model.

use std::collections::BTreeMap;

use beacon_relay::{
    client::api::{BeaconOverview, Event, EventKind},
    protocol::Digest,
};
use serde_json::Value;

use super::{
    actions::REASON,
    cast::NOTIFIED,
    model::Document,
    notices::Notice,
    setting::{Shape, spelled},
    world::{Post, World},
};

/// The script that breaks the relay on purpose looks for the names in this message.
macro_rules! uphold {
    ($invariant:literal, $holds:expr, $($detail:tt)+) => {
        assert!($holds, "broken invariant `{}`: {}", $invariant, format!($($detail)+))
    };
}

impl World {
    /// Nothing unapproved leaves.
    pub fn check_may_leave(&self, text: &str, channel: usize) {
        let name = self.setting.name(channel);
        let may_leave = match self.identify(text) {
            Some(document) => self.model.may_leave(document, channel),
            None => self.model.policies[channel].archive,
        };
        uphold!("approved", may_leave, "{:?} is sent to {name}", self.identify(text));
        for record in self.records_in(text) {
            let may_go = self.model.may_be_carried(record, channel);
            uphold!("approved", may_go, "{:?} carries {record} to {name}", self.identify(text));
        }
    }

    /// At most once where the channel can be asked. Elsewhere a repeat has the same key, and comes
    /// only when the relay cannot know that the first arrived.
    pub fn add_own_post(&mut self, post: Post) -> usize {
        let (own, shape) = (post.own.as_ref().unwrap(), self.shape(post.channel));
        let (document, name) = (own.document, self.setting.name(post.channel));
        let mut event = format!("post to {name}");
        for number in self.posts_on(post.channel).filter(|&it| !self.posts[it].doomed) {
            let Some(earlier) = &self.posts[number].own else { continue };
            if earlier.document == document && (document.is_some() || earlier.key == own.key) {
                let may_repeat = shape == Shape::Hook
                    && earlier.key == own.key
                    && earlier.answered_in != Some(self.life);
                let detail = format!("{document:?} is on {name} already, as post {number}");
                match document {
                    Some(Document::SummaryOf(_) | Document::EvidenceOf(_))
                        if earlier.key != own.key =>
                    {
                        uphold!("acts-once", may_repeat, "{detail}")
                    }
                    _ => uphold!("at-most-once", may_repeat, "{detail}"),
                }
                event = "repeat under one key".into();
            }
        }
        // The hash makes two runs differ in their histories if they differ in any byte sent.
        let (number, hash) = (self.posts.len(), Digest::of(&post.text));
        self.note(&event, format!("post {number}, {document:?}, {hash:.8}"));
        self.posts.push(post);
        number
    }

    /// The verdict matches the model. `shown` is `None` if the relay does not know the beacon.
    pub fn check_verdict(&self, beacon: usize, shown: Option<&BeaconOverview>) {
        let expected = self.model.verdict(beacon);
        let actual = shown.filter(|it| it.trusted || it.counted > 0).map(|shown| {
            let state = shown.state.to_string();
            let threshold = (state != "escalated").then_some(shown.threshold as usize);
            (state, shown.counted, threshold)
        });
        let matches =
            actual == expected.as_ref().map(|it| (it.state.into(), it.counted, it.threshold));
        uphold!("verdict", matches, "record {beacon} is shown as {actual:?}, not {expected:?}");
    }

    /// So that the verdict is not merely right about the little that the relay chose to read.
    pub fn check_all_was_read(&self) {
        for number in (0..self.posts.len()).filter(|&it| self.is_visible(it)) {
            let post = &self.posts[number];
            let is_owed = match (self.shape(post.channel), post.parent, post.holds.first()) {
                (Shape::Feed | Shape::Hook, ..) | (.., None) => false,
                (_, None, _) => true,
                // Replies are owed a look until the decision, and under one post of a beacon.
                (_, Some(parent), Some(&record)) => {
                    let beacon = self.model.beacon_of(record);
                    self.threads_of(beacon, post.channel).eq([parent])
                        && self.is_visible(parent)
                        && post.lands_at <= self.model.decides_at(beacon)
                }
            };
            uphold!("verdict", post.was_read || !is_owed, "post {number} was never read");
        }
    }

    /// Every acknowledged record, and every summary and evidence, is where it was cleared to go.
    pub fn check_all_arrived(&mut self, channel: usize) {
        let (name, policy) = (self.setting.name(channel), self.model.policies[channel]);
        for document in self.model.owed(channel) {
            let (record, beacon) = (document.record(), self.model.beacon_of(document.record()));
            let threads: Vec<usize> = self.threads_of(beacon, channel).collect();
            let delivers = |post: &Post| match &post.own {
                Some(own) if own.document == Some(document) => {
                    let is_reply =
                        self.shape(channel) == Shape::Forum && document != Document::Record(beacon);
                    let is_in_place =
                        post.parent.is_some_and(|it| threads.contains(&it)) == is_reply;
                    !post.doomed && (own.indexed || post.deleted) && is_in_place
                }
                // A record that was seen on a channel counts as delivered there.
                _ => {
                    document == Document::Record(record)
                        && post.was_read
                        && post.holds.contains(&record)
                }
            };
            let arrived = self.posts_on(channel).any(|post| delivers(&self.posts[post]));
            let was_deleted = threads.iter().any(|&post| self.posts[post].deleted);
            uphold!("delivered", arrived || was_deleted, "{document:?} never reached {name}");
            let event = match document {
                _ if !arrived => "skipped after a deletion".into(),
                Document::Record(_) if record == beacon => {
                    format!("beacon delivered under {}", spelled(policy.publish))
                }
                Document::Record(_) => "echo delivered".into(),
                Document::SummaryOf(_) => "summary delivered".into(),
                Document::EvidenceOf(_) => "evidence delivered".into(),
            };
            self.note(&event, format!("{document:?} on {name}"));
        }
    }

    /// Each escalation is announced once, and tells each of its recipients under one key.
    pub fn check_escalation(
        &mut self,
        beacon: usize,
        events: &[Event],
        notices: &BTreeMap<Notice, usize>,
    ) {
        let id = self.signed[beacon].beacon_id;
        for (kind, expected) in [
            (EventKind::ThresholdMet, self.model.meets_threshold(beacon)),
            (EventKind::Escalated, self.model.is_escalated(beacon)),
        ] {
            let count = events.iter().filter(|it| (it.event, it.beacon_id) == (kind, id)).count();
            let holds = count == usize::from(expected);
            uphold!("acts-once", holds, "record {beacon} has {count} events of {kind:?}");
        }
        for voice in NOTIFIED.map(Some).into_iter().chain([None]) {
            let is_of_it = |(notice, _): &(&Notice, &usize)| {
                let body: Value = serde_json::from_str(&notice.body).unwrap();
                notice.voice == voice
                    && body["event"] == "escalated"
                    && body["beacon_id"] == id.to_string()
            };
            let times: Vec<usize> = notices.iter().filter(is_of_it).map(|it| *it.1).collect();
            let allowed = usize::from(self.model.must_tell(beacon, voice))
                ..=usize::from(self.model.may_tell(beacon, voice));
            // A recipient loses one answer at most, so a third arrival is a second notice.
            let holds = allowed.contains(&times.len()) && times.iter().all(|times| *times <= 2);
            uphold!("acts-once", holds, "{voice:?} is told of record {beacon} {times:?} times");
            if let [times] = times[..] {
                let event = if voice.is_some() { "agent told" } else { "contact told" };
                self.note(event, format!("{voice:?} of record {beacon}, {times} times"));
            }
        }
    }

    /// A notice about a held beacon never carries its text, nor does any notice a credential.
    pub fn check_notice(&self, notice: &Notice) {
        let body: Value = serde_json::from_str(&notice.body).unwrap();
        let is_of_held = body["event"] == "held" || body["of"] == "held";
        let leaks = notice.body.contains(if is_of_held { REASON } else { "hunter2" });
        uphold!("approved", !leaks, "a notice says {body}");
    }
}
