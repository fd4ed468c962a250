//! `/metrics`, and what Prometheus makes of it.

use std::{
    collections::HashMap,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};

use beacon_relay::{channel::Fault, client::api::Scope, protocol::Record};
use beacon_relay_testkit::{Call, Webhook, sample::agent};
use reqwest::Method;

use super::*;
use crate::support::listed;

const SCRAPER: &str = "a token for the scraper";

async fn scrape(rig: &Rig) -> String {
    let answer = rig.request(None, Method::GET, "/metrics").bearer_auth(SCRAPER).send().await;
    answer.unwrap().error_for_status().unwrap().text().await.unwrap()
}

fn samples(text: &str) -> HashMap<&str, f64> {
    let samples = text.lines().filter(|line| !line.starts_with('#'));
    let split = samples.map(|line| line.rsplit_once(' ').unwrap());
    split
        .map(|(series, value)| (series.trim_start_matches("beacon_relay_"), value.parse().unwrap()))
        .collect()
}

/// A relay to which something of every kind has happened.
async fn eventful() -> Rig {
    let (fine, down, strict, told) = (board(), sink(), sink(), Webhook::start().await);
    let config = format!("[metrics]\ntoken = '{SCRAPER}'\n");
    let places =
        [("fine", &fine, json!({})), ("down", &down, json!({})), ("strict", &strict, json!({}))];
    let mut rig = Rig::start(&config, &places).await;
    let notified = |config: String, number: &u8| {
        let entry = listed(&agent(*number), false);
        config.replace(&entry, &format!("{entry}notify_url = '{}'\n", told.url))
    };
    reload(&rig, |it| ALLIES.iter().fold(it, notified)).await;
    down.fail(Call::Send, Fault::Retry, 1000);
    strict.fail(Call::Send, Fault::Refused, 1);
    let beacon = rig.hand_in(AUTHOR, "no").await;
    let lines = [beacon.clone(), rig.signed(ALLIES[0], "not local")].map(Record::Beacon);
    rig.operator().send_all(&lines).await.unwrap();
    refusal(rig.operator().send_beacon("{").await);
    fine.write(rig.signed(STRANGERS[0], "a stranger's").to_json());
    rig.escalate(&beacon).await;
    rig.operator().pause(&Scope { channel: Some("fine".into()) }).await.unwrap();
    rewrite(&rig, |it| it + "[mistake]");
    refusal(rig.operator().reload().await);
    rig
}

#[tokio::test]
async fn the_metrics_tell_what_has_happened_and_name_no_agent() {
    let rig = eventful().await;
    let text = scrape(&rig).await;
    let samples = samples(&text);
    for (series, value) in [
        (r#"intake_total{outcome="accepted"}"#, 4),
        (r#"intake_total{outcome="duplicate"}"#, 1),
        (r#"intake_total{outcome="forbidden"}"#, 1),
        (r#"intake_total{outcome="invalid"}"#, 1),
        (r#"intake_total{outcome="rate_limited"}"#, 0),
        (r#"delivery_attempts_total{channel="fine",outcome="sent"}"#, 2),
        (r#"delivery_attempts_total{channel="down",outcome="error"}"#, 2),
        (r#"delivery_attempts_total{channel="strict",outcome="refused"}"#, 1),
        (r#"delivery_attempts_total{channel="agent:*",outcome="sent"}"#, 3),
        (r#"backlog{channel="down",state="pending"}"#, 2),
        (r#"backlog{channel="strict",state="failed"}"#, 1),
        (r#"oldest_pending_age_seconds{channel="down"}"#, DECISION * 60),
        (r#"oldest_pending_age_seconds{channel="fine"}"#, 0),
        (r#"channel_healthy{channel="down"}"#, 0),
        (r#"channel_healthy{channel="fine"}"#, 1),
        (r#"channel_paused{channel="fine"}"#, 1),
        (r#"channel_paused{channel="down"}"#, 0),
        (r#"config_reloads_total{outcome="applied"}"#, 1),
        (r#"config_reloads_total{outcome="refused"}"#, 1),
        ("config_last_reload_successful", 0),
        ("escalations_total", 1),
        ("kept_aside", 1),
        ("log_entries", 4),
        ("store_up", 1),
    ] {
        assert_eq!(samples.get(series), Some(&(value as f64)), "{series} in\n{text}");
    }
    assert!(!text.contains("ed25519") && !text.contains(SCRAPER), "{text}");
    #[cfg(target_os = "linux")]
    assert!(samples["process_resident_memory_bytes"] > 1e6 && samples["process_open_fds"] > 3.0);

    let rules =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/alerts.yml")).unwrap();
    let docs =
        fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/monitoring.md")).unwrap();
    let names = regex::Regex::new(r"beacon_relay_(\w+)").unwrap();
    for (name, _) in names.captures_iter(&rules).map(|it| it.extract::<1>()) {
        assert_says(&text, &[&format!("# TYPE {name} ")]);
    }
    for (_, [name]) in names.captures_iter(&text).map(|it| it.extract()) {
        assert_says(&docs, &[&format!("`{name}`")]);
    }
}

#[tokio::test]
async fn the_scrapers_token_reads_the_metrics_and_nothing_else() {
    let rig = Rig::start(&format!("[metrics]\ntoken = '{SCRAPER}'\n"), &[]).await;
    let roles = [None, Some(Role::Feed), Some(Role::Agent), Some(Role::Operator)];
    for (role, status) in roles.into_iter().zip([401, 403, 403, 200]) {
        assert_eq!(
            rig.request(role, Method::GET, "/metrics").send().await.unwrap().status(),
            status
        );
    }
    scrape(&rig).await;
    for path in ["/v1/feed", "/v1/status", "/v1/beacons", "/v1/aside"] {
        let answer = rig.request(None, Method::GET, path).bearer_auth(SCRAPER).send().await;
        assert_eq!(answer.unwrap().status(), 403, "{path}");
    }
}

fn installed(program: &str) -> Command {
    let directory = std::env::var_os("BEACON_RELAY_TEST_PROMETHEUS_BIN");
    Command::new(
        PathBuf::from(directory.expect("BEACON_RELAY_TEST_PROMETHEUS_BIN is set")).join(program),
    )
}

#[tokio::test]
#[ignore = "needs promtool; .ci/live/prometheus runs it"]
async fn live_prometheus_promtool_finds_no_fault_in_the_metrics() {
    let text = scrape(&eventful().await).await;
    let mut promtool = installed("promtool");
    let promtool = promtool.args(["check", "metrics"]).stdin(Stdio::piped()).stderr(Stdio::piped());
    let mut child = promtool.spawn().unwrap();
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
