//! `[rendezvous]`: the neighbouring protocols, each off until it is enabled.

use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rendezvous {}
