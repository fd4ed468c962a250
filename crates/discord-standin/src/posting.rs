//! The two routes that create a message.

use jiff::SignedDuration;
use serde_json::Value;

use crate::{
    Bot, CHANNEL, Post, PostFault, WEBHOOK,
    permission::{ATTACH_FILES, READ_MESSAGE_HISTORY, SEND_MESSAGES, SEND_MESSAGES_IN_THREADS},
    rest::{Call, Delivery, Reply},
    world::{World, time_of},
};

const CONTENT_CHARS: usize = 2000;
const NONCE_CHARS: usize = 25;
const FILE_BYTES: usize = 10 * 1024 * 1024;
/// "A few minutes", says the documentation.
const NONCE_MEMORY: SignedDuration = SignedDuration::from_mins(3);

impl World {
    pub fn post_by_bot(&mut self, call: &Call, bot: &Bot, channel: u64) -> Result<Reply, Reply> {
        let thread = self.threads.get(&channel);
        let to_send = if thread.is_some() { SEND_MESSAGES_IN_THREADS } else { SEND_MESSAGES };
        if !bot.may(to_send) || !(call.files.is_empty() || bot.may(ATTACH_FILES)) {
            return Err(Reply::error(403, 50013, "Missing Permissions"));
        }
        if thread.is_some_and(|thread| thread.locked) {
            return Err(Reply::error(403, 160_005, "Thread is locked"));
        }
        let nonce = call.body["nonce"].as_str();
        if nonce.is_some_and(|nonce| nonce.chars().count() > NONCE_CHARS) {
            return Err(Reply::invalid("nonce", "NONCE_TYPE_TOO_LONG"));
        }
        let reply_to = self.referenced(&call.body["message_reference"], bot, channel)?;
        let post = Post { channel, author: bot.id, reply_to, ..Post::default() };
        self.create(call, post, nonce)
    }

    pub fn post_by_webhook(&mut self, call: &Call) -> Result<Reply, Reply> {
        let post = Post { channel: CHANNEL, author: WEBHOOK, ..Post::default() };
        let reply = self.create(call, post, None)?;
        if call.query.get("wait").is_some_and(|wait| wait == "true") {
            return Ok(reply);
        }
        Ok(Reply { status: 204, body: Value::Null, ..reply })
    }

    fn referenced(&self, reference: &Value, bot: &Bot, channel: u64) -> Result<Option<u64>, Reply> {
        let Some(id) = reference["message_id"].as_str() else { return Ok(None) };
        if !bot.may(READ_MESSAGE_HISTORY) {
            let message = "Cannot reply without permission to read message history";
            return Err(Reply::error(403, 160_002, message));
        }
        match id.parse().ok().and_then(|id| self.posts.get(&id)) {
            Some(post) if post.channel == channel => Ok(Some(post.id)),
            _ if reference["fail_if_not_exists"] == false => Ok(None),
            _ => Err(Reply::invalid("message_reference", "MESSAGE_REFERENCE_UNKNOWN_MESSAGE")),
        }
    }

    fn create(&mut self, call: &Call, mut post: Post, nonce: Option<&str>) -> Result<Reply, Reply> {
        post.content = call.body["content"].as_str().unwrap_or_default().trim().into();
        post.attachments.clone_from(&call.files);
        post.pinged = pings(&post, &call.body["allowed_mentions"]);
        validate(&post)?;

        let fault = self.faults.next_posts.pop_front().unwrap_or(PostFault::None);
        let mut delivery = Delivery::Prompt;
        match fault {
            PostFault::None => {}
            PostFault::Unavailable => return Err(Reply::page(503)),
            PostFault::RateLimited { retry_after } => return Err(self.throttle(call, retry_after)),
            PostFault::AutoMod => {
                return Err(Reply::error(
                    400,
                    200_000,
                    "Message was blocked by automatic moderation",
                ));
            }
            PostFault::StripCharacters => post.content.retain(|it| it != '\\'),
            PostFault::LoseReply => delivery = Delivery::Lost,
            PostFault::Hang => (self.faults.hanging, delivery) = (true, Delivery::Held),
        }

        let key = nonce.map(|nonce| (post.author, nonce.to_owned()));
        let earlier = key.as_ref().and_then(|key| self.nonces.get(key)).filter(|earlier| {
            call.body["enforce_nonce"] == true
                && time_of(earlier.id) > self.clock.after(-NONCE_MEMORY)
        });
        let post = earlier.cloned().unwrap_or_else(|| self.add(post));
        self.nonces.extend(key.map(|key| (key, post.clone())));
        Ok(Reply { delivery, ..Reply::ok(self.message_json(&post, true)) })
    }
}

fn validate(post: &Post) -> Result<(), Reply> {
    if post.content.chars().count() > CONTENT_CHARS {
        return Err(Reply::invalid("content", "BASE_TYPE_MAX_LENGTH"));
    }
    if post.content.is_empty() && post.attachments.is_empty() {
        return Err(Reply::error(400, 50006, "Cannot send an empty message"));
    }
    if post.attachments.iter().any(|file| file.bytes.len() > FILE_BYTES) {
        return Err(Reply::error(413, 40005, "Request entity too large"));
    }
    Ok(())
}

/// Without `allowed_mentions`, every mention counts, and so does a reply.
fn pings(post: &Post, allowed: &Value) -> bool {
    let mentions = ["@everyone", "@here", "<@"].iter().any(|it| post.content.contains(it));
    let listed = |key| allowed[key].as_array().is_some_and(|list| !list.is_empty());
    let allows_mentions = allowed.is_null() || ["parse", "users", "roles"].into_iter().any(listed);
    let allows_reply = allowed.is_null() || allowed["replied_user"] == true;
    (mentions && allows_mentions) || (post.reply_to.is_some() && allows_reply)
}
