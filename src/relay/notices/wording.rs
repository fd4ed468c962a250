//! A notice as plain text for a person. What an agent wrote is quoted, comes last, and is never in
//! the title.

use beacon_relay_channel::post::is_invisible;
use jiff::Timestamp;
use serde_json::Value;

use super::events;

const QUOTED_CHARS: usize = 1000;
const CUT: &str = "…";

pub struct Message {
    /// One line.
    pub title: String,
    pub link: Option<String>,
    pub is_urgent: bool,
    lines: Vec<String>,
}

impl Message {
    pub fn of(notice: &Value) -> Self {
        let (title, lines) = match notice["notices"].as_array() {
            Some(listed) => digest(notice, listed),
            None => single(notice),
        };
        let link = notice["url"].as_str().map(Into::into);
        Self { title, link, is_urgent: events::subject(notice) == "escalated", lines }
    }

    /// The link comes first, so that it is never cut off.
    pub fn text_within(&self, bytes: usize) -> String {
        let link = self.link.iter().map(|link| format!("{link}\n"));
        let text = link.chain(self.lines.iter().cloned()).collect::<Vec<_>>().join("\n");
        if text.len() <= bytes {
            return text;
        }
        [&text[..text.floor_char_boundary(bytes - CUT.len())], CUT].concat()
    }
}

fn digest(notice: &Value, listed: &[Value]) -> (String, Vec<String>) {
    let count = notice["count"].as_u64().unwrap_or_default();
    let title = match events::subject(notice) {
        "escalated" => format!("{count} beacons escalated"),
        "held" => format!("{count} beacons or echoes were held for review"),
        "channels" => format!("{count} changes in the channels' health"),
        "inbox" => format!("{count} submissions came to the inbox"),
        "imminent" => format!("{count} submissions claim an imminent risk"),
        _ => format!("{count} notices"),
    };
    let mut lines = vec![];
    if count > listed.len() as u64 {
        lines.extend([format!("These are the latest {}.", listed.len()), String::new()]);
    }
    for (title, details) in listed.iter().rev().map(single) {
        lines.extend([title].into_iter().chain(details).chain([String::new()]));
    }
    (title, lines)
}

/// The title, and the lines under it.
fn single(notice: &Value) -> (String, Vec<String>) {
    let field = |name: &str| shown(&notice[name]);
    let (id, channel) = (field("beacon_id"), field("channel"));
    match notice["event"].as_str().unwrap_or_default() {
        "escalated" => (format!("Beacon {id:.8} escalated"), escalation(notice)),
        "held" => {
            let what = if notice["document"] == "echo" { "An echo of beacon" } else { "Beacon" };
            let because = match notice["cause"] == "credential" {
                true => ", because it looks like it holds a credential",
                false => "",
            };
            let lines = vec![
                format!("It is held on {}{because}.", field("held_on")),
                format!("Its window closes at {}.", time(&notice["closes_at"])),
                format!("To read it: beacon-relay show {id}"),
            ];
            (format!("{what} {id:.8} waits for review"), lines)
        }
        "channel_failing" => {
            let since =
                format!("It has failed at {} since {}:", field("doing"), time(&notice["since"]));
            (format!("Channel {channel} keeps failing"), vec![since, field("detail")])
        }
        "channel_recovered" => {
            let since = format!("It has worked since {}.", time(&notice["at"]));
            (format!("Channel {channel} works again"), vec![since])
        }
        "unfunded" => (format!("Channel {channel} needs funds"), vec![field("detail")]),
        "inbox" => {
            let mut lines =
                vec![format!("It came by {}, and has the id {}.", field("protocol"), field("id"))];
            lines.extend(
                (!notice["risk"].is_null())
                    .then(|| format!("The risk that its sender claims: {}", field("risk"))),
            );
            lines.push("To read it: beacon-relay inbox".into());
            ("A submission came to the inbox".into(), lines)
        }
        "test" => {
            let line =
                "Notices of escalations, held beacons and failing channels will come this way.";
            ("Test notice".into(), vec![line.into()])
        }
        _ => (format!("Notice: {}", field("event")), vec![shown(notice)]),
    }
}

fn escalation(notice: &Value) -> Vec<String> {
    let field = |name: &str| shown(&notice[name]);
    let mut lines = vec![
        format!("Echoes that counted: {}, of {} needed.", field("counted"), field("threshold")),
        format!("To read it: beacon-relay show {}", field("beacon_id")),
    ];
    if !field("held_on").is_empty() {
        lines.push(format!("It waits for your approval on {}.", field("held_on")));
    }
    if let Some(reason) = notice["reason"].as_str() {
        let mut quoted: String = reason.chars().take(QUOTED_CHARS).collect();
        if quoted.len() < reason.len() {
            quoted += CUT;
        }
        lines.push("The rest is the agent's own text:".into());
        lines.push(format!("> Agent: {}", field("agent_id")));
        lines.push(format!("> Request type: {}", field("request_type")));
        lines.extend(quoted.lines().map(|line| format!("> {}", on_one_line(line))));
    }
    lines
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => on_one_line(text),
        Value::Array(items) => items.iter().map(shown).collect::<Vec<_>>().join(", "),
        other => on_one_line(&other.to_string()),
    }
}

fn time(value: &Value) -> String {
    let text = shown(value);
    text.parse::<Timestamp>().map_or(text, |time| format!("{time:.0}"))
}

fn on_one_line(text: &str) -> String {
    text.replace(is_invisible, "\u{fffd}")
}
