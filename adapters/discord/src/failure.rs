//! What Discord's error answers mean for the relay.

use beacon_relay_channel::{ChannelError, Fault, http};
use jiff::{SignedDuration, Timestamp};
use reqwest::{StatusCode, header::HeaderMap};
use serde_json::Value;

pub const UNKNOWN_CHANNEL: u64 = 10_003;
pub const UNKNOWN_MESSAGE: u64 = 10_008;
pub const MISSING_ACCESS: u64 = 50_001;
const MISSING_PERMISSIONS: u64 = 50_013;
const INVALID_BODY: u64 = 50_035;
const THREAD_LOCKED: u64 = 160_005;
const NO_HISTORY_TO_REPLY: u64 = 160_002;
const BLOCKED_CONTENT: [u64; 3] = [200_000, 200_001, 240_000];

/// The pause after a 429 that names none.
const UNNAMED_WAIT: SignedDuration = SignedDuration::from_secs(60);
const LONGEST_WAIT_SECONDS: f64 = 86_400.0;

/// A failed request, with Discord's own code for callers that expect one.
pub struct Failure {
    pub error: ChannelError,
    pub code: Option<u64>,
}

impl From<ChannelError> for Failure {
    fn from(error: ChannelError) -> Self {
        Self { error, code: None }
    }
}

impl From<Failure> for ChannelError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl Failure {
    /// The body's text is never passed on: a proxy's error page may quote a webhook's URL.
    pub fn of(status: StatusCode, headers: &HeaderMap, body: &Value, now: Timestamp) -> Self {
        let code = body["code"].as_u64().filter(|code| *code != 0);
        let (fault, advice) = match code.unwrap_or_default() {
            _ if status == StatusCode::TOO_MANY_REQUESTS => {
                let named = body["retry_after"].as_f64().and_then(seconds).map(|wait| now + wait);
                let until = named.or_else(|| http::retry_after(headers, now));
                (Fault::WaitUntil(until.unwrap_or(now + UNNAMED_WAIT)), ": it asks for a pause")
            }
            UNKNOWN_CHANNEL => (Fault::Misconfigured, ": no such channel; correct `channel_id`"),
            MISSING_ACCESS => (
                Fault::Misconfigured,
                ": the bot has no access; invite it to the server, and allow it View Channel \
                and Read Message History in the channel's settings",
            ),
            MISSING_PERMISSIONS | NO_HISTORY_TO_REPLY => (
                Fault::Misconfigured,
                ": the bot lacks a permission; `beacon-relay check` names it",
            ),
            UNKNOWN_MESSAGE => (Fault::Gone, ": the message is deleted"),
            INVALID_BODY if body["errors"].get("message_reference").is_some() => {
                (Fault::Gone, ": the message being replied to is deleted")
            }
            THREAD_LOCKED => (Fault::Gone, ": the thread is locked"),
            code if BLOCKED_CONTENT.contains(&code) => {
                (Fault::Refused, ": the server's moderation rules block this post")
            }
            _ => (http::status_error(status, headers, now).fault, ""),
        };
        let named = code.map(|code| format!(" (code {code})")).unwrap_or_default();
        let message = format!("Discord answered {status}{named}{advice}");
        Self { error: ChannelError::new(fault, message), code }
    }
}

/// A wait as Discord gives it, and a day at most.
pub fn seconds(count: f64) -> Option<SignedDuration> {
    SignedDuration::try_from_secs_f64(count.clamp(0.0, LONGEST_WAIT_SECONDS)).ok()
}

/// `None` in place of a failure with one of these codes.
pub fn unless<T>(codes: &[u64], result: Result<T, Failure>) -> Result<Option<T>, ChannelError> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(Failure { code: Some(code), .. }) if codes.contains(&code) => Ok(None),
        Err(failure) => Err(failure.error),
    }
}
