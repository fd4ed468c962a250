//! One channel's sender: picks what is due, commits the attempt, sends, and commits the outcome.

mod jobs;
mod outcome;
mod settling;

use std::sync::Arc;

use beacon_relay_channel::{
    Attempt, BroadcastChannel, ChannelError, Fault, Finding, Locator, Prepared,
};
use beacon_relay_client::api::DeliveryState;
use beacon_relay_protocol::time::plus;
use futures_util::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

pub(super) use self::jobs::Job;
use self::{jobs::Turns, outcome::Outcome, settling::Settling};
use super::{
    Channel, Relay,
    controls::Pauses,
    notices,
    workers::{Backoff, Next},
};
use crate::store::Result;

pub struct Outbox {
    relay: Relay,
    channel: Arc<Channel>,
    adapter: Arc<dyn BroadcastChannel>,
    turns: Turns,
    backoff: Backoff,
    alarm: notices::Alarm,
    settling: Settling,
    /// The operator hears of missing funds once a day.
    quiet_about_funds_until: Timestamp,
    /// Posts that were made while the store could not be written, by delivery.
    unrecorded: Vec<(i64, Locator)>,
}

enum Plan {
    Send(Prepared),
    Done(Outcome),
}

impl Outbox {
    pub fn new(relay: &Relay, channel: &Arc<Channel>) -> Option<Self> {
        Some(Self {
            adapter: channel.adapter.clone().filter(|_| channel.abilities.publishes)?,
            relay: relay.clone(),
            channel: channel.clone(),
            turns: Turns::default(),
            backoff: Backoff::default(),
            alarm: notices::Alarm::new(&channel.name, "sending"),
            settling: Settling::new(channel.abilities.settle, relay.clock()),
            quiet_about_funds_until: Timestamp::MIN,
            unrecorded: vec![],
        })
    }

    /// Works one batch.
    pub async fn step(&mut self) -> Result<Next> {
        if !self.unrecorded.is_empty() {
            let posts = self.unrecorded.iter().cloned().map(|(id, post)| (id, Outcome::Sent(post)));
            self.record(posts.collect(), None).await?;
        }
        let now = self.relay.clock().now();
        if let Some(until) = self.backoff.until(now) {
            return Ok(Next::NotBefore(until));
        }
        let (jobs, next_wake) = self.due_jobs(now).await?;
        if next_wake.is_some_and(|wake| wake <= now) {
            let name = self.channel.name.clone();
            self.relay.store.write(move |tx| tx.wake_deliveries(&name, now)).await?;
        } else if jobs.is_empty() {
            return Ok(next_wake.map_or(Next::Idle, Next::At));
        }
        if jobs.is_empty() {
            return Ok(Next::Again);
        }
        let plans = join_all(jobs.iter().map(|job| self.plan(job))).await;
        let plans = self.commit_attempts(&jobs, plans).await?;
        let mut outcomes =
            join_all(jobs.iter().zip(plans).map(|(job, plan)| self.carry_out(job, plan))).await;
        self.flush(&mut outcomes).await;
        self.commit_outcomes(jobs, outcomes).await?;
        Ok(Next::Again)
    }

    async fn due_jobs(&mut self, now: Timestamp) -> Result<(Vec<Job>, Option<Timestamp>)> {
        // A failing service is probed with one post at a time.
        let size =
            if self.backoff.is_failing() { 1 } else { self.channel.abilities.concurrency.max(1) };
        let (settings, channel, mut turns) =
            (self.relay.settings(), self.channel.clone(), self.turns.clone());
        // A mirror writes nothing until it knows what its target already holds.
        turns.mirrors_wait = channel.abilities.listens
            && channel.health().caught_up_at.is_none()
            && settings.config.mirrors.iter().any(|mirror| mirror.to.contains(&channel.name));
        let read = self.relay.store.read(move |db| {
            if Pauses::read(db)?.covers(&channel.name) {
                return Ok((vec![], None, turns));
            }
            let due = turns.take(db, &channel.name, size, now)?;
            let jobs: Result<Vec<Job>> =
                due.into_iter().map(|it| Job::load(db, &settings, &channel, it, now)).collect();
            Ok((jobs?, db.next_wake(&channel.name)?, turns))
        });
        let (jobs, next_wake, turns) = read.await?;
        self.turns = turns;
        Ok((jobs, next_wake))
    }

    /// Looks before repeating: nothing is sent while an earlier post may exist.
    async fn plan(&self, job: &Job) -> Plan {
        let (delivery, abilities) = (&job.delivery, &self.channel.abilities);
        let awaits_confirmation = delivery.state == DeliveryState::Sent;
        if !job.is_allowed && !awaits_confirmation {
            return Plan::Done(Outcome::NoLongerAllowed);
        }
        // Only the channel can say that a stored order has expired.
        let is_bound = delivery.prepared.is_some();
        if abilities.can_find && (delivery.unsure || awaits_confirmation || is_bound) {
            let clock = self.relay.clock();
            if let Some(wait) = self.settling.time_left(delivery.id, clock)
                && delivery.unsure
            {
                return Plan::Done(Outcome::Postponed(clock.after(wait)));
            }
            let first_tried_at = delivery.first_tried_at.unwrap_or(delivery.changed_at);
            let attempt = Attempt {
                first_tried_at,
                bytes: delivery.prepared.clone(),
                address: delivery.address.clone(),
            };
            match self.adapter.find(&job.outgoing, &attempt).await {
                // With no order that could expire, nothing else would bound the repeats.
                Ok(Finding::Absent) if awaits_confirmation && !is_bound => {
                    return Plan::Done(Outcome::Found(Finding::Expired));
                }
                Ok(Finding::Absent) if job.is_allowed => {}
                Ok(Finding::CannotTell) if !awaits_confirmation => {}
                Ok(Finding::Removed) => {
                    return Plan::Done(self.believed(Outcome::Removed, Outcome::NotSent).await);
                }
                Ok(finding) => return Plan::Done(Outcome::Found(finding)),
                Err(error) => return Plan::Done(Outcome::NotSent(error)),
            }
        }
        match &delivery.prepared {
            // Their cost was reserved when they were first stored.
            Some(bytes) => Plan::Send(Prepared { bytes: bytes.clone(), cost: 0, binding: true }),
            None => self
                .adapter
                .prepare(&job.outgoing)
                .await
                .map_or_else(|it| Plan::Done(Outcome::NotSent(it)), Plan::Send),
        }
    }

    /// Stores that each post is about to be made, with its bytes and its cost.
    async fn commit_attempts(&self, jobs: &[Job], plans: Vec<Plan>) -> Result<Vec<Plan>> {
        if !plans.iter().any(|plan| matches!(plan, Plan::Send(_))) {
            return Ok(plans);
        }
        let channel = self.channel.clone();
        let jobs: Vec<_> = jobs.iter().map(|job| (job.delivery.id, job.new_body())).collect();
        self.relay
            .write(move |ledger| {
                // A retired channel's successor takes the posts up, under the new policy.
                let must_wait = Pauses::read(**ledger.tx)?.covers(&channel.name)
                    || channel.retired.is_cancelled();
                let commit = |((id, body), plan)| match plan {
                    Plan::Send(_) if must_wait => Ok(Plan::Done(Outcome::Overtaken)),
                    Plan::Send(prepared) => {
                        let obstacle =
                            outcome::begin_attempt(ledger, &channel, id, body, &prepared)?;
                        Ok(obstacle.map_or(Plan::Send(prepared), Plan::Done))
                    }
                    done => Ok(done),
                };
                jobs.into_iter().zip(plans).map(commit).collect()
            })
            .await
    }

    async fn carry_out(&self, job: &Job, plan: Plan) -> Outcome {
        match plan {
            Plan::Done(outcome) => outcome,
            Plan::Send(prepared) => match self.adapter.send(&job.outgoing, &prepared).await {
                Ok(locator) => Outcome::Sent(locator),
                Err(error) if error.fault == Fault::Gone => {
                    self.believed(Outcome::ParentRemoved, Outcome::SendFailed).await
                }
                Err(error) => Outcome::SendFailed(error),
            },
        }
    }

    /// A service also says "not found" when access is lost, so only a healthy channel is believed.
    async fn believed(&self, removal: Outcome, otherwise: fn(ChannelError) -> Outcome) -> Outcome {
        match self.adapter.check().await {
            Ok(_) => removal,
            Err(error) => otherwise(ChannelError::misconfigured(error.message)),
        }
    }

    async fn flush(&self, outcomes: &mut [Outcome]) {
        let posted: Vec<_> = outcomes.iter().filter_map(Outcome::post).cloned().collect();
        if !posted.is_empty()
            && let Err(error) = self.adapter.flush(&posted).await
        {
            let unsettled = outcomes.iter_mut().filter(|outcome| outcome.post().is_some());
            unsettled.for_each(|outcome| {
                *outcome = Outcome::SendFailed(ChannelError::unknown(&error.message))
            });
        }
    }

    async fn commit_outcomes(&mut self, jobs: Vec<Job>, outcomes: Vec<Outcome>) -> Result<()> {
        let now = self.relay.clock().now();
        let worked = outcomes.iter().any(|outcome| outcome.post().is_some());
        self.note_health(&outcomes, worked, now);
        let notice = self.notice_of_funds(&outcomes, now);
        self.relay.counters.with_attempts(&self.channel.name, |attempts| {
            for outcome in &outcomes {
                attempts.count(matches!(outcome, Outcome::Sent(_)), outcome.error());
            }
        });
        let error = outcomes.iter().find_map(Outcome::error).filter(|_| !worked).cloned();
        self.record(jobs.iter().map(|job| job.delivery.id).zip(outcomes).collect(), notice).await?;
        if worked || error.is_some() {
            self.alarm.note(&self.relay, error.as_ref()).await?;
        }
        Ok(())
    }

    async fn record(&mut self, outcomes: Vec<(i64, Outcome)>, notice: Option<Value>) -> Result<()> {
        let post = |(id, outcome): &(i64, Outcome)| match outcome {
            Outcome::Sent(post) => Some((*id, post.clone())),
            _ => None,
        };
        self.unrecorded = outcomes.iter().filter_map(post).collect();
        for (id, outcome) in &outcomes {
            if matches!(outcome, Outcome::SendFailed(error) if error.fault == Fault::Unknown) {
                self.settling.doubt(*id, self.relay.clock());
            }
        }
        let channel = self.channel.clone();
        let commit = self.relay.write(move |ledger| {
            notice.map_or(Ok(()), |notice| ledger.tell_contact(None, &notice))?;
            outcomes.into_iter().try_for_each(|(id, outcome)| outcome.record(ledger, &channel, id))
        });
        // If this is lost, the other attempts count as of unknown outcome from now, as after a crash.
        commit.await.inspect_err(|_| self.settling.doubt_all(self.relay.clock()))?;
        self.unrecorded.clear();
        Ok(())
    }

    fn note_health(&mut self, outcomes: &[Outcome], worked: bool, now: Timestamp) {
        let name = &self.channel.name;
        let errors = || outcomes.iter().filter_map(Outcome::error);
        errors()
            .filter(|it| it.fault == Fault::Refused)
            .for_each(|error| tracing::warn!(channel = %name, "refused: {error}"));
        let asked_to_wait = errors().find(|error| matches!(error.fault, Fault::WaitUntil(_)));
        let failure = asked_to_wait
            .or_else(|| errors().find(|error| error.fault != Fault::Refused).filter(|_| !worked));
        if worked || failure.is_some() {
            self.backoff.note(name, "sending", failure, &mut self.channel.health().sending, now);
        }
    }

    fn notice_of_funds(&mut self, outcomes: &[Outcome], now: Timestamp) -> Option<Value> {
        let unfunded = outcomes
            .iter()
            .filter_map(Outcome::error)
            .find(|error| error.fault == Fault::Unfunded && now >= self.quiet_about_funds_until)?;
        self.quiet_about_funds_until = plus(now, SignedDuration::from_hours(24));
        Some(notices::unfunded(&self.channel.name, &unfunded.message, now))
    }
}
