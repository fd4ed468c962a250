//! Turns messages into the items of a page, whether REST or the gateway brought them.

use beacon_relay_channel::{Fault, Format, Item, Page};
use jiff::SignedDuration;

use crate::{address::Address, api::Api, attachment, wire::Message};

const FULL_ITEMS: usize = 200;
/// How long a file whose host is failing is tried again.
const PATIENCE: SignedDuration = SignedDuration::from_hours(24);

pub fn is_full(page: &Page) -> bool {
    page.items.len() >= FULL_ITEMS
        || page.items.iter().map(|item| item.bytes.len()).sum::<usize>() >= Page::FULL_BYTES
}

/// Adds the message to the page. Returns whether all of it was: one whose file failed for now
/// must be read again, and holds up no other meanwhile.
pub async fn hear(api: &Api, message: &Message, page: &mut Page) -> bool {
    let in_thread = message.channel_id != api.channel;
    let starter = in_thread.then(|| Address::starter(api.channel, message.channel_id));
    let stamped_at = message.stamped_at();
    let item = |format, bytes| Item {
        parent: message.replies_to().or(starter).map(|parent| parent.to_string()),
        stamped_at: Some(stamped_at),
        ..Item::new(format, bytes, message.address().locator())
    };

    let (text, failures) = attachment::text(api, message).await;
    if !text.is_empty() {
        page.items.push(item(Format::Prose, text));
    }
    let mut whole = true;
    for failure in failures {
        if failure.fault == Fault::Refused || stamped_at < api.rest.clock.after(-PATIENCE) {
            page.items.push(item(Format::Unreadable, failure.message.into()));
        } else {
            tracing::warn!(post = %message.address(), "{failure}; it will be tried again");
            whole = false;
        }
    }
    whole
}
