//! How an adapter tells the relay what to do about a failure.

use jiff::Timestamp;

pub type Result<T, E = ChannelError> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Nothing was posted, and the cause may pass.
    Retry,
    /// Nothing was posted; the service asked for a pause.
    WaitUntil(Timestamp),
    /// The post may exist. The relay looks before it posts again.
    Unknown,
    /// The service will not take this document.
    Refused,
    /// The post being replied to is deleted or locked. Believed only while `check` passes.
    Gone,
    /// The service wants payment. The operator is told, and the post stays pending.
    Unfunded,
    /// Nothing will work until the operator changes something. Posts stay pending.
    Misconfigured,
}

/// `message` is logged, stored and shown, so it must hold no secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ChannelError {
    pub fault: Fault,
    pub message: String,
}

impl ChannelError {
    pub fn new(fault: Fault, message: impl Into<String>) -> Self {
        Self { fault, message: message.into() }
    }

    pub fn retry(message: impl Into<String>) -> Self {
        Self::new(Fault::Retry, message)
    }

    pub fn unknown(message: impl Into<String>) -> Self {
        Self::new(Fault::Unknown, message)
    }

    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Fault::Refused, message)
    }

    pub fn misconfigured(message: impl Into<String>) -> Self {
        Self::new(Fault::Misconfigured, message)
    }

    /// As the failure of a read, which posted nothing and says nothing against a document.
    pub fn passing(self) -> Self {
        match self.fault {
            Fault::Unknown | Fault::Refused => Self::retry(self.message),
            _ => self,
        }
    }
}
