//! The keys of a `discord` channel.

use beacon_relay_channel::{
    Setup,
    options::{Endpoint, OptionError, Secret},
};
use serde::Deserialize;
use serde_json::Value;
use serenity::model::id::ChannelId;
use url::Url;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    token: Option<Secret>,
    channel_id: Option<Value>,
    webhook_url: Option<Endpoint>,
    url: Option<Endpoint>,
    gateway: Option<bool>,
}

pub enum Access {
    Bot(BotOptions),
    Webhook(Url),
}

pub struct BotOptions {
    /// Without the word `Bot`.
    pub token: Secret,
    pub channel: ChannelId,
    /// Absent for Discord itself.
    pub url: Option<Endpoint>,
    pub gateway: bool,
}

impl Access {
    pub fn read(setup: &Setup) -> Result<Self, OptionError> {
        let Options { token, channel_id, webhook_url, url, gateway } = setup.options()?;
        if url.as_ref().is_some_and(|it| it.expose().path() != "/") {
            let problem = "must be a scheme and a host without a path, such as https://discord.com";
            return Err(setup.error("url", problem));
        }
        match (token, channel_id, webhook_url) {
            (Some(token), Some(channel_id), None) => {
                let problem = "must be the channel's number: turn on Developer Mode in Discord, \
                    right-click the channel and choose Copy Channel ID";
                let channel =
                    channel_of(&channel_id).ok_or_else(|| setup.error("channel_id", problem))?;
                let token = token.expose().trim().trim_start_matches("Bot ").into();
                Ok(Self::Bot(BotOptions { token, channel, url, gateway: gateway.unwrap_or(true) }))
            }
            (None, None, Some(_)) if gateway == Some(true) => {
                Err(setup.error("gateway", "a webhook cannot listen; use `token` and `channel_id`"))
            }
            (None, None, Some(webhook)) => Ok(Self::Webhook(moved_to(url, webhook.expose()))),
            (_, _, Some(_)) => Err(setup.error(
                "webhook_url",
                "use either this key, or `token` and `channel_id`; not both",
            )),
            (Some(_), None, None) => Err(setup.error("channel_id", "is required with `token`")),
            (None, _, None) => {
                Err(setup
                    .error("token", "give a bot's `token` and a `channel_id`, or a `webhook_url`"))
            }
        }
    }
}

fn channel_of(value: &Value) -> Option<ChannelId> {
    value.as_str().map_or_else(|| value.to_string().parse(), str::parse).ok()
}

fn moved_to(host: Option<Endpoint>, webhook: &Url) -> Url {
    let mut url = host.map_or_else(|| webhook.clone(), |host| host.join(webhook.path()));
    url.set_query(webhook.query());
    url
}
