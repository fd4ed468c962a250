//! The JSON of each object, with every member that Discord's API description requires.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    Bot, CHANNEL, GUILD, PERSON, Post, WEBHOOK, permission,
    world::{World, time_of},
};

const BOT_ROLE: u64 = GUILD + 5;
const MESSAGE_CONTENT_LIMITED: u64 = 1 << 19;

fn spelled(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%S%.6f+00:00").to_string()
}

fn with(mut object: Value, members: Value) -> Value {
    object.as_object_mut().unwrap().extend(members.as_object().cloned().unwrap());
    object
}

pub fn roles() -> Value {
    let role = |id: u64, name, permissions: u64| {
        json!({
            "id": id.to_string(), "name": name, "permissions": permissions.to_string(),
            "position": id - GUILD, "color": 0, "hoist": false, "managed": false, "flags": 0,
            "colors": { "primary_color": 0, "secondary_color": null, "tertiary_color": null },
            "mentionable": false, "icon": null, "unicode_emoji": null,
        })
    };
    json!([
        role(GUILD, "@everyone", permission::VIEW_CHANNEL),
        role(BOT_ROLE, "relays", permission::OF_BOTS),
        role(BOT_ROLE + 1, "administrators", 1 << 3),
    ])
}

pub fn webhook() -> Value {
    json!({
        "id": WEBHOOK.to_string(), "type": 1, "name": "beacons", "avatar": null,
        "application_id": null, "channel_id": CHANNEL.to_string(), "guild_id": GUILD.to_string(),
    })
}

impl World {
    fn user_json(&self, id: u64) -> Value {
        let bot = self.bots.iter().find(|bot| bot.id == id);
        json!({
            "id": id.to_string(), "username": bot.map_or("someone", |bot| &bot.name),
            "bot": id != PERSON, "avatar": null, "discriminator": "0", "public_flags": 0,
            "flags": 0, "global_name": null, "primary_guild": null,
        })
    }

    pub fn own_user_json(&self, bot: &Bot) -> Value {
        with(self.user_json(bot.id), json!({ "mfa_enabled": false, "locale": "en-US" }))
    }

    pub fn member_json(&self, bot: &Bot) -> Value {
        json!({
            "user": self.user_json(bot.id), "roles": [BOT_ROLE.to_string()], "nick": null,
            "avatar": null, "banner": null, "communication_disabled_until": null, "flags": 0,
            "joined_at": spelled(time_of(bot.id)), "pending": false, "premium_since": null,
            "mute": false, "deaf": false,
        })
    }

    pub fn application_json(&self, bot: &Bot) -> Value {
        let flags = if bot.message_content { MESSAGE_CONTENT_LIMITED } else { 0 };
        json!({
            "id": bot.id.to_string(), "name": bot.name, "icon": null, "description": "",
            "type": null, "verify_key": "00", "flags": flags, "flags_new": flags.to_string(),
            "redirect_uris": [], "interactions_endpoint_url": null, "team": null,
            "role_connections_verification_url": null, "owner": self.user_json(PERSON),
            "approximate_guild_count": 1, "approximate_user_install_count": 0,
            "approximate_user_authorization_count": 0, "explicit_content_filter": 0,
            "eligible_oauth2_scopes": ["bot"],
        })
    }

    fn linked_url(&self) -> &str {
        self.faults.links_to.as_ref().unwrap_or(&self.url)
    }

    pub fn gateway_url(&self, path: &str) -> String {
        self.linked_url().replacen("http", "ws", 1) + path
    }

    pub fn gateway_json(&self, bot: &Bot) -> Value {
        let limit = json!({
            "total": 1000, "remaining": bot.session_starts_left, "reset_after": 86_400_000,
            "max_concurrency": 1,
        });
        json!({ "url": self.gateway_url("/gateway"), "shards": 1, "session_start_limit": limit })
    }

    pub fn channel_json(&self, id: u64) -> Value {
        let common = json!({
            "id": id.to_string(), "guild_id": GUILD.to_string(), "name": "beacons", "flags": 0,
            "rate_limit_per_user": 0,
        });
        let Some(thread) = self.threads.get(&id) else {
            let overwrites: Vec<_> = (self.bots.iter().filter(|bot| bot.denied != 0))
                .map(|bot| (bot.id.to_string(), bot.denied.to_string()))
                .map(|(id, deny)| json!({ "id": id, "type": 1, "allow": "0", "deny": deny }))
                .collect();
            let own = json!({ "type": 0, "position": 0, "permission_overwrites": overwrites });
            return with(common, own);
        };
        let count = self.posts.values().filter(|post| post.channel == id).count();
        let own = json!({
            "type": 11, "parent_id": thread.parent.to_string(), "owner_id": PERSON.to_string(),
            "last_message_id": thread.last_message.map(|id| id.to_string()),
            "message_count": count, "total_message_sent": count, "member_count": 1,
            "thread_metadata": {
                "archived": thread.archived, "locked": thread.locked,
                "archive_timestamp": spelled(thread.changed_at), "auto_archive_duration": 1440,
            },
        });
        with(common, own)
    }

    pub fn threads_json(&self, ids: &[u64], has_more: bool) -> Value {
        let threads: Vec<_> = ids.iter().map(|id| self.channel_json(*id)).collect();
        json!({ "threads": threads, "members": [], "has_more": has_more })
    }

    pub fn shown_to(&self, bot: &Bot, post: &Post) -> Value {
        self.message_json(post, bot.message_content || post.author == bot.id)
    }

    pub fn message_json(&self, post: &Post, with_content: bool) -> Value {
        let files = post.attachments.iter().enumerate().filter(|_| with_content);
        let files = files.map(|(index, file)| {
            let url = format!("{}/attachments/{}/{index}", self.linked_url(), post.id);
            json!({
                "id": (post.id + index as u64).to_string(), "filename": file.name,
                "size": file.bytes.len(), "url": url, "proxy_url": url,
            })
        });
        let channel = post.channel.to_string();
        let mut message = json!({
            "id": post.id.to_string(), "channel_id": channel, "type": 0,
            "author": self.user_json(post.author),
            "content": if with_content { &post.content } else { "" },
            "attachments": files.collect::<Vec<_>>(), "timestamp": spelled(time_of(post.id)),
            "edited_timestamp": post.edited_at.map(spelled), "mentions": [], "mention_roles": [],
            "embeds": [], "components": [], "flags": 0, "pinned": false, "tts": false,
            "mention_everyone": false,
        });
        if let Some(parent) = post.reply_to {
            let to = json!({ "type": 0, "channel_id": channel, "message_id": parent.to_string() });
            message = with(message, json!({ "type": 19, "message_reference": to }));
        }
        if post.author == WEBHOOK {
            message["webhook_id"] = json!(WEBHOOK.to_string());
        }
        if self.threads.contains_key(&post.id) {
            message["thread"] = self.channel_json(post.id);
        }
        self.faults.odd_members.get(&post.id).cloned().into_iter().fold(message, with)
    }
}
