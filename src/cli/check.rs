//! `check` and `test-notice`

use anyhow::{Result, anyhow, bail};
use beacon_relay_client::api::{Checked, Publish};
use futures_util::future::join_all;

use super::{Context, Reported, controls::By};
use crate::{
    Role, location,
    relay::{Channel, Settings, notices},
};

#[derive(clap::Args)]
pub struct Args {
    /// Only this channel, or `contact`
    channel: Option<String>,
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    if context.url.is_some() {
        bail!(
            "this command checks the configuration here, so run it on the relay's machine, without --url"
        );
    }
    let settings = context.settings()?;
    context.config_file()?.listing(&context.data_dir)?;
    location::check(&context.data_dir, &context.config_file()?)?;
    let (channels, with_contact) = match args.channel.as_deref() {
        None => (&settings.channels[..], true),
        Some("contact") if settings.config.contact.is_none() => {
            bail!("the configuration has no [contact]")
        }
        Some("contact") => (&[][..], true),
        Some(name) => {
            let named = settings.named_channel(name).map_err(|cause| anyhow!(cause))?;
            (std::slice::from_ref(named), false)
        }
    };
    let (channels, contact) = tokio::join!(
        join_all(channels.iter().map(|channel| check_channel(channel, &settings))),
        async { if with_contact { notices::check_contact(&settings).await } else { vec![] } },
    );
    report(context, &channels, &contact)
}

/// Goes through the running relay, whose environment and network may differ from this command's.
pub async fn test_notice(context: &Context, by: By) -> Result<()> {
    let results = if context.has_relay() {
        context.client(Role::Operator)?.acting_as(by.actor()).test_notice().await?
    } else {
        notices::test_contact(&context.settings()?).await?
    };
    report(context, &[], &results)
}

async fn check_channel(channel: &Channel, settings: &Settings) -> Checked {
    let result = match &channel.adapter {
        Some(adapter) => adapter.check().await,
        None if settings.config.feed_is_public => Ok(vec!["anyone can read it".into()]),
        None => Ok(vec!["reading it needs a token".into()]),
    };
    let (mut ok, mut details) = (result.is_ok(), result.unwrap_or_else(|it| vec![it.message]));
    let reviews =
        [channel.policy.publish, channel.policy.publish_echoes].contains(&Publish::Review);
    if reviews && settings.config.contact.is_none() {
        details.push("it holds posts for review, and nobody would be told: add a [contact]".into());
        ok = false;
    }
    Checked { name: channel.name.clone(), ok, details }
}

fn report(context: &Context, channels: &[Checked], contact: &[Checked]) -> Result<()> {
    let all = || channels.iter().chain(contact);
    let ok = all().all(|checked| checked.ok);
    let as_json = serde_json::json!({"ok": ok, "channels": channels, "contact": contact});
    context.print(&as_json, |text| {
        for checked in all() {
            let mut details = checked.details.iter().map(String::as_str);
            text.row([
                checked.name.as_str(),
                if checked.ok { "ok" } else { "FAILED" },
                details.next().unwrap_or_default(),
            ]);
            details.for_each(|detail| _ = text.row(["", "", detail]));
        }
    })?;
    if ok { Ok(()) } else { Err(Reported.into()) }
}
