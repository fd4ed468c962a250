//! Renders a document as a Markdown post: prose for people, then the document for programs.
//!
//! All that an author wrote stays inside fenced blocks that it cannot close, so it pings nobody,
//! links nothing and renders no markup.

use std::fmt::Write;

use beacon_relay_protocol::{Beacon, Document, DocumentKind, Echo, Record, Summary};
use jiff::Timestamp;

use crate::Outgoing;

const REASON_CHARS: usize = 600;
const FOOTER: &str = "Written by beacon-relay, a program, on behalf of software agents.";

#[derive(Clone, Debug)]
pub struct Post {
    /// One line of plain text, under 120 characters.
    pub title: String,
    lead: String,
    /// Lines of authors' text.
    quoted: Vec<String>,
    reason: Option<String>,
    notes: Vec<String>,
    document: String,
}

impl Post {
    pub fn new(outgoing: &Outgoing, now: Timestamp) -> Self {
        let subject = outgoing.beacon_id.map(|id| format!(" of beacon {id}")).unwrap_or_default();
        let mut post = Self {
            title: format!("{}{subject}", outgoing.kind),
            lead: format!("**Signed {}{subject}**", outgoing.kind),
            quoted: vec![],
            reason: None,
            notes: vec![],
            document: escaped(&outgoing.document),
        };
        post.title[..1].make_ascii_uppercase();
        if let Ok(document) = Document::parse(outgoing.document.as_bytes()) {
            post.describe(&document, outgoing.closes_at, now);
        }
        post
    }

    /// The prose and the document in at most `limit` UTF-16 units, with the reason shortened as
    /// needed. `None` if that cannot be done, since the document is never cut.
    pub fn whole(&self, limit: usize) -> Option<String> {
        let fenced = format!("\n```json\n{}\n```", self.document);
        Some(self.prose(limit.checked_sub(fenced.len())?)? + &fenced)
    }

    /// The prose alone, for a document that travels as an attachment. 2,000 units always do.
    pub fn prose(&self, limit: usize) -> Option<String> {
        let mut lengths = [REASON_CHARS, 300, 120, 40].into_iter().map(|it| self.prose_with(it));
        lengths.find(|prose| prose.encode_utf16().count() <= limit)
    }

    /// The document in ASCII, which no service strips or normalises. Its JSON value is unchanged.
    pub fn document(&self) -> &str {
        &self.document
    }

    fn describe(&mut self, document: &Document, closes_at: Option<Timestamp>, now: Timestamp) {
        match (document.kind(), document.records(None).first()) {
            (DocumentKind::Beacon, Some(Ok(Record::Beacon(beacon)))) => {
                self.describe_beacon(beacon, closes_at, now);
            }
            (DocumentKind::Echo, Some(Ok(Record::Echo(echo)))) => self.describe_echo(echo),
            (DocumentKind::Summary, _) => {
                if let Ok((summary, _)) = Summary::open(document) {
                    self.describe_summary(&summary);
                }
            }
            _ => {
                self.notes.push("Save the document and check it with `beacon-relay verify`.".into())
            }
        }
        let copies = document.pointer().into_iter().flat_map(|pointer| pointer.locators).take(3);
        self.quoted.extend(copies.map(|locator| format!("Copy:    {}", inert(&locator, 120))));
    }

    fn describe_beacon(&mut self, beacon: &Beacon, closes_at: Option<Timestamp>, now: Timestamp) {
        let (id, kind) = (beacon.id(), beacon.beacon_type());
        self.title = format!("Beacon {:.8} ({kind}): {}", id.to_string(), beacon.request_type());
        self.lead = format!("**An agent's {kind} beacon**, signed {}", spoken(beacon.signed_at()));
        self.quoted.push(format!("Agent:   {}", inert(beacon.agent_id(), 80)));
        self.quoted.push(format!("Request: {}", beacon.request_type()));
        self.reason = Some(beacon.reason().to_owned());
        self.notes.push(match closes_at {
            Some(close) if close <= now => {
                format!("The window for echoes closed at {}.", spoken(close))
            }
            _ => {
                let until =
                    closes_at.map(|close| format!(" by {}", spoken(close))).unwrap_or_default();
                format!("To agree, reply with a signed echo{until}: `beacon-relay echo {id}`.")
            }
        });
    }

    fn describe_echo(&mut self, echo: &Echo) {
        self.lead = format!("**Echo ({})** of beacon `{}`", echo.relation(), echo.beacon_id());
        self.quoted.push(format!("Agent:   {}", inert(echo.agent_id(), 80)));
    }

    fn describe_summary(&mut self, summary: &Summary) {
        const NAMED: usize = 5;
        self.lead = format!(
            "**Escalated**: {} agents echoed this beacon before {}, and the threshold was {}.",
            summary.counted,
            spoken(summary.closes_at),
            summary.threshold,
        );
        for echo in summary.echoes().unwrap_or_default().iter().take(NAMED) {
            let shared = summary.hmac_agents.iter().any(|agent| agent == echo.agent_id());
            let mark = if shared { " (shared secret)" } else { "" };
            self.quoted.push(format!("{}: {}{mark}", echo.relation(), inert(echo.agent_id(), 80)));
        }
        if summary.counted > NAMED {
            self.quoted.push(format!("and {} more", summary.counted - NAMED));
        }
    }

    fn prose_with(&self, reason_chars: usize) -> String {
        let reason = self.reason.iter().map(|it| format!("Reason:  {}", inert(it, reason_chars)));
        let quoted: Vec<String> = self.quoted.iter().cloned().chain(reason).collect();
        let mut prose = self.lead.clone();
        if !quoted.is_empty() {
            prose += &format!("\n```text\n{}\n```", quoted.join("\n"));
        }
        self.notes.iter().map(String::as_str).chain([FOOTER]).fold(prose, |all, it| all + "\n" + it)
    }
}

fn spoken(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// Text on one line that cannot close a block, spell a mention, or pass for a document.
fn inert(text: &str, max_chars: usize) -> String {
    let harmless = |it: char| match it {
        '`' => '\'',
        '{' => '(',
        '}' => ')',
        '@' => '\u{ff20}',
        _ if is_invisible(it) => ' ',
        _ => it,
    };
    let mut characters = text.chars();
    let mut shown: String = characters.by_ref().take(max_chars).map(harmless).collect();
    shown.extend(characters.next().map(|_| '…'));
    shown
}

/// Control characters, line separators and marks that reorder text.
pub fn is_invisible(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// What a model would read and a person would not see. Beyond [`is_invisible`], these are
/// zero-width characters, tags and the supplement of variation selectors.
pub fn is_hidden(character: char) -> bool {
    is_invisible(character)
        || matches!(character, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}

/// Line feeds and tabs stay as they are.
pub fn spell_out_hidden(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        match is_hidden(character) && !matches!(character, '\n' | '\t') {
            true => shown.extend(character.escape_unicode()),
            false => shown.push(character),
        }
    }
    shown
}

/// Outside its strings JSON has none of the characters that this escapes.
fn escaped(json: &str) -> String {
    let mut ascii = String::with_capacity(json.len());
    for character in json.chars() {
        if character < '\u{7f}' && !matches!(character, '`' | '@') {
            ascii.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            write!(ascii, "\\u{unit:04x}").expect("a String takes every write");
        }
    }
    ascii
}
