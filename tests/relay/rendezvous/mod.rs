//! Beacon Protocol, Lantern and Raven.

mod a2a;
mod archive;
mod beacon;
mod client;
mod inbox;
mod keys;
mod lantern;
mod limits;
mod live;
mod raven;
mod requirements;
pub mod site;
mod trust;

use beacon_relay::{
    Role,
    channel::Clock,
    client::api::{InboxAction, InboxQuery, Protocol, RavenStatus, Risk, Visibility},
    protocol::{Digest, json},
    rendezvous::{NodeIdentity, proof::Provable, receipt::Receipt},
};
use beacon_relay_testkit::sample::{self, key};
use jiff::SignedDuration;
use serde_json::{Value, json};
use site::*;

use crate::support::Home;
