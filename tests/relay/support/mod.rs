//! Relays for tests: a [`Node`] in this process on a test clock, or a [`Home`] for the binary.

pub mod database;
mod home;
mod node;
mod waiting;

use beacon_relay::{
    client::{Client, api::FeedQuery},
    protocol::Author,
};
pub use home::{Daemon, Home, binary};
pub use node::Node;
use serde_json::Value;
pub use waiting::{in_time, until};

/// An `[[agents]]` entry.
pub fn listed(agent: &Author, local: bool) -> String {
    format!("[[agents]]\nid = \"{}\"\nlocal = {local}\n", agent.id())
}

/// A `[channels.NAME]` table with the keys of all of `parts`.
pub fn channel(name: &str, kind: &str, parts: &[Value]) -> String {
    let keys = parts.iter().flat_map(|part| part.as_object().unwrap());
    keys.fold(format!("[channels.{name}]\nkind = \"{kind}\"\n"), |table, (key, value)| {
        format!("{table}{key} = {value}\n")
    })
}

/// The documents in a directory channel, by file name.
pub fn documents_in(directory: &std::path::Path) -> Vec<Value> {
    let mut files: Vec<_> =
        std::fs::read_dir(directory).unwrap().map(|it| it.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|it| it == "json"));
    files.sort();
    files
        .iter()
        .map(|file| serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap())
        .collect()
}

pub async fn whole_feed(client: &Client) -> Vec<Value> {
    let (mut query, mut items) = (FeedQuery::default(), vec![]);
    loop {
        let page = client.feed(&query).await.unwrap();
        if page.items.is_empty() {
            return items;
        }
        items.extend(page.items.iter().map(|it| serde_json::from_str::<Value>(it.get()).unwrap()));
        query.after = Some(page.next);
    }
}

/// How many of `documents` have this wrapper.
pub fn count(documents: &[Value], wrapper: &str) -> usize {
    documents.iter().filter(|document| document.get(wrapper).is_some()).count()
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}
