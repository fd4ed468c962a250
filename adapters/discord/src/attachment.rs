//! Reads the text files attached to a message.

use beacon_relay_channel::{ChannelError, Fault, Result, http, options::Endpoint};
use beacon_relay_protocol::limits::DOCUMENT_BYTES;
use bytes::Bytes;
use url::Url;

use crate::{
    api::Api,
    wire::{Attachment, Message},
};

const HOSTS: [&str; 2] = ["cdn.discordapp.com", "media.discordapp.net"];
/// Discord turns a long paste into `message.txt`.
const ENDINGS: [&str; 4] = [".json", ".jsonl", ".txt", ".md"];
const MOST_FILES: usize = 10;

/// The message's own text followed by that of its files, and why any file is left out. The fault
/// is [`Fault::Refused`] for a file that can never be read.
pub async fn text(api: &Api, message: &Message) -> (Bytes, Vec<ChannelError>) {
    let (mut text, mut failures) = (message.content.clone().into_bytes(), vec![]);
    let is_text =
        |it: &&Attachment| ENDINGS.iter().any(|end| it.filename.to_lowercase().ends_with(end));
    for attachment in message.attachments.iter().filter(is_text).take(MOST_FILES) {
        match download(api, attachment).await {
            Ok(bytes) => text.extend([b"\n", &bytes[..]].concat()),
            Err(failure) => failures.push(failure),
        }
    }
    (text.into(), failures)
}

/// For callers that must not mistake a file that failed for one that is not there.
pub async fn whole_text(api: &Api, message: &Message) -> Result<Bytes> {
    let (text, failures) = text(api, message).await;
    failures.into_iter().next().map_or(Ok(text), |it| Err(ChannelError::retry(it.message)))
}

async fn download(api: &Api, attachment: &Attachment) -> Result<Bytes> {
    let error = |fault, cause: &str| {
        ChannelError::new(fault, format!("an attachment could not be read: {cause}"))
    };
    if attachment.size > DOCUMENT_BYTES {
        return Err(error(Fault::Refused, &format!("it is over {} KiB", DOCUMENT_BYTES / 1024)));
    }
    let url = Url::parse(&attachment.url).ok().filter(|it| is_allowed(it, api.custom_url.as_ref()));
    let url = url.ok_or_else(|| error(Fault::Refused, "it is not on one of Discord's hosts"))?;
    let passing = |cause: ChannelError| error(Fault::Retry, &cause.message);
    let response = api.rest.client.get(url).send().await;
    let response = response.map_err(http::transport_error).map_err(passing)?;
    match response.status() {
        status if status.is_success() => {
            http::read_body(response, DOCUMENT_BYTES).await.map_err(passing)
        }
        status => {
            let may_pass = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
            let fault = if may_pass { Fault::Retry } else { Fault::Refused };
            Err(error(fault, &format!("its host answered {status}")))
        }
    }
}

fn is_allowed(url: &Url, custom: Option<&Endpoint>) -> bool {
    let origin = url.origin().ascii_serialization();
    origin.strip_prefix("https://").is_some_and(|host| HOSTS.contains(&host))
        || custom.is_some_and(|custom| custom.expose().origin() == url.origin())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_discords_hosts_and_the_configured_one_are_allowed() {
        let custom = "http://proxy.test:8000".parse().unwrap();
        for (url, allowed) in [
            ("https://cdn.discordapp.com/attachments/1/2/a.json?ex=1", true),
            ("https://media.discordapp.net/attachments/1/2/a.json", true),
            ("http://proxy.test:8000/a.json", true),
            ("http://proxy.test:8001/a.json", false),
            ("http://cdn.discordapp.com/a.json", false),
            ("https://cdn.discordapp.com:8443/a.json", false),
            ("https://cdn.discordapp.com.other.test/a.json", false),
            ("https://cdn.discordapp.com@other.test/a.json", false),
        ] {
            assert_eq!(is_allowed(&url.parse().unwrap(), Some(&custom)), allowed, "{url}");
        }
    }
}
