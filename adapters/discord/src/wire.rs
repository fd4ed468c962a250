//! The members of Discord's answers that are used. serenity's whole models would lose a message,
//! or a page of them, to a surprise in any other member.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;
use serenity::model::{
    Permissions,
    application::ApplicationFlags,
    channel::{ChannelType, MessageType},
    id::{ChannelId, GuildId, MessageId, RoleId, UserId},
};

use crate::address::{self, Address};

#[derive(Deserialize)]
pub struct Message {
    pub id: MessageId,
    pub channel_id: ChannelId,
    #[serde(rename = "type", default, deserialize_with = "or_default")]
    pub kind: MessageType,
    #[serde(default, deserialize_with = "or_default")]
    pub author: Option<User>,
    #[serde(default, deserialize_with = "or_default")]
    pub content: String,
    #[serde(default, deserialize_with = "or_default")]
    pub attachments: Vec<Attachment>,
    pub edited_timestamp: Option<Timestamp>,
    #[serde(default, deserialize_with = "or_default")]
    pub message_reference: Option<Reference>,
    #[serde(default, deserialize_with = "or_default")]
    pub thread: Option<Channel>,
}

impl Message {
    pub fn address(&self) -> Address {
        Address { channel: self.channel_id, message: self.id }
    }

    pub fn stamped_at(&self) -> Timestamp {
        self.edited_timestamp.unwrap_or_else(|| address::time_of(self.id.get()))
    }

    /// As every message of others looks to a bot without the Message Content intent.
    pub fn is_blank(&self) -> bool {
        matches!(self.kind, MessageType::Regular | MessageType::InlineReply)
            && self.content.is_empty()
            && self.attachments.is_empty()
    }

    /// Forwards and crossposts have a reference too, but answer nothing.
    pub fn replies_to(&self) -> Option<Address> {
        let reference = self.message_reference.as_ref()?;
        (self.kind == MessageType::InlineReply)
            .then_some(Address { channel: self.channel_id, message: reference.message_id })
    }
}

#[derive(Deserialize)]
pub struct Reference {
    message_id: MessageId,
}

#[derive(Deserialize)]
pub struct Attachment {
    pub filename: String,
    pub size: usize,
    pub url: String,
}

#[derive(Deserialize)]
pub struct User {
    pub id: UserId,
    #[serde(default)]
    pub username: String,
}

/// A channel or a thread.
#[derive(Deserialize)]
pub struct Channel {
    pub id: ChannelId,
    #[serde(rename = "type")]
    pub kind: ChannelType,
    pub name: Option<String>,
    pub guild_id: Option<GuildId>,
    pub parent_id: Option<ChannelId>,
    pub last_message_id: Option<MessageId>,
    pub rate_limit_per_user: Option<u32>,
    #[serde(default)]
    pub permission_overwrites: Vec<Overwrite>,
    #[serde(default)]
    pub thread_metadata: ThreadMetadata,
}

#[derive(Default, Deserialize)]
pub struct ThreadMetadata {
    #[serde(default)]
    pub locked: bool,
    pub archive_timestamp: Option<Timestamp>,
}

#[derive(Deserialize)]
pub struct Threads {
    #[serde(deserialize_with = "readable")]
    pub threads: Vec<Channel>,
    #[serde(default)]
    pub has_more: bool,
}

#[derive(Deserialize)]
pub struct Overwrite {
    /// A role's id or a member's.
    pub id: RoleId,
    pub allow: Permissions,
    pub deny: Permissions,
}

#[derive(Deserialize)]
pub struct Role {
    pub id: RoleId,
    pub permissions: Permissions,
}

#[derive(Deserialize)]
pub struct Member {
    pub roles: Vec<RoleId>,
}

#[derive(Deserialize)]
pub struct Application {
    #[serde(default)]
    pub flags: ApplicationFlags,
}

/// One page of a channel's history.
pub struct History {
    /// Oldest first, and without any that could not be read.
    pub messages: Vec<Message>,
    /// What to ask for messages after, if the page was full.
    pub next: Option<u64>,
}

impl History {
    pub const LIMIT: usize = 100;
}

impl<'de> Deserialize<'de> for History {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let page = Option::<Vec<Value>>::deserialize(deserializer)?.unwrap_or_default();
        let ids = page.iter().filter_map(|it| it["id"].as_str()?.parse().ok());
        let next = ids.max().filter(|_| page.len() >= Self::LIMIT);
        let mut messages: Vec<Message> = those_readable(page);
        messages.sort_by_key(|message| message.id);
        Ok(Self { messages, next })
    }
}

fn those_readable<T: DeserializeOwned>(values: Vec<Value>) -> Vec<T> {
    values.into_iter().filter_map(|value| serde_json::from_value(value).ok()).collect()
}

fn readable<'de, D: Deserializer<'de>, T: DeserializeOwned>(it: D) -> Result<Vec<T>, D::Error> {
    Vec::deserialize(it).map(those_readable)
}

fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    Ok(serde_json::from_value(Value::deserialize(deserializer)?).unwrap_or_default())
}
