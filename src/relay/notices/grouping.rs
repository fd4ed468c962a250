//! Queues the contact's notices. On each lane and subject one message is on its way at most, and
//! what comes meanwhile gathers in the next. So neither a flood nor a lane's outage piles them up.

use beacon_relay_client::api::DeliveryState::Pending;
use beacon_relay_protocol::time::plus;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{WEBHOOK_LANE, carrier::Carrier, events};
use crate::{
    relay::ledger::Ledger,
    store::{
        Result, StoreError, Topic,
        deliveries::{Delivery, READY},
        records::Stored,
    },
};

impl Ledger<'_, '_> {
    /// The one way to tell the contact. `notice` is an object with `event` and `beacon_id`.
    pub fn tell_contact(&mut self, about: Option<&Stored>, notice: &Value) -> Result<()> {
        let config = &self.settings.config;
        let notice = events::linked(notice.clone(), config);
        // A lane cannot tell of its own trouble.
        for (lane, _) in Carrier::of_contact(config).filter(|(lane, _)| notice["channel"] != *lane)
        {
            if lane == WEBHOOK_LANE && notice["event"] == "escalated" {
                // Programs act on these, each by itself.
                let message = self.notice(lane.into(), about, &notice);
                self.enqueue_own(message)?;
            } else {
                self.group(lane, about, &notice)?;
            }
        }
        Ok(())
    }

    fn group(&mut self, lane: &str, about: Option<&Stored>, notice: &Value) -> Result<()> {
        let subject = events::subject(notice);
        let latest = self.tx.latest_message(lane, subject)?;
        if let Some(message) = latest.as_ref().filter(|message| is_gathering(message)) {
            let earlier = serde_json::from_str(message.body.as_deref().unwrap_or_default())
                .map_err(|error| StoreError::Damaged(format!("a notice: {error}")))?;
            let digest =
                events::linked(events::joined(earlier, notice.clone()), &self.settings.config);
            return Delivery { body: Some(digest.to_string()), ..message.clone() }.update(self.tx);
        }
        let mut message = self.notice(lane.into(), about, notice);
        match latest {
            Some(latest) if latest.state == Pending => message.waits_for = Some(latest.id),
            latest => {
                self.time_message(&mut message, latest.map_or(Timestamp::MIN, |it| it.changed_at))
            }
        }
        message.insert(self.tx)?;
        self.tx.set_latest_message(lane, subject, message.id)
    }

    /// Lets a message go once the least interval has passed since the one before it.
    pub(in crate::relay) fn time_message(
        &mut self,
        message: &mut Delivery,
        previous_at: Timestamp,
    ) {
        let contact = self.settings.config.contact.as_ref();
        let interval = contact.map_or(SignedDuration::ZERO, |contact| contact.digest_every);
        let due = Some(plus(previous_at, interval)).filter(|due| *due > self.now);
        (message.waits_for, message.wake_at) = (None, due.or(Some(READY)));
        self.tx.signal(Topic::Outbox(message.channel.clone()));
    }
}

/// Once the outbox may have read a message, its text stands: every attempt must send the same.
fn is_gathering(message: &Delivery) -> bool {
    message.state == Pending && message.attempts == 0 && message.wake_at != Some(READY)
}
