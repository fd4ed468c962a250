//! Reads a node's discovery documents, and checks their proofs, their age and their key.

use anyhow::{Context as _, Result};
use beacon_relay_rendezvous::{Protocol, beacon, lantern, raven, trust::Standing};
use bytes::Bytes;
use jiff::Timestamp;

use super::{
    remote::{Remote, refusal},
    trust,
};
use crate::cli::Context;

#[derive(Debug, thiserror::Error)]
#[error("the node does not speak {0}")]
pub struct NotSpoken(Protocol);

pub struct Raven {
    pub card: raven::Card,
    pub key: raven::NodeKey,
    pub beacon: raven::Beacon,
}

pub async fn beacon(context: &Context, remote: &Remote) -> Result<(beacon::Discovery, Standing)> {
    let document = front_door(remote, Protocol::Beacon, beacon::DISCOVERY_PATH).await?;
    let discovery = beacon::Discovery::parse(&document).context(beacon::DISCOVERY_PATH)?;
    discovery.validity.check(Timestamp::now()).context(beacon::DISCOVERY_PATH)?;
    remote.resolve(&discovery.submission_endpoint)?;
    trust::meet(context, remote, &discovery.node).map(|standing| (discovery, standing))
}

pub async fn lantern(context: &Context, remote: &Remote) -> Result<(lantern::Discovery, Standing)> {
    let document = front_door(remote, Protocol::Lantern, lantern::DISCOVERY_PATH).await?;
    let discovery = lantern::Discovery::parse(&document).context(lantern::DISCOVERY_PATH)?;
    discovery.validity.check(Timestamp::now()).context(lantern::DISCOVERY_PATH)?;
    remote.resolve(&discovery.signal_endpoint)?;
    trust::meet(context, remote, &discovery.node).map(|standing| (discovery, standing))
}

pub async fn raven(context: &Context, remote: &Remote) -> Result<(Raven, Standing)> {
    let document = front_door(remote, Protocol::Raven, raven::CARD_PATH).await?;
    let card = raven::Card::parse(&document).context(raven::CARD_PATH)?;
    let key = remote.get(raven::NODE_KEY_PATH).await.context(raven::NODE_KEY_PATH)?;
    let key = raven::NodeKey::parse(&key).context(raven::NODE_KEY_PATH)?;
    let beacon = remote.get(&card.endpoints.beacon).await.context("its beacon")?;
    let beacon = raven::Beacon::parse(&beacon).context("its beacon")?;
    beacon.check(&key.node, Timestamp::now()).context("its beacon")?;
    trust::meet(context, remote, &key.node).map(|standing| (Raven { card, key, beacon }, standing))
}

async fn front_door(remote: &Remote, protocol: Protocol, path: &str) -> Result<Bytes> {
    match remote.get(path).await {
        Err(error) if refusal(&error).is_some_and(|it| matches!(it.status, 404 | 410)) => {
            Err(NotSpoken(protocol).into())
        }
        // Many sites answer every path with their home page.
        Ok(page) if page.trim_ascii_start().starts_with(b"<") => Err(NotSpoken(protocol).into()),
        answer => answer,
    }
}
