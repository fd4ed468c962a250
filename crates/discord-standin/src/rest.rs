//! The REST API's routes, and the ones among them that read.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    Attachment, Bot, GUILD, WEBHOOK, WEBHOOK_TOKEN,
    permission::{READ_MESSAGE_HISTORY, VIEW_CHANNEL},
    shapes,
    world::World,
};

pub struct Call {
    pub method: String,
    /// After `/api/v10`.
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub authorization: Option<String>,
    pub user_agent: String,
    /// The JSON body, or a form's `payload_json`.
    pub body: Value,
    pub files: Vec<Attachment>,
}

impl Call {
    pub fn segments(&self) -> Vec<&str> {
        self.path.trim_start_matches('/').split('/').collect()
    }

    fn parameter<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>, Reply> {
        let parsed = self.query.get(name).map(|text| text.parse()).transpose();
        parsed.map_err(|_| Reply::invalid(name, "NUMBER_TYPE_COERCE"))
    }

    fn limit(&self) -> Result<usize, Reply> {
        let limit = Some(self.parameter("limit")?.unwrap_or(50));
        limit.filter(|it| (1..=100).contains(it)).ok_or(Reply::invalid("limit", "NUMBER_TYPE_MAX"))
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    /// A string is an HTML page, and null is no body.
    pub body: Value,
    pub delivery: Delivery,
}

#[derive(PartialEq)]
pub enum Delivery {
    Prompt,
    Lost,
    Held,
}

impl Reply {
    pub fn ok(body: Value) -> Self {
        Self { status: 200, headers: vec![], body, delivery: Delivery::Prompt }
    }

    pub fn error(status: u16, code: u32, message: &str) -> Self {
        Self { status, ..Self::ok(json!({ "code": code, "message": message })) }
    }

    pub fn invalid(field: &str, cause: &str) -> Self {
        let mut reply = Self::error(400, 50035, "Invalid Form Body");
        reply.body["errors"] =
            json!({ field: { "_errors": [{ "code": 50035, "message": cause }] } });
        reply
    }

    pub fn page(status: u16) -> Self {
        Self { status, ..Self::ok(json!(format!("<html><body><h1>{status}</h1></body></html>"))) }
    }
}

pub fn require(bot: &Bot, permission: u64) -> Result<(), Reply> {
    bot.may(permission).then_some(()).ok_or(Reply::error(403, 50001, "Missing Access"))
}

impl World {
    pub fn answer(&mut self, call: &Call) -> Reply {
        if self.faults.outage {
            return Reply::page(503);
        }
        if !call.user_agent.starts_with("DiscordBot (") {
            return Reply::page(403);
        }
        self.limited(call, |world| world.route(call).unwrap_or_else(|refusal| refusal))
    }

    fn route(&mut self, call: &Call) -> Result<Reply, Reply> {
        let segments = call.segments();
        if let ["webhooks", id, token] = segments[..] {
            return self.webhook(call, id, token);
        }
        let token = call.authorization.as_deref().and_then(|it| it.strip_prefix("Bot "));
        let bot = self.bots.iter().find(|bot| Some(bot.token.as_str()) == token).cloned();
        let bot = bot.ok_or(Reply::error(401, 0, "401: Unauthorized"))?;
        Ok(Reply::ok(match (call.method.as_str(), &segments[..]) {
            (_, ["channels", id, rest @ ..]) => return self.in_channel(call, &bot, id, rest),
            (_, ["guilds", id, ..]) if *id != GUILD.to_string() => {
                return Err(Reply::error(404, 10004, "Unknown Guild"));
            }
            ("GET", ["users", "@me"]) => self.own_user_json(&bot),
            ("GET", ["applications", "@me"]) => self.application_json(&bot),
            ("GET", ["gateway", "bot"]) => self.gateway_json(&bot),
            ("GET", ["guilds", _, "roles"]) => shapes::roles(),
            ("GET", ["guilds", _, "members", user]) => {
                let member = self.bots.iter().find(|it| it.id.to_string() == *user);
                self.member_json(member.ok_or(Reply::error(404, 10007, "Unknown Member"))?)
            }
            ("GET", ["guilds", _, "threads", "active"]) => {
                let active = self.threads.iter().rev().filter(|(_, thread)| !thread.archived);
                let visible = active.filter(|_| bot.may(VIEW_CHANNEL)).map(|(id, _)| *id);
                self.threads_json(&visible.collect::<Vec<_>>(), false)
            }
            _ => return Err(Reply::error(404, 0, "404: Not Found")),
        }))
    }

    fn webhook(&mut self, call: &Call, id: &str, token: &str) -> Result<Reply, Reply> {
        if id != WEBHOOK.to_string() || self.faults.webhook_deleted {
            return Err(Reply::error(404, 10015, "Unknown Webhook"));
        }
        if token != WEBHOOK_TOKEN {
            return Err(Reply::error(401, 50027, "Invalid Webhook Token"));
        }
        match call.method.as_str() {
            "GET" => Ok(Reply::ok(shapes::webhook())),
            "POST" => self.post_by_webhook(call),
            _ => Err(Reply::error(405, 0, "405: Method Not Allowed")),
        }
    }

    fn in_channel(
        &mut self,
        call: &Call,
        bot: &Bot,
        id: &str,
        rest: &[&str],
    ) -> Result<Reply, Reply> {
        let channel = id.parse().ok().filter(|id| self.has_channel(*id));
        let channel = channel.ok_or(Reply::error(404, 10003, "Unknown Channel"))?;
        require(bot, VIEW_CHANNEL)?;
        Ok(Reply::ok(match (call.method.as_str(), rest) {
            ("POST", ["messages"]) => return self.post_by_bot(call, bot, channel),
            ("GET", []) => self.channel_json(channel),
            ("GET", ["messages"]) => self.history(call, bot, channel)?,
            ("GET", ["messages", id]) => {
                require(bot, READ_MESSAGE_HISTORY)?;
                let post = id.parse().ok().and_then(|id| self.posts.get(&id));
                let post = post.filter(|post| post.channel == channel);
                self.shown_to(bot, post.ok_or(Reply::error(404, 10008, "Unknown Message"))?)
            }
            ("GET", ["threads", "archived", "public"]) => self.archived(call, bot, channel)?,
            _ => return Err(Reply::error(404, 0, "404: Not Found")),
        }))
    }

    /// Newest first, and those closest to `after` or `before`.
    fn history(&self, call: &Call, bot: &Bot, channel: u64) -> Result<Value, Reply> {
        let (after, before) = (call.parameter::<u64>("after")?, call.parameter("before")?);
        let readable = bot.may(READ_MESSAGE_HISTORY);
        let all = self.posts.values().filter(|post| readable && post.channel == channel);
        let mut page: Vec<_> = match after {
            Some(after) => all.filter(|post| post.id > after).take(call.limit()?).collect(),
            None => {
                let older = all.filter(|post| post.id < before.unwrap_or(u64::MAX));
                older.rev().take(call.limit()?).collect()
            }
        };
        page.sort_by_key(|post| std::cmp::Reverse(post.id));
        Ok(page.into_iter().map(|post| self.shown_to(bot, post)).collect())
    }

    /// The latest to be archived comes first.
    fn archived(&self, call: &Call, bot: &Bot, channel: u64) -> Result<Value, Reply> {
        require(bot, READ_MESSAGE_HISTORY)?;
        let (before, limit) = (call.parameter("before")?.unwrap_or(Timestamp::MAX), call.limit()?);
        let archived = self.threads.iter().filter(|(_, it)| it.archived && it.parent == channel);
        let mut found: Vec<_> = archived.filter(|(_, it)| it.changed_at < before).collect();
        found.sort_by_key(|(_, thread)| std::cmp::Reverse(thread.changed_at));
        let ids: Vec<u64> = found.iter().take(limit).map(|(id, _)| **id).collect();
        Ok(self.threads_json(&ids, found.len() > limit))
    }
}
