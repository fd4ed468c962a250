//! `[contact]`: the person who is sent notices.

use beacon_relay_channel::options::{Endpoint, Secret};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contact {
    pub url: Endpoint,
    pub token: Option<Secret>,
}
