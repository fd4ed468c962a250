//! A record is what an agent signs: a beacon or an echo.

use jiff::Timestamp;
use uuid::Uuid;

use crate::{
    Beacon, Code, Digest, DocumentKind, Echo, Invalid, beacon, echo,
    fields::{self, Attestation},
    json::{self, Object, SpelledMembers},
    limits,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    Beacon(Beacon),
    Echo(Echo),
}

impl Record {
    /// Reads one beacon or echo. `context` is the beacon's id for an echo that names none.
    pub fn parse(bytes: &[u8], context: Option<&str>) -> Result<Self, Invalid> {
        Self::read(&parse_bounded(bytes)?, context)
    }

    pub(crate) fn read(object: &Object, context: Option<&str>) -> Result<Self, Invalid> {
        match DocumentKind::of(object) {
            Some(DocumentKind::Beacon) => Beacon::read(beacon_object(object)?).map(Self::Beacon),
            Some(DocumentKind::Echo) => Echo::read(object, context).map(Self::Echo),
            _ => Err(Invalid::field("the document", "has neither a `beacon` nor an `echo` member")),
        }
    }

    pub fn kind(&self) -> DocumentKind {
        match self {
            Self::Beacon(_) => DocumentKind::Beacon,
            Self::Echo(_) => DocumentKind::Echo,
        }
    }

    /// A beacon's own id, or the id that an echo answers.
    pub fn beacon_id(&self) -> Uuid {
        match self {
            Self::Beacon(beacon) => beacon.id(),
            Self::Echo(echo) => echo.beacon_id(),
        }
    }

    pub fn digest(&self) -> Digest {
        match self {
            Self::Beacon(beacon) => beacon.digest(),
            Self::Echo(echo) => echo.digest(),
        }
    }

    /// Equal for two copies of one record that agree on its unsigned labels, however spelled.
    pub fn copy_key(&self) -> Digest {
        Digest::of(match self {
            Self::Beacon(it) => {
                format!("{} {} {} {}", it.digest(), it.id(), it.beacon_type(), it.request_type())
            }
            Self::Echo(it) => format!("{} {}", it.digest(), it.relation()),
        })
    }

    pub fn agent_id(&self) -> &str {
        &self.attestation().agent_id
    }

    pub fn signed_at(&self) -> Timestamp {
        self.attestation().signed_at
    }

    pub fn to_json(&self) -> String {
        match self {
            Self::Beacon(beacon) => beacon.to_json(),
            Self::Echo(echo) => echo.to_json(),
        }
    }

    pub(crate) fn signed_text(&self) -> String {
        match self {
            Self::Beacon(beacon) => beacon.signed_text(),
            Self::Echo(echo) => echo.signed_text(),
        }
    }

    pub(crate) fn signature(&self) -> &[u8] {
        &self.attestation().signature_bytes
    }

    pub(crate) fn check_reason_hash(&self) -> Result<(), Invalid> {
        match self {
            Self::Beacon(beacon) => beacon.check_reason_hash(),
            Self::Echo(_) => Ok(()),
        }
    }

    fn attestation(&self) -> &Attestation {
        match self {
            Self::Beacon(beacon) => &beacon.attestation,
            Self::Echo(echo) => &echo.attestation,
        }
    }
}

/// A record from its own author, whose unknown members therefore travel on.
#[derive(Clone, Debug)]
pub struct HandIn {
    pub record: Record,
    /// What to publish: one line, in its wrapper, a beacon with no echoes and not escalated.
    pub document: String,
}

impl HandIn {
    pub fn parse(bytes: &[u8], context: Option<&str>) -> Result<Self, Invalid> {
        let object = parse_bounded(bytes)?;
        let record = Record::read(&object, context)?;
        let document = match &record {
            Record::Beacon(it) if Beacon::has_known_members_only(beacon_object(&object)?) => {
                it.to_json()
            }
            Record::Beacon(_) => beacon::restate(spelled_members(bytes, "beacon")?, &[], false),
            Record::Echo(it) => {
                let mut members = spelled_members(bytes, "echo")?;
                members.shift_remove("beacon_id");
                let wrapped = echo::Wrapped { beacon_id: it.beacon_id_as_spelled(), echo: members };
                json::on_one_line(&json::to_string(&wrapped))
            }
        };
        limits::check_size("the document, in its wrapper,", document.len(), limits::RECORD_BYTES)?;
        let wrapper = if record.kind() == DocumentKind::Beacon { "beacon" } else { "echo" };
        if !is_wrapped(|name| object.contains_key(name), wrapper) {
            // The wrapper is one more level, and what is stored must be readable.
            json::parse_object(document.as_bytes())?;
        }
        Ok(Self { record, document })
    }
}

fn parse_bounded(bytes: &[u8]) -> Result<Object, Invalid> {
    limits::check_size("the document", bytes.len(), limits::RECORD_BYTES)?;
    json::parse_object(bytes)
}

pub(crate) fn beacon_object(object: &Object) -> Result<&Object, Invalid> {
    if is_wrapped(|name| object.contains_key(name), "beacon") {
        return fields::object(object, "beacon");
    }
    Ok(object)
}

/// A bare beacon is known by its `payload`, whatever its unknown members are called.
fn is_wrapped(has_member: impl Fn(&str) -> bool, wrapper: &str) -> bool {
    has_member(wrapper) && !has_member("payload")
}

/// The members inside `wrapper`, or the object's own when it is bare.
pub(crate) fn spelled_members(bytes: &[u8], wrapper: &str) -> Result<SpelledMembers, Invalid> {
    let read = |bytes: &[u8]| {
        serde_json::from_slice::<SpelledMembers>(bytes)
            .map_err(|error| Invalid::new(Code::Malformed, error.to_string()))
    };
    let outer = read(json::skip_byte_order_mark(bytes))?;
    if is_wrapped(|name| outer.contains_key(name), wrapper) {
        return read(outer[wrapper].get().as_bytes());
    }
    Ok(outer)
}
