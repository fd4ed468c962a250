//! The gateway's events that matter to a relay.

use beacon_relay_channel::ChannelError;
use serde::Deserialize;
use serde_json::Value;
use serenity::model::event::{MessageDeleteBulkEvent, MessageDeleteEvent};

use crate::{address::Address, wire::Message};

/// From any channel that the bot can see.
pub enum Event {
    /// A message was posted or edited.
    Written(Box<Message>),
    Deleted(Vec<Address>),
    /// What happened before this is not replayed.
    NewSession,
    Refused(ChannelError),
}

impl Event {
    /// `None` for an event of no interest, or one that cannot be read.
    pub fn read(name: &str, data: &Value) -> Option<Self> {
        match name {
            "MESSAGE_CREATE" | "MESSAGE_UPDATE" => {
                Deserialize::deserialize(data).ok().map(Self::Written)
            }
            "MESSAGE_DELETE" => {
                let event = MessageDeleteEvent::deserialize(data).ok()?;
                let post = Address { channel: event.channel_id, message: event.message_id };
                Some(Self::Deleted(vec![post]))
            }
            "MESSAGE_DELETE_BULK" => {
                let event = MessageDeleteBulkEvent::deserialize(data).ok()?;
                let post = |message| Address { channel: event.channel_id, message };
                Some(Self::Deleted(event.ids.iter().copied().map(post).collect()))
            }
            _ => None,
        }
    }
}
