//! Documents and proofs of Beacon Protocol, Lantern and Raven: three ways for an agent to find a
//! node and leave a message for its operator.
//!
//! Nothing here does I/O or reads a clock. Each document is read by a `parse` that takes bytes and
//! checks whatever signatures it carries. No error about a submission repeats any of it.

pub mod a2a;
pub mod beacon;
pub mod lantern;
mod node;
pub mod proof;
pub mod raven;
pub mod receipt;
pub mod schema;
mod sender;
mod submission;
pub mod trust;
mod validity;

pub use node::NodeIdentity;
pub use sender::{Identity, sign};
pub use submission::{Content, Protocol, Risk, Submission};
pub use validity::Validity;

/// The most that any submission may have.
pub const SUBMISSION_BYTES: usize = 64 * 1024;

/// Declares a type whose only value is one string, so that a schema states it.
macro_rules! constant {
    ($name:ident = $text:tt) => {
        #[derive(
            Clone,
            Copy,
            Debug,
            Default,
            PartialEq,
            Eq,
            serde::Serialize,
            serde::Deserialize,
            schemars::JsonSchema,
        )]
        pub enum $name {
            #[default]
            #[serde(rename = $text)]
            Only,
        }
    };
}
use constant;

/// Shows and reads an enum by the name that it has in JSON.
macro_rules! named {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, formatter)
            }
        }

        impl std::str::FromStr for $name {
            type Err = serde::de::value::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                serde::Deserialize::deserialize(serde::de::value::StrDeserializer::new(text))
            }
        }
    )+};
}
use named;

use beacon_relay_protocol::{Code, Invalid};

fn bad_field(detail: impl Into<String>) -> Invalid {
    Invalid::new(Code::BadField, detail)
}

fn bad_signature(detail: impl Into<String>) -> Invalid {
    Invalid::new(Code::BadSignature, detail)
}
