//! Each way to a recipient of notices, as a channel.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use beacon_relay_channel::{
    Abilities, BroadcastChannel, ChannelError, Locator, Outgoing, Prepared, Result, async_trait,
};
use beacon_relay_client::api::{Actor, Checked, Publish};

use super::{
    AGENT_LANE, agent_lane,
    carrier::{self, Carrier, Courier},
};
use crate::{
    config::{Policy, contact::Webhook},
    relay::{Channel, Deed, Refusal, Relay, Shared},
};

#[derive(Default)]
pub struct Recipients {
    channels: Mutex<HashMap<String, Arc<Channel>>>,
    courier: Courier,
}

impl Relay {
    /// A channel for each lane that the configuration and the listing name now.
    pub(in crate::relay) fn notice_channels(&self) -> Vec<Arc<Channel>> {
        let (listing, settings) = (self.listing(), self.settings());
        let agents = listing.agents.iter().filter(|(_, agent)| agent.notify_url.is_some());
        let lanes = Carrier::of_contact(&settings.config)
            .map(|(lane, _)| lane.to_owned())
            .chain(agents.map(|(id, _)| agent_lane(id)));
        let mut known = self.recipients.channels.lock().unwrap_or_else(PoisonError::into_inner);
        let channel = |name: String| {
            let lane = Arc::new(Lane { relay: Arc::downgrade(&self.shared), name: name.clone() });
            let new =
                || Arc::new(Channel::new(&name, "notices", Policy::new(Publish::Auto), Some(lane)));
            known.entry(name.clone()).or_insert_with(new).clone()
        };
        lanes.map(channel).collect()
    }

    /// Sends the contact a test notice by each way, at once and past the outbox.
    pub async fn test_notice(&self, actor: &Actor) -> Result<Vec<Checked>, Refusal> {
        let results = carrier::test_contact(&self.settings()).await?;
        self.note_action(actor, Deed::new("test-notice")).await?;
        Ok(results)
    }
}

struct Lane {
    relay: Weak<Shared>,
    name: String,
}

#[async_trait]
impl BroadcastChannel for Lane {
    fn describe(&self) -> Abilities {
        Abilities { concurrency: 4, ..Abilities::default() }
    }

    async fn check(&self) -> Result<Vec<String>> {
        Ok(vec![])
    }

    async fn send(&self, outgoing: &Outgoing, _prepared: &Prepared) -> Result<Locator> {
        let relay =
            self.relay.upgrade().ok_or_else(|| ChannelError::retry("the relay is closing"))?;
        // Looked up for each notice, since a reload can change either.
        let (listing, settings) = (relay.listing(), relay.settings());
        let agent = self.name.strip_prefix(AGENT_LANE).and_then(|id| listing.agents.get(id));
        let of_agent =
            agent.and_then(|it| Some(Webhook { url: it.notify_url.clone()?, token: None }));
        let carrier = Carrier::of_contact(&settings.config)
            .find_map(|(lane, carrier)| (lane == self.name).then_some(carrier))
            .or(of_agent.as_ref().map(Carrier::Webhook))
            .ok_or_else(|| ChannelError::misconfigured("it has no address any more"))?;
        relay.recipients.courier.send(carrier, outgoing, &*settings.clock).await?;
        Ok(Locator::private(carrier.to_string()))
    }
}
