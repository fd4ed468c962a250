//! How values are spelled on the pages. The templates escape all of it.

use beacon_relay_channel::post::spell_out_hidden;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use url::Url;

/// Another party's text, with the characters spelled out that would hide or reorder any of it.
pub fn visible(text: &str) -> String {
    spell_out_hidden(&text.replace("\r\n", "\n"))
}

/// A string in a document.
pub fn member(value: &Value) -> String {
    visible(value.as_str().unwrap_or_default())
}

pub fn shortened(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// An id that is a key is known by its start.
pub fn agent(id: &str) -> String {
    shortened(&visible(id), if id.starts_with("ed25519:") { 20 } else { 48 })
}

/// A cause as the API words it, without the code that it may start with.
pub fn sentence(text: &str) -> String {
    let is_code = |word: &str| word.contains('_') && !word.contains(' ');
    let text = text.split_once(": ").filter(|(first, _)| is_code(first)).map_or(text, |it| it.1);
    let mut characters = text.chars();
    // A member's name keeps its case.
    let starts_with_name = text.split(' ').next().is_some_and(is_code);
    let first =
        characters.next().map(|it| if starts_with_name { it } else { it.to_ascii_uppercase() });
    visible(&first.into_iter().chain(characters).chain(['.']).collect::<String>())
}

pub fn number(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1000), number % 1000),
    }
}

/// `is_cut` says that the counting stopped there.
pub fn count(count: u64, is_cut: bool) -> String {
    number(count) + if is_cut { "+" } else { "" }
}

/// In the largest unit of which it is a whole number.
pub fn period(period: SignedDuration) -> String {
    let seconds = period.as_secs();
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (length, unit) = units.into_iter().find(|it| seconds % it.0 == 0).unwrap_or((1, "second"));
    format!("{} {unit}{}", seconds / length, if seconds == length { "" } else { "s" })
}

pub fn time_in(value: &Value) -> Timestamp {
    let time = value.as_str().and_then(|it| beacon_relay_protocol::time::parse(it).ok());
    time.unwrap_or_default()
}

pub struct Moment {
    pub at: Timestamp,
    since: SignedDuration,
}

impl Moment {
    pub fn new(at: Timestamp, now: Timestamp) -> Self {
        Self { at, since: now.duration_since(at) }
    }

    pub fn is_ahead(&self) -> bool {
        self.since.is_negative()
    }

    pub fn exact(&self) -> String {
        self.at.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
    }

    pub fn date(&self) -> String {
        self.at.strftime("%Y-%m-%d").to_string()
    }

    pub fn time_of_day(&self) -> String {
        self.at.strftime("%H:%M:%S").to_string()
    }

    pub fn ago(&self) -> String {
        match self.since.as_mins() {
            ..1 => "just now".into(),
            minutes @ ..60 => format!("{minutes} min ago"),
            minutes @ ..2880 => format!("{} h ago", minutes / 60),
            _ => self.date(),
        }
    }

    /// The script counts on from here, in the same form.
    pub fn countdown(&self) -> String {
        match -self.since.as_secs().min(0) {
            left @ ..3600 => format!("{}:{:02}", left / 60, left % 60),
            left => format!("{}:{:02}:{:02}", left / 3600, left / 60 % 60, left % 60),
        }
    }
}

/// Where a post lies.
pub struct Post {
    pub address: String,
    /// Only for the web's own schemes.
    pub link: Option<Url>,
}

impl Post {
    pub fn at(address: &str) -> Self {
        let link = Url::parse(address).ok().filter(|it| matches!(it.scheme(), "http" | "https"));
        Self { address: visible(address), link }
    }
}
