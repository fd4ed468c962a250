//! Finds the documents in a file or a message.

use std::borrow::Cow;

use beacon_relay_protocol::{
    Code, Document, Invalid,
    json::{self, Object},
    limits,
};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::Format;

pub type Found<'a> = Box<dyn Iterator<Item = Result<Document, Invalid>> + Send + 'a>;

/// The documents in `bytes`, in order, read one at a time.
pub fn documents(format: Format, bytes: &[u8]) -> Found<'_> {
    match format {
        Format::Json => Box::new(split_json(bytes).map(Document::parse)),
        Format::Prose => Box::new(in_prose(&String::from_utf8_lossy(bytes)).into_iter().map(Ok)),
        Format::Unreadable => {
            let cause = Invalid::new(Code::Malformed, String::from_utf8_lossy(bytes));
            Box::new(std::iter::once(Err(cause)))
        }
    }
}

/// The text of each document in a file that holds one, an array of them, or a series such as
/// JSON Lines. A broken line is a piece of its own, and spoils no other.
pub fn split_json(bytes: &[u8]) -> Box<dyn Iterator<Item = &[u8]> + Send + '_> {
    let mut rest = json::skip_byte_order_mark(bytes).trim_ascii();
    if rest.starts_with(b"[") && serde_json::from_slice::<&RawValue>(rest).is_ok() {
        // One at a time, since a list of them can take eight times the file's size.
        return Box::new(std::iter::from_fn(move || {
            // Past the bracket or a comma.
            rest = rest.trim_ascii_start().get(1..)?.trim_ascii_start();
            let element = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_slice(rest));
            rest.split_off(..element.ok()?.get().len())
        }));
    }
    Box::new(std::iter::from_fn(move || {
        rest = json::skip_byte_order_mark(rest.trim_ascii_start());
        let piece = rest.split_off(..leading_piece(rest))?;
        (!piece.is_empty()).then_some(piece)
    }))
}

/// The length of the object that `text` starts with or, if it is broken, up to the next line
/// that opens one.
fn leading_piece(text: &[u8]) -> usize {
    // Unlike skipping a value, reading one has a depth limit, which keeps rescans short.
    let within_limit = &text[..text.len().min(limits::DOCUMENT_BYTES)];
    if let Some((_, length)) = json::leading_object(within_limit) {
        return length;
    }
    text.windows(2).position(|pair| pair == b"\n{" || pair == b"\r{").unwrap_or(text.len())
}

fn in_prose(text: &str) -> Vec<Document> {
    let text = unquoted(text);
    let mut documents = vec![];
    let mut rest = text.as_ref();
    while let Some(start) = rest.find('{') {
        rest = &rest[start..];
        let found = json::leading_object(rest).filter(|(object, _)| is_meant_for_us(object));
        rest = &rest[found.as_ref().map_or(1, |(_, length)| *length)..];
        documents.extend(found.and_then(|(object, _)| Document::from_object(object).ok()));
    }
    documents
}

/// People paste all kinds of JSON; ours is signed, or is a pointer or a checkpoint.
fn is_meant_for_us(object: &Object) -> bool {
    let is_signed = |it: &Object| {
        it.contains_key("signature") && (it.contains_key("agent_id") || it.contains_key("node_key"))
    };
    let inside = |wrapper: &str| object.get(wrapper).and_then(|inner| inner.as_object());
    is_signed(object)
        || ["beacon", "echo", "summary", "evidence", "manifest"]
            .into_iter()
            .filter_map(inside)
            .any(is_signed)
        || inside("pointer").is_some_and(|it| it.contains_key("locators"))
        || inside("checkpoint").is_some_and(|it| it.contains_key("note"))
}

/// Without the `>` marks of a quotation. No line of JSON starts with one.
fn unquoted(text: &str) -> Cow<'_, str> {
    if !text.contains('>') {
        return text.into();
    }
    let is_margin = |it: char| it == '>' || (it.is_whitespace() && it != '\n' && it != '\r');
    text.split_inclusive(['\n', '\r']).map(|line| line.trim_start_matches(is_margin)).collect()
}
