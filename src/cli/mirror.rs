//! `mirror`

use anyhow::{Result, bail};
use beacon_relay_client::api::{CopyWhat, MirrorOrder, MirrorReport};
use futures_util::StreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::watch;

use super::{Context, context::Access, named};

#[derive(clap::Args)]
pub struct Args {
    /// A channel that can be read, or `relay` for the relay's own records
    #[arg(long, value_name = "CHANNEL")]
    from: String,
    /// A channel that publishes, or `relay` to keep the records and publish nothing
    #[arg(long, value_name = "CHANNEL")]
    to: String,
    /// trusted, verified (strangers' too), or all (also those whose key is unknown)
    #[arg(long, value_name = "WHAT", value_parser = named::<CopyWhat>)]
    copy: CopyWhat,
    /// Show the count, bytes and cost, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(context: &Context, Args { from, to, copy, dry_run }: Args) -> Result<()> {
    let order = MirrorOrder { from, to, copy, dry_run };
    let bar = ProgressBar::new(0)
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} copied, {msg}")?);
    let show = |report: &MirrorReport| {
        bar.set_length(report.copied + report.waiting);
        bar.set_position(report.copied);
        bar.set_message(format!("{} read", report.read));
    };
    let mut report = MirrorReport::default();
    match context.access().await? {
        Access::Running(client) => {
            let mut reports = client.mirror(&order).await?;
            while let Some(latest) = reports.next().await.transpose()? {
                report = latest;
                show(&report);
            }
        }
        Access::Own(relay) => {
            let (reports, mut latest) = watch::channel(report);
            let follow = async {
                while latest.changed().await.is_ok() {
                    show(&latest.borrow());
                }
            };
            tokio::select! {
                () = relay.mirror(&order, &reports) => {}
                () = relay.run_outboxes(&order.to), if !dry_run => {}
                () = follow => {}
            }
            report = reports.borrow().clone();
        }
    }
    bar.finish_and_clear();
    context.print(&report, |text| {
        text.row(["Read", &report.read.to_string()])
            .row([if dry_run { "Would copy" } else { "Copied" }, &report.copied.to_string()]);
        if dry_run && report.done {
            let cost = report.cost_text.as_deref().unwrap_or("no fee that the relay pays");
            text.row(["Bytes", &report.bytes.to_string()]).row(["Cost", cost]);
        }
        for (label, count) in [("Still queued", report.waiting), ("Held for review", report.held)] {
            (count > 0).then(|| text.row([label, &count.to_string()]));
        }
        report
            .skipped
            .iter()
            .for_each(|(cause, count)| _ = text.row(["Skipped", &format!("{count} {cause}")]));
        if !report.accounts.is_empty() {
            text.line("Manifests and checkpoint:");
            report.accounts.iter().for_each(|locator| _ = text.line(format!("  {locator}")));
        }
    })?;
    match report.error {
        Some(error) => bail!("{error}"),
        None if !report.done => {
            bail!("the relay stopped before the mirror was done; run it again to resume")
        }
        None => Ok(()),
    }
}
