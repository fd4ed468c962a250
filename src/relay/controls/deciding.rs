//! The operator's decisions about one beacon.

use std::collections::BTreeSet;

use beacon_relay_client::api::{self, Actor, DeliveryState, Via};
use beacon_relay_protocol::DocumentKind;
use uuid::Uuid;

use super::Deed;
use crate::{
    relay::{
        Refusal, Relay,
        ledger::{Ledger, leader},
        views,
    },
    store::{Result, deliveries::Delivery},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// Releases what is held.
    Approve,
    /// Declines what is held.
    Reject,
    /// Queues again what failed.
    Retry,
}

impl Decision {
    fn name(self) -> &'static str {
        match self {
            Self::Approve => "approve",
            Self::Reject => "reject",
            Self::Retry => "retry",
        }
    }

    fn applies_to(self, delivery: &Delivery) -> bool {
        let state = if self == Self::Retry { DeliveryState::Failed } else { DeliveryState::Held };
        delivery.state == state
    }
}

impl Relay {
    /// Applies to a beacon, its replies and its notices, on one channel or all. Returns the
    /// deliveries that it applied to, as they are now.
    pub async fn decide(
        &self,
        id: &str,
        decision: Decision,
        channel: Option<String>,
        actor: &Actor,
    ) -> Result<Vec<api::Delivery>, Refusal> {
        self.known_channels(channel.as_deref(), [])?;
        let (prefix, actor) = (id.to_owned(), actor.clone());
        let id = self.read(move |db, _| views::resolve(db, &prefix)).await?;
        let decided = self.write(move |ledger| {
            if !ledger.tx.knows_id(id)? {
                return Ok(None);
            }
            let decided = ledger.decide(id, decision, channel.as_deref(), actor.via)?;
            let places: BTreeSet<&str> = decided.iter().map(|it| it.channel.as_str()).collect();
            if !places.is_empty() {
                let deed = Deed {
                    action: decision.name(),
                    beacon_id: Some(id),
                    detail: channel
                        .is_none()
                        .then(|| format!("on {}", Vec::from_iter(places).join(", "))),
                    channel,
                    deliveries: decided.len() as u64,
                };
                ledger.note_action(&actor, deed)?;
            }
            Ok(Some(decided))
        });
        decided.await?.ok_or_else(views::not_found)
    }
}

impl Ledger<'_, '_> {
    fn decide(
        &mut self,
        id: Uuid,
        decision: Decision,
        channel: Option<&str>,
        via: Via,
    ) -> Result<Vec<api::Delivery>> {
        let mut chosen = self.tx.thread_deliveries(id)?;
        let beacons = self.tx.beacons_with_id(id)?;
        if decision == Decision::Approve && via != Via::Dashboard {
            // Anyone can claim an id, and only the dashboard shows each post that is held under it.
            let shown = leader(&beacons).map(|it| it.seq);
            chosen.retain(|it| it.kind == DocumentKind::Echo || it.record == shown);
        }
        for beacon in beacons {
            let about = self.tx.deliveries_of(beacon.seq)?.into_iter();
            chosen.extend(about.filter(|it| it.kind == DocumentKind::Notice));
        }
        chosen
            .retain(|it| decision.applies_to(it) && channel.is_none_or(|name| name == it.channel));
        for listed in &chosen {
            // An earlier one may have taken this one with it.
            let mut delivery = self.tx.delivery(listed.id)?;
            match decision {
                _ if !decision.applies_to(&delivery) => {}
                Decision::Approve => self.approve(&mut delivery)?,
                Decision::Reject => self.reject(&mut delivery)?,
                Decision::Retry => self.requeue(&mut delivery)?,
            }
        }
        chosen.iter().map(|it| Ok((&self.tx.delivery(it.id)?).into())).collect()
    }
}
