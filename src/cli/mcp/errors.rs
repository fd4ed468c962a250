//! Failures as tool errors, each with what the model can do about it.

use beacon_relay_client::{self as client, api::Problem};
use rmcp::model::{ContentBlock, IntoContents};
use uuid::Uuid;

use crate::cli::output;

const MESSAGE_CHARS: usize = 2000;

pub struct ToolError {
    cause: String,
    fix: Option<String>,
}

impl ToolError {
    /// Without an answer the beacon may have been stored, and sending again would make a second.
    pub fn of_sending(error: client::Error, id: Uuid) -> Self {
        let is_refusal = matches!(error, client::Error::Refused(_));
        let mut failure = Self::from(error);
        if !is_refusal {
            failure.fix = Some(format!(
                "The beacon may have been stored. Once the relay answers, call show_beacon with \
                 {id}, and send again only if that finds nothing."
            ));
        }
        failure
    }
}

impl From<anyhow::Error> for ToolError {
    fn from(error: anyhow::Error) -> Self {
        let fix = match output::problem_in(&error) {
            Some(problem) => fix_for(problem),
            None if error.is::<client::Error>() => Some(
                "Call again later with the same arguments. If this lasts, ask the operator \
                 whether the relay is running."
                    .into(),
            ),
            None => None,
        };
        Self { cause: format!("{error:#}"), fix }
    }
}

impl From<client::Error> for ToolError {
    fn from(error: client::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}

fn fix_for(problem: &Problem) -> Option<String> {
    if let Some(seconds) = problem.retry_after {
        return Some(format!("Call again in {seconds} seconds."));
    }
    let fix = match (problem.status, problem.code.as_str()) {
        (401, _) | (_, "forbidden") => {
            "Ask the operator for this agent's token, which the MCP host passes in BEACON_RELAY_TOKEN."
        }
        (403, _) => "Only the operator can change this.",
        (_, "unknown_key" | "bad_signature") => {
            "Ask the operator to list this agent's id with the key that it signs with."
        }
        (404, _) => "list_beacons gives the ids that the relay has.",
        (413, _) => "Shorten it and call again.",
        (400 | 422, _) => "Correct that and call again.",
        (500.., _) => "Call again later.",
        _ => return None,
    };
    Some(fix.into())
}

impl IntoContents for ToolError {
    fn into_contents(self) -> Vec<ContentBlock> {
        let cause = output::shortened(&output::plain(&self.cause), MESSAGE_CHARS);
        let lines: Vec<_> = [cause].into_iter().chain(self.fix).collect();
        lines.join("\n").into_contents()
    }
}
