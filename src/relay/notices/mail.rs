//! A notice as one plain-text mail.

use std::time::Duration;

use beacon_relay_channel::{ChannelError, Fault, Result};
use beacon_relay_protocol::Digest;
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Tokio1Executor,
    message::{
        SinglePart,
        header::{HeaderName, HeaderValue},
    },
    transport::smtp::{self, authentication::Credentials},
};

use super::wording::Message;
use crate::config::contact::{Email, MailTls};

type Transport = AsyncSmtpTransport<Tokio1Executor>;

/// For the whole conversation. lettre's own limit covers only connecting.
const TIME_LIMIT: Duration = Duration::from_secs(30);

pub async fn send(email: &Email, message: Message, key: Digest) -> Result<()> {
    let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
    let headers = lettre::Message::builder()
        .from(email.from.clone())
        .subject(format!("[beacon-relay] {}", message.title))
        // The same on every attempt, so that a mailbox can drop a repeat.
        .message_id(Some(format!("<{key:.32}@{}>", email.from.email.domain())))
        // Keeps vacation replies away (RFC 3834).
        .raw_header(HeaderValue::new(automatic, "auto-generated".into()));
    let headers = email.to.iter().cloned().fold(headers, |headers, to| headers.to(to));
    let mail = headers.singlepart(SinglePart::plain(message.text_within(usize::MAX)));
    let mail = mail.map_err(|error| ChannelError::refused(error.to_string()))?;
    in_time(async { transport(email)?.send(mail).await }).await.map(drop)
}

/// Connects, secures the connection and logs in.
pub async fn check(email: &Email) -> Result<()> {
    match in_time(async { transport(email)?.test_connection().await }).await? {
        true => Ok(()),
        false => Err(ChannelError::retry("the mail server closed the connection")),
    }
}

fn transport(email: &Email) -> Result<Transport, smtp::Error> {
    let mut builder = match email.tls {
        MailTls::StartTls => Transport::starttls_relay(&email.host)?,
        MailTls::Implicit => Transport::relay(&email.host)?,
        MailTls::None => Transport::builder_dangerous(&email.host),
    };
    if let Some((user, password)) = &email.login {
        builder = builder.credentials(Credentials::new(user.clone(), password.expose().into()));
    }
    Ok(builder.port(email.port).build())
}

async fn in_time<T>(conversation: impl Future<Output = Result<T, smtp::Error>>) -> Result<T> {
    let ended = tokio::time::timeout(TIME_LIMIT, conversation).await;
    let ended = ended.map_err(|_| ChannelError::unknown("the mail server took over 30 seconds"))?;
    ended.map_err(|error| {
        let fault = match error.status().map(u16::from) {
            // These can be about this one mail, which must not hold up those behind it.
            Some(550..=554) => Fault::Refused,
            Some(500..) => Fault::Misconfigured,
            Some(_) => Fault::Retry,
            None => Fault::Unknown,
        };
        ChannelError::new(fault, error.to_string())
    })
}
