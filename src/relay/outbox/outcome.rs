//! What an attempt leaves in the store, before and after it is made.

use beacon_relay_channel::{ChannelError, Fault, Finding, Locator, Prepared, Replies};
use beacon_relay_client::api::DeliveryState::{self, Confirmed, Failed, Pending, Sent};
use beacon_relay_protocol::{DocumentKind, time::plus};
use jiff::{SignedDuration, Timestamp};

use crate::{
    relay::{Channel, controls::CANCELLED, ledger::Ledger, workers},
    store::{
        Result,
        deliveries::{Delivery, READY},
    },
};

/// A service that keeps dropping a post is not paid for it without end.
const DROPS_AT_MOST: u32 = 3;
const LONGEST_RETRY: SignedDuration = SignedDuration::from_mins(2);
const UNFUNDED_RETRY: SignedDuration = SignedDuration::from_mins(10);

pub enum Outcome {
    Sent(Locator),
    Found(Finding),
    /// Its own post was deleted.
    Removed,
    ParentRemoved,
    /// `find` or `prepare` failed, so nothing changed on the channel.
    NotSent(ChannelError),
    SendFailed(ChannelError),
    Postponed(Timestamp),
    NoLongerAllowed,
    /// Meanwhile it was finished, such as by being heard on the channel, or the channel was paused
    /// or reloaded. The delivery stays as it is.
    Overtaken,
}

/// Returns the outcome instead if the attempt must not be made.
pub fn begin_attempt(
    ledger: &mut Ledger<'_, '_>,
    channel: &Channel,
    id: i64,
    body: Option<String>,
    prepared: &Prepared,
) -> Result<Option<Outcome>> {
    let (mut delivery, now) = (ledger.tx.delivery(id)?, ledger.now);
    if delivery.wake_at.is_none() {
        return Ok(Some(Outcome::Overtaken));
    }
    if ledger.has_lost_clearance(&delivery)? {
        return Ok(Some(Outcome::NoLongerAllowed));
    }
    // Its post was heard and is now not found, so a moderator may have deleted it.
    if delivery.unsure
        && channel.abilities.replies == Replies::Threaded
        && let Some(post) = heard_post(ledger, channel, &delivery)?
    {
        return Ok(Some(Outcome::Found(Finding::Present(post))));
    }
    if let Some(budget) = channel.abilities.daily_budget.filter(|_| prepared.cost > 0) {
        let spent =
            ledger.tx.spent_since(&channel.name, plus(now, SignedDuration::from_hours(-24)))?;
        if spent.saturating_add(prepared.cost) > budget {
            let [spent, budget, cost] =
                [spent, budget, prepared.cost].map(channel.abilities.show_cost);
            let message = format!(
                "the daily budget is used up: {spent} of {budget} spent, and this post costs {cost}"
            );
            return Ok(Some(Outcome::NotSent(ChannelError::new(Fault::Unfunded, message))));
        }
        ledger.tx.spend(&channel.name, prepared.cost, now)?;
    }
    delivery.attempts += 1;
    delivery.first_tried_at.get_or_insert(now);
    (delivery.unsure, delivery.waits_for, delivery.body) = (true, None, body.or(delivery.body));
    delivery.prepared = prepared.binding.then(|| prepared.bytes.clone());
    delivery.update(ledger.tx).map(|()| None)
}

impl Outcome {
    pub fn post(&self) -> Option<&Locator> {
        let (Self::Sent(post) | Self::Found(Finding::Present(post) | Finding::Pending(post))) =
            self
        else {
            return None;
        };
        Some(post)
    }

    pub fn error(&self) -> Option<&ChannelError> {
        if let Self::NotSent(error) | Self::SendFailed(error) = self { Some(error) } else { None }
    }

    pub fn record(self, ledger: &mut Ledger<'_, '_>, channel: &Channel, id: i64) -> Result<()> {
        let mut delivery = ledger.tx.delivery(id)?;
        if delivery.state == DeliveryState::Declined && delivery.unsure {
            return self.record_after_cancel(ledger, delivery);
        }
        if delivery.wake_at.is_none() {
            return Ok(());
        }
        let (now, abilities) = (ledger.now, &channel.abilities);
        let confirm_at = abilities.confirm_every.map(|every| plus(now, every));
        let look_again_at = confirm_at.unwrap_or(plus(now, LONGEST_RETRY));
        match self {
            Self::Sent(post) => {
                let state = heard_post(ledger, channel, &delivery)?.map_or(Sent, |_| Confirmed);
                return ledger.posted(&mut delivery, state, post, confirm_at);
            }
            Self::Found(Finding::Present(post)) => {
                return ledger.posted(&mut delivery, Confirmed, post, None);
            }
            Self::Found(Finding::Pending(post)) => {
                return ledger.posted(&mut delivery, Sent, post, Some(look_again_at));
            }
            Self::Found(Finding::Expired) => return dropped(ledger, channel, delivery),
            Self::Found(_) => delivery.wake_at = Some(look_again_at),
            Self::Removed => return ledger.finish(&mut delivery, DeliveryState::Removed, None),
            Self::ParentRemoved => {
                let cause = Some("its beacon's post was deleted or locked".into());
                ledger.finish(&mut delivery, DeliveryState::Skipped, cause)?;
                let post = delivery
                    .beacon
                    .map(|seq| ledger.tx.sighting(seq, &channel.name))
                    .transpose()?;
                return post.flatten().map_or(Ok(()), |post| ledger.post_removed(post));
            }
            // A refusal to look says nothing about a post that may exist.
            Self::NotSent(error)
                if error.fault == Fault::Refused
                    && delivery.state == Pending
                    && !delivery.unsure =>
            {
                return ledger.finish(&mut delivery, Failed, Some(error.message));
            }
            Self::SendFailed(error)
                if error.fault == Fault::Refused && delivery.state == Pending =>
            {
                return ledger.finish(&mut delivery, Failed, Some(error.message));
            }
            Self::SendFailed(error) => {
                delivery.unsure = error.fault == Fault::Unknown;
                retry_later(&mut delivery, error, abilities.settle, now);
            }
            Self::NotSent(error) => {
                // It counts as an attempt, so that the pauses grow.
                delivery.attempts += 1;
                retry_later(&mut delivery, error, SignedDuration::ZERO, now);
            }
            Self::Postponed(until) => delivery.wake_at = Some(until),
            Self::NoLongerAllowed => return ledger.reschedule(&mut delivery),
            Self::Overtaken => return Ok(()),
        }
        delivery.update(ledger.tx)
    }

    /// A send cannot be recalled, so what it did is recorded. The delivery is not cleared again,
    /// which keeps its summary and evidence from following by themselves.
    fn record_after_cancel(
        self,
        ledger: &mut Ledger<'_, '_>,
        mut delivery: Delivery,
    ) -> Result<()> {
        match (self.post(), &self) {
            (Some(post), _) => ledger.posted(&mut delivery, Sent, post.clone(), None),
            (_, Self::SendFailed(error)) if error.fault != Fault::Unknown => {
                (delivery.unsure, delivery.last_error) = (false, Some(CANCELLED.into()));
                delivery.update(ledger.tx)
            }
            _ => Ok(()),
        }
    }
}

/// The watcher can read a post back before its sender has the answer.
fn heard_post(
    ledger: &Ledger<'_, '_>,
    channel: &Channel,
    delivery: &Delivery,
) -> Result<Option<Locator>> {
    let is_record = matches!(delivery.kind, DocumentKind::Beacon | DocumentKind::Echo);
    let Some(record) = delivery.record.filter(|_| is_record && channel.hears_its_posts()) else {
        return Ok(None);
    };
    let heard = ledger.tx.sighting(record, &channel.name)?.filter(|post| post.seen_at.is_some());
    Ok(heard.map(|post| Locator { address: post.address, public: post.public }))
}

fn dropped(ledger: &mut Ledger<'_, '_>, channel: &Channel, mut delivery: Delivery) -> Result<()> {
    delivery.drops += 1;
    let cause = format!(
        "the service accepted the post and then dropped it ({} of {DROPS_AT_MOST})",
        delivery.drops
    );
    tracing::warn!(channel = %channel.name, "{cause}");
    (delivery.prepared, delivery.address, delivery.unsure) = (None, None, false);
    if delivery.drops >= DROPS_AT_MOST {
        return ledger.finish(&mut delivery, Failed, Some(cause));
    }
    (delivery.state, delivery.wake_at, delivery.last_error) = (Pending, Some(READY), Some(cause));
    ledger.state_changed(&mut delivery)
}

fn retry_later(
    delivery: &mut Delivery,
    error: ChannelError,
    settle: SignedDuration,
    now: Timestamp,
) {
    let pause = workers::pause_after(delivery.attempts, LONGEST_RETRY);
    delivery.wake_at = Some(match error.fault {
        Fault::WaitUntil(deadline) => deadline.max(plus(now, SignedDuration::from_millis(1))),
        Fault::Unknown => plus(now, pause.max(settle)),
        Fault::Unfunded => plus(now, UNFUNDED_RETRY),
        _ => plus(now, pause),
    });
    delivery.last_error = Some(error.message);
}
