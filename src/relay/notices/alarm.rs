//! Tells the contact once that a channel keeps failing, and once that it works again. The store
//! remembers what was told, so a restart neither repeats the one nor loses the other.

use beacon_relay_channel::{ChannelError, Fault};
use jiff::Timestamp;

use super::events;
use crate::{
    relay::{Relay, ledger::Ledger},
    store::Result,
};

/// Follows one channel's sending, or its listening.
pub struct Alarm {
    channel: String,
    doing: &'static str,
    failing_since: Option<Timestamp>,
    /// As the store has it, once that has been looked up.
    is_raised: Option<bool>,
}

impl Alarm {
    pub fn new(channel: &str, doing: &'static str) -> Self {
        Self { channel: channel.into(), doing, failing_since: None, is_raised: None }
    }

    /// Takes the result of each attempt.
    pub async fn note(&mut self, relay: &Relay, error: Option<&ChannelError>) -> Result<()> {
        let Some(patience) = relay.settings().config.contact.as_ref().map(|it| it.failing_after)
        else {
            return Ok(());
        };
        let (now, channel, doing) = (relay.clock().now(), self.channel.clone(), self.doing);
        self.failing_since = error.map(|_| self.failing_since.unwrap_or(now));
        let notice = match error.zip(self.failing_since) {
            None => events::channel_recovered(&channel, now),
            // Missing funds have a notice of their own.
            Some((error, _)) if error.fault == Fault::Unfunded => return Ok(()),
            Some((_, since)) if now.duration_since(since) < patience => return Ok(()),
            Some((error, since)) => events::channel_failing(&channel, doing, &error.message, since),
        };
        let raise = error.is_some();
        if self.is_raised(relay).await? != raise {
            let change = move |ledger: &mut Ledger<'_, '_>| {
                let was_quiet = ledger.tx.alarms(&channel)?.is_empty();
                ledger.tx.set_alarm(&channel, doing, raise)?;
                // Sending and listening often fail together, and that is one piece of news.
                if ledger.tx.alarms(&channel)?.is_empty() != was_quiet {
                    ledger.tell_contact(None, &notice)?;
                }
                Ok(())
            };
            relay.write(change).await?;
            self.is_raised = Some(raise);
        }
        Ok(())
    }

    async fn is_raised(&mut self, relay: &Relay) -> Result<bool> {
        if let Some(known) = self.is_raised {
            return Ok(known);
        }
        let channel = self.channel.clone();
        let raised = relay.store.read(move |db| db.alarms(&channel)).await?;
        Ok(*self.is_raised.insert(raised.iter().any(|doing| doing == self.doing)))
    }
}
