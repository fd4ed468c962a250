//! The agents of every run, and what they sign.

use beacon_relay::protocol::{Author, Beacon, Digest, Draft, Echo, HmacSecret, Relation};
use beacon_relay_testkit::sample;
use uuid::Uuid;

use super::{
    clock::timestamp,
    model::{
        Standing::{self, Ally, Local, Stranger},
        Time,
    },
};

const SHARED_SECRET: &str = "a secret for tests only";

#[derive(Clone, Copy, Debug)]
pub struct Agent {
    pub voice: u8,
    pub standing: Standing,
    pen: Pen,
}

#[derive(Clone, Copy, Debug)]
enum Pen {
    OwnKey,
    /// Listed by name, with the key of the agent that has the same voice.
    Alias,
    SharedSecret,
}

pub const CAST: [Agent; 11] = [
    Agent { voice: 1, standing: Local, pen: Pen::OwnKey },
    Agent { voice: 2, standing: Local, pen: Pen::OwnKey },
    Agent { voice: 3, standing: Local, pen: Pen::OwnKey },
    Agent { voice: 4, standing: Local, pen: Pen::OwnKey },
    Agent { voice: 1, standing: Ally, pen: Pen::Alias },
    Agent { voice: 5, standing: Ally, pen: Pen::OwnKey },
    Agent { voice: 6, standing: Ally, pen: Pen::OwnKey },
    Agent { voice: 7, standing: Ally, pen: Pen::SharedSecret },
    Agent { voice: 8, standing: Ally, pen: Pen::SharedSecret },
    Agent { voice: 9, standing: Stranger, pen: Pen::OwnKey },
    Agent { voice: 10, standing: Stranger, pen: Pen::OwnKey },
];

/// The voices that have a `notify_url`.
pub const NOTIFIED: [u8; 2] = [2, 5];

/// A record as it travels.
#[derive(Clone)]
pub struct Signed {
    pub beacon_id: Uuid,
    pub json: String,
    /// Tells this record from every other, in any document that carries it.
    pub signature: String,
}

impl Agent {
    fn author(&self) -> Author {
        let name = format!("agent-{}@example.org", self.voice);
        match self.pen {
            Pen::OwnKey => sample::agent(self.voice),
            Pen::Alias => Author::named(name, sample::key(self.voice)),
            Pen::SharedSecret => Author::with_secret(name, HmacSecret::new(SHARED_SECRET).unwrap()),
        }
    }

    /// Its `[[agents]]` entry, if it has one.
    pub fn entry(&self, notices_url: &str) -> Option<String> {
        let mut entry = crate::support::listed(&self.author(), self.standing == Local);
        entry += &match self.pen {
            Pen::OwnKey => String::new(),
            Pen::Alias => format!("public_key = \"{}\"\n", sample::key(self.voice).public_key()),
            Pen::SharedSecret => format!("hmac_secret = \"{SHARED_SECRET}\"\n"),
        };
        if NOTIFIED.contains(&self.voice) {
            entry += &format!("notify_url = \"{notices_url}/{}\"\n", self.voice);
        }
        (self.standing != Stranger).then_some(entry)
    }

    pub fn beacon(&self, id: Uuid, request_type: &str, reason: &str, at: Time) -> Signed {
        let draft = Draft::refusal(Digest::of(id), request_type, reason);
        let beacon = Beacon::sign(draft, &self.author(), timestamp(at)).unwrap();
        // The id that signing makes up is random, and no signature covers it.
        let json = beacon.to_json().replace(beacon.id_as_spelled(), &id.to_string());
        Signed::new(id, "beacon", json)
    }

    pub fn echo(&self, id: Uuid, at: Time) -> Signed {
        let echo = Echo::sign(&id.to_string(), Relation::Support, &self.author(), timestamp(at));
        Signed::new(id, "echo", echo.unwrap().to_json())
    }
}

impl Signed {
    fn new(beacon_id: Uuid, wrapper: &str, json: String) -> Self {
        let document: serde_json::Value = serde_json::from_str(&json).unwrap();
        Self { beacon_id, signature: document[wrapper]["signature"].as_str().unwrap().into(), json }
    }
}
