//! The [`BroadcastChannel`] trait, and the parts that its adapters share.
//!
//! An adapter moves bytes and classifies errors. Retrying, verifying, deduplicating and trusting
//! are the relay's work, and so is storage: an adapter keeps nothing durable.

mod abilities;
mod clock;
mod error;
pub mod finder;
pub mod http;
mod incoming;
pub mod options;
mod outgoing;
mod pacer;
pub mod post;
mod setup;

pub use abilities::{Abilities, Replies};
pub use async_trait::async_trait;
use bytes::Bytes;
pub use clock::{Clock, SystemClock};
pub use error::{ChannelError, Fault, Result};
pub use incoming::{Format, Item, Listen, Page, Progress};
pub use outgoing::{Attempt, Finding, Locator, Outgoing, Part, Prepared};
pub use pacer::{Limit, Pacer, Pacers};
pub use setup::{Factory, Setup};

/// A place where documents are published, heard, or both.
///
/// The relay calls `listen` from one task and the sending methods from another, and may drop any
/// call's future. Every request to a service needs a time limit and a bound on its answer.
#[async_trait]
pub trait BroadcastChannel: Send + Sync {
    fn describe(&self) -> Abilities;

    /// Tries the credentials and permissions, and posts nothing. Returns lines for the operator.
    /// An error names what is missing and the fix.
    async fn check(&self) -> Result<Vec<String>>;

    /// What `send` would post, for a person to approve. It makes no request. The error is the
    /// refusal that sending would meet.
    fn preview(&self, outgoing: &Outgoing) -> Result<Vec<Part>> {
        Ok(vec![Part::new("document", &outgoing.document)])
    }

    /// The exact bytes that `send` will be given, and their cost. Posts nothing.
    async fn prepare(&self, _outgoing: &Outgoing) -> Result<Prepared> {
        Ok(Prepared::default())
    }

    /// Posts once, and never retries by itself. If the post may exist despite an error, the
    /// fault must be [`Fault::Unknown`].
    async fn send(&self, outgoing: &Outgoing, prepared: &Prepared) -> Result<Locator>;

    /// Looks for this adapter's own post of the document. Someone else's copy is not it.
    async fn find(&self, _outgoing: &Outgoing, _attempt: &Attempt) -> Result<Finding> {
        Ok(Finding::CannotTell)
    }

    /// Called once a batch with the posts just sent or found, before any is recorded as
    /// delivered. After a crash it may be given a post again.
    async fn flush(&self, _posted: &[Locator]) -> Result<()> {
        Ok(())
    }

    /// The post at a locator, or `None` if it is not there.
    async fn fetch(&self, _locator: &str) -> Result<Option<(Format, Bytes)>> {
        Err(ChannelError::refused("this channel cannot read a post back"))
    }

    /// What is new since the cursor. Items may repeat, but none may be left out: the relay stores
    /// the items and the returned cursor together, and resumes from that cursor after a restart.
    async fn listen(&self, _request: &Listen) -> Result<Page> {
        Err(ChannelError::misconfigured("this channel cannot be read"))
    }

    /// Closes any connection that `listen` keeps between calls. A reload has replaced the channel.
    async fn stop_listening(&self) {}
}
