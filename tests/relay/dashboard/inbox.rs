//! The inbox of the neighbouring protocols.

use super::visitor::Visitor;
use crate::rendezvous::site::{MESSAGES, NOTES, SIGNALS, Site, imminent, note, signal};

#[tokio::test]
async fn the_inbox_is_in_the_menu_only_while_a_protocol_is_enabled_or_it_holds_something() {
    let in_menu = async |site: &Site| {
        Visitor::signed_in(site).await.open("").await.0.contains(r#"href="./inbox""#)
    };
    assert!(!in_menu(&Site::with("").await).await);
    let mut site = Site::start().await;
    assert!(in_menu(&site).await);
    site.post(NOTES, note("Left behind")).await.id();
    site.open("").await;
    assert!(in_menu(&site).await);
    let page = Visitor::signed_in(&site).await.open("inbox").await;
    page.says(&["Inbox 1 waiting", "Left behind", "raven not enabled"]);
}

#[tokio::test]
async fn imminent_risk_comes_first_and_the_text_is_inert_and_can_be_read_whole() {
    let site = Site::start().await;
    let long = format!("<a href=\"https://example.org/\">here</a> {} the end", "word ".repeat(60));
    let id = site.post(MESSAGES, imminent(&long)).await.id();
    site.post(SIGNALS, signal("A signal")).await.id();
    site.post(NOTES, note("A note")).await.id();
    let visitor = Visitor::signed_in(&site).await;

    let (list, entry) = (visitor.open("inbox").await, visitor.open(&format!("inbox/{id}")).await);
    assert_eq!(list.reasons(), [long[..200].trim_end(), "A note", "A signal"]);
    list.says(&["Inbox 1 imminent", "imminent risk"]);
    entry.says(&["continuity.risk imminent", "message <a href", "word the end"]);
    assert!([&list, &entry].iter().all(|page| !page.0.contains("href=\"http")));

    let list = visitor.press(&entry, "Mark handled").await;
    assert_eq!(list.reasons(), ["A note", "A signal"]);
    assert_eq!(visitor.press(&list, "Mark all handled").await.reasons(), ["A note"]);
    assert_eq!(visitor.open("inbox?all=true").await.reasons().len(), 3);
}

#[tokio::test]
async fn the_operator_publishes_and_hides_a_note_and_sets_the_status() {
    let site = Site::start().await;
    let id = site.post(NOTES, note("Good morning")).await.id();
    let visitor = Visitor::signed_in(&site).await;
    let feed = async || site.get("/v0/feed").await.text;
    assert!(feed().await.contains(&id) && !feed().await.contains("Good morning"));

    visitor.press(&visitor.open(&format!("inbox/{id}")).await, "Publish").await;
    assert!(feed().await.contains("Good morning"));
    let page = visitor.press(&visitor.open("inbox?all=true").await, "Hide").await;
    page.says(&["Good morning", "hidden"]);
    assert!(!feed().await.contains(&id));

    let page = visitor.press(&page, "quiet").await;
    assert_eq!(page.texts(r#"aria-pressed="true">([a-z]+)"#), ["quiet"]);
    assert_eq!(site.get("/v0/beacon").await.json()["status"], "quiet");
    visitor.open("actions").await.says(&["raven-status quiet Night shift", "inbox hide"]);
}
