//! What the operator does, to the relay and to the model alike.

use beacon_relay::{
    Decision,
    client::api::{Actor, CancelOrder, Via},
};

use super::{
    model::{Document, Progress, Publish},
    run::Run,
    world::World,
};

const OPERATOR: Actor = Actor::unnamed(Via::Library);

impl Run {
    /// A decision applies to what waits, so the relay must be at rest.
    pub async fn operate(&mut self) {
        match self.draw(20) {
            0..8 => self.decide(Decision::Approve).await,
            8..12 => self.decide(Decision::Reject).await,
            12..14 => self.decide(Decision::Retry).await,
            14..16 => self.cancel(self.some_channel(), false).await,
            _ => self.pause_or_resume().await,
        }
    }

    /// What the operator may do while a call to a service is under way.
    pub async fn intervene(&mut self) {
        match self.draw(3) {
            0 => self.cancel(None, true).await,
            _ => self.pause_or_resume().await,
        }
    }

    pub async fn resume(&self, channel: Option<usize>) {
        self.relay().resume(self.name(channel), &OPERATOR).await.unwrap();
        let world = &mut *self.world.lock();
        world.model.paused.retain(|paused| channel.is_some_and(|channel| channel != *paused));
        world.note("resume", format!("{:?}", channel.map(|it| world.setting.name(it))));
    }

    pub async fn retry_all(&self) {
        let retried = self.relay().retry(None, &OPERATOR).await.unwrap().total;
        if retried > 0 {
            self.world.lock().note("retry", format!("{retried} deliveries"));
        }
    }

    async fn pause_or_resume(&self) {
        let channel = self.some_channel();
        if !self.world.lock().model.paused.is_empty() {
            return self.resume(channel).await;
        }
        let name = self.name(channel);
        self.relay().pause(name.clone(), &OPERATOR).await.unwrap();
        let world = &mut *self.world.lock();
        world.model.paused.extend(world.channels(channel));
        world.note("pause", format!("{name:?}"));
    }

    async fn decide(&self, decision: Decision) {
        let (channel, beacon) = (self.some_channel(), self.world.lock().some_beacon());
        let (id, name) = (self.id_of(beacon), self.name(channel));
        match self.relay().decide(&id, decision, name.clone(), &OPERATOR).await {
            Err(refusal) if refusal.0.status == 404 => return,
            answer => _ = answer.unwrap(),
        }
        let world = &mut *self.world.lock();
        let event = match decision {
            Decision::Approve if world.model.approve(beacon, channel) => "approval",
            Decision::Reject if world.model.reject(beacon, channel) => "rejection",
            _ => "other decision",
        };
        world.note(event, format!("{decision:?} record {beacon} on {name:?}"));
    }

    async fn cancel(&self, only: Option<usize>, during_a_call: bool) {
        let order =
            CancelOrder { channel: self.name(only), all: only.is_none(), ..Default::default() };
        let cancelled = self.relay().cancel(&order, &OPERATOR).await.unwrap();
        let world = &mut *self.world.lock();
        for channel in world.channels(only) {
            for document in world.model.bound_for(channel) {
                let progress = world.progress_of(document, channel, during_a_call);
                world.model.cancel(document, channel, progress);
            }
        }
        let event = match (cancelled.total, during_a_call) {
            (0, _) => "nothing to cancel",
            (_, false) => "cancellation",
            (_, true) => "cancellation during a call",
        };
        world.note(event, format!("{:?}", order.channel));
    }

    /// `None` is all of them.
    fn some_channel(&self) -> Option<usize> {
        let channels = self.world.lock().setting.shapes.len();
        Some(self.draw(2 * channels)).filter(|channel| *channel < channels)
    }

    fn name(&self, channel: Option<usize>) -> Option<String> {
        channel.map(|channel| self.world.lock().setting.name(channel))
    }
}

impl World {
    fn channels(&self, only: Option<usize>) -> std::ops::Range<usize> {
        only.map_or(0..self.setting.shapes.len(), |channel| channel..channel + 1)
    }

    fn progress_of(&self, document: Document, channel: usize, during_a_call: bool) -> Progress {
        let latest = self.posts_on(channel).rev().find_map(|post| {
            let own = self.posts[post].own.as_ref().filter(|own| own.document == Some(document))?;
            Some(own.indexed && !self.posts[post].doomed)
        });
        // In mid-call the relay may not have worked a deadline, or recorded an answer, yet.
        let comes_of_escalation = !matches!(document, Document::Record(_))
            || self.model.policies[channel].publish == Publish::Escalated;
        match (latest, during_a_call) {
            (Some(true), false) => Progress::Delivered,
            (None, _) if !(during_a_call && comes_of_escalation) => Progress::Unsent,
            _ => Progress::Unknown,
        }
    }
}
