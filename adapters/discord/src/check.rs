//! Works out what a bot may do, without posting.

use beacon_relay_channel::{ChannelError, Result};
use serenity::model::{Permissions, application::ApplicationFlags};

use crate::{
    api::{self, Api},
    gateway,
    wire::{Application, Channel, Member, Role},
};

const READ_HISTORY: (Permissions, &str) =
    (Permissions::READ_MESSAGE_HISTORY, "Read Message History");
const TO_READ: [(Permissions, &str); 2] =
    [(Permissions::VIEW_CHANNEL, "View Channel"), READ_HISTORY];
const TO_POST: [(Permissions, &str); 3] = [
    (Permissions::SEND_MESSAGES, "Send Messages"),
    (Permissions::SEND_MESSAGES_IN_THREADS, "Send Messages in Threads"),
    (Permissions::ATTACH_FILES, "Attach Files"),
];

pub const NO_INTENT: &str = "the bot lacks the Message Content intent, so others' messages look \
    blank to it: turn it on in the Developer Portal under Bot, Privileged Gateway Intents";

pub async fn access(api: &Api, publishes: bool) -> Result<Vec<String>> {
    let user = api.user().await?;
    let channel = api.channel(api.channel).await?;
    let granted = permissions(api, &channel).await?;
    let blind = (!has_intent(api).await?).then(|| NO_INTENT.to_owned());
    let (to_post, can) =
        if publishes { (&TO_POST[..], "read and post in") } else { (&[][..], "read") };
    let needed = [&TO_READ[..], to_post].concat();
    let problems: Vec<String> = lacking(granted, &needed).into_iter().chain(blind).collect();
    if !problems.is_empty() {
        return Err(ChannelError::misconfigured(problems.join("; ")));
    }

    let (bot, name) = (user.username.escape_debug(), channel.name.unwrap_or_default());
    let mut lines = vec![format!("the bot {bot} can {can} #{}", name.escape_debug())];
    if let Some(seconds @ 1..) = channel.rate_limit_per_user.filter(|_| publishes) {
        lines.push(format!("slowmode is on, so posts may be {seconds} s apart"));
    }
    Ok(lines)
}

/// Polling covers for the gateway, so its trouble fails nothing.
pub async fn gateway(api: &Api) -> String {
    match gateway::locate(api).await {
        Ok((_, starts)) => format!("{} gateway sessions are left today", starts.remaining),
        Err(error) => format!("the channel will be polled: {error}"),
    }
}

/// Without this permission Discord answers with an empty history, and no error.
pub async fn can_read_history(api: &Api) -> Result<()> {
    let granted = permissions(api, &api.channel(api.channel).await?).await?;
    lacking(granted, &[READ_HISTORY]).map_or(Ok(()), |it| Err(ChannelError::misconfigured(it)))
}

pub async fn has_intent(api: &Api) -> Result<bool> {
    let application: Application = api.get("applications/@me").await?;
    Ok(application.flags.intersects(
        ApplicationFlags::GATEWAY_MESSAGE_CONTENT
            | ApplicationFlags::GATEWAY_MESSAGE_CONTENT_LIMITED,
    ))
}

fn lacking(granted: Permissions, needed: &[(Permissions, &str)]) -> Option<String> {
    let names: Vec<_> = needed.iter().filter(|it| !granted.contains(it.0)).map(|it| it.1).collect();
    (!names.is_empty()).then(|| {
        let names = names.join(", ");
        format!("the bot lacks {names}: allow that in the channel's settings under Permissions")
    })
}

/// The roles' permissions, then the channel's overwrites: @everyone's, the roles', the bot's own.
async fn permissions(api: &Api, channel: &Channel) -> Result<Permissions> {
    let (guild, user) = (api::guild_of(channel)?, api.user().await?.id);
    let roles: Vec<Role> = api.get(&format!("guilds/{guild}/roles")).await?;
    let member: Member = api.get(&format!("guilds/{guild}/members/{user}")).await?;
    // The role @everyone has the server's id.
    let layers = [vec![guild.get().into()], member.roles, vec![user.get().into()]];

    let held = roles.iter().filter(|role| layers.iter().flatten().any(|id| *id == role.id));
    let base: Permissions = held.map(|role| role.permissions).collect();
    if base.contains(Permissions::ADMINISTRATOR) {
        return Ok(Permissions::all());
    }
    Ok(layers.iter().fold(base, |granted, ids| {
        let overwrites = channel.permission_overwrites.iter().filter(|it| ids.contains(&it.id));
        let denied: Permissions = overwrites.clone().map(|it| it.deny).collect();
        (granted - denied) | overwrites.map(|it| it.allow).collect()
    }))
}
