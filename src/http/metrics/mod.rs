//! Prometheus metrics. Labels come only from the configuration, never from a record.

mod process;
mod sheet;

use axum::{extract::State, http::header, response::IntoResponse};
use beacon_relay_client::api::{ChannelStatus, Status};
use jiff::Timestamp;
use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use utoipa_axum::{router::OpenApiRouter, routes};

use self::sheet::{Labels, Sheet};
use super::{App, auth::Bearer};
use crate::{
    Refusal, Relay, Role,
    config::{FEED, Grant},
};

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(metrics))
}

/// Metrics in Prometheus's text format, for the operator token or `metrics.token`.
#[utoipa::path(get, path = "/metrics", responses((status = 200, body = String, content_type = "text/plain"), Refusal))]
async fn metrics(State(app): State<App>, bearer: Bearer) -> Result<impl IntoResponse, Refusal> {
    if bearer.0 != Some(Grant::Metrics) {
        bearer.require(Role::Operator)?;
    }
    let (relay, mut sheet) = (&app.relay, Sheet::default());
    // What the process knows is most needed while the store is down.
    let stored = async {
        let escalations = relay.store.read(|db| db.escalation_count()).await?;
        Ok::<_, Refusal>((relay.status().await?, escalations))
    };
    let stored = stored.await;
    let is_up = stored.as_ref().is_ok_and(|(status, _)| status.storage_error.is_none());
    sheet.gauge("beacon_relay_store_up", "Whether the store can be read and written", flag(is_up));
    if let Ok((status, escalations)) = stored {
        write_store(&mut sheet, &status, escalations);
        write_channels(&mut sheet, relay, &status.channels);
    }
    write_own(&mut sheet, relay);
    process::write(&mut sheet);
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], sheet.text()))
}

fn write_own(sheet: &mut Sheet, relay: &Relay) {
    let version = vec![("version", env!("CARGO_PKG_VERSION").into())];
    sheet.gauges("beacon_relay_build_info", "The version, as a label", f64::max, [(version, 1.0)]);
    sheet.counters(
        "beacon_relay_intake",
        "Beacons and echoes that were posted to this process",
        relay.counters.intake().map(|(outcome, count)| (vec![("outcome", outcome.into())], count)),
    );
    let history = relay.reloads.history();
    let status = relay.reload_status();
    sheet.counters(
        "beacon_relay_config_reloads",
        "Reloads that changed something, and those that were refused",
        [("applied", history.applied), ("refused", history.refused)]
            .map(|(outcome, count)| (vec![("outcome", outcome.into())], count)),
    );
    sheet.gauge(
        "beacon_relay_config_last_reload_successful",
        "0 while the old configuration runs because the new one was refused",
        flag(status.error.is_none()),
    );
    sheet.gauge(
        "beacon_relay_config_last_reload_success_timestamp_seconds",
        "When the configuration that is in force was last read",
        seconds(status.loaded_at),
    );
    sheet.gauge(
        "beacon_relay_config_needs_restart",
        "Whether the file has a change that only a restart applies",
        flag(!status.needs_restart.is_empty()),
    );
}

fn write_store(sheet: &mut Sheet, status: &Status, escalations: u64) {
    sheet.counter("beacon_relay_escalations", "Escalated beacons in the store", escalations);
    sheet.gauge("beacon_relay_log_entries", "The size of the log", status.log_size as f64);
    sheet.gauge(
        "beacon_relay_kept_aside",
        "Documents that are kept aside",
        status.kept_aside as f64,
    );
    sheet.gauge("beacon_relay_listed_agents", "Agents whose records count", status.agents as f64);
}

fn write_channels(sheet: &mut Sheet, relay: &Relay, channels: &[ChannelStatus]) {
    let now = relay.clock().now();
    let each = |value: &dyn Fn(&ChannelStatus) -> Option<f64>| -> Vec<(Labels, f64)> {
        channels.iter().filter_map(|it| Some((labels(it, None), value(it)?))).collect()
    };
    sheet.counters(
        "beacon_relay_delivery_attempts",
        "Posts that this process tried to make",
        channels.iter().filter(|it| it.name != FEED).flat_map(|channel| {
            let it = relay.counters.with_attempts(&channel.name, |it| *it);
            [("sent", it.sent), ("refused", it.refused), ("error", it.errors)]
                .map(|(outcome, count)| (labels(channel, Some(("outcome", outcome))), count))
        }),
    );
    sheet.gauges(
        "beacon_relay_backlog",
        "Deliveries that are not finished",
        |a, b| a + b,
        channels.iter().flat_map(|it| {
            [("held", it.held), ("pending", it.pending), ("failed", it.failed)]
                .map(|(state, count)| (labels(it, Some(("state", state))), count as f64))
        }),
    );
    sheet.gauges(
        "beacon_relay_oldest_pending_age_seconds",
        "How long the oldest pending delivery has waited; 0 if there is none",
        f64::max,
        each(&|it| {
            Some(
                it.oldest_pending_at
                    .map_or(0.0, |at| now.duration_since(at).as_secs_f64().max(0.0)),
            )
        }),
    );
    sheet.gauges(
        "beacon_relay_channel_healthy",
        "0 while sending or listening fails",
        f64::min,
        each(&|it| Some(flag(it.healthy))),
    );
    sheet.gauges(
        "beacon_relay_channel_paused",
        "Whether the operator has paused it",
        f64::max,
        each(&|it| Some(flag(it.paused))),
    );
    sheet.gauges(
        "beacon_relay_channel_caught_up_timestamp_seconds",
        "When it was last read to its end",
        f64::min,
        each(&|it| it.caught_up_at.map(seconds)),
    );
}

/// The notices to agents share one label, since there may be any number of agents.
fn labels(channel: &ChannelStatus, more: Option<(&'static str, &str)>) -> Labels {
    let name = if channel.name.starts_with("agent:") { "agent:*" } else { &channel.name };
    [("channel", name)].into_iter().chain(more).map(|(key, value)| (key, value.into())).collect()
}

fn flag(is_set: bool) -> f64 {
    is_set.into()
}

fn seconds(time: Timestamp) -> f64 {
    time.as_duration().as_secs_f64()
}
