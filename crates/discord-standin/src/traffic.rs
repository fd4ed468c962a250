//! The record of REST traffic, and its validation against Discord's API description.

use std::{
    collections::BTreeMap,
    io::Write,
    process::{Command, Stdio},
};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::rest::{Call, Reply};

#[derive(Clone, Debug, Serialize)]
pub struct Exchange {
    pub at: Timestamp,
    pub method: String,
    /// After `/api/v10`.
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub authorized: bool,
    /// The JSON body, or a form's `payload_json`.
    pub request: Value,
    /// How many files came with it, in a form.
    pub files: usize,
    pub status: u16,
    pub headers: BTreeMap<&'static str, String>,
    pub response: Value,
}

impl Exchange {
    pub(crate) fn of(call: &Call, reply: &Reply, at: Timestamp) -> Self {
        Self {
            at,
            method: call.method.clone(),
            path: call.path.clone(),
            query: call.query.clone(),
            authorized: call.authorization.is_some(),
            request: call.body.clone(),
            files: call.files.len(),
            status: reply.status,
            headers: reply.headers.iter().cloned().collect(),
            response: reply.body.clone(),
        }
    }
}

/// Each way in which the traffic departs from the description, as `.ci/live/discord`'s validator
/// reports it. The description covers no 5xx answer, so an outage counts as one.
pub fn violations(traffic: &[Exchange]) -> Vec<String> {
    let variable = |name| {
        std::env::var_os(name)
            .unwrap_or_else(|| panic!("{name} is unset; .ci/live/discord sets it"))
    };
    let mut validator = Command::new(variable("DISCORD_VALIDATOR_PYTHON"))
        .args([variable("DISCORD_VALIDATOR"), variable("DISCORD_OPENAPI")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("start the validator");
    validator.stdin.take().unwrap().write_all(&serde_json::to_vec(traffic).unwrap()).unwrap();
    let output = validator.wait_with_output().unwrap();
    assert!(output.status.success(), "the validator itself failed");
    serde_json::from_slice(&output.stdout).expect("a list of violations")
}
