//! `check`

use anyhow::{Result, anyhow};
use beacon_relay_client::api::Publish;
use futures_util::future::join_all;
use serde::Serialize;

use super::{Context, Reported};
use crate::location;

#[derive(clap::Args)]
pub struct Args {
    /// Only this channel
    channel: Option<String>,
}

#[derive(Serialize)]
struct Checked {
    name: String,
    ok: bool,
    details: Vec<String>,
}

pub async fn run(context: &Context, args: Args) -> Result<()> {
    let settings = context.settings()?;
    context.config_file()?.listing(&context.data_dir)?;
    location::check(&context.data_dir, &context.config_file()?)?;
    let channels = match &args.channel {
        Some(name) => {
            std::slice::from_ref(settings.named_channel(name).map_err(|cause| anyhow!(cause))?)
        }
        None => &settings.channels,
    };
    let checks = channels.iter().map(|channel| async {
        let reviews =
            [channel.policy.publish, channel.policy.publish_echoes].contains(&Publish::Review);
        let (mut ok, mut details) = match &channel.adapter {
            Some(adapter) => adapter
                .check()
                .await
                .map_or_else(|error| (false, vec![error.message]), |lines| (true, lines)),
            None => (
                true,
                vec![
                    if settings.config.feed_is_public {
                        "anyone can read it"
                    } else {
                        "reading it needs a token"
                    }
                    .into(),
                ],
            ),
        };
        if reviews && settings.config.contact.is_none() {
            details.push(
                "it holds posts for review, and nobody would be told: add a [contact]".into(),
            );
            ok = false;
        }
        Checked { name: channel.name.clone(), ok, details }
    });
    let checked = join_all(checks).await;
    let ok = checked.iter().all(|channel| channel.ok);
    context.print(&serde_json::json!({"ok": ok, "channels": checked}), |text| {
        for channel in &checked {
            let mut details = channel.details.iter().map(String::as_str);
            text.row([
                channel.name.as_str(),
                if channel.ok { "ok" } else { "FAILED" },
                details.next().unwrap_or_default(),
            ]);
            details.for_each(|detail| _ = text.row(["", "", detail]));
        }
    })?;
    if ok { Ok(()) } else { Err(Reported.into()) }
}
