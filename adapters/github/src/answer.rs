//! An answer from GitHub, and what a failing one means.

use beacon_relay_channel::{
    ChannelError, Fault, Result,
    http::{date, excerpt},
};
use bytes::Bytes;
use http::{HeaderMap, Method, StatusCode};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, value::RawValue};

pub struct Answer {
    pub method: Method,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
    /// By the relay's clock.
    pub received_at: Timestamp,
    pub redirected: bool,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The time by GitHub's clock, which is the one that `since` and quota resets go by.
    pub fn date(&self) -> Timestamp {
        date(&self.headers).unwrap_or(self.received_at)
    }

    pub fn etag(&self) -> Option<String> {
        self.header("etag").map(Into::into)
    }

    pub fn has_next_page(&self) -> bool {
        self.header("link").is_some_and(|links| links.contains(r#"rel="next""#))
    }

    pub fn is_unchanged(&self) -> bool {
        self.status == StatusCode::NOT_MODIFIED
    }

    /// Deleted, or hidden from this token: GitHub does not say which.
    pub fn is_missing(&self) -> bool {
        matches!(self.status, StatusCode::NOT_FOUND | StatusCode::GONE)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.status.is_success() {
            return Err(self.error());
        }
        serde_json::from_slice(&self.body).map_err(|_| {
            let message =
                "the answer is not what GitHub's API sends; `url` must be the API's address";
            ChannelError::new(doubt(&self.method), message)
        })
    }

    pub fn json_unless_missing<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        if self.is_missing() { Ok(None) } else { self.json().map(Some) }
    }

    /// The entries of a list that can be read. An odd one spoils no other.
    pub fn entries<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let read = |entry: Box<RawValue>| {
            serde_json::from_str(entry.get())
                .inspect_err(|_| tracing::warn!("skipped a list entry that could not be read"))
                .ok()
        };
        Ok(self.json::<Vec<_>>()?.into_iter().filter_map(read).collect())
    }

    /// GitHub's own explanation of a failure, on one short line.
    pub fn message(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let parts: Vec<_> =
            [&body].into_iter().chain(details).filter_map(|it| it["message"].as_str()).collect();
        excerpt(&parts.join(": "))
    }

    pub fn says(&self, phrases: &[&str]) -> bool {
        let message = self.message().to_lowercase();
        phrases.iter().any(|phrase| message.contains(phrase))
    }

    /// For a failure other than throttling.
    pub fn error(&self) -> ChannelError {
        const NO_ACCESS: &[&str] =
            &["not accessible", "access token", "saml", "archived", "suspended"];
        let (fault, advice) = match self.status.as_u16() {
            401 => (Fault::Misconfigured, "; set `token` to one that is valid and has not expired"),
            403 if self.says(&["is locked"]) => (Fault::Gone, ""),
            403 if self.says(NO_ACCESS) => (Fault::Misconfigured, "; run `beacon-relay check`"),
            404 | 410 => (Fault::Misconfigured, "; run `beacon-relay check`"),
            408 => (Fault::Retry, ""),
            400 | 403 | 413 | 422 if self.method == Method::POST => (Fault::Refused, ""),
            300..400 => (Fault::Misconfigured, "; set `url` and `repo` to the present address"),
            400..500 => (Fault::Misconfigured, ""),
            _ => (doubt(&self.method), ""),
        };
        ChannelError::new(fault, format!("{}{advice}", self.summary()))
    }

    pub fn summary(&self) -> String {
        match self.message().as_str() {
            "" => format!("GitHub answered {}", self.status),
            message => format!("GitHub answered {} ({message})", self.status),
        }
    }
}

/// The fault of a request that may have been carried out: only a POST can have left something.
pub fn doubt(method: &Method) -> Fault {
    if method == Method::POST { Fault::Unknown } else { Fault::Retry }
}
