//! A relay's signed statement that a beacon escalated.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Beacon, Digest, Document, DocumentKind, Echo, Invalid, PublicKey, SecretKey, Signer, document,
    escalation::Window, limits, seal,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub beacon_id: String,
    pub digest: Digest,
    pub threshold: u32,
    /// May exceed the number of `echoes`, of which at most 50 are carried.
    pub counted: usize,
    pub opens_at: Timestamp,
    pub closes_at: Timestamp,
    pub escalated_at: Timestamp,
    echoes: Vec<Value>,
    /// Those of the carried echoes' agents that signed with a shared secret.
    pub hmac_agents: Vec<String>,
}

impl Summary {
    /// `counted` is in order of signed time.
    pub fn new(
        beacon: &Beacon,
        window: Window,
        threshold: u32,
        counted: &[(Echo, Signer)],
        escalated_at: Timestamp,
    ) -> Self {
        let carried = &counted[..counted.len().min(limits::CARRIED_ECHOES)];
        let by_secret = carried.iter().filter(|(_, signer)| *signer == Signer::Hmac);
        Self {
            beacon_id: beacon.id_as_spelled().to_owned(),
            digest: beacon.digest(),
            threshold,
            counted: counted.len(),
            opens_at: window.opens_at,
            closes_at: window.closes_at,
            escalated_at,
            echoes: carried
                .iter()
                .map(|(echo, _)| serde_json::json!(echo.carried_by(beacon)))
                .collect(),
            hmac_agents: by_secret.map(|(echo, _)| echo.agent_id().to_owned()).collect(),
        }
    }

    pub fn seal(&self, node: &SecretKey) -> String {
        seal::seal(DocumentKind::Summary, self, node)
    }

    /// The summary and the node key that signed it. Its echoes are not verified.
    pub fn open(document: &Document) -> Result<(Self, PublicKey), Invalid> {
        seal::open(DocumentKind::Summary, document)
    }

    pub fn echoes(&self) -> Result<Vec<Echo>, Invalid> {
        self.echoes
            .iter()
            .map(|entry| document::read_carried_echo(entry, &self.beacon_id))
            .collect()
    }
}
