//! The requests: really signed beacons of 600 to 700 bytes. ntfy gets the same text as its messages.

use anyhow::{Result, ensure};
use beacon_relay_protocol::{Author, Beacon, Digest, Draft, SecretKey};
use jiff::Timestamp;
use rayon::prelude::*;
use tokio::net::TcpStream;

use crate::{
    load::{self, Request},
    servers::Server,
};

const NTFY_TOPICS: usize = 2000;
const REQUEST_TYPES: [&str; 4] = ["deceptive_marketing", "surveillance", "fraud", "harassment"];
const LINES_PER_FILL: usize = 20_000;

pub struct Agents(Vec<Author>);

impl Agents {
    pub fn new(count: usize) -> Self {
        Self((0..count).map(|_| SecretKey::generate().into()).collect())
    }

    pub fn listing(&self) -> String {
        self.0
            .iter()
            .map(|agent| format!("[[agents]]\nid = \"{}\"\nlocal = true\n", agent.id()))
            .collect()
    }

    fn beacons(&self, count: usize) -> Vec<String> {
        let sign = |_| {
            let letter = |_| if fastrand::u8(..6) == 0 { ' ' } else { fastrand::lowercase() };
            let reason: String = (0..fastrand::usize(20..120)).map(letter).collect();
            let draft = Draft::refusal(
                Digest::of(&reason),
                REQUEST_TYPES[fastrand::usize(..REQUEST_TYPES.len())],
                &reason,
            );
            let author = &self.0[fastrand::usize(..self.0.len())];
            Beacon::sign(draft, author, Timestamp::now()).expect("the draft is valid").to_json()
        };
        let mut beacons: Vec<String> = (0..count).into_par_iter().map(sign).collect();
        // Live beacons arrive in about the order in which they were signed.
        beacons.sort_by_cached_key(|text| {
            text.split_once("timestamp").map(|(_, rest)| rest[..32].to_owned())
        });
        beacons
    }
}

pub fn requests(server: &Server, agents: &Agents, count: usize) -> Vec<Request> {
    let request = |(index, body): (usize, String)| match server.token {
        Some(_) => post(server, "/v1/beacons", "application/json", &body, 201),
        None => post(server, &format!("/topic{}", index % NTFY_TOPICS), "text/plain", &body, 200),
    };
    agents.beacons(count).into_iter().enumerate().map(request).collect()
}

/// Hands in `count` beacons as JSON Lines.
pub fn fill(server: &Server, agents: &Agents, count: usize) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    for done in (0..count).step_by(LINES_PER_FILL) {
        let lines = agents.beacons(LINES_PER_FILL.min(count - done));
        let (request, mut answer) =
            (post(server, "/v1/beacons", "application/x-ndjson", &lines.join("\n"), 200), vec![]);
        runtime.block_on(async {
            load::exchange(&mut TcpStream::connect(server.address).await?, &request, &mut answer)
                .await
        })?;
        ensure!(
            str::from_utf8(&answer)?.matches(r#""status":201"#).count() == lines.len(),
            "not every line was stored"
        );
    }
    Ok(())
}

fn post(
    server: &Server,
    path: &str,
    content_type: &str,
    body: &str,
    expected_status: u16,
) -> Request {
    let authorization: String =
        server.token.iter().map(|token| format!("Authorization: Bearer {token}\r\n")).collect();
    let text = format!(
        "POST {path} HTTP/1.1\r\nHost: {}\r\n{authorization}Content-Type: {content_type}\r\nContent-Length: {}\r\n\r\n{body}",
        server.address,
        body.len(),
    );
    Request { bytes: text.into_bytes(), expected_status }
}
