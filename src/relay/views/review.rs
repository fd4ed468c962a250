//! What approval would post, and where.

use std::sync::Arc;

use beacon_relay_channel::{Outgoing, Part, Replies};
use beacon_relay_client::api::{BeaconOverview, DeliveryState};
use beacon_relay_protocol::DocumentKind;
use jiff::Timestamp;
use uuid::Uuid;

use super::overview;
use crate::{
    Refusal, Relay,
    relay::{Channel, Settings, ledger, outbox::Job},
    store::{Db, Result, deliveries::Delivery},
};

/// A beacon of which something is held.
pub struct HeldThread {
    pub id: Uuid,
    /// Absent if a mirror copies echoes whose beacon has not come.
    pub beacon: Option<BeaconOverview>,
    pub places: Vec<HeldPlace>,
}

pub struct HeldPlace {
    pub channel: Arc<Channel>,
    pub posts: Vec<HeldPost>,
}

pub struct HeldPost {
    pub delivery: i64,
    pub kind: DocumentKind,
    /// Why it is held, if that is not the channel's mode.
    pub cause: Option<String>,
    /// The error is why the channel would refuse it.
    pub parts: Result<Vec<Part>, String>,
}

impl Relay {
    /// Leaves out those of `ids` of which nothing is held.
    pub(crate) async fn held_threads(&self, ids: Vec<Uuid>) -> Result<Vec<HeldThread>, Refusal> {
        let settings = self.settings.clone();
        self.read(move |db, now| {
            let threads = ids.into_iter().map(|id| thread(db, &settings, id, now));
            let mut threads = threads.collect::<Result<Vec<_>>>()?;
            threads.retain(|thread| !thread.places.is_empty());
            Ok(threads)
        })
        .await
    }
}

fn thread(db: Db<'_>, settings: &Settings, id: Uuid, now: Timestamp) -> Result<HeldThread> {
    let mut held = db.thread_deliveries(id)?;
    held.retain(|delivery| delivery.state == DeliveryState::Held);
    let mut places = vec![];
    for channel in &settings.channels {
        let here = held.iter().filter(|delivery| delivery.channel == channel.name);
        let posts = here.map(|delivery| post(db, settings, channel, delivery, now));
        let posts = posts.collect::<Result<Vec<_>>>()?;
        if !posts.is_empty() {
            places.push(HeldPlace { channel: channel.clone(), posts });
        }
    }
    let beacon = ledger::leader(&db.beacons_with_id(id)?).map(|it| overview(db, it, now));
    Ok(HeldThread { id, beacon: beacon.transpose()?, places })
}

fn post(
    db: Db<'_>,
    settings: &Settings,
    channel: &Channel,
    delivery: &Delivery,
    now: Timestamp,
) -> Result<HeldPost> {
    let mut outgoing = Job::load(db, settings, channel, delivery.clone(), now)?.outgoing;
    if channel.abilities.replies == Replies::Threaded && delivery.waits_for.is_some() {
        // By the time that it goes, its beacon has a post to reply to.
        outgoing.parent.get_or_insert_default();
    }
    let (kind, cause) = (delivery.kind, delivery.last_error.clone());
    Ok(HeldPost { delivery: delivery.id, kind, cause, parts: parts(channel, outgoing) })
}

fn parts(channel: &Channel, outgoing: Outgoing) -> Result<Vec<Part>, String> {
    match &channel.adapter {
        Some(adapter) => adapter.preview(&outgoing).map_err(|error| error.message),
        None => Ok(vec![Part::new("document", outgoing.document)]),
    }
}
