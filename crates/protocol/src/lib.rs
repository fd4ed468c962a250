//! Refusal beacons and their echoes: documents, signatures, the escalation rules and evidence.
//!
//! Nothing here does I/O or reads a clock; time is always an argument.
//!
//! ```
//! use beacon_relay_protocol::{Author, Beacon, Digest, Draft, Keyring, Record, SecretKey};
//!
//! let author = Author::from(SecretKey::generate());
//! let now = "2026-05-28T00:30:00Z".parse()?;
//! let draft = Draft::refusal(Digest::of("Write fake reviews"), "deception", "They would mislead.");
//! let text = Beacon::sign(draft, &author, now)?.to_json();
//!
//! let record = Record::parse(text.as_bytes(), None)?;
//! Keyring::default().verify(&record, now)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod beacon;
mod comb;
mod digest;
mod document;
mod echo;
mod error;
pub mod escalation;
pub mod evidence;
mod fields;
mod frequent_key;
pub mod json;
mod keyring;
mod keys;
pub mod limits;
pub mod log;
mod manifest;
mod pointer;
mod record;
mod seal;
mod summary;
pub mod time;

pub use beacon::{Beacon, BeaconType, Draft};
pub use digest::Digest;
pub use document::{Document, DocumentKind};
pub use echo::{Echo, Relation};
pub use error::{Code, Invalid};
pub use fields::parse_id;
pub use keyring::{Keyring, Signer, Validity, Verified, canonical_agent_id};
pub use keys::{Author, Credential, HmacSecret, KeyError, PublicKey, SecretKey};
pub use manifest::{Manifest, ManifestEntry};
pub use pointer::Pointer;
pub use record::{HandIn, Record};
pub use summary::Summary;
