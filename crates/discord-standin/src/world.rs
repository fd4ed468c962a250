//! What the server holds, and the events that changing it causes.

use std::{collections::BTreeMap, sync::Arc};

use beacon_relay_channel::Clock;
use jiff::Timestamp;
use serde_json::json;

use crate::{
    CHANNEL, Exchange, GUILD, OTHER_CHANNEL, faults::Faults, gateway::Gateway, limits::Buckets,
};

pub mod permission {
    pub const VIEW_CHANNEL: u64 = 1 << 10;
    pub const SEND_MESSAGES: u64 = 1 << 11;
    pub const ATTACH_FILES: u64 = 1 << 15;
    pub const READ_MESSAGE_HISTORY: u64 = 1 << 16;
    pub const SEND_MESSAGES_IN_THREADS: u64 = 1 << 38;
    /// What the role that every bot has is allowed.
    pub const OF_BOTS: u64 = VIEW_CHANNEL
        | SEND_MESSAGES
        | ATTACH_FILES
        | READ_MESSAGE_HISTORY
        | SEND_MESSAGES_IN_THREADS;
}

const EPOCH_MILLIS: i64 = 1_420_070_400_000;

#[derive(Clone, Debug)]
pub struct Bot {
    pub id: u64,
    pub name: String,
    pub token: String,
    /// Permissions that the channels' overwrites take from it.
    pub denied: u64,
    /// The privileged intent.
    pub message_content: bool,
    /// Of the 1,000 a day. At none left, the next one resets the token.
    pub session_starts_left: u64,
}

impl Bot {
    pub fn may(&self, permission: u64) -> bool {
        self.denied & permission == 0
    }
}

#[derive(Clone, Debug, Default)]
pub struct Post {
    pub id: u64,
    /// A channel or a thread.
    pub channel: u64,
    pub author: u64,
    pub content: String,
    pub attachments: Vec<Attachment>,
    pub reply_to: Option<u64>,
    pub edited_at: Option<Timestamp>,
    /// Whether anyone was notified of it by a mention or a reply.
    pub pinged: bool,
}

#[derive(Clone, Debug)]
pub struct Attachment {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Post {
    /// As the `discord` channel writes it.
    pub fn address(&self) -> String {
        format!("discord:{}/{}", self.channel, self.id)
    }

    /// Its content, followed by its files.
    pub fn text(&self) -> String {
        let files = self.attachments.iter().map(|file| String::from_utf8_lossy(&file.bytes));
        files.fold(self.content.clone(), |text, file| format!("{text}\n{file}"))
    }
}

pub struct Thread {
    pub parent: u64,
    pub last_message: Option<u64>,
    pub archived: bool,
    pub locked: bool,
    /// When it was made, archived or reopened.
    pub changed_at: Timestamp,
}

pub struct World {
    pub clock: Arc<dyn Clock>,
    pub url: String,
    pub bots: Vec<Bot>,
    pub posts: BTreeMap<u64, Post>,
    /// By the id that each shares with the message it hangs from.
    pub threads: BTreeMap<u64, Thread>,
    /// By author and nonce.
    pub nonces: BTreeMap<(u64, String), Post>,
    pub buckets: Buckets,
    pub faults: Faults,
    pub gateway: Gateway,
    pub traffic: Vec<Exchange>,
    pub downloads: usize,
    last_id: u64,
}

pub fn time_of(id: u64) -> Timestamp {
    Timestamp::from_millisecond((id >> 22) as i64 + EPOCH_MILLIS).unwrap()
}

impl World {
    pub fn new(clock: Arc<dyn Clock>) -> Self {
        Self {
            clock,
            url: String::new(),
            bots: vec![],
            posts: BTreeMap::new(),
            threads: BTreeMap::new(),
            nonces: BTreeMap::new(),
            buckets: Buckets::default(),
            faults: Faults::default(),
            gateway: Gateway::default(),
            traffic: vec![],
            downloads: 0,
            last_id: 0,
        }
    }

    pub fn bot_named(&mut self, name: &str) -> &mut Bot {
        if !self.bots.iter().any(|bot| bot.name == name) {
            self.bots.push(Bot {
                id: GUILD + 100 + self.bots.len() as u64,
                name: name.into(),
                token: format!("bot-secret-of-{name}"),
                denied: 0,
                message_content: true,
                session_starts_left: 1000,
            });
        }
        self.bots.iter_mut().find(|bot| bot.name == name).unwrap()
    }

    pub fn has_channel(&self, id: u64) -> bool {
        [CHANNEL, OTHER_CHANNEL].contains(&id) || self.threads.contains_key(&id)
    }

    /// Gives the post its id, stores it and announces it.
    pub fn add(&mut self, mut post: Post) -> Post {
        assert!(self.has_channel(post.channel), "no channel or thread {}", post.channel);
        let now = self.clock.now();
        self.last_id = (self.last_id + 1).max(((now.as_millisecond() - EPOCH_MILLIS) as u64) << 22);
        post.id = self.last_id;
        if let Some(thread) = self.threads.get_mut(&post.channel) {
            thread.last_message = Some(post.id);
            if std::mem::take(&mut thread.archived) {
                thread.changed_at = now;
            }
        }
        self.posts.insert(post.id, post.clone());
        self.announce_post("MESSAGE_CREATE", &post);
        post
    }

    pub fn announce_post(&mut self, event: &str, post: &Post) {
        self.announce(event, |world, with_content| {
            let mut message = world.message_json(post, with_content);
            message["guild_id"] = json!(GUILD.to_string());
            message
        });
    }
}
