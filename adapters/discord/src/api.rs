//! The REST calls of one bot in one channel.

use beacon_relay_channel::{
    ChannelError, Result, Setup,
    options::{Endpoint, OptionError, Secret},
};
use reqwest::{
    Method, RequestBuilder,
    header::{AUTHORIZATION, HeaderValue},
};
use serde::de::DeserializeOwned;
use serenity::model::{
    channel::ChannelType,
    id::{ChannelId, GuildId},
};
use tokio::sync::OnceCell;

use crate::{
    address::Address,
    failure::{self, Failure, MISSING_ACCESS, UNKNOWN_CHANNEL, UNKNOWN_MESSAGE},
    options::BotOptions,
    rest::{Answer, Holder, Rest},
    wire::{Channel, History, Message, User},
};

pub struct Api {
    pub rest: Rest,
    pub token: Secret,
    pub channel: ChannelId,
    /// The operator's `url`.
    pub custom_url: Option<Endpoint>,
    base: Endpoint,
    authorization: HeaderValue,
    guild: OnceCell<GuildId>,
    user: OnceCell<User>,
}

impl Api {
    pub fn new(setup: &Setup, options: BotOptions) -> Result<Self, OptionError> {
        let BotOptions { token, channel, url, .. } = options;
        let mut authorization = HeaderValue::try_from(format!("Bot {}", token.expose()))
            .map_err(|_| setup.error("token", "must be the bot's token as Discord shows it"))?;
        authorization.set_sensitive(true);
        Ok(Self {
            rest: Rest::new(setup, Holder::Bot, token.clone())?,
            base: url.clone().unwrap_or_else(|| "https://discord.com".parse().expect("a URL")),
            token,
            channel,
            custom_url: url,
            authorization,
            guild: OnceCell::new(),
            user: OnceCell::new(),
        })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = self.base.join(&format!("api/v10/{path}"));
        self.rest.client.request(method, url).header(AUTHORIZATION, self.authorization.clone())
    }

    pub async fn query<T: DeserializeOwned>(
        &self,
        path: &str,
        query: &[(&str, String)],
    ) -> Result<Answer<T>, Failure> {
        // Threads and messages share their routes' pacers, which keeps the pacers few.
        let channel = self.channel.to_string();
        let is_other_id = |it: &str| it != channel && it.parse::<u64>().is_ok();
        let route: Vec<_> =
            path.split('/').map(|it| if is_other_id(it) { "-" } else { it }).collect();
        self.rest.read(&route.join("/"), self.request(Method::GET, path).query(query)).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        Ok(self.query(path, &[]).await?.value)
    }

    pub async fn user(&self) -> Result<&User> {
        Ok(self.user.get_or_try_init(|| self.get("users/@me")).await?)
    }

    pub async fn channel(&self, id: ChannelId) -> Result<Channel, Failure> {
        self.get(&format!("channels/{id}")).await
    }

    pub async fn guild(&self) -> Result<GuildId> {
        let look_up = || async { guild_of(&self.channel(self.channel).await?) };
        self.guild.get_or_try_init(look_up).await.copied()
    }

    /// `None` if it is deleted, alone or with its thread.
    pub async fn message(&self, at: Address) -> Result<Option<Message>> {
        let path = format!("channels/{}/messages/{}", at.channel, at.message);
        let with_thread = (at.channel != self.channel).then_some(UNKNOWN_CHANNEL);
        let deleted: Vec<_> = with_thread.into_iter().chain([UNKNOWN_MESSAGE]).collect();
        failure::unless(&deleted, self.get(&path).await)
    }

    /// The messages that follow `after` most closely. `None` for a thread that is lost.
    pub async fn history(&self, channel: ChannelId, after: u64) -> Result<Option<History>> {
        let query = [("after", after.to_string()), ("limit", History::LIMIT.to_string())];
        let answer = self.query(&format!("channels/{channel}/messages"), &query).await;
        self.unless_lost(channel, answer.map(|it| it.value))
    }

    /// `None` for a thread that is deleted or closed to the bot. The loss of the configured
    /// channel itself is an error, for the operator to mend.
    pub fn unless_lost<T>(
        &self,
        channel: ChannelId,
        result: Result<T, Failure>,
    ) -> Result<Option<T>> {
        let is_thread = channel != self.channel;
        failure::unless(if is_thread { &[UNKNOWN_CHANNEL, MISSING_ACCESS] } else { &[] }, result)
    }
}

pub fn guild_of(channel: &Channel) -> Result<GuildId> {
    channel
        .guild_id
        .filter(|_| matches!(channel.kind, ChannelType::Text | ChannelType::News))
        .ok_or_else(|| {
            ChannelError::misconfigured(
                "`channel_id` must name a server's text or announcement channel, not a thread, \
            forum, category or direct message",
            )
        })
}
