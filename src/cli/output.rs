//! Printing. Whatever another party wrote reaches the terminal only as plain text.

use std::io::{self, Write};

use anyhow::Result;
use beacon_relay_channel::post::{is_hidden, is_invisible};
use beacon_relay_client::{
    self as client,
    api::{Delivery, Problem},
};
use jiff::Timestamp;
use serde::Serialize;

use super::Context;
use crate::Refusal;

/// Lines of text, in which runs of rows line up as columns.
#[derive(Default)]
pub struct Text(String);

impl Text {
    pub fn line(&mut self, line: impl AsRef<str>) -> &mut Self {
        self.row([line])
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) -> &mut Self {
        let cells: Vec<String> = cells.into_iter().map(|cell| plain(cell.as_ref())).collect();
        self.0 += &(cells.join("\t") + "\n");
        self
    }

    pub fn deliveries(&mut self, deliveries: &[Delivery]) -> &mut Self {
        self.deliveries_under("", deliveries)
    }

    pub fn deliveries_under(&mut self, indent: &str, deliveries: &[Delivery]) -> &mut Self {
        for it in deliveries {
            let state = if it.state.is_delivered() {
                format!("delivered ({})", it.state)
            } else {
                it.state.to_string()
            };
            let detail =
                it.last_error.as_ref().or(it.locator.as_ref()).cloned().unwrap_or_default();
            self.row([indent, &it.channel, &it.document.to_string(), &state, &detail]);
        }
        self
    }

    fn print(&self) -> Result<()> {
        let mut aligned = tabwriter::TabWriter::new(vec![]).minwidth(0);
        aligned.write_all(self.0.as_bytes())?;
        let aligned = aligned.into_inner()?;
        let mut out = io::stdout().lock();
        Ok(String::from_utf8_lossy(&aligned)
            .lines()
            .try_for_each(|line| writeln!(out, "{}", line.trim_end()))?)
    }
}

/// Escapes what could move the cursor, change colours, or hide or reorder text.
pub fn plain(text: &str) -> String {
    text.chars()
        .map(|it| if is_hidden(it) { it.escape_default().to_string() } else { it.to_string() })
        .collect()
}

/// Prints JSON on one line, with the characters escaped that its strings allow and a terminal acts on.
pub fn print_json(json: &str) -> Result<()> {
    let escaped = |it: char| match is_invisible(it) && it > ' ' {
        true => format!("\\u{:04x}", it as u32),
        false => it.to_string(),
    };
    Ok(writeln!(io::stdout(), "{}", json.chars().map(escaped).collect::<String>())?)
}

/// A line on stderr, which may be closed.
pub fn note(line: impl AsRef<str>) {
    _ = writeln!(io::stderr(), "{}", plain(line.as_ref()));
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
}

impl Context {
    /// Prints `value` with `--json`, and otherwise what `describe` writes. A closed pipe is passed
    /// over, so that it cannot turn a failed check into a success.
    pub fn print(&self, value: &impl Serialize, describe: impl FnOnce(&mut Text)) -> Result<()> {
        self.print_or_stop(value, describe)
            .or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
    }

    /// For output without an end, which a closed pipe must stop.
    pub fn print_or_stop(
        &self,
        value: &impl Serialize,
        describe: impl FnOnce(&mut Text),
    ) -> Result<()> {
        if self.json {
            return print_json(&serde_json::to_string(value)?);
        }
        let mut text = Text::default();
        describe(&mut text);
        text.print()
    }
}

pub fn time(time: Timestamp) -> String {
    format!("{time:.0}")
}

pub fn shortened(text: &str, chars: usize) -> String {
    if text.chars().count() <= chars {
        text.to_owned()
    } else {
        text.chars().take(chars - 1).chain(['…']).collect()
    }
}

/// The refusal in `error`, whether a running relay or this process made it.
pub fn problem_in(error: &anyhow::Error) -> Option<&Problem> {
    match (error.downcast_ref(), error.downcast_ref()) {
        (Some(client::Error::Refused(problem)), _) | (_, Some(Refusal(problem))) => Some(problem),
        _ => None,
    }
}

pub fn report(error: &anyhow::Error, as_json: bool) {
    if let Some(problem) = problem_in(error).filter(|_| as_json) {
        _ = print_json(&beacon_relay_protocol::json::to_string(problem));
    }
    match super::logging::is_json() {
        true => tracing::error!("{error:#}"),
        false => note(format!("error: {error:#}")),
    }
}
