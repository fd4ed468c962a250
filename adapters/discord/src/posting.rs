//! A bot's posts: sending one, and looking for one whose fate is unknown.

use beacon_relay_channel::{
    Attempt, ChannelError, Fault, Finding, Format, Limit, Locator, Outgoing, Result,
};
use beacon_relay_protocol::{
    Digest,
    time::{CLOCK_SKEW, plus},
};
use jiff::SignedDuration;
use reqwest::Method;
use serenity::{
    builder::CreateMessage,
    model::channel::{MessageReference, Nonce},
};

use crate::{
    address::{self, Address},
    api::Api,
    attachment, check,
    compose::{Composed, no_mentions},
    wire::Message,
};

/// Discord's headers can only slow this further.
const POSTS: [Limit; 1] = [Limit::new(5, SignedDuration::from_secs(5))];

pub async fn send(api: &Api, outgoing: &Outgoing) -> Result<Locator> {
    let parent = parent_of(outgoing)?;
    let channel = parent.map_or(api.channel, |parent| parent.channel);
    let composed = Composed::new(outgoing, api.rest.clock.now())?;
    // One bot may post one document in several channels, and a nonce holds 25 characters.
    let nonce = format!("{:.25}", Digest::of(format!("{channel} {}", outgoing.key)).to_string());
    let mut message = CreateMessage::new()
        .content(&composed.content)
        .allowed_mentions(no_mentions())
        .nonce(Nonce::String(nonce))
        .enforce_nonce(true);
    if let Some(parent) = parent {
        ensure_open(api, parent).await?;
        let reference = MessageReference::from((parent.channel, parent.message));
        message = message.reference_message(reference.fail_if_not_exists(true));
    }
    let request = api.request(Method::POST, &format!("channels/{channel}/messages"));
    let pacer = api.rest.pacer(&format!("posts in {}", api.channel), &POSTS);
    let answer = api.rest.send(&pacer, composed.fill(request, message)).await;
    composed.stored_as(&api.unless_lost(channel, answer)?.ok_or_else(gone)?.value)
}

/// Discord would take a reply to a post whose thread a moderator has locked.
async fn ensure_open(api: &Api, parent: Address) -> Result<()> {
    let thread = if parent.channel == api.channel {
        api.message(parent).await?.ok_or_else(gone)?.thread
    } else {
        let thread = api.channel(parent.channel).await;
        Some(api.unless_lost(parent.channel, thread)?.ok_or_else(gone)?)
    };
    match thread {
        Some(thread) if thread.parent_id != Some(api.channel) => {
            Err(ChannelError::refused("the beacon's post is not in the configured channel"))
        }
        Some(thread) if thread.thread_metadata.locked => Err(gone()),
        _ => Ok(()),
    }
}

fn gone() -> ChannelError {
    ChannelError::new(Fault::Gone, "the beacon's post is deleted, or its thread is locked")
}

fn parent_of(outgoing: &Outgoing) -> Result<Option<Address>> {
    outgoing.parent.as_deref().map(Address::parse).transpose()
}

pub async fn find(api: &Api, outgoing: &Outgoing, attempt: &Attempt) -> Result<Finding> {
    if let Some(address) = &attempt.address {
        let message = api.message(Address::parse(address)?).await?;
        return Ok(message.map_or(Finding::Removed, |it| Finding::Present(it.address().locator())));
    }
    let channel = parent_of(outgoing)?.map_or(api.channel, |parent| parent.channel);
    let mut next = Some(address::id_before(plus(attempt.first_tried_at, -CLOCK_SKEW)));
    while let Some(after) = next {
        let Some(history) = api.history(channel, after).await? else { break };
        for message in &history.messages {
            if is_own_post(api, outgoing, message).await? {
                return Ok(Finding::Present(message.address().locator()));
            }
        }
        next = history.next.filter(|next| *next > after);
    }
    check::can_read_history(api).await?;
    Ok(Finding::Absent)
}

async fn is_own_post(api: &Api, outgoing: &Outgoing, message: &Message) -> Result<bool> {
    let own_id = api.user().await?.id;
    let other_file = message.attachments.iter().any(|it| it.filename != outgoing.file_name());
    if other_file || message.author.as_ref().is_none_or(|author| author.id != own_id) {
        return Ok(false);
    }
    Ok(outgoing.is_in(Format::Prose, &attachment::whole_text(api, message).await?))
}
