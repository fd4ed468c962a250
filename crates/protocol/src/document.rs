//! Anything that may be found on a channel, and the records inside it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Beacon, Echo, Invalid, Pointer, Record, fields,
    json::{self, Object},
    limits, record,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DocumentKind {
    Beacon,
    Echo,
    Summary,
    Pointer,
    Evidence,
    Manifest,
    Checkpoint,
    /// A relay's message to its contact or to an agent. It is never read from a channel.
    Notice,
}

impl DocumentKind {
    /// What an object sets out to be, whether or not it is valid.
    pub fn of(object: &Object) -> Option<Self> {
        const TELLING_MEMBERS: [(&str, DocumentKind); 10] = [
            ("payload", DocumentKind::Beacon),
            ("beacon", DocumentKind::Beacon),
            ("echo", DocumentKind::Echo),
            ("relation", DocumentKind::Echo),
            ("summary", DocumentKind::Summary),
            ("evidence", DocumentKind::Evidence),
            ("manifest", DocumentKind::Manifest),
            ("checkpoint", DocumentKind::Checkpoint),
            ("pointer", DocumentKind::Pointer),
            ("beacon_id", DocumentKind::Echo),
        ];
        TELLING_MEMBERS.iter().find(|(name, _)| object.contains_key(*name)).map(|(_, kind)| *kind)
    }
}

impl fmt::Display for DocumentKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// One JSON object of a known kind. Its contents are not yet checked.
#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    kind: DocumentKind,
    object: Object,
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        limits::check_size("the document", bytes.len(), limits::DOCUMENT_BYTES)?;
        Self::from_object(json::parse_object(bytes)?)
    }

    pub fn from_object(object: Object) -> Result<Self, Invalid> {
        let kind = DocumentKind::of(&object).ok_or_else(|| {
            Invalid::field(
                "the document",
                "has no `beacon`, `echo`, `summary` or `evidence` member",
            )
        })?;
        Ok(Self { kind, object })
    }

    pub fn kind(&self) -> DocumentKind {
        self.kind
    }

    pub fn object(&self) -> &Object {
        &self.object
    }

    /// The object inside the wrapper.
    pub(crate) fn body(&self) -> Result<&Object, Invalid> {
        fields::object(&self.object, &self.kind.to_string())
    }

    /// Every beacon and echo in the document, each to be verified on its own. What a container
    /// claims about them is ignored. `context` is the beacon's id for an echo that names none.
    pub fn records(&self, context: Option<&str>) -> Vec<Result<Record, Invalid>> {
        let records = match self.kind {
            DocumentKind::Beacon => record::beacon_object(&self.object).and_then(beacon_and_echoes),
            DocumentKind::Echo => Ok(vec![Record::read(&self.object, context)]),
            DocumentKind::Summary => self.body().and_then(|body| {
                Ok(carried_echoes(body, fields::text(body, "summary.beacon_id")?).collect())
            }),
            DocumentKind::Evidence => self.body().and_then(|body| {
                let beacon = Beacon::read(fields::object(body, "evidence.beacon")?)?;
                let echoes: Vec<_> = carried_echoes(body, beacon.id_as_spelled()).collect();
                Ok([Ok(Record::Beacon(beacon))].into_iter().chain(echoes).collect())
            }),
            _ => Ok(vec![]),
        };
        records.unwrap_or_else(|invalid| vec![Err(invalid)])
    }

    /// The pointer that the document is, or that stands beside its wrapper.
    pub fn pointer(&self) -> Option<Pointer> {
        Pointer::deserialize(self.object.get("pointer")?).ok()
    }
}

fn beacon_and_echoes(object: &Object) -> Result<Vec<Result<Record, Invalid>>, Invalid> {
    let beacon = Beacon::read(object)?;
    let echoes: Vec<_> = carried_echoes(object, beacon.id_as_spelled()).collect();
    Ok([Ok(Record::Beacon(beacon))].into_iter().chain(echoes).collect())
}

fn carried_echoes<'a>(
    container: &'a Object,
    beacon_id: &'a str,
) -> impl Iterator<Item = Result<Record, Invalid>> + 'a {
    let entries = container.get("echoes").and_then(Value::as_array).into_iter().flatten();
    entries.map(move |entry| read_carried_echo(entry, beacon_id).map(Record::Echo))
}

pub(crate) fn read_carried_echo(entry: &Value, beacon_id: &str) -> Result<Echo, Invalid> {
    let entry = entry.as_object().ok_or_else(|| Invalid::field("echoes", "must hold objects"))?;
    Echo::read(entry, Some(beacon_id))
}
