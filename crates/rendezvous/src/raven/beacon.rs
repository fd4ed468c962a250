//! The beacon: a node's status and its challenge, signed for one epoch.

use beacon_relay_protocol::{Digest, Invalid, PublicKey};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Endpoints, Version, discovery::constraints};
use crate::{
    NodeIdentity, Validity, bad_field, bad_signature, constant, named,
    proof::{self, Provable},
    validity::whole_second,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Open,
    Quiet,
    Maintenance,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Interaction {
    #[serde(rename = "park.note")]
    Note,
    #[serde(rename = "beacon.ack")]
    Ack,
}

named!(Status, Interaction);

impl Status {
    pub const ALL: [Self; 4] = [Self::Open, Self::Quiet, Self::Maintenance, Self::Closed];

    pub fn accepts(self) -> &'static [Interaction] {
        match self {
            Self::Open => &[Interaction::Note, Interaction::Ack],
            _ => &[Interaction::Note],
        }
    }
}

/// Equal parts of the UTC day, the first of which starts at midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Epochs {
    seconds: i64,
}

impl Default for Epochs {
    fn default() -> Self {
        Self { seconds: 15 * 60 }
    }
}

impl Epochs {
    /// `None` unless `length` is a whole number of seconds that divides a day.
    pub fn of(length: SignedDuration) -> Option<Self> {
        let seconds = length.as_secs();
        (seconds > 0 && length.subsec_nanos() == 0 && 86_400 % seconds == 0)
            .then_some(Self { seconds })
    }

    pub fn challenge(self, node: &NodeIdentity, now: Timestamp) -> Challenge {
        let epoch = whole_second(self.start(now)).to_string();
        let challenge = Digest::of(format!("citypark.beacon/0.1\n{}\n{epoch}", node.id()));
        Challenge { epoch, challenge: challenge.to_string() }
    }

    fn start(self, now: Timestamp) -> i64 {
        now.as_second() - now.as_second().rem_euclid(self.seconds)
    }
}

/// Shows that a note is fresh. Anyone can work it out, so it shows nothing else.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Challenge {
    #[schemars(length(min = 1, max = 64))]
    pub epoch: String,
    #[schemars(length(min = 1, max = 128))]
    pub challenge: String,
}

constant!(BeaconType = "citypark.beacon");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Beacon {
    r#type: BeaconType,
    murda_version: Version,
    pub tower: Tower,
    pub status: Status,
    /// The time at which it began.
    pub epoch: String,
    #[serde(flatten)]
    pub validity: Validity,
    pub challenge: String,
    pub accepts: Vec<Interaction>,
    pub endpoints: Endpoints,
    pub constraints: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Tower {
    pub id: String,
    #[schemars(with = "String")]
    pub public_key: PublicKey,
}

impl Provable for Beacon {
    const NAMESPACE: &'static str = "citypark-beacon";
}

impl Beacon {
    pub fn new(node: &NodeIdentity, status: Status, epochs: Epochs, now: Timestamp) -> Self {
        let Challenge { epoch, challenge } = epochs.challenge(node, now);
        Self {
            r#type: BeaconType::Only,
            murda_version: Version::Only,
            tower: Tower { id: node.id().into(), public_key: node.key() },
            status,
            epoch,
            validity: Validity::new(now, whole_second(epochs.start(now) + epochs.seconds)),
            challenge,
            accepts: status.accepts().into(),
            endpoints: Endpoints::default(),
            constraints: constraints(),
        }
    }

    /// Checks the proof against the key that the beacon names; see [`Self::check`].
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        proof::open_signed_by(bytes, |it: &Self| it.tower.public_key)
    }

    /// Whether it is the present word of the node whose published key this is.
    pub fn check(&self, node: &NodeIdentity, now: Timestamp) -> Result<(), Invalid> {
        if self.tower.id != node.id() || self.tower.public_key != node.key() {
            return Err(bad_signature("the beacon is not signed by the node's published key"));
        }
        if self.status != Status::Open && self.accepts.contains(&Interaction::Ack) {
            return Err(bad_field("the beacon invites acknowledgements although it is not open"));
        }
        self.validity.check(now)
    }

    /// What an acknowledgement of this beacon quotes.
    pub fn to_challenge(&self) -> Challenge {
        Challenge { epoch: self.epoch.clone(), challenge: self.challenge.clone() }
    }
}
