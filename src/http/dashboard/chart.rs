//! The geometry of the chart, in percent of its width and height, so that it fits any screen.

use jiff::{SignedDuration, Timestamp};

use super::text;
use crate::relay::views::patterns::Patterns;

/// Once the counts are this many times the threshold, an even scale would hide it.
const LOGARITHMIC_FROM: u64 = 10;
const TIME_LABELS: usize = 4;

pub struct Chart {
    /// Each request type, and its points.
    pub lines: Vec<(String, String)>,
    /// Height and label.
    pub levels: Vec<(String, String)>,
    /// Distance from the left, label, and the label's anchor.
    pub times: Vec<(String, String, &'static str)>,
    pub threshold: String,
    pub is_logarithmic: bool,
}

impl Chart {
    pub fn of(patterns: &Patterns) -> Self {
        let threshold = u64::from(patterns.rules.pattern_count);
        let drawn = || patterns.types.iter().filter(|it| !it.line.is_empty());
        let highest = drawn().flat_map(|it| &it.line).fold(threshold, |most, it| most.max(*it));
        let is_logarithmic = highest > threshold * LOGARITHMIC_FROM;
        let levels = if is_logarithmic { powers_of_ten(highest) } else { even_levels(highest) };

        let scaled =
            |count: u64| if is_logarithmic { (count as f64).ln_1p() } else { count as f64 };
        let top = scaled(levels.last().copied().unwrap_or(highest));
        let y = |count: u64| format!("{:.2}", 100.0 - 100.0 * scaled(count) / top);
        let last = patterns.times.len() - 1;
        let x = |index: usize| format!("{:.2}", 100.0 * index as f64 / last as f64);
        let points = |line: &[u64]| {
            let points =
                line.iter().enumerate().map(|(index, it)| format!("{},{}", x(index), y(*it)));
            points.collect::<Vec<_>>().join(" ")
        };
        let span = patterns.times[last].duration_since(patterns.times[0]);
        let time = |label: usize| match last * label / TIME_LABELS {
            index if index == last => (x(index), "now".into(), "end"),
            index => {
                let anchor = if index == 0 { "start" } else { "middle" };
                (x(index), time_label(patterns.times[index], span), anchor)
            }
        };
        Self {
            lines: drawn().map(|it| (it.request_type.clone(), points(&it.line))).collect(),
            levels: levels.iter().map(|level| (y(*level), text::number(*level))).collect(),
            times: (0..=TIME_LABELS).map(time).collect(),
            threshold: y(threshold),
            is_logarithmic,
        }
    }
}

fn powers_of_ten(highest: u64) -> Vec<u64> {
    [0].into_iter().chain((1..=highest.ilog10() + 1).map(|power| 10_u64.pow(power))).collect()
}

/// Round numbers, the last of which is above `highest`.
fn even_levels(highest: u64) -> Vec<u64> {
    let unit = 10_u64.pow((highest / 5).max(1).ilog10());
    let step = [1, 2, 5].map(|it| it * unit).into_iter().find(|step| highest / step < 6);
    let step = step.unwrap_or(10 * unit);
    (0..=highest / step + 1).map(|index| index * step).collect()
}

fn time_label(time: Timestamp, span: SignedDuration) -> String {
    time.strftime(if span.as_hours() > 96 { "%-d %b" } else { "%a %H:%M" }).to_string()
}
