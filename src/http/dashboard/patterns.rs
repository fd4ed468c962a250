//! Request types over time, against the count that lowers the threshold.

use askama::Template;
use axum::extract::State;
use beacon_relay_protocol::escalation::Rules;
use serde::Deserialize;

use super::{Answer, App, address, chart::Chart, frame::Frame, render, text};
use crate::{Refusal, http::extract::Query};

/// The spans on offer, in pattern windows.
const SPANS: [i32; 3] = [1, 4, 13];
const USUAL_SPAN: i32 = 4;

struct Row {
    request_type: String,
    current: String,
    total: String,
    is_pattern: bool,
    /// The number of its line in the chart.
    line: Option<usize>,
}

#[derive(Template)]
#[template(path = "patterns.html")]
struct Page {
    frame: Frame,
    rules: Rules,
    window: String,
    span: String,
    /// Name, address and whether it is the current one.
    spans: Vec<(String, String, bool)>,
    chart: Chart,
    rows: Vec<Row>,
    more: Option<String>,
}

#[derive(Deserialize)]
pub struct Selection {
    windows: Option<i32>,
    #[serde(default)]
    after: String,
}

pub async fn page(
    State(app): State<App>,
    frame: Frame,
    Query(selection): Query<Selection>,
) -> Answer {
    let windows = selection.windows.unwrap_or(USUAL_SPAN);
    if !SPANS.contains(&windows) {
        return Err(Refusal::new(400, "bad_query", format!("windows must be one of {SPANS:?}")));
    }
    let patterns = app.relay.patterns(windows, selection.after.clone()).await?;
    let rules = patterns.rules;
    let name = |windows: i32| text::period(rules.pattern_window.saturating_mul(windows));
    let link = |windows: i32, after: &str| {
        address("patterns", &[("windows", &windows.to_string()), ("after", after)])
    };
    let rows = patterns.types.iter().enumerate().map(|(index, it)| Row {
        request_type: it.request_type.clone(),
        current: text::number(it.current),
        total: text::number(it.total),
        is_pattern: it.current >= rules.pattern_count.into(),
        line: (!it.line.is_empty()).then_some(index),
    });
    render(&Page {
        frame,
        rules,
        window: name(1),
        span: name(windows),
        spans: SPANS.map(|it| (name(it), link(it, &selection.after), it == windows)).into(),
        chart: Chart::of(&patterns),
        rows: rows.collect(),
        more: patterns.more_after.as_deref().map(|last| link(windows, last)),
    })
}
