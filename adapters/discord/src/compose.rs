//! Turns a document into a message that pings nobody.

use beacon_relay_channel::{
    self as channel, ChannelError, Format, Locator, Outgoing, Result, post::Post,
};
use beacon_relay_protocol::limits;
use jiff::Timestamp;
use reqwest::{
    RequestBuilder,
    multipart::{Form, Part},
};
use serde::Serialize;
use serde_json::json;
use serenity::{builder::CreateAllowedMentions, constants::MESSAGE_CODE_LIMIT};

use crate::wire::Message;

pub struct Composed<'a> {
    pub content: String,
    outgoing: &'a Outgoing,
    attached: bool,
}

/// Not even the author of the message replied to.
pub fn no_mentions() -> CreateAllowedMentions {
    CreateAllowedMentions::new().replied_user(false)
}

impl<'a> Composed<'a> {
    pub fn new(outgoing: &'a Outgoing, now: Timestamp) -> Result<Self> {
        if outgoing.document.len() > limits::DOCUMENT_BYTES {
            let limit = limits::DOCUMENT_BYTES / 1024;
            return Err(ChannelError::refused(format!("the document is over {limit} KiB")));
        }
        let post = Post::new(outgoing, now);
        let whole = post.whole(MESSAGE_CODE_LIMIT);
        let attached = whole.is_none();
        let content = whole.or_else(|| post.prose(MESSAGE_CODE_LIMIT)).unwrap_or(post.title);
        Ok(Self { content, outgoing, attached })
    }

    pub fn parts(self) -> Vec<channel::Part> {
        let file = || channel::Part::new(self.outgoing.file_name(), &self.outgoing.document);
        let message = channel::Part::new("message", &self.content);
        [message].into_iter().chain(self.attached.then(file)).collect()
    }

    /// Gives the request `message` as its body, with the document as a file if it did not fit.
    pub fn fill(&self, request: RequestBuilder, message: impl Serialize) -> RequestBuilder {
        if !self.attached {
            return request.json(&message);
        }
        // serenity would write the file's id as a number, where the API description has a string.
        let (mut payload, name) = (json!(message), self.outgoing.file_name());
        payload["attachments"] = json!([{ "id": "0", "filename": name }]);
        let file = Part::text(self.outgoing.document.clone()).file_name(name);
        request
            .multipart(Form::new().text("payload_json", payload.to_string()).part("files[0]", file))
    }

    /// Discord may strip characters, so what it stored is compared with what was meant.
    pub fn stored_as(&self, message: &Message) -> Result<Locator> {
        let intact = self.attached
            || message.content == self.content
            || self.outgoing.is_in(Format::Prose, message.content.as_bytes());
        let altered = || format!("Discord altered the document in {}", message.address());
        intact.then(|| message.address().locator()).ok_or_else(|| ChannelError::refused(altered()))
    }
}
