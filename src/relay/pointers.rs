//! Fetches the beacon that a pointer names: only by content id, and only through a channel that
//! the operator configured.

use std::sync::Arc;

use beacon_relay_channel::{BroadcastChannel, Locator, finder};
use beacon_relay_protocol::{Pointer, Record, time::plus};
use jiff::SignedDuration;

use super::{
    Relay, Settings,
    checked::Checked,
    ledger::{Arrival, Heard, Ledger},
    workers::{self, Next},
};
use crate::store::{Result, pointers::OpenPointer};

/// With the pauses between them, these cover about an hour.
const TRIES: u32 = 24;
const LOCATORS_PER_POINTER: usize = 3;

fn gateway<'a>(settings: &'a Settings, locator: &str) -> Option<&'a Arc<dyn BroadcastChannel>> {
    let resolves = |scheme: &str| locator.starts_with(scheme) && locator.len() <= 256;
    settings
        .channels
        .iter()
        .find(|it| it.abilities.content_scheme.is_some_and(resolves))?
        .adapter
        .as_ref()
}

pub fn keep(ledger: &mut Ledger<'_, '_>, heard: &Heard, pointer: Pointer) -> Result<()> {
    for beacon in ledger.tx.beacons_with_id(pointer.beacon_id)? {
        let is_meant = beacon.digest == pointer.digest && beacon.signer.is_some();
        if is_meant && ledger.tx.sighting(beacon.seq, &heard.channel.name)?.is_some() {
            return Ok(());
        }
    }
    let settings = ledger.settings;
    let resolvable =
        pointer.locators.into_iter().filter(|locator| gateway(settings, locator).is_some());
    resolvable.take(LOCATORS_PER_POINTER).try_for_each(|locator| {
        ledger.tx.keep_pointer(&OpenPointer {
            channel: heard.channel.name.clone(),
            digest: pointer.digest,
            locator,
            address: heard.locator.address.clone(),
            public: heard.locator.public,
            seen_at: heard.seen_at(),
            tries: 0,
            wake_at: ledger.now,
        })
    })
}

impl Relay {
    /// The beacon counts as seen where the pointer was, so that is where its echoes go.
    pub(super) async fn follow_pointer(&self) -> Result<Next> {
        let Some(mut pointer) = self.store.read(|db| db.next_pointer()).await? else {
            return Ok(Next::Idle);
        };
        if pointer.wake_at > self.clock().now() {
            return Ok(Next::At(pointer.wake_at));
        }
        let fetched = match gateway(&self.settings, &pointer.locator) {
            Some(gateway) => gateway.fetch(&pointer.locator).await.ok().flatten(),
            None => None,
        };
        let (listing, now, answered) = (self.listing(), self.clock().now(), fetched.is_some());
        let beacon = fetched.and_then(|(format, bytes)| {
            let mut records = finder::documents(format, &bytes)
                .flatten()
                .flat_map(|it| it.records(None))
                .flatten();
            let beacon = records
                .find(|it| matches!(it, Record::Beacon(it) if it.digest() == pointer.digest))?;
            Checked::stripped(beacon, &listing.keyring, now).ok()
        });
        self.write(move |ledger| {
            pointer.tries += 1;
            if !answered && pointer.tries < TRIES {
                pointer.wake_at =
                    plus(now, workers::pause_after(pointer.tries, SignedDuration::from_mins(5)));
                return pointer.update(ledger.tx);
            }
            if let (Some(beacon), Some(channel)) =
                (beacon, ledger.settings.channel(&pointer.channel).cloned())
            {
                let locator = Locator { address: pointer.address.clone(), public: pointer.public };
                let heard = Heard {
                    channel,
                    locator,
                    stamped_at: Some(pointer.seen_at),
                    heard_at: now,
                    mirror: None,
                };
                ledger.record(beacon, &Arrival::Heard(heard))?;
            }
            ledger.tx.drop_pointer(&pointer)
        })
        .await?;
        Ok(Next::Again)
    }
}
